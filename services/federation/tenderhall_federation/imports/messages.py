"""Old posts and mail. Old mail wakes nobody, whatever it asks."""

import itertools

from tenderhall_base.errors import NotFound
from tenderhall_base.redaction import scrub, without_keys
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.common import BROADCAST, HALL, OPERATOR
from tenderhall_base.wire.events.payloads import MailChanged, PostCreated
from tenderhall_base.wire.operations.imports import NOBODY, SOURCE, OldMail, OldMessage, OldPost, Result
from tenderhall_federation.commands import mail
from tenderhall_federation.identity import roster
from tenderhall_federation.imports.marks import Past
from tenderhall_federation.messages import board, inbox


async def _envelope(past: Past, collection: str, old: OldMessage) -> tuple[Doc, list[str]]:
    """Returns the message's id, sender and mission, and notes on what had to be changed in them."""
    first, sender, notes = old.id or old.key[-12:], old.sender or NOBODY, []
    names = itertools.chain([first], (f"{first}-{n}" for n in itertools.count(2)))
    while await past.tx.db[collection].one({"_id": (name := next(names))}):
        pass
    if name != first:
        notes.append(f"its id {first} is taken, so it is {name} here")
    if sender.casefold() in (OPERATOR, HALL):  # anyone could sign so in syndicate-os
        sender = f"{sender} of {SOURCE}"
        notes.append(f"it is from `{sender}` here")
    else:
        await past.enrol(sender)
    return {"id": name, "from": sender, "mission_id": await past.tender_named(old.mission_id)}, notes


def _result(notes: list[str], old: OldMessage, message: str) -> Result:
    if message != old.message:
        notes = [*notes, "a secret in it was blanked out"]
    return Result(note="; ".join(notes))


async def take_post(past: Past, old: OldPost) -> Result:
    fields, notes = await _envelope(past, "posts", old)
    fields |= {"to": old.to or "board", "message": scrub(old.message), "tags": old.tags, "reply_to": old.reply_to}
    ancestors = await board.ancestors_of(past.tx.db, old.reply_to)
    if old.reply_to and not ancestors:
        notes.append(f"the post {old.reply_to[:100]} that it answers is gone, so it starts a thread")
    private = {"ancestors": ancestors, "is_announcement": False, "stamp": await past.stamp("posts")}
    await board.store(past.tx, {**fields, "ts": past.ts, **private})
    past.emit(PostCreated(**fields, ts=past.ts, is_announcement=False))
    return _result(notes, old, fields["message"])


async def take_mail(past: Past, old: OldMail) -> Result:
    envelope, notes = await _envelope(past, "mail", old)
    try:
        to, audience = await mail.addressees(past.tx, old.to)
    except NotFound:
        is_a_name = bool(old.to) and ":" not in old.to
        to, audience = old.to, [old.to if is_a_name else OPERATOR]
        notes.append(f"nobody here is `{to}`, so it {'waits for that agent' if is_a_name else 'goes to the operator'}")
    envelope |= {"to": to, "reply_to": "", "request": None}
    # syndicate-os marked a broadcast as read for everyone at once.
    readers = [OPERATOR, *await roster.names(past.tx.db)] if audience == [BROADCAST] else audience
    stored: Doc = {"message": without_keys(old.message), "audience": audience, "read_by": readers if old.read else []}
    stamp = await past.stamp("mail")
    await inbox.store(past.tx, {**envelope, **stored, "ts": past.ts, "stamp": stamp})
    past.emit(MailChanged(type="mail.sent", **envelope))
    return _result(notes, old, stored["message"])
