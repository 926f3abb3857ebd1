"""The peers that the operator has admitted, with their tokens and limits."""

import re

from tenderhall_base.errors import Invalid, NotFound, about
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.common import Done, is_agent_name
from tenderhall_base.wire.events.payloads import PeerChanged
from tenderhall_base.wire.peers import DEFAULT_PEER_USD, Peer, PeerLimits, Peers
from tenderhall_base.wire.tenders import Remark
from tenderhall_federation.commands import dispatch_and_cancel
from tenderhall_federation.identity import tokens
from tenderhall_federation.market import budgets
from tenderhall_federation.state import lifecycle, projects
from tenderhall_federation.storage.transaction import Tx

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")
TOPIC = "peers"


async def read(db: Database, name: str) -> Peer:
    if doc := await db["peers"].one({"_id": name.lower()}):
        return await _described(db, doc)
    raise NotFound(f"there is no peer {name[:100]}; `tenderhall peer list` shows those that there are")


async def listing(db: Database) -> Peers:
    return Peers(peers=[await _described(db, doc) for doc in await db["peers"].find({}, [("_id", 1)])])


async def _described(db: Database, doc: Doc) -> Peer:
    key = budgets.peer_key(doc["_id"])
    spent = (await budgets.spent_from(db, [key]))[key].usd
    return Peer.model_validate(doc | {"name": doc["_id"], "spent_usd": spent, "is_revoked": "token" not in doc})


async def admit(tx: Tx, name: str, token: str, limits: PeerLimits) -> Peer:
    """A peer has one token, so this ends any earlier one. Its tasks and what it has spent stay."""
    name = name.lower()
    if not (_NAME.fullmatch(name) and is_agent_name(name)):
        rule = "use up to 63 ASCII letters, digits, dots, dashes and underscores, and no reserved word"
        with about("name"):
            raise Invalid(f"{name!r} cannot be a peer's name; {rule}")
    change = {"$set": {"token": tokens.digest(token)}, "$setOnInsert": {"projects": [], "budget_usd": DEFAULT_PEER_USD}}
    await tx.db["peers"].update({"_id": name}, change, upsert=True)
    tx.emit(PeerChanged(type="peer.admitted", peer=name))
    return await _limit(tx, name, limits)


async def edit(tx: Tx, name: str, limits: PeerLimits) -> Peer:
    peer = await read(tx.db, name)
    tx.emit(PeerChanged(type="peer.changed", peer=peer.name))
    return await _limit(tx, peer.name, limits)


async def _limit(tx: Tx, name: str, limits: PeerLimits) -> Peer:
    given = limits.model_dump(exclude_none=True)
    if limits.projects is not None:
        with about("projects"):
            given["projects"] = sorted({(await projects.read(tx.db, each)).name for each in limits.projects})
        await _cancel(tx, name, {"project": {"$nin": ["", *given["projects"]]}}, "its project was closed to its peer")
    if given:
        await tx.db["peers"].update({"_id": name}, {"$set": given})
    tx.notify(TOPIC)
    return await read(tx.db, name)


async def revoke(tx: Tx, name: str) -> Done:
    peer = await read(tx.db, name)
    await tx.db["peers"].update({"_id": peer.name}, {"$unset": {"token": ""}})
    await _cancel(tx, peer.name, {}, "its peer's token was revoked")
    tx.emit(PeerChanged(type="peer.revoked", peer=peer.name))
    tx.notify(TOPIC)
    return Done(status="revoked")


async def _cancel(tx: Tx, name: str, which: Doc, reason: str) -> None:
    """Cancels unfinished tasks, since more money would be spent on work that may no longer go out."""
    unfinished = {"task.peer": name, "task.ending": None, "status": {"$in": lifecycle.OPEN}}
    for doc in await tx.db["tenders"].find(unfinished | which, only=["_id"]):
        await dispatch_and_cancel.cancel(tx, doc["_id"], Remark(reason=reason))
