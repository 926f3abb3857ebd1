"""The pages on agents: their state, record, cost and credit."""

import asyncio

from fastapi import Response

from tenderhall_base.errors import Conflict, HallError
from tenderhall_base.http.client import segment
from tenderhall_base.wire.agents.roster import Agent
from tenderhall_base.wire.agents.settings import AgentSettings, SavedSettings
from tenderhall_base.wire.common import Name
from tenderhall_base.wire.memory.memories import AgentMemory
from tenderhall_federation.identity import roster
from tenderhall_federation.market import daily_totals, landing_costs, report
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.routes import other_services
from tenderhall_federation.routes.dependencies import Cursor
from tenderhall_federation.runners import agent_list, agent_orders, fleet, senses
from tenderhall_federation.state import ledger, queries
from tenderhall_federation.storage.pagination import slice_of
from tenderhall_federation.web import tender_rows
from tenderhall_federation.web.layout import Private, Public, View, new_router

router = new_router()

_DAYS, _PAGE, _LATEST = 30, 60, 10


@router.get("/ui/agents")
async def read_agents(view: Public, cursor: Cursor = None) -> Response:
    db, rules = view.db, view.hall.store.rules
    known = sorted(
        (await agent_list.known(db, rules)).values(), key=lambda each: (not each.harness, each.name.casefold())
    )
    agents, following = slice_of(known, _PAGE, cursor)
    lanes, scores, days, live, market = await asyncio.gather(
        report.lane_records(db, {"agent": {"$in": [each.name for each in agents]}}),
        ledger.scoreboard(db, _PAGE, cursor),
        daily_totals.last(db, _DAYS),
        queries.runs_where(db, {"state": "running"}),
        survey(db, rules),
    )
    return await view.page(
        "agent_list.html",
        agents=agents,
        cursor=cursor,
        next=following or scores.next,
        is_paused=market.is_paused,
        lanes=lanes,
        landing_cost=await landing_costs.of(db, market.offers.values()),
        scores=scores.scoreboard,
        days=days,
        runners=await fleet.listing(db) if view.is_operator else [],
        live={run.agent: run for run in live},
        spent={each.scope: each.spent_usd for each in await report.spending_today(db, rules, market)},
    )


@router.get("/ui/new-agent")
async def new_agent(view: Private) -> Response:
    return await view.page("new_agent.html", saved=SavedSettings(settings=AgentSettings()))


@router.get("/ui/agents/{asked:path}")
async def read_agent(view: Public, asked: Name) -> Response:
    db, rules = view.db, view.hall.store.rules
    name = await roster.known(db, asked)
    agent, lanes, days, runs, credits, mind = await asyncio.gather(
        agent_list.read(db, rules, name),
        report.lane_records(db, {"agent": name}),
        daily_totals.last(db, _DAYS, name),
        queries.last_runs(db, name, _LATEST),
        ledger.entries(db, name, _LATEST, None),
        _mind(view, name),
    )
    runs = [*await queries.runs_where(db, {"agent": name, "state": "running"}), *runs]
    return await view.page(
        "agent_detail.html",
        agent=agent,
        saved=await _settings(view, agent),
        lanes=lanes,
        days=days,
        runs=runs,
        titles=await tender_rows.titles(db, runs),
        credits=credits.entries,
        balance=(await ledger.balances(db)).get(name),
        senses=await senses.senses(db, rules, name, None) if view.is_operator else None,
        mind=mind if isinstance(mind, AgentMemory) else None,
        mind_problem=mind if isinstance(mind, str) else "",
    )


async def _settings(view: View, agent: Agent) -> SavedSettings | str:
    """Returns the settings that the page may edit, or why there are none."""
    try:
        return await agent_orders.settings_of(view.db, agent) if view.is_operator else ""
    except Conflict as error:
        return str(error)


async def _mind(view: View, name: str) -> AgentMemory | str:
    """Returns the agent's memory, or why it cannot be shown. The rest of the page does not depend on it."""
    if not view.is_operator:
        return ""
    try:
        async with asyncio.timeout(3):
            return await other_services.memory(view.hall, f"/agents/{segment(name)}/status", AgentMemory)
    except (HallError, TimeoutError) as error:
        return str(error) or "memory is slow to answer"
