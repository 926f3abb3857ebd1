"""Provenance's own copy of the events that it describes, each record hashed together with the one before."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator

from pymongo import IndexModel

from tenderhall_base.mongo import Database, Doc
from tenderhall_base.wire.events import Chain, Event
from tenderhall_provenance.prov import Mapping

FORMAT_VERSION = 1
COLLECTIONS = {"records": [IndexModel("parked", sparse=True)], "cursor": []}

_BATCH = 1_000

log = logging.getLogger(__name__)


def _link(previous: str, event: str) -> str:
    return hashlib.sha256((previous + event).encode()).hexdigest()


class Journal:
    def __init__(self, db: Database, mapping: Mapping) -> None:
        self._db = db
        self._mapping = mapping
        self._verifying = asyncio.Lock()
        self._verified: Doc = {"_id": 0, "hash": ""}
        self._chain = Chain(valid=True, total_entries=0, broken_links=[])

    async def position(self) -> int:
        return int((await _cursor(self._db))["seq"])

    async def append(self, events: list[Event]) -> None:
        """The records and the cursor commit together, so an event is recorded once however often it is fetched."""

        async def work(db: Database) -> None:
            cursor = await _cursor(db)
            fresh = [event for event in events if event.seq > cursor["seq"]]
            if not fresh:
                return
            records, head = [], cursor["hash"]
            for event in filter(self._mapping.covers, fresh):
                text = event.model_dump_json()
                head = _link(head, text)
                records.append({"_id": event.seq, "event": text, "hash": head, **self._objection(event)})
            await db["cursor"].update({"_id": "events"}, {"$set": {"seq": fresh[-1].seq, "hash": head}}, upsert=True)
            if records:
                await db["records"].insert(*records)

        await self._db.transaction(work)

    def _objection(self, event: Event) -> Doc:
        """An event that cannot be described is kept and parked, so that it does not hold up those behind it."""
        try:
            self._mapping.triples(event)
        except (KeyError, TypeError, ValueError) as error:
            log.error("parked event %d (%s): %r", event.seq, event.type, error)
            return {"parked": repr(error)}
        return {}

    async def parked(self) -> list[int]:
        return [doc["_id"] for doc in await self._db["records"].find({"parked": {"$exists": True}}, limit=100)]

    async def events(self) -> list[Event]:
        return [Event.model_validate_json(doc["event"]) async for doc in self._records(0) if "parked" not in doc]

    async def chain(self) -> Chain:
        """Checks every stored record once after each start, and then the new ones."""
        async with self._verifying:
            async for doc in self._records(self._verified["_id"]):
                if doc["hash"] != _link(self._verified["hash"], doc["event"]):
                    self._chain.broken_links.append(doc["_id"])
                    self._chain.valid = False
                self._chain.total_entries += 1
                self._verified = doc
            return self._chain.model_copy(deep=True)

    async def _records(self, after: int) -> AsyncIterator[Doc]:
        while docs := await self._db["records"].find({"_id": {"$gt": after}}, [("_id", 1)], _BATCH):
            for doc in docs:
                yield doc
            after = docs[-1]["_id"]


async def _cursor(db: Database) -> Doc:
    return await db["cursor"].one({"_id": "events"}) or {"seq": 0, "hash": ""}
