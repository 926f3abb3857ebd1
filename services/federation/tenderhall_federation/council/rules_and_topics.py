"""The council's two lists: taught rules, and queued topics."""

from typing import Literal

from tenderhall_base.errors import Conflict, NotFound
from tenderhall_base.redaction import without_keys
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import OPERATOR
from tenderhall_base.wire.council import Entries, Entry, NewEntry
from tenderhall_federation.governance import text_gates
from tenderhall_federation.storage.caller_permissions import THE_OPERATOR, Caller
from tenderhall_federation.storage.transaction import Tx

Kind = Literal["rule", "topic"]

MOST_FOR_ONE_AUTHOR = 50


async def add(tx: Tx, kind: Kind, new: NewEntry) -> Entry:
    own = {"kind": kind, "is_listed": True, "by": tx.caller.name}
    entry = Entry(n=0, text=" ".join(without_keys(new.text).split()), by=tx.caller.name, ts=timestamp())
    if not text_gates.lets_through(tx, "input", kind, entry.text, ""):
        return entry
    if same := await tx.db["entries"].one({**own, "text": entry.text}):
        return Entry.model_validate(same)
    if await tx.db["entries"].count(own) >= MOST_FOR_ONE_AUTHOR:
        raise Conflict(f"{tx.caller.name} has {MOST_FOR_ONE_AUTHOR} {kind}s, which is the most")
    entry.n = await tx.next_number(f"{kind}s")
    await tx.db["entries"].insert({"_id": f"{kind}:{entry.n}", **entry.model_dump(), **own})
    return entry


async def remove(tx: Tx, kind: Kind, n: int) -> Entry:
    doc = await tx.db["entries"].update({"_id": f"{kind}:{n}", "is_listed": True}, {"$set": {"is_listed": False}})
    if doc is None:
        raise NotFound(f"there is no {kind} {n}")
    tx.caller.must_be(doc["by"], f"remove {kind} {n}")
    return Entry.model_validate(doc)


async def text_of(db: Database, caller: Caller, kind: Kind, n: int) -> str:
    """Returns the text even of a removed entry, so that a repeated request gets as far as its stored reply."""
    if doc := await db["entries"].one({"_id": f"{kind}:{n}"}):
        caller.must_be(doc["by"], f"read {kind} {n}")
        return str(doc["text"])
    raise NotFound(f"there is no {kind} {n}")


async def listing(db: Database, caller: Caller, kind: Kind) -> Entries:
    """An agent sees the rules that hold for it, and otherwise only its own."""
    authors = [caller.name, OPERATOR] if kind == "rule" else [caller.name]
    own = {} if caller.is_operator else {"by": {"$in": authors}}
    docs = await db["entries"].find({"kind": kind, "is_listed": True, **own}, [("n", 1)])
    return Entries(entries=[Entry.model_validate(doc) for doc in docs])


async def operators_rules(db: Database) -> list[str]:
    return [each.text for each in (await listing(db, THE_OPERATOR, "rule")).entries if each.by == OPERATOR]
