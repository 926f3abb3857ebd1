"""The market report: the agents' records and the hall's spending."""

import math

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.market import LaneRecord, MarketReport, Spending
from tenderhall_federation.config import Rules
from tenderhall_federation.identity import roster
from tenderhall_federation.market import budgets, landing_costs, track_record
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.market.estimates import Stages
from tenderhall_federation.market.lanes_and_runners import Market, survey
from tenderhall_federation.storage import totals


async def of(db: Database, rules: Rules) -> MarketReport:
    market = await survey(db, rules)
    ever = (await budgets.spent_from(db, [budgets.EVER]))[budgets.EVER]
    return MarketReport(
        paused=market.is_paused,
        paused_agents=market.paused_agents,
        closed=await totals.total(db, totals.OUTCOMES),
        spent_usd=ever.usd,
        spent_tokens=int(ever.tokens),
        today=await spending_today(db, rules, market),
        records=await lane_records(db, {}),
        landing_cost=await landing_costs.of(db, market.offers.values()),
    )


async def spending_today(db: Database, rules: Rules, market: Market) -> list[Spending]:
    agents = {name: budgets.agent_pot(market.offers.get(name, Offer(name=name))) for name in await roster.names(db)}
    pots = {"hall": budgets.hall_pot(rules), **agents}
    spent = await budgets.spent_from(db, (pot.key for pot in pots.values()))
    today = []
    for scope, pot in pots.items():
        used, held = spent[pot.key], market.reserved.get(pot.key, Amount())
        if scope == "hall" or any(used) or any(held) or min(pot.limit) < math.inf:
            today.append(
                Spending(
                    scope=scope,
                    spent_usd=used.usd,
                    reserved_usd=held.usd,
                    limit_usd=pot.limit.usd if pot.limit.usd < math.inf else None,
                    spent_tokens=int(used.tokens),
                    reserved_tokens=int(held.tokens),
                    limit_tokens=int(pot.limit.tokens) if pot.limit.tokens < math.inf else None,
                )
            )
    return today


async def lane_records(db: Database, query: Doc) -> list[LaneRecord]:
    cells: dict[tuple[str, str, str, str, bool], Stages] = {}
    for doc in await db["records"].find(query, [("_id", 1)]):
        key = (doc["agent"], doc["model"], doc["lane"], doc.get("project", ""), doc.get("is_trial", False))
        cells[key] = cells.get(key, Stages()) + track_record.stages_in(doc)
    return [
        LaneRecord(
            agent=agent,
            model=model,
            lane=lane,
            project=project,
            is_trial=is_trial,
            first_tries=stages.first.tries,
            first_wins=stages.first.wins,
            retries=stages.retry.tries,
            retry_wins=stages.retry.wins,
            cost_per_run=round(total.usd / total.priced, 6) if (total := stages.total).priced else None,
        )
        for (agent, model, lane, project, is_trial), stages in sorted(cells.items())
    ]
