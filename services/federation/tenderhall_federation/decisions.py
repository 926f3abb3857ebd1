"""Decisions that people and agents want on record. Provenance takes them from the event log."""

import uuid

from tenderhall_base.wire.events import DecisionRecorded, NewDecision
from tenderhall_federation import roster
from tenderhall_federation.store import Tx


async def record(tx: Tx, new: NewDecision) -> DecisionRecorded:
    maker = await roster.speaker(tx, new.decision_maker)
    decision_id = str(uuid.uuid4())
    tx.emit("decision.recorded", **new.model_dump() | {"id": decision_id, "decision_maker": maker or "federation"})
    return DecisionRecorded(decision_id=decision_id)
