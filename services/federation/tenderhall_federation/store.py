"""One command, one transaction: its changes, its events and its remembered reply commit together."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from pydantic import BaseModel

from tenderhall_base.errors import Conflict, HallError
from tenderhall_base.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_federation.callers import Caller
from tenderhall_federation.config import Rules
from tenderhall_federation.schema import NEW_STAMP
from tenderhall_federation.signals import Signals

T = TypeVar("T")
Reply = TypeVar("Reply", bound=BaseModel)

EVENTS_TOPIC = "events"
UNNUMBERED = 0
_REPLY_LIFETIME = timedelta(hours=24)


class Numbers:
    """Counters that advance outside the transaction, where they would make every writer collide."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._taken: dict[tuple[str, int], int] = {}

    async def take(self, counter: str, turn: int, at_least: int) -> int:
        """A retried transaction gets the same number for the same turn, so that retries leave no gaps."""
        if (counter, turn) not in self._taken:
            advance = [{"$set": {"value": {"$max": [{"$add": ["$value", 1]}, at_least]}}}]
            doc = await self._db["counters"].update({"_id": counter}, advance, upsert=True)
            assert doc is not None
            self._taken[counter, turn] = doc["value"]
        return self._taken[counter, turn]


@dataclass
class Tx:
    db: Database
    caller: Caller
    rules: Rules
    numbers: Numbers
    numbers_taken: int = 0
    events: list[Doc] = field(default_factory=list)
    topics: set[str] = field(default_factory=set)
    reviews: dict[str, str] = field(default_factory=dict)  # the verdicts that this command gave, by run
    refusal: HallError | None = None  # raised after the commit, so that its record stays

    def emit(self, kind: str, /, **data: Any) -> None:
        # Kept as JSON text: BSON cannot hold every JSON value.
        event = {"type": kind, "ts": timestamp(), "actor": self.caller.name, "data": json.dumps(data)}
        self.events.append({**event, "seq": UNNUMBERED, "stamp": NEW_STAMP})
        self.topics.add(EVENTS_TOPIC)

    def notify(self, *topics: str) -> None:
        self.topics.update(topics)

    async def next_number(self, counter: str, at_least: int = 1) -> int:
        self.numbers_taken += 1
        return await self.numbers.take(counter, self.numbers_taken, at_least)


@dataclass(frozen=True)
class Once:
    """An Idempotency-Key, and a digest of the request that it came with."""

    key: str
    request: str


class Store:
    def __init__(self, db: Database, rules: Rules) -> None:
        self.db = db
        self.rules = rules
        self.signals = Signals()

    async def command(self, caller: Caller, work: Callable[[Tx], Awaitable[T]]) -> T:
        numbers = Numbers(self.db)

        async def attempt(db: Database) -> tuple[T, Tx]:
            tx = Tx(db, caller, self.rules, numbers)
            result = await work(tx)
            if tx.events:
                await db["events"].insert(*tx.events)
            return result, tx

        result, tx = await self.db.transaction(attempt)
        self.signals.notify(tx.topics)
        if tx.refusal:
            raise tx.refusal
        return result


async def remembered(tx: Tx, once: Once | None, reply: type[Reply], work: Callable[[Tx], Awaitable[Reply]]) -> Reply:
    """Do `work`, unless its key was seen before: then give the first reply again."""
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
        await replies.update({"_id": once.key}, {"$set": {"reply": result.model_dump_json()}})
    return result


def from_now(seconds: float) -> Doc:
    """A moment on the database's clock, for an update pipeline."""
    return {"$add": ["$$NOW", int(seconds * 1000)]}


def not_yet(moment_field: str) -> Doc:
    return {"$expr": {"$gt": [f"${moment_field}", "$$NOW"]}}


def past(moment_field: str) -> Doc:
    return {"$expr": {"$lte": [f"${moment_field}", "$$NOW"]}}
