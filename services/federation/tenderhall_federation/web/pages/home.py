"""The home page: needs, live runs, spending and health."""

import asyncio

from fastapi import Response

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.operations.status import Needs
from tenderhall_base.wire.tenders import Status
from tenderhall_federation.market import daily_totals, report
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.messages import conversations
from tenderhall_federation.operations import needs
from tenderhall_federation.runners import agent_list
from tenderhall_federation.state import queries
from tenderhall_federation.web import tender_rows
from tenderhall_federation.web.layout import Public, new_router

router = new_router()

_NEEDS_OF_A_KIND, _LATEST, _MAIL, _MOST_QUEUED = 10, 8, 3, 999


@router.get("/")
async def home(view: Public) -> Response:
    db, rules = view.db, view.hall.store.rules
    market, live, latest, agents, today, vitals = await asyncio.gather(
        survey(db, rules),
        queries.runs_where(db, {"state": {"$in": ["running", "queued"]}}),
        tender_rows.page(db, {}, _LATEST, None),
        agent_list.offered(db, rules),
        daily_totals.last(db, 1),
        view.event_feed.vitals(),
    )
    waiting, mail, sessions = Needs(needs=[], more=False), list[Doc](), list[Doc]()
    if view.is_operator:
        waiting, mail, sessions = await asyncio.gather(
            needs.listing(db, _NEEDS_OF_A_KIND),
            db["mail"].find(conversations.FOLDERS["unread"], [("stamp", -1)], _MAIL, only=["from", "message"]),
            db["councils"].find({"state": "running"}, only=["topic", "format", "created"]),
        )
    # A new approval goes below the others, or it could slide under a click that was meant for another.
    approvals = [need for need in reversed(waiting.needs) if need.kind == "approval"]
    return await view.page(
        "home.html",
        needs=[*approvals, *waiting.needs[len(approvals) :]],
        has_more_needs=waiting.more,
        unread=mail,
        live=live,
        titles=await tender_rows.titles(db, live),
        sessions=sessions,
        queued=await db["tenders"].count({"status": Status.MINTED, "auto": True}, _MOST_QUEUED + 1),
        most_queued=_MOST_QUEUED,
        projects=await db["projects"].find({}, limit=1, only=["state"]) if view.is_operator and not latest.rows else [],
        latest=latest.rows,
        agents=list(agents.values()),
        quotas=list(market.quotas.by_account.values()),
        is_paused=market.is_paused,
        spending=await report.spending_today(db, rules, market),
        today=today[0],
        vitals=vitals,
    )
