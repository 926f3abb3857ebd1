"""The Markdown and text files under the roots."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text
from tenderhall_base.redaction import scrub
from tenderhall_base.text import clean
from tenderhall_base.wire.common import BROADCAST
from tenderhall_base.wire.memory.search import MAX_PATH, Document
from tenderhall_memory_search.chunks import chunks
from tenderhall_memory_search.config import Root

MAX_BYTES = 2**20

_SUFFIXES = {".md": True, ".markdown": True, ".txt": False}  # whether it is Markdown


@dataclass
class Survey:
    readers: dict[Path, str] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)  # roots and folders, and why


def survey(roots: Sequence[Root], agents: Path) -> Survey:
    found, real = Survey(), [Root(root.path.resolve(), root.reader) for root in roots]
    agents = agents.resolve()
    for root in real:
        for path in _walk(root.path, found):
            found.readers[path] = _reader_of(path, real, agents)
    return found


def _walk(root: Path, found: Survey) -> Iterator[Path]:
    """Yields the files to index. It follows no links, since one could lead into another agent's files."""

    def note(error: OSError) -> None:
        found.unreadable[Path(error.filename)] = f"cannot read {error.filename}: {error.strerror}"

    if os.path.isfile(root):  # noqa: PTH113  (Path.is_file raises where a folder is unreadable)
        yield root
        return
    for folder, subfolders, names in os.walk(root, onerror=note):
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "node_modules"]
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() in _SUFFIXES and os.path.isfile(path) and not path.is_symlink():  # noqa: PTH113
                yield path


def _reader_of(path: Path, roots: Sequence[Root], agents: Path) -> str:
    """Returns who may read a file. The innermost root decides, and of two equal ones the private."""
    if path.parent.is_relative_to(agents) and path.parent != agents:
        return path.relative_to(agents).parts[0].lower()
    around = [root for root in roots if path.is_relative_to(root.path)]
    return max(around, key=lambda root: (len(root.path.parts), root.reader != BROADCAST)).reader


def name_of(path: Path) -> str:
    return clean(str(path))


def read_if_changed(path: Path, reader: str, known_digest: str | None) -> Document | None:
    if len(name_of(path)) > MAX_PATH:
        raise Invalid(f"{name_of(path)[:200]}... has a path of more than {MAX_PATH} characters")
    try:
        facts = path.stat()
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from error
    if facts.st_size > MAX_BYTES:
        raise Invalid(f"{path} is larger than {MAX_BYTES} bytes; split it")
    text = read_text(path)
    digest = f"{reader}:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
    if digest == known_digest:
        return None
    return Document(
        path=name_of(path),
        digest=digest,
        reader=reader,
        is_file=True,
        at=datetime.fromtimestamp(min(max(0, facts.st_mtime), 2**33), UTC),
        chunks=chunks(scrub(text), is_markdown=_SUFFIXES.get(path.suffix.lower(), False)),
    )
