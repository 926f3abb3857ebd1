"""Mail to one agent, to the operator or to all, read by each recipient separately."""

import time

from tenderhall_base.errors import Invalid
from tenderhall_base.mongo import Database, Doc
from tenderhall_base.text import clip, timestamp
from tenderhall_base.wire.board import Inbox, Mail, MarkRead, NewMail
from tenderhall_base.wire.common import BROADCAST, HALL, MAX_TEXT, OPERATOR, Receipt
from tenderhall_federation import roster
from tenderhall_federation.paging import page
from tenderhall_federation.schema import NEW_STAMP
from tenderhall_federation.store import Tx


async def send(tx: Tx, new: NewMail) -> Receipt:
    sender = await roster.speaker(tx, new.sender) or OPERATOR
    to = new.to.casefold() if new.to.casefold() in (BROADCAST, OPERATOR) else await roster.known(tx.db, new.to)
    return Receipt(status="sent", id=await _deliver(tx, sender, to, new.message, new.mission_id))


async def alert_operator(tx: Tx, message: str, tender: str = "") -> None:
    await _deliver(tx, HALL, OPERATOR, clip(message, MAX_TEXT), tender)


async def _deliver(tx: Tx, sender: str, to: str, message: str, mission_id: str) -> str:
    # syndicate-os's ids are the time in milliseconds. The counter keeps that look and makes them unique.
    mail_id = f"M-{await tx.next_number('mail', at_least=time.time_ns() // 10**6)}"
    envelope = {"id": mail_id, "from": sender, "to": to, "mission_id": mission_id}
    await tx.db["mail"].insert(
        {"_id": mail_id, **envelope, "message": message, "ts": timestamp(), "read_by": [], "stamp": NEW_STAMP}
    )
    tx.emit("mail.sent", **envelope)  # without the message: the event log is an open read
    return mail_id


async def mark_read(tx: Tx, request: MarkRead) -> Receipt:
    mail = await tx.db["mail"].one({"_id": request.id})
    if mail is None:
        return Receipt(status="noop", id=request.id)
    if mail["to"] == BROADCAST:
        reader = tx.caller.speaking_as(request.agent) or OPERATOR
    else:
        reader = mail["to"]
        tx.caller.must_be(reader, "mark this mail as read")
    if reader in mail["read_by"]:
        return Receipt(status="noop", id=request.id)
    await tx.db["mail"].update({"_id": request.id}, {"$push": {"read_by": reader}})
    tx.emit("mail.read", id=request.id, agent=reader)
    return Receipt(status="read", id=request.id)


async def of(db: Database, agent: str, limit: int, cursor: str | None) -> Inbox:
    """Unread mail first, then read mail; each newest first."""
    section, _, within = (cursor or "unread:").partition(":")
    if section not in ("unread", "read"):
        raise Invalid("cursor must be the `next` value of an earlier page")
    addressed = {"to": {"$in": [agent, BROADCAST]}}
    docs: list[Doc] = []
    following = None
    if section == "unread":
        docs, following = await page(db["mail"], {**addressed, "read_by": {"$ne": agent}}, limit, within)
        within = ""
    if following:
        following = f"unread:{following}"
    elif room := limit - len(docs):
        read, more = await page(db["mail"], {**addressed, "read_by": agent}, room, within)
        docs, following = docs + read, more and f"read:{more}"
    elif await db["mail"].one({**addressed, "read_by": agent}):
        following = "read:"
    return Inbox(inbox=[Mail.model_validate({**doc, "read": agent in doc["read_by"]}) for doc in docs], next=following)
