"""Markdown memory files, cut into memories."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tenderhall.importing.fields import as_name, key_of
from tenderhall.importing.finding import Folder
from tenderhall.importing.salvage import Source
from tenderhall.memory import MemoryClient
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clean
from tenderhall_base.wire.common import BROADCAST
from tenderhall_base.wire.imports import SOURCE
from tenderhall_base.wire.memory import NewMemory
from tenderhall_memory_search.chunking import headed_chunks

_AT_ONCE = 100
_OF_AGENTS = ("profiles", "agents")


@dataclass(frozen=True)
class Piece:
    headings: str
    lines: list[str]
    at: datetime

    def ref(self, length: int) -> str:
        """Of its first lines. It comes from their words, so a file that was moved or merged brings nothing twice."""
        return key_of(SOURCE, " ".join([self.headings, *self.lines[:length]]).split())

    def news(self, known: set[str]) -> NewMemory | None:
        """Such files grow at the end of a section, so what an earlier import took of it is left out."""
        whole = len(self.lines)
        taken = next((length for length in range(whole, 0, -1) if self.ref(length) in known), 0)
        text = "\n".join([self.headings, "\n".join(self.lines[taken:]).strip("\n")]).strip()
        return None if taken == whole else NewMemory(text=text, kind="fact", at=self.at, ref=self.ref(whole))


def _owner(path: Path, folder: Folder, agents: list[str]) -> str:
    """The agent whose folder it is in, or else everyone."""
    steps = [folder.root.name, *path.relative_to(folder.root).parent.parts]
    known = {name.casefold(): name for name in agents}
    for before, step in reversed(list(zip([folder.root.parent.name, *steps], steps, strict=False))):
        if step.casefold() in known or (before in _OF_AGENTS and step.lower() not in ("memories", "memory")):
            return known.get(step.casefold()) or as_name(step)
    return BROADCAST


def _day_in(name: str) -> datetime | None:
    try:
        found = re.match(r"20\d\d-\d\d-\d\d", name)
        return datetime.fromisoformat(found[0]).replace(tzinfo=UTC) if found else None
    except ValueError:
        return None


def read(folder: Folder, agents: list[str]) -> dict[str, list[Piece]]:
    """By owner."""
    found: dict[str, list[Piece]] = defaultdict(list)
    for path in folder.memory_files:
        try:
            source = Source(path, folder.shown(path), folder.report)
        except Invalid as error:
            folder.report.skip(folder.shown(path), str(error))
            continue
        if not (texts := headed_chunks(clean(source.text))):
            folder.report.skip(source.name, "it is empty")
        at = _day_in(path.name) or source.modified
        found[_owner(path, folder, agents)] += [Piece(headings, body.split("\n"), at) for headings, body in texts]
    return found


def store(folder: Folder, agents: list[str], memory: MemoryClient) -> None:
    """What has been forgotten or archived here since stays so."""
    tally = folder.report.tally("memories")
    for owner, pieces in read(folder, agents).items():
        known = {each.ref for archived in (False, True) for each in memory.dump(owner, archived).memories}
        new = list({each.ref: each for piece in pieces if (each := piece.news(known))}.values())
        tally.known += len(pieces) - len(new)
        for start in range(0, len(new), _AT_ONCE):
            tally.imported += memory.store(owner, new[start : start + _AT_ONCE]).added
