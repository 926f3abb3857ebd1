"""What happens in a run, stored as it happens, with what it has cost so far."""

from tenderhall_base.wire.common import Done
from tenderhall_base.wire.runs import Entry, Progress, Transcript, Usage
from tenderhall_federation import records, results, runs
from tenderhall_federation.store import Store, Tx


async def append(tx: Tx, run_id: str, progress: Progress) -> Done:
    """Also taken after the run has ended: a cancelled run's cost is only known once it has stopped."""
    run = await results.owned(tx.db, run_id, progress)
    await tx.db["transcripts"].update_each(
        [({"run": run_id, "n": entry.n}, {"$setOnInsert": entry.model_dump()}) for entry in progress.entries],
        upsert=True,
    )
    await runs.revise(tx, run_id, {"$max": progress.usage.model_dump()})
    if run.state == "ended" and progress.usage.cost_usd > run.cost_usd:
        tx.emit("run.charged", id=run_id, tender=run.tender, **progress.usage.model_dump())
    tx.notify(records.run_topic(run_id))
    return Done(status="stored")


async def read(store: Store, run_id: str, after: int, limit: int, wait: float) -> Transcript:
    async def look() -> Transcript:
        # The run first: if it has ended, the entries read next are all there.
        run = await records.run(store.db, run_id)
        docs = await store.db["transcripts"].find({"run": run_id, "n": {"$gt": after}}, [("n", 1)], limit)
        entries = [Entry.model_validate(doc) for doc in docs]
        return Transcript(
            **run.model_dump(include=set(Usage.model_fields)), entries=entries, running=run.state != "ended"
        )

    return await store.signals.until(
        records.run_topic(run_id), look, lambda seen: seen.entries or not seen.running, wait
    )
