"""The lines that a commit adds and removes, read in bounded memory however large it is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.file_rules import large_files
from tenderhall_agents.workspaces.git import excluding

_OF_A_FILE = 1_000_000
_IN_ALL = 16_000_000
_LINE_OVERHEAD = 60


@dataclass
class Diff:
    paths: list[str]
    large: list[str]  # New files that are too large to merge unseen.
    added: dict[str, list[str]] = field(default_factory=dict)
    removed: dict[str, list[str]] = field(default_factory=dict)

    @property
    def new_text(self) -> dict[str, str]:
        """Returns the new lines of each file. A line that was only moved is not new."""
        gone = {line for lines in self.removed.values() for line in lines}
        new = {path: "\n".join(line for line in lines if line not in gone) for path, lines in self.added.items()}
        return dict.fromkeys(self.paths, "") | new


def read(clone: BareClone, base: str, commit: str, is_vital: Callable[[str], bool]) -> Diff:
    """Returns the diff. Beyond its limits in size, it keeps only the added lines that `is_vital` accepts."""
    sizes = clone.sizes(base, commit)
    huge = large_files.uncomparable(sizes)
    diff = Diff(list(sizes), large_files.for_review(sizes))
    room: dict[str | None, int] = {None: _IN_ALL}

    def keep(lines: dict[str, list[str]], path: str, line: str) -> None:
        if min(room[None], room.setdefault(path, _OF_A_FILE)) > 0 or (lines is diff.added and is_vital(line)):
            lines.setdefault(path, []).append(line)
            room[path] -= len(line) + 1
            room[None] -= len(line) + _LINE_OVERHEAD

    options = ("-r", "-p", "-U0", "--text", "--no-renames", "--no-prefix")
    with clone.git.spooled("diff-tree", *options, base, commit, "--", *excluding(huge)) as out:
        for path, sign, line in _changed_lines(out):
            keep(diff.added if sign == "+" else diff.removed, path, line)
    for path in (path for path in huge if sizes[path][1]):
        with clone.git.spooled("cat-file", "blob", f"{commit}:{path}") as out:
            for piece in iter(partial(out.read, _OF_A_FILE), b""):
                keep(diff.added, path, piece.decode(errors="replace"))
    return diff


def _changed_lines(patch: IO[bytes]) -> Iterator[tuple[str, str, str]]:
    path, is_in_hunks = "", False
    for raw in patch:
        line = raw.decode(errors="replace").removesuffix("\n")
        if line.startswith(("diff --git ", "@@")):
            is_in_hunks = line.startswith("@@")
        elif is_in_hunks and line.startswith(("+", "-")):
            yield path, line[0], line[1:]
        elif line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            path = line[4:].strip('"\t')
