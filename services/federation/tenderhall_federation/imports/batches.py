"""The import of a batch of records. Each is taken once, under its own time."""

from collections.abc import Awaitable, Callable
from typing import Any

from tenderhall_base.wire.events.payloads import HallChanged
from tenderhall_base.wire.operations.imports import SOURCE, Batch, Result, Results
from tenderhall_federation.imports import credit, knowledge, messages, tenders
from tenderhall_federation.imports.marks import Past
from tenderhall_federation.storage.caller_permissions import Caller
from tenderhall_federation.storage.transaction import Tx

_TAKERS: dict[str, Callable[[Past, Any], Awaitable[Result]]] = {
    "tenders": tenders.take,
    "outcomes": tenders.take_outcome,
    "posts": messages.take_post,
    "mail": messages.take_mail,
    "acks": credit.take_ack,
    "balances": credit.take_balance,
    "edges": knowledge.take_edge,
    "decisions": knowledge.take_decision,
    "entities": knowledge.take_entity,
    "relations": knowledge.take_relation,
}
# These go on changing in syndicate-os, so a later import may bring news of them.
_CHANGING = ("tenders", "balances")


async def take(tx: Tx, batch: Batch) -> Results:
    marks = await tx.db["imported"].find({"_id": {"$in": [record.key for record in batch.records]}})
    earlier, operator, results = {mark["_id"]: mark for mark in marks}, tx.caller, []
    tx.caller = Caller("operator", SOURCE)
    enrolled: set[str] = set()
    for record in batch.records:
        past = Past(tx, record.at, batch.highest_tender, enrolled, earlier.get(record.key, {}))
        if record.key in earlier and record.kind not in _CHANGING:
            results.append(Result(state="known"))
            continue
        results.append(await _TAKERS[record.kind](past, record))
        if results[-1].state == "imported":
            earlier[record.key] = past.mark
            mark = past.mark | {"kind": record.kind}
            await tx.db["imported"].update({"_id": record.key}, {"$set": mark}, upsert=True)
    tx.caller = operator
    if tx.events or any(tx.tallies.values()):  # Those events bear old times, so this one says when they came.
        tx.emit(HallChanged(type="import.taken", source=SOURCE, events=len(tx.events)))
    return Results(results=results)
