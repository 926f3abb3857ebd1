"""The closed work that has not landed."""

from fastapi import Response

from tenderhall_base.wire.merges import MAX_NAMED
from tenderhall_federation.commands import merge_requests
from tenderhall_federation.state import landings
from tenderhall_federation.web import tender_rows
from tenderhall_federation.web.layout import Private, new_router

router = new_router()


@router.get("/ui/merges")
async def read_merges(view: Private) -> Response:
    rows = await tender_rows.of(view.db, (await view.db.read(merge_requests.unlanded)).tenders)
    ready = [row for row in rows if landings.of(row.tender).state == "ready"]
    waiting = [row for row in rows if landings.of(row.tender).state != "ready"]
    return await view.page(
        "merges.html",
        stopped=[row for row in waiting if not landings.is_under_way(row.tender)],
        queued=[row for row in waiting if landings.is_under_way(row.tender)],
        ready=ready,
        to_merge=[row.tender.id for row in ready[:MAX_NAMED]],
    )
