"""The files of a syndicate-os folder. Their places depend on how it was run, so they are found by name."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from tenderhall.compat.syndicate_os.damaged_json import Source
from tenderhall.compat.syndicate_os.fields import Entry
from tenderhall.compat.syndicate_os.report import Report
from tenderhall_base.errors import Invalid

_STORES = (
    *("tenders.json", "outcomes.jsonl", "board.jsonl", "inbox.jsonl", "acks.jsonl", "edges.json", "altruism.json"),
    *("context-graph.json", "decisions-outbox.jsonl", "decisions-outbox.jsonl.replayed", "decisions-outbox.replayed"),
)
_LEFT = {"memory-index.json": "it is only an index; the memory files themselves are read"}
_MEMORY_FOLDERS = {"memories", "memory"}
_NOT_DATA = {".git", ".venv", "venv", "node_modules", "__pycache__"}


@dataclass
class Folder:
    root: Path
    report: Report
    stores: dict[str, Path] = field(default_factory=dict)
    memory_files: list[Path] = field(default_factory=list)

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.root))

    def open(self, name: str) -> Source | None:
        return Source(path, self.shown(path), self.report) if (path := self.stores.get(name)) else None

    def lines(self, name: str, *marks: str) -> list[Entry]:
        source = self.open(name)
        return [Entry(found, self.report, source.modified) for found in source.lines(*marks)] if source else []

    def entries(self, name: str, *marks: str, under: tuple[str, ...] = ()) -> list[Entry]:
        source = self.open(name)
        found = source.entries(*marks, under=under) if source else []
        return [Entry(each, self.report, source.modified) for each in found if source]


def survey(root: Path, report: Report) -> Folder:
    if not root.is_dir():
        raise Invalid(f"{root} is not a folder; name the one that holds syndicate-os's data")
    folder = Folder(root.absolute(), report)

    def refuse(error: OSError) -> None:
        report.skip(str(error.filename), f"it cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder.root, onerror=refuse):
        folders[:] = sorted(set(folders) - _NOT_DATA)
        for link in (Path(parent, name) for name in folders if Path(parent, name).is_symlink()):
            report.skip(folder.shown(link), "it is a link to a folder; import that folder by itself")
        for path in (Path(parent, name) for name in sorted(names)):
            _place(folder, path)
    if not (folder.stores or folder.memory_files):
        raise Invalid(f"{root} holds no data of syndicate-os's, such as board.jsonl, tenders.json or memories/*.md")
    return folder


def _place(folder: Folder, path: Path) -> None:
    steps = {step.lower() for step in (folder.root.name, *path.relative_to(folder.root).parent.parts)}
    if path.name in _LEFT:
        folder.report.skip(folder.shown(path), _LEFT[path.name])
    elif path.name in _STORES and (other := folder.stores.setdefault(path.name, path)) != path:
        raise Invalid(f"{folder.root} holds two stores: {folder.shown(other)} and {folder.shown(path)}; name one")
    elif path.suffix.lower() == ".md" and steps & _MEMORY_FOLDERS and path.is_file():
        folder.memory_files.append(path)
