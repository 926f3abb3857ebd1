"""The provenance explorer."""

import asyncio

from fastapi import Response
from fastapi.responses import RedirectResponse

from tenderhall_base.http.client import checked, segment
from tenderhall_base.wire.common import Line, Name
from tenderhall_base.wire.provenance import Records, Story
from tenderhall_federation.operations import health
from tenderhall_federation.routes import other_services
from tenderhall_federation.routes.dependencies import Cursor
from tenderhall_federation.web import provenance_graph, tender_rows
from tenderhall_federation.web.layout import HEADERS, Public, Typed, new_router

router = new_router()

_LATEST, _LINES, _SHORTEST_COMMIT = 20, 300, 7


@router.get("/ui/provenance")
async def choose(view: Public, q: Typed = "", cursor: Cursor = None) -> Response:
    if q:
        subject = f"TENDER-{q}" if q.isdigit() and len(q) < _SHORTEST_COMMIT else q
        return RedirectResponse(f"/ui/provenance/{segment(subject)}", 303, HEADERS)
    latest, state = await asyncio.gather(
        tender_rows.page(view.db, {}, _LATEST, cursor), health.of_provenance(view.hall.provenance)
    )
    return await view.page("provenance_search.html", latest=latest, state=state, cursor=cursor)


@router.get("/ui/exports/{subject}")
async def export(view: Public, subject: Name, format: Name = "turtle") -> Response:
    headers = {"Authorization": f"Bearer {view.hall.config.tokens['reader']}"}
    with other_services.asking("provenance"):
        answer = checked(
            await view.hall.provenance.post("/export", json={"format": format, "tender": subject}, headers=headers)
        )
    name = f"{segment(subject.upper())}.{'jsonld' if 'json' in format else 'ttl'}"
    download = {**HEADERS, "Content-Disposition": f'attachment; filename="{name}"'}
    return Response(answer.content, 200, download, answer.headers["content-type"])


@router.get("/ui/provenance/{subject:path}")
async def explore(view: Public, subject: Line) -> Response:
    story = await other_services.provenance(view.hall, f"/why/{segment(subject)}", Story)
    filed_under = story.tender or (story.subject if story.subject.startswith(("COUNCIL-", "ASK-")) else "")
    found = Records(records=[], is_cut=False)
    if filed_under:
        found = await other_services.provenance(view.hall, f"/records/{segment(filed_under)}", Records)
    chain = await asyncio.to_thread(provenance_graph.of, filed_under, found.records)
    return await view.page(
        "provenance_detail.html",
        story=story,
        filed_under=filed_under,
        chain=chain,
        is_cut=found.is_cut,
        most_lines=_LINES,
    )
