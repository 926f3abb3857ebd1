"""The indexer, which keeps memory-core's index up to date with the files and the event log."""

import asyncio
import logging
from datetime import datetime
from pathlib import Path

import httpx

from tenderhall_base.errors import Invalid
from tenderhall_base.http.client import call
from tenderhall_base.redaction import scrub
from tenderhall_base.text import clean
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import DecisionMade, OutcomeImported, PostCreated, payload_of
from tenderhall_base.wire.memory.search import Document, IndexChange, Indexed, IndexState, Sources
from tenderhall_memory_search import files
from tenderhall_memory_search.chunks import chunks
from tenderhall_memory_search.config import Config

REINDEX_SECONDS = 300
_CHUNKS_A_CALL = 200
_PROBLEMS_TOLD = 100

log = logging.getLogger(__name__)


class Indexer:
    def __init__(self, config: Config, core: httpx.AsyncClient) -> None:
        self._config, self._core = config, core
        self._indexing = asyncio.Lock()
        self.problems: list[str] = []

    async def state(self) -> IndexState:
        return await call(self._core, "/index/state", IndexState)

    async def position(self) -> int:
        return (await self.state()).event

    async def append(self, events: list[Event]) -> None:
        """Indexes events. One that cannot be read is parked in memory-core, whose health reports it."""
        change, size = IndexChange(), 0
        for event in events:
            try:
                document, removed = _told_by(event)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                log.error("parked event %d (%s): %r", event.seq, event.type, error)
                document, removed, change.parked[event.seq] = None, "", repr(error)[:500]
            change.documents = [each for each in change.documents if each.path != removed]
            change.documents += [document] if document else []
            change.removed += [removed] if removed else []
            size += len(document.chunks) if document else 0
            if size >= _CHUNKS_A_CALL or event is events[-1]:
                await self._send(change.model_copy(update={"event": event.seq}))
                change, size = IndexChange(), 0

    async def index_files(self) -> Indexed:
        """Indexes changed files. Only one that is known to be gone is removed; an unreadable one stays as it was."""
        async with self._indexing:
            known = await self._known_files()
            found = await asyncio.to_thread(files.survey, self._config.roots, self._config.agents)
            problems, changed, batch = list(found.unreadable.values()), 0, list[Document]()
            for path, reader in found.readers.items():
                digest = known.get(files.name_of(path))
                try:
                    document = await asyncio.to_thread(files.read_if_changed, path, reader, digest)
                except Invalid as error:
                    problems.append(str(error))
                    continue
                batch += [document] if document else []
                if sum(len(each.chunks) for each in batch) >= _CHUNKS_A_CALL:
                    await self._send(IndexChange(documents=batch))
                    changed, batch = changed + len(batch), []
            absent = known.keys() - map(files.name_of, found.readers)
            gone = [name for name in absent if not any(Path(name).is_relative_to(out) for out in found.unreadable)]
            state = await (self._send(IndexChange(documents=batch, removed=gone)) if batch or gone else self.state())
            self.problems = [clean(problem) for problem in problems[:_PROBLEMS_TOLD]]
            counts = {"changed": changed + len(batch), "removed": len(gone)}
            return Indexed(chunks=state.chunks, sources=state.sources, problems=self.problems, **counts)

    async def _known_files(self) -> dict[str, str]:
        known, cursor = dict[str, str](), None
        while True:
            page = await call(self._core, "/index/files", Sources, cursor=cursor)
            known |= {source.path: source.digest for source in page.sources}
            if not (cursor := page.next):
                return known

    async def _send(self, change: IndexChange) -> IndexState:
        return await call(self._core, "/index/changes", IndexState, change)


def _told_by(event: Event) -> tuple[Document | None, str]:
    """Returns the document that an event adds, and the path of the one that it takes back."""
    removed = ""
    match data := payload_of(event):
        case PostCreated():
            path, author, text = f"board/{data.id}", data.sender, data.message
            if data.is_announcement and "outcome" in data.tags:
                path = f"outcomes/{data.mission_id}"
            elif data.is_announcement and "reopened" in data.tags:
                removed = f"outcomes/{data.mission_id}"
        case OutcomeImported():
            path, author = f"outcomes/{data.key}", data.agent
            text = f"{data.of} closed: {data.title}\n\n{data.evidence}"
            removed = data.replaces and f"outcomes/{data.replaces}"
        case DecisionMade():
            parts = {"Scenario": data.scenario, "Reasoning": data.reasoning, "Outcome": data.outcome}
            path, author = f"decisions/{data.id}", data.decision_maker
            text = "\n\n".join(f"{name}: {part}" for name, part in parts.items() if part)
        case _:
            return None, ""
    at, pieces = datetime.fromisoformat(event.ts), chunks(scrub(text), is_markdown=False)
    return Document(path=path, is_file=False, author=author, at=at, chunks=pieces), removed
