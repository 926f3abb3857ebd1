"""The home page: needs, live runs, spending and health."""

import asyncio

from fastapi import Response

from tenderhall_base.wire.common import OPERATOR
from tenderhall_base.wire.operations.status import Needs
from tenderhall_base.wire.tenders import Status
from tenderhall_federation.market import daily_totals, report
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.messages import inbox
from tenderhall_federation.operations import needs
from tenderhall_federation.runners import agent_list
from tenderhall_federation.state import queries
from tenderhall_federation.storage import totals
from tenderhall_federation.web import tender_rows
from tenderhall_federation.web.layout import Public, new_router

router = new_router()

_NEEDS_OF_A_KIND, _LATEST, _MAIL = 10, 8, 20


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
    waiting, mail, sessions = Needs(needs=[], more=False), [], []
    if view.is_operator:
        waiting, mail = await needs.listing(db, _NEEDS_OF_A_KIND), (await inbox.newest(db, OPERATOR, _MAIL, None)).inbox
        sessions = await db["councils"].find({"state": "running"}, limit=_LATEST, only=["topic", "format", "created"])
    # A new approval goes below the others, or it could slide under a click that was meant for another.
    approvals = [need for need in reversed(waiting.needs) if need.kind == "approval"]
    return await view.page(
        "home.html",
        needs=[*approvals, *waiting.needs[len(approvals) :]],
        has_more_needs=waiting.more,
        unread=[each for each in mail if not each.read and each.sender != OPERATOR],
        live=live,
        titles=await tender_rows.titles(db, live),
        sessions=sessions,
        queued=(await totals.of(db, totals.TENDERS))[Status.MINTED],
        latest=latest.rows,
        agents=list(agents.values()),
        is_paused=market.is_paused,
        spending=await report.spending_today(db, rules, market),
        today=today[0],
        vitals=vitals,
    )
