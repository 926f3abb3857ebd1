"""The board and its threads."""

import secrets

from tenderhall_base.errors import NotFound
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import clip, timestamp
from tenderhall_base.wire.board import Board, NewPost, Post, Thread, Threads
from tenderhall_base.wire.common import MAX_TEXT, OPERATOR, Receipt
from tenderhall_base.wire.events.payloads import PostCreated
from tenderhall_federation.identity import roster
from tenderhall_federation.storage import totals
from tenderhall_federation.storage.pagination import page
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx

MAX_PAGE = 500
# Deeper replies are shown beside each other at this depth, so that no thread is too deep to send or to parse.
MAX_NESTING = 32


async def post(tx: Tx, new: NewPost) -> Receipt:
    sender = await roster.speaker(tx, new.sender) or OPERATOR
    return Receipt(status="posted", id=await _add(tx, new.model_copy(update={"sender": sender})))


async def announce(tx: Tx, sender: str, message: str, tender: str, tag: str) -> None:
    new = NewPost(sender=sender, message=clip(message, MAX_TEXT), tags=[tag], mission_id=tender)
    await _add(tx, new, is_announcement=True)


async def _add(tx: Tx, new: NewPost, *, is_announcement: bool = False) -> str:
    fields = {**new.model_dump(), "to": new.to or "board", "id": secrets.token_hex(6), "ts": timestamp()}
    ancestors = await ancestors_of(tx.db, new.reply_to)
    private = {"ancestors": ancestors, "is_announcement": is_announcement, "stamp": NEW_STAMP}
    await store(tx, fields | private)
    tx.emit(PostCreated(**fields, is_announcement=is_announcement))
    return str(fields["id"])


async def store(tx: Tx, doc: Doc) -> None:
    await tx.db["posts"].insert({"_id": doc["id"], **doc})
    totals.count(tx, totals.POSTS)


async def ancestors_of(db: Database, reply_to: str) -> list[str]:
    parent = await db["posts"].one({"_id": reply_to}) if reply_to else None
    return [*parent["ancestors"], parent["_id"]][:MAX_NESTING] if parent else []


def _page_size(limit: int, count: int) -> int:
    """As in syndicate-os, 0 asks for every post and -n for all but the n oldest; here a page still has an end."""
    return limit if limit > 0 else max(0, min(count + limit, MAX_PAGE))


async def latest(db: Database, limit: int, cursor: str | None) -> Board:
    count = await totals.total(db, totals.POSTS)
    size = _page_size(limit, count)
    docs, following = await page(db["posts"], {}, size, cursor) if size else ([], None)
    return Board(count=count, messages=[Post.model_validate(doc) for doc in docs], next=following)


async def thread_around(db: Database, post_id: str, limit: int, cursor: str | None) -> Threads:
    """Returns the newest posts of the thread that this post is in."""
    doc = await db["posts"].one({"_id": post_id})
    if doc is None:
        raise NotFound(f"there is no post {post_id[:100]}")
    root = [*doc["ancestors"], post_id][0]
    replies, following = await page(db["posts"], {"ancestors": root}, limit, cursor)
    if post_id not in (reply["_id"] for reply in replies):
        replies.append(doc)
    return Threads(threads=await _nested(db, replies), next=following)


async def threads(db: Database, limit: int, cursor: str | None, query: Doc | None = None) -> Threads:
    """Returns a page of the newest posts, each under all the posts that it answers, however old those are."""
    docs, following = await page(db["posts"], query or {}, limit if limit > 0 else MAX_PAGE, cursor)
    return Threads(threads=await _nested(db, docs), next=following)


async def _nested(db: Database, docs: list[Doc]) -> list[Thread]:
    missing = {ancestor for doc in docs for ancestor in doc["ancestors"]} - {doc["_id"] for doc in docs}
    docs += await db["posts"].find({"_id": {"$in": list(missing)}})
    nodes = {doc["_id"]: Thread.model_validate(doc) for doc in docs}
    roots: list[Thread] = []
    for doc in sorted(docs, key=lambda doc: doc["stamp"]):
        siblings = nodes[doc["ancestors"][-1]].replies if doc["ancestors"] else roots
        siblings.append(nodes[doc["_id"]])
    return roots
