"""The writing of one old record under its own time, with the mark that says it has been imported."""

from dataclasses import dataclass
from datetime import UTC, datetime

from bson import Timestamp

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.events.payloads import Payload
from tenderhall_base.wire.operations.imports import NOBODY, tender_number
from tenderhall_federation.identity import roster
from tenderhall_federation.storage.transaction import Tx

_TIES = 4_000  # what a stamp has room for within one microsecond


@dataclass
class Past:
    tx: Tx
    at: datetime
    highest_tender: int
    enrolled: set[str]  # the names that its batch has enrolled
    mark: Doc  # what an earlier import has left, and what this one leaves

    @property
    def ts(self) -> str:
        return timestamp(self.at)

    def emit(self, payload: Payload) -> None:
        payload.is_imported = True
        self.tx.emit(payload)
        self.tx.events[-1]["ts"] = self.ts

    async def stamp(self, collection: str) -> Timestamp:
        """Returns a stamp that sorts by the record's time. Pages need stamps to differ, even where times do not."""
        at = min(self.at, datetime.now(UTC))
        stamp = Timestamp(max(1, int(at.timestamp())), at.microsecond * _TIES + 1)
        alike = {"$gte": stamp, "$lt": Timestamp(stamp.time, (at.microsecond + 1) * _TIES)}
        last = await self.tx.db[collection].one({"stamp": alike}, [("stamp", -1)])
        return Timestamp(stamp.time, last["stamp"].inc + 1) if last else stamp

    async def enrol(self, *names: str) -> None:
        """Enrols agents as of the record's time, since an agent gets no broadcast from before it enrolled."""
        for name in dict.fromkeys(names):
            if name not in (NOBODY, *self.enrolled):
                await roster.enrol(self.tx, name)
                await self.tx.db["agents"].update({"_id": name}, {"$min": {"enrolled": self.ts}})
                self.enrolled.add(name)

    async def tender_named(self, name: str) -> str:
        """Returns this hall's id for the tender that had that id at the time. Any other name is unchanged."""
        if not tender_number(name):
            return name
        found = await self.tx.db["imported"].one({"was": name, "created": {"$lte": self.ts}}, [("created", -1)])
        return str(found["tender"]) if found else lost(name)


def lost(tender_id: str) -> str:
    """Returns a name for a tender that is gone, since its bare id may be another tender's here."""
    return f"lost {tender_id}".strip()
