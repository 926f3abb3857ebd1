"""Stored approvals. Each is for a tool call, whose run is paused meanwhile, or for a message."""

from typing import Any

from tenderhall_base.errors import Conflict, NotFound
from tenderhall_base.redaction import scrub
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import clip, timestamp, timestamp_in
from tenderhall_base.wire.events.payloads import ApprovalChanged
from tenderhall_base.wire.gates import Approval, Approvals, ApprovalState
from tenderhall_base.wire.runs import NewApproval, Run
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import lifecycle, queries
from tenderhall_federation.storage.pagination import page
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx

_PUBLIC = ("id", "agent", "tender", "run", "n", "about", "why")  # Anyone may read the event log.


def topic(approval_id: str) -> str:
    return f"approval:{approval_id}"


async def ask(tx: Tx, **fields: Any) -> Approval:
    name = f"ASK-{await tx.next_number('approvals')}"
    doc = {"id": name, "state": "pending", "asked": timestamp(), "expires": None, "n": None, **fields}
    await tx.db["approvals"].insert({"_id": name, **doc, "stamp": NEW_STAMP})
    tx.emit(ApprovalChanged(type="approval.asked", **{key: doc[key] for key in _PUBLIC}))
    asked = Approval.model_validate(doc)
    until = f", until {asked.expires[:19]}Z" if asked.expires else ""
    await inbox.ask_operator(
        tx,
        f"{asked.agent} waits for your approval{until}, since {asked.why}.\n\n{asked.about}: {clip(asked.input, 2_000)}"
        f"\n\nAnswer with `tenderhall approve {name}` or `tenderhall deny {name}`.",
        asked.tender,
        name,
    )
    return asked


async def ask_for_call(tx: Tx, run: Run, new: NewApproval) -> Approval:
    if run.is_of_a_trial:
        raise Conflict("nobody is asked in a trial")
    if earlier := await tx.db["approvals"].one({"run": run.id, "n": new.n}):
        return Approval.model_validate(earlier)
    expires = timestamp_in(tx.rules.charter.gates.approval_seconds)
    told = new.model_dump(include={"n", "about", "input", "why"})
    asked = await ask(tx, agent=run.agent, tender=run.tender, run=run.id, expires=expires, **told)
    await lifecycle.change(tx, await queries.summary(tx.db, run.tender), note=f"its run waits for {asked.id}")
    return asked


async def stored(db: Database, approval_id: str) -> Doc:
    if doc := await db["approvals"].one({"_id": approval_id.upper()}):
        return doc
    raise NotFound(f"there is no approval {approval_id[:100]}; `tenderhall approvals` lists them")


async def read(db: Database, approval_id: str) -> Approval:
    return Approval.model_validate(await stored(db, approval_id))


async def listing(db: Database, state: str, limit: int, cursor: str | None) -> Approvals:
    docs, following = await page(db["approvals"], {"state": state} if state else {}, limit, cursor)
    return Approvals(approvals=[Approval.model_validate(doc) for doc in docs], next=following)


async def settle(tx: Tx, doc: Doc, state: ApprovalState, reason: str = "") -> Approval:
    is_late = state in ("approved", "denied") and doc["expires"] and doc["expires"] <= timestamp()
    if doc["state"] != "pending" or is_late:
        raise Conflict(f"{doc['id']} is already {'expired' if doc['state'] == 'pending' else doc['state']}")
    answer = {"state": state, "by": tx.caller.name, "reason": clip(scrub(reason), 2_000)}
    await tx.db["approvals"].update({"_id": doc["id"]}, {"$set": answer})
    waiting = {"_id": doc["tender"], "note": f"its run waits for {doc['id']}"}
    await tx.db["tenders"].update(waiting, {"$set": {"note": ""}})
    tx.emit(ApprovalChanged(type="approval.settled", **{key: doc[key] for key in _PUBLIC}, **answer))
    await inbox.settle(tx, doc["id"])
    tx.notify(topic(doc["id"]))
    return Approval.model_validate(doc | answer)


def overdue() -> Doc:
    return {"state": "pending", "expires": {"$lte": timestamp()}}


async def expire(tx: Tx) -> None:
    for doc in await tx.db["approvals"].find(overdue(), limit=100):
        await settle(tx, doc, "expired")


async def withdraw_calls_of(tx: Tx, run_id: str) -> None:
    for doc in await tx.db["approvals"].find({"run": run_id, "n": {"$ne": None}, "state": "pending"}):
        await settle(tx, doc, "withdrawn", "its run has ended")
