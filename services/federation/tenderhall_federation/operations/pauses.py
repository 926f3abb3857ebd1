"""The commands that pause and resume all work."""

from tenderhall_base.text import timestamp
from tenderhall_base.wire.events.payloads import HallChanged
from tenderhall_base.wire.market import Pause, Paused, Resume, Resumed
from tenderhall_federation.commands import closing_and_retries, failing_checks
from tenderhall_federation.council import turns
from tenderhall_federation.council.sessions import TURNS_TOPIC
from tenderhall_federation.identity import parked_accounts, roster
from tenderhall_federation.market import breaker
from tenderhall_federation.market.lanes_and_runners import AWARD_LOCK, is_paused
from tenderhall_federation.state import queries
from tenderhall_federation.storage.transaction import Tx


async def pause(tx: Tx, request: Pause) -> Paused:
    """Runs are suspended, and go on after a resume with no attempt used up."""
    if not await is_paused(tx.db):
        await tx.db["market"].update(AWARD_LOCK, {"$set": {"paused": True, "since": timestamp()}}, upsert=True)
    tx.emit(HallChanged(type="hall.paused", drain=request.drain))
    tx.notify(parked_accounts.MARKET_TOPIC)
    states = ["queued"] if request.drain else ["queued", "running"]
    stopped = await queries.runs_where(tx.db, {"state": {"$in": states}, "kind": {"$in": queries.BY_AN_AGENT}})
    for run in stopped:
        await closing_and_retries.withdraw(tx, run, "the hall was paused")
    if not request.drain:
        await turns.lose(tx, {}, "the hall was paused", is_retracted=True)
    return Paused(stopped=[run.tender for run in stopped if run.started])


async def resume(tx: Tx, request: Resume) -> Resumed:
    tx.notify(parked_accounts.MARKET_TOPIC, queries.QUEUE_TOPIC, TURNS_TOPIC)
    if "@" in request.agent:  # Every account's name has one.
        accounts = await parked_accounts.resume(tx, request.agent)
        return Resumed(accounts=accounts, agents=await breaker.reset(tx, request.agent))
    if request.agent:
        return Resumed(agents=await breaker.reset(tx, await roster.known(tx.db, request.agent)))
    await failing_checks.release(tx, {})
    if was_paused := await is_paused(tx.db):
        await tx.db["market"].update(AWARD_LOCK, {"$set": {"paused": False}})
        tx.emit(HallChanged(type="hall.resumed"))
    return Resumed(was_paused=was_paused, accounts=await parked_accounts.resume(tx), agents=await breaker.reset(tx, ""))
