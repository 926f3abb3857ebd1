"""Checking the records: against their hash chain, against federation's event log, and against a head kept elsewhere."""

import re

import httpx

from tenderhall_base.errors import Conflict, HallError, Invalid, Unavailable
from tenderhall_base.http.client import call
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.events.log import Event, Events
from tenderhall_base.wire.provenance import Audit, Chain
from tenderhall_provenance.hash_chain import UNDESCRIBABLE, Journal, described, link
from tenderhall_provenance.nodes import Facts

SECONDS_BETWEEN_AUDITS = 86_400
_ONE_WAS_ALTERED = "one of them was altered"


class _Broken(Exception):
    def __init__(self, record: int | None, problem: str) -> None:
        self.record, self.problem = record, problem


class Auditor:
    def __init__(self, journal: Journal, federation: httpx.AsyncClient) -> None:
        self._journal, self._federation = journal, federation
        self._first_bad: int | None = None

    async def chain(self) -> Chain:
        """Returns the chain's state as the last audit found it. An audit runs at each start, and daily."""
        broken = [self._first_bad] if self._first_bad else []
        return Chain(valid=not broken, total_entries=(await self._journal.head())["seq"], broken_links=broken)

    async def verify(self, kept: str = "") -> Audit:
        cursor = await self._journal.head()
        head = f"{cursor['seq']}:{cursor['hash']}"
        audit = Audit(valid=True, records=cursor["seq"], head=head, first_bad=None, problem="")
        number, wanted = _parsed(kept)
        try:
            was_met = await self._walk(audit, cursor, wanted)
        except _Broken as broken:
            audit.valid, audit.first_bad, audit.problem = False, broken.record, broken.problem
        self._first_bad = audit.first_bad or (self._first_bad if audit.unchecked else None)
        if audit.valid and wanted and not was_met:
            audit.valid, audit.first_bad = False, audit.records + 1 if number > audit.records else None
            audit.problem = (
                f"record {audit.first_bad} is missing: the kept head is of record {number}"
                if audit.first_bad
                else "no record has the kept head's hash: the records up to it were rewritten, or it is another hall's"
            )
        return audit

    async def verify_fully(self) -> None:
        if (audit := await self.verify()).unchecked:
            raise Unavailable(f"the records are yet to be compared with the event log: {audit.unchecked}")

    async def _walk(self, audit: Audit, cursor: Doc, wanted: str) -> bool:
        """Checks every record, and returns whether one of them has the wanted hash."""
        number, previous, was_met = 0, "", False
        async for docs in self._journal.batches():
            log = await self._log(audit, number, len(docs)) if not audit.unchecked else None
            for doc in (doc for doc in docs if doc["_id"] <= cursor["seq"]):
                number += 1
                _check(doc, number, previous, log)
                previous, was_met = doc["hash"], was_met or doc["hash"] == wanted
        if number < cursor["seq"]:
            raise _Broken(number + 1, f"record {number + 1} is missing")
        if previous != cursor["hash"]:
            raise _Broken(number, f"record {number} is altered: its hash is not the head's")
        following = None if audit.unchecked else await self._log(audit, number, 1)
        if following and number + 1 not in following:
            raise _Broken(number + 1, f"event {number + 1} is missing from federation's event log")
        return was_met

    async def _log(self, audit: Audit, after: int, limit: int) -> dict[int, Event] | None:
        try:
            page = await call(self._federation, "/events", Events, after=after, limit=limit)
        except HallError as error:
            audit.unchecked = str(error)
            return None
        return {event.seq: event for event in page.events}

    async def clear_for_rebuild(self, *, force: bool) -> None:
        """Deletes the records, unless they may be the only true copy of something."""
        if _ONE_WAS_ALTERED in (problem := (await self.verify()).problem) and not force:
            raise Conflict(f"nothing was rebuilt, since {problem}. If you trust the event log, add --force")
        reached = 0
        while events := (await call(self._federation, "/events", Events, after=reached, limit=1_000)).events:
            if events[-1].seq != reached + len(events):
                break
            reached = events[-1].seq
        if events or reached < await self._journal.position():
            raise Conflict("federation's event log is not whole, so nothing was rebuilt; restore it from a backup")
        await self._journal.clear()
        self._first_bad = None


def _check(doc: Doc, number: int, previous: str, log: dict[int, Event] | None) -> None:
    if doc["_id"] != number:
        raise _Broken(number, f"record {number} is missing")
    try:
        event = Event.model_validate_json(doc["event"])
        is_whole = doc["hash"] == link(previous, doc["event"]) and event.seq == number
    except UNDESCRIBABLE:
        is_whole = False
    if not is_whole:
        raise _Broken(number, f"record {number} is altered: it does not match its hash")
    filing = described(event, Facts())
    if (doc.get("subjects"), "parked" in doc) != (filing.get("subjects"), "parked" in filing):
        raise _Broken(number, f"record {number} is altered: it is filed so that `why` would miss it")
    if log is not None and log.get(number) != event:
        how = "differs from" if number in log else "is missing from"
        raise _Broken(number, f"record {number} ({event.type}) {how} federation's event log: {_ONE_WAS_ALTERED}")


def _parsed(kept: str) -> tuple[int, str]:
    """Returns the record number and the hash of a kept head. The number may be left out."""
    head = re.fullmatch(r"(?:([0-9]{1,18}):)?([0-9a-f]{64})|(?:0:)?", kept.strip(" \t\r\n\"'\ufeff").lower())
    if head is None:
        raise Invalid("a head looks like NUMBER:HASH, with 64 hex digits, as `tenderhall audit head` prints it")
    return int(head[1] or 0), head[2] or ""
