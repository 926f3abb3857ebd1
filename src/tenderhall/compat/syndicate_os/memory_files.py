"""Markdown memory files, cut into memories."""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tenderhall.api.memory import MemoryClient
from tenderhall.compat.syndicate_os.damaged_json import Source
from tenderhall.compat.syndicate_os.fields import as_name, key_of
from tenderhall.compat.syndicate_os.paths import Folder
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clean
from tenderhall_base.wire.common import BROADCAST
from tenderhall_base.wire.memory.memories import NewMemory
from tenderhall_base.wire.operations.imports import SOURCE
from tenderhall_memory_search.chunks import headed_chunks

_AT_ONCE = 100
_OF_AGENTS = ("profiles", "agents")


@dataclass(frozen=True)
class Piece:
    headings: str
    lines: list[str]
    at: datetime

    def ref(self, length: int | None = None) -> str:
        """Returns a key for the first `length` lines. It hashes only words, so a moved file brings nothing twice."""
        return key_of(SOURCE, " ".join([self.headings, *self.lines[:length]]).split())

    def news(self, known: Container[str], present: Container[str] = ()) -> NewMemory | None:
        """Returns the part that no earlier import took, since such files grow at the end of a section."""
        taken = next((length for length in range(len(self.lines), 0, -1) if self.ref(length) in known), 0)
        if self.ref(taken) in present:  # that is another section, which only starts alike
            taken = 0
        rest = "\n".join(self.lines[taken:]).strip("\n")
        if taken and not re.search(r"\w", rest):
            return None
        return NewMemory(text=f"{self.headings}\n{rest}".strip(), kind="fact", at=self.at, ref=self.ref())


def _owner(path: Path, folder: Folder, agents: list[str]) -> str:
    """Returns the agent whose folder holds the file, or else the name that stands for everyone."""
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
    """Returns the pieces of all memory files, keyed by owner."""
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
    """Stores the new memories. One that has been forgotten or archived since an earlier import stays so."""
    tally = folder.report.tally("memories")
    for owner, pieces in read(folder, agents).items():
        known = {each.ref for archived in (False, True) for each in memory.dump(owner, archived).memories}
        by_ref = {piece.ref(): piece for piece in pieces}
        new = [each for ref, piece in by_ref.items() if ref not in known and (each := piece.news(known, by_ref))]
        tally.known += len(pieces) - len(new)
        for start in range(0, len(new), _AT_ONCE):
            tally.imported += memory.store(owner, new[start : start + _AT_ONCE]).added
