"""The breaker, which pauses an agent that keeps failing at a cost, until the operator resumes it."""

import math

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.events.payloads import AgentChanged
from tenderhall_base.wire.verdicts import LOSSES, WINS, Verdict
from tenderhall_federation.market import track_record
from tenderhall_federation.messages import inbox
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx

_UNLIKELY = 0.01
# An agent that is cheap and often wrong has many streaks, so one in a hundred would soon come up by chance.
_UNLIKELY_FOR_REAL_WORK = 0.001


def trips(limit: int, streak: int, stalled: int, tries: int, wins: int) -> bool:
    """Returns whether to pause. `stalled` counts failures with no progress; real but wrong work gets twice the limit.

    A cheap agent that often fails can still be good value, so one that has won before is paused only by a streak that
    is unusual for it, or very long.
    """
    if stalled < limit and streak < 2 * limit:
        return False
    before = max(tries - streak, wins)
    # This is Laplace's rule of succession, so that a short record makes no streak look unusual.
    chance = math.prod((before - wins + 1 + n) / (before + 2 + n) for n in range(streak))
    unlikely = _UNLIKELY if stalled >= limit else _UNLIKELY_FOR_REAL_WORK
    return not wins or chance < unlikely or streak >= 4 * limit


def _stalled(run: StoredRun) -> int:
    return int(run.verdict not in (Verdict.CHECK_FAILED, Verdict.REJECTED))


async def observe(tx: Tx, run: StoredRun) -> None:
    """A trial's runs neither start nor end a streak. As part of the record, they say which streaks are usual.

    Runs for a peer count for nothing, since a peer must not pause an agent. Its budget bounds what they can waste.
    """
    if run.is_of_a_trial or await tx.db["tenders"].count({"_id": run.tender, "peer": {"$gt": ""}}, 1):
        return
    breakers, limit = tx.db["breakers"], tx.rules.breaker_failures
    if run.verdict in (*WINS, Verdict.REVIEWED):
        await breakers.delete({"_id": run.agent, "paused": False})
    is_paid = run.cost_usd or run.tokens or run.kind == "external"  # an external run costs the time that it took
    if not (limit and is_paid and run.verdict in LOSSES) or run.is_excused:
        return
    failure = {"streak": 1, "stalled": _stalled(run)}
    state = await breakers.update({"_id": run.agent}, {"$inc": failure, "$setOnInsert": {"paused": False}}, upsert=True)
    total = (await track_record.of(tx.db, [Offer(name=run.agent, model=run.model)]))[run.agent].overall.total
    if state and not state["paused"] and trips(limit, state["streak"], state["stalled"], total.tries, total.wins):
        await breakers.update({"_id": run.agent}, {"$set": {"paused": True, "since": timestamp()}})
        tx.emit(AgentChanged(type="agent.paused", agent=run.agent, failures=state["streak"]))
        await inbox.alert_operator(
            tx,
            f"{run.agent} is paused after {state['streak']} paid failures in a row. The last, on {run.tender}:"
            f" {run.reason}\n\nLet it work again with `tenderhall resume {run.agent}`.",
            run.tender,
        )


async def forgive(tx: Tx, run: StoredRun) -> None:
    """Takes back a failure that was not the agent's, and with it any pause that it led to."""
    for count, share in {"streak": 1, "stalled": _stalled(run)}.items():
        await tx.db["breakers"].update({"_id": run.agent, count: {"$gt": 0}}, {"$inc": {count: -share}})
    if await tx.db["breakers"].one({"_id": run.agent, "paused": True, "since": {"$gte": run.ended}}):
        await reset(tx, run.agent)


async def paused_agents(db: Database) -> list[str]:
    return [doc["_id"] for doc in await db["breakers"].find({"paused": True}, [("_id", 1)])]


async def reset(tx: Tx, only: str) -> list[str]:
    agents = [agent for agent in await paused_agents(tx.db) if only in ("", agent)]
    await tx.db["breakers"].delete({"_id": {"$in": agents}})
    for agent in agents:
        tx.emit(AgentChanged(type="agent.resumed", agent=agent))
    return agents
