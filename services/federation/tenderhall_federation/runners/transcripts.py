"""Transcripts of runs, stored as they grow, with the cost so far."""

import hashlib

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import headline
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.events.payloads import GateRuled, RunCharged, RunPrompted
from tenderhall_base.wire.runs import Entry, Progress, Run, Transcript, Usage
from tenderhall_federation.commands import run_results
from tenderhall_federation.market import runs
from tenderhall_federation.runners import quota_readings
from tenderhall_federation.state import queries
from tenderhall_federation.storage.transaction import Store, Tx

# The field that marks a run whose transcript has been deleted.
EXPIRED = "transcript_expired"
_STEPS_RECALLED = 30
_HAS_EXPIRED = "This transcript has expired: it was deleted for its age (TRANSCRIPT_RETENTION_DAYS)."


async def append(tx: Tx, run_id: str, progress: Progress) -> Done:
    """Stores entries and costs, even after the run has ended: a cancelled run's cost is known only once it stops."""
    run = await run_results.owned(tx.db, run_id, progress)
    entries = {entry.n: entry for entry in progress.entries}
    for doc in await tx.db["transcripts"].find({"run": run_id, "n": {"$in": list(entries)}}, only=["n"]):
        del entries[doc["n"]]  # sent again, after a lost reply
    if entries and not (run.state == "ended" and await _has_expired(tx.db, run_id)):
        await tx.db["transcripts"].insert(*({"run": run_id, **entry.model_dump()} for entry in entries.values()))
    for entry in [] if run.is_of_a_trial else entries.values():
        _announce(tx, run, entry)
    if read := sum(entry.kind == "steer" for entry in entries.values()):
        await tx.db["runs"].update({"_id": run_id}, {"$inc": {"steers_read": read}})
    if not run.is_cost_final:  # Reports may arrive out of order.
        await _book(tx, run, progress)
    if progress.quota and run.account_keys:
        await quota_readings.take(tx, run.account_keys[0], progress.quota)
    tx.notify(queries.run_topic(run_id))
    return Done(status="stored")


async def _book(tx: Tx, run: Run, progress: Progress) -> None:
    usage = progress.usage.model_dump()
    # The check of external work uses no tokens, and must leave the price that was bid.
    is_final = progress.is_final and progress.usage.tokens
    booked = await runs.revise(tx, run.id, {"$set": usage | {"is_cost_final": True}} if is_final else {"$max": usage})
    if run.state == "ended" and booked.cost_usd != run.cost_usd and not run.is_of_a_trial:
        tx.emit(RunCharged(id=run.id, tender=run.tender, **usage))


async def _has_expired(db: Database, run_id: str) -> bool:
    return bool(await db["runs"].count({"_id": run_id, EXPIRED: True}))


def _announce(tx: Tx, run: Run, entry: Entry) -> None:
    """Anyone may read the event log, so it gets a prompt's digest and not its text."""
    where = {"run": run.id, "tender": run.tender, "agent": run.agent, "n": entry.n}
    if entry.ruling:
        tx.emit(GateRuled(**where, approval="", at=entry.ts, **entry.ruling.model_dump()))
    elif entry.sources:
        digest = hashlib.sha256(entry.text.encode()).hexdigest()
        tx.emit(RunPrompted(**where, charter=run.charter, sha256=digest, **entry.sources.model_dump()))


async def recap(db: Database, run: Run) -> list[str]:
    """Returns the last steps of the interrupted runs that this one goes on from. Only their own agent may see them."""
    steps: list[str] = []
    for earlier in await queries.interrupted_runs(db, run.continuation, run.agent):
        said = {"run": earlier.id, "kind": {"$in": ["text", "tool"]}}
        steps += [
            headline(doc["text"], 300) for doc in await db["transcripts"].find(said, [("n", -1)], _STEPS_RECALLED)
        ]
    return steps[:_STEPS_RECALLED][::-1]


async def read(store: Store, run_id: str, after: int, limit: int, wait: float) -> Transcript:
    async def look() -> Transcript:
        # The run is read first, so that if it has ended, the entries read next are complete.
        run = await queries.run(store.db, run_id)
        docs = await store.db["transcripts"].find({"run": run_id, "n": {"$gt": after}}, [("n", 1)], limit)
        entries = [Entry.model_validate(doc) for doc in docs]
        usage, running = run.model_dump(include=set(Usage.model_fields)), run.state != "ended"
        if not running and await _has_expired(store.db, run_id):
            return Transcript(**usage, entries=[], running=False, expired=_HAS_EXPIRED)
        return Transcript(**usage, entries=entries, running=running)

    topic = queries.run_topic(run_id)
    return await store.signals.until(topic, look, lambda seen: seen.entries or not seen.running, wait)
