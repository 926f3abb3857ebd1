"""What others want on record: decisions, entities, and what memory learned. Provenance takes it from the event log."""

import uuid

from tenderhall_base.scrubbing import without_keys
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.events import DecisionRecorded, Ingestion, Learned, NewDecision
from tenderhall_federation import roster
from tenderhall_federation.store import Tx


async def record(tx: Tx, new: NewDecision) -> DecisionRecorded:
    maker = await roster.speaker(tx, new.decision_maker)
    told = {name: without_keys(getattr(new, name)) for name in ("scenario", "reasoning", "outcome")}
    told |= {"id": str(uuid.uuid4()), "decision_maker": maker or "federation"}
    tx.emit("decision.recorded", **new.model_dump() | told, run=tx.caller.run, tender=tx.caller.tender)
    return DecisionRecorded(decision_id=told["id"])


async def ingest(tx: Tx, ingestion: Ingestion) -> Done:
    tx.emit("entities.ingested", **ingestion.model_dump())
    return Done(status="ok")


async def note_learned(tx: Tx, learned: Learned) -> Done:
    """memory-core says what a run has taught so far, as often as it likes. Only the difference is news."""
    before = (await tx.db["learned"].one({"_id": learned.run}) or {}).get("memories", [])
    now = [memory.id for memory in learned.memories]
    added = [memory.model_dump() for memory in learned.memories if memory.id not in before]
    withdrawn = [memory for memory in before if memory not in now]
    if added or withdrawn:
        await tx.db["learned"].update({"_id": learned.run}, {"$set": {"memories": now}}, upsert=True)
        tx.emit("memory.learned", **learned.model_dump(exclude={"memories"}), added=added, withdrawn=withdrawn)
    return Done(status="noted")
