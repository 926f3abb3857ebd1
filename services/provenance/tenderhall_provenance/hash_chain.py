"""Provenance's own copy of the event log, each record hashed together with the one before."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator

from pymongo import IndexModel

from tenderhall_base.errors import HallError
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import payload_of
from tenderhall_provenance import stored_graph
from tenderhall_provenance.mapping.common import subjects_of
from tenderhall_provenance.mapping.event_nodes import nodes_in
from tenderhall_provenance.nodes import Facts

FORMAT_VERSION = 1
COLLECTIONS = {
    "records": [IndexModel("parked", sparse=True), IndexModel([("subjects", 1), ("_id", 1)], sparse=True)],
    "cursor": [],
    **stored_graph.COLLECTIONS,
}
UNDESCRIBABLE = (KeyError, TypeError, ValueError, AttributeError)

_CURSOR = {"_id": "events"}
_NAMES = {"_id": "names"}
_BATCH = 500
_CHARACTERS_AT_ONCE = 300_000

log = logging.getLogger(__name__)


def link(previous: str, event: str) -> str:
    return hashlib.sha256((previous + event).encode()).hexdigest()


def described(event: Event, facts: Facts) -> Doc:
    """Adds the event's nodes to `facts`, and returns how to file it. A bad event is parked, so it blocks no other."""
    try:
        data = payload_of(event)
        nodes, subjects = nodes_in(event, data), subjects_of(event, data)
    except UNDESCRIBABLE as error:
        return {"parked": repr(error)[:500]}
    for node in nodes:
        facts.take(node)
    return {"subjects": subjects} if subjects else {}


class Journal:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._writing = asyncio.Lock()

    async def head(self) -> Doc:
        return await self.db["cursor"].one(_CURSOR) or {"seq": 0, "hash": ""}

    async def set_hall_once(self, hall: str) -> None:
        await self.db["meta"].insert_new(_NAMES["_id"], {"hall": hall})

    async def hall(self) -> str:
        """Returns the hall id that the nodes' names hold. A restored hall keeps that of its origin."""
        return str((await self.db["meta"].one(_NAMES) or {}).get("hall", ""))

    async def position(self) -> int:
        if (cursor := await self.head()).get("is_clearing"):
            await self._finish_clearing()
        return int(cursor["seq"])

    async def append(self, events: list[Event]) -> None:
        """Appends the events in parts, since a page of large events would be too much for one transaction."""
        part, size = [], 0
        for event in events:
            part.append(event)
            size += len(repr(event.data))
            if size > _CHARACTERS_AT_ONCE or event is events[-1]:
                await self._append(part)
                part, size = [], 0

    async def _append(self, events: list[Event]) -> None:
        """The records, the graph and the cursor commit together, so an event counts once however often it comes."""

        async def work(db: Database) -> None:
            cursor = await Journal(db).head()
            fresh = [event for event in events if event.seq > cursor["seq"]]
            if not fresh or cursor.get("is_clearing"):
                return
            records, head, facts = [], cursor["hash"], Facts()
            for expected, event in enumerate(fresh, cursor["seq"] + 1):
                if event.seq != expected:
                    raise HallError(f"event {expected} is missing from it")
                text = event.model_dump_json()
                head = link(head, text)
                records.append({"_id": event.seq, "event": text, "hash": head, **described(event, facts)})
                if "parked" in records[-1]:
                    log.error("parked event %d (%s): %s", event.seq, event.type, records[-1]["parked"])
            await db["cursor"].update(_CURSOR, {"$set": {"seq": fresh[-1].seq, "hash": head}}, upsert=True)
            await db["records"].insert(*records)
            if facts:
                await stored_graph.absorb(db, facts)

        async with self._writing:
            await self.db.transaction(work)

    async def clear(self) -> None:
        """Deletes everything. That takes several steps, so a mark on the cursor lets the next start finish it."""
        await self.db["cursor"].update(_CURSOR, {"$set": {"seq": 0, "hash": "", "is_clearing": True}}, upsert=True)
        await self._finish_clearing()

    async def _finish_clearing(self) -> None:
        async with self._writing:
            if (await self.head()).get("is_clearing"):
                for name in COLLECTIONS.keys() - {"cursor"}:
                    await self.db[name].delete_in_batches({})
                await self.db["cursor"].delete(_CURSOR)

    async def parked(self) -> list[int]:
        return [doc["_id"] for doc in await self.db["records"].find({"parked": {"$exists": True}}, limit=100)]

    async def batches(self, tender: str = "") -> AsyncIterator[list[Doc]]:
        """Yields the records in order, up to the one that is newest at the start."""
        after, last = 0, (await self.head())["seq"]
        records, scope = self.db["records"], {"subjects": tender} if tender else {}
        while docs := await records.find({**scope, "_id": {"$gt": after, "$lte": last}}, [("_id", 1)], _BATCH):
            yield docs
            after = docs[-1]["_id"]


def events_in(docs: list[Doc]) -> list[Event]:
    try:
        return [Event.model_validate_json(doc["event"]) for doc in docs if "parked" not in doc]
    except UNDESCRIBABLE as error:
        raise HallError("a record is damaged; `tenderhall audit verify` names it") from error
