"""What needs the operator, what is running, what it costs, and whether all is well."""

import asyncio

from fastapi import Response

from tenderhall_base.wire.common import OPERATOR
from tenderhall_base.wire.needs import Needs
from tenderhall_base.wire.tenders import Status
from tenderhall_federation import availability, inbox, needs, records, tallies
from tenderhall_federation.market import daily, report
from tenderhall_federation.market.survey import survey
from tenderhall_federation.web import rows
from tenderhall_federation.web.frame import Public, new_router
from tenderhall_federation.web.live import TheLookout

router = new_router()

_NEEDS_OF_A_KIND, _LATEST, _MAIL = 10, 8, 20


@router.get("/")
async def home(view: Public, lookout: TheLookout) -> Response:
    db, rules = view.db, view.hall.store.rules
    market, live, latest, agents, today, vitals = await asyncio.gather(
        survey(db, rules),
        records.runs_where(db, {"state": {"$in": ["running", "queued"]}}),
        rows.page(db, {}, _LATEST, None),
        availability.offered(db, rules),
        daily.last(db, 1),
        lookout.vitals(),
    )
    waiting, mail = Needs(needs=[], more=False), []
    if view.is_operator:
        waiting, mail = await needs.listing(db, _NEEDS_OF_A_KIND), (await inbox.newest(db, OPERATOR, _MAIL, None)).inbox
    # A new approval goes below the others, or it could slide under a click that was meant for another.
    approvals = [need for need in reversed(waiting.needs) if need.kind == "approval"]
    return await view.page(
        "home.html",
        needs=[*approvals, *waiting.needs[len(approvals) :]],
        has_more_needs=waiting.more,
        unread=[each for each in mail if not each.read and each.sender != OPERATOR],
        live=live,
        titles=await rows.titles(db, live),
        sessions=await db["councils"].find({"state": "running"}, limit=_LATEST, only=["topic", "format", "created"])
        if view.is_operator
        else [],
        queued=(await tallies.of(db, tallies.TENDERS))[Status.MINTED],
        latest=latest.rows,
        agents=list(agents.values()),
        is_paused=market.is_paused,
        spending=await report.spending_today(db, rules, market),
        today=today[0],
        vitals=vitals,
    )
