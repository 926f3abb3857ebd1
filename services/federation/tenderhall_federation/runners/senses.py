"""An agent's senses: what it is told of its situation, worked out with no model call."""

import math

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.senses import MOST_COUNTED, Result, Senses
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_federation.config import Rules
from tenderhall_federation.market import behaviour_observer, budgets
from tenderhall_federation.market.budgets import Pot
from tenderhall_federation.messages import inbox
from tenderhall_federation.runners import agent_list
from tenderhall_federation.runners.affect_readings import readings

_RESULTS, _PEERS = 5, 20


async def senses(db: Database, rules: Rules, agent: str, tender: TenderSummary | None) -> Senses:
    runs, offered = await behaviour_observer.past_runs(db, agent), await agent_list.offered(db, rules)
    own = offered.pop(agent, None)
    daily = [budgets.hall_pot(rules), *([budgets.agent_pot(own)] if own else [])]
    peers = [peer for peer in offered.values() if peer.state != "off"]
    return Senses(
        now=timestamp(),
        queue=await db["tenders"].count({"status": Status.MINTED, "auto": True}, MOST_COUNTED),
        tender_usd=await _left_in(db, await budgets.tender_pots(db, rules, tender) if tender else []),
        today_usd=await _left_in(db, daily),
        recent=[Result(run=run.id, tender=run.tender, verdict=run.verdict) for run in reversed(runs[-_RESULTS:])],
        unread_mail=await inbox.count_unread(db, agent, MOST_COUNTED),
        peers={peer.name: peer.state for peer in sorted(peers, key=lambda peer: peer.state == "ready")[:_PEERS]},
        affect=readings(runs),
        noticed=await behaviour_observer.noticed(db, agent),
    )


async def _left_in(db: Database, pots: list[Pot]) -> float | None:
    limited = [pot for pot in pots if pot.limit.usd < math.inf]
    return max((await budgets.room_in(db, limited)).usd, 0) if limited else None
