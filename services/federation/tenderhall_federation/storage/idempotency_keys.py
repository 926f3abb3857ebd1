"""Stored replies, with which a repeated request gets its first answer again."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tenderhall_base.errors import Conflict
from tenderhall_federation.storage.transaction import Reply, Tx, Work

_REPLY_LIFETIME = timedelta(hours=24)


@dataclass(frozen=True)
class Once:
    """An Idempotency-Key, and a digest of the request that it came with."""

    key: str
    request: str


async def remembered(tx: Tx, once: Once | None, reply: type[Reply], work: Work[Reply]) -> Reply:
    """Does `work`, or returns the first reply again if its key was seen before."""
    if once is None:
        return await work(tx)
    replies = tx.db["replies"]
    if earlier := await replies.one({"_id": once.key}):
        if earlier["request"] != once.request:
            raise Conflict("this Idempotency-Key was already used for a different request")
        return reply.model_validate_json(earlier["reply"])
    await replies.insert({"_id": once.key, "request": once.request, "expires": datetime.now(UTC) + _REPLY_LIFETIME})
    result = await work(tx)
    if tx.refusal:
        await replies.delete({"_id": once.key})
    else:
        await replies.update_all({"_id": once.key}, {"$set": {"reply": result.model_dump_json()}})
    return result
