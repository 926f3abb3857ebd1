"""The search for commits that undo landed work, or bring it back. They say so, or their change is the exact inverse."""

import contextlib
import hashlib
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tenderhall_agents.workspaces.git import Git, GitFailed
from tenderhall_base.text import clean, headline
from tenderhall_base.wire.upkeep import Fate, Landed

_MOST_COMMITS = 2_000
_MOST_REMEMBERED = 50_000
_CLAIM = re.compile(r"\bThis reverts commit ([0-9a-f]{7,64})\b")
_TRAILER = re.compile(r"^Tenderhall-Run: (\S+)$", re.MULTILINE)
_COMMIT = re.compile(rb"[0-9a-f]{40,64}")
_DIFF = ("diff-tree", "--stdin", "--always", "-p", "-U0", "--no-renames", "--full-index", "--no-textconv")


class _Commit(NamedTuple):
    id: str
    is_a_merge: bool
    subject: str
    reverts: tuple[str, ...]  # Its message names these, perhaps by their first digits.
    run: str  # It has landed the work of this run.


class Reverts:
    def __init__(self) -> None:
        self._sums: dict[str, int] = {}

    def fates(self, git: Git, tip: str, landed: list[Landed]) -> list[Fate]:
        """`landed` starts with the oldest. Work that the branch's history does not show has no known fate."""
        if not (landed := _present(git, landed)):
            return []
        log = _log(git, tip, landed[0].base)
        changes = [*(each.id for each in log if not each.is_a_merge), *(f"{e.commit} {e.base}" for e in landed)]
        if len(self._sums) > _MOST_REMEMBERED:
            self._sums.clear()
        if new := [change for change in dict.fromkeys(changes) if change not in self._sums]:
            with git.spooled(*_DIFF, stdin="".join(f"{change}\n" for change in new).encode()) as diffs:
                self._sums |= zip(new, _sums(diffs), strict=True)
        return [fate for each in landed if (fate := self._fate(git, each, log))]

    def _fate(self, git: Git, landed: Landed, log: list[_Commit]) -> Fate | None:
        change = self._sums[f"{landed.commit} {landed.base}"]
        # After a rebase or an amend the work has another id, and only its trailer or its change tells it.
        is_there = any(each.id == landed.commit for each in log)
        run = "" if is_there else _run_in(git("log", "-1", "--no-show-signature", "--format=%B", landed.commit))
        last: _Commit | None = None  # This has brought the work in, or taken it out.
        is_reverted, bringers = False, [landed.commit]
        for each in log:
            own = self._sums.get(each.id, 0)
            if last is None:
                if each.id == landed.commit or (run and each.run == run) or (not is_there and own and own == change):
                    last, change = each, own if run else change
                    bringers.append(each.id)
                continue
            is_named = any(name.startswith(each.reverts) for name in ([last.id] if is_reverted else bringers))
            is_inverse = own and own == (change if is_reverted else -change)
            if (is_named or is_inverse) and (is_reverted or not _still_has(git, each.id, landed)):
                last, is_reverted = each, not is_reverted
                bringers += [] if is_reverted else [each.id]
        if last is None:
            return None
        undone = {"reverted_by": last.id, "subject": headline(clean(last.subject), 200)} if is_reverted else {}
        return Fate(tender=landed.tender, commit=landed.commit, **undone)


def _still_has(git: Git, commit: str, landed: Landed) -> bool:
    """A squash may hold a revert and its undoing, and an equal line may be removed elsewhere. The files show that."""
    patch = git.raw("diff-tree", "-p", "--binary", "--no-textconv", landed.base, landed.commit)
    with tempfile.TemporaryDirectory() as folder:
        trial = Git(git.cwd, git.environment, GIT_INDEX_FILE=str(Path(folder, "index")))
        trial("-c", "core.splitIndex=false", "read-tree", commit)

        def applies(*options: str) -> bool:
            with contextlib.suppress(GitFailed):
                trial("apply", "--cached", "--check", "--whitespace=nowarn", *options, stdin=patch)
                return True
            return False

        # Where its lines have moved, a patch fits only loosely, and may then fit in both directions.
        loosely = ("--unidiff-zero", "-C1")
        return applies("--reverse") or (applies("--reverse", *loosely) and not applies(*loosely))


def _run_in(message: str) -> str:
    return found[1] if (found := _TRAILER.search(message)) else ""


def _present(git: Git, landed: list[Landed]) -> list[Landed]:
    """Git may have dropped a commit that was rebased away."""
    names = "".join(f"{each.commit}\n{each.base}\n" for each in landed).encode()
    known = set(git("cat-file", "--batch-check=%(objectname)", stdin=names).split("\n"))
    return [each for each in landed if {each.commit, each.base} <= known]


def _log(git: Git, tip: str, start: str) -> list[_Commit]:
    options = ("--topo-order", f"--max-count={_MOST_COMMITS}", "--no-show-signature", "--format=%H%n%P%n%B")
    commits = []
    for name, parents, message in (row.split("\n", 2) for row in git.paths("log", *options, tip, f"^{start}", "--")):
        # An agent writes the message of what it lands, and must not be able to blame a rival with it.
        claims = () if (run := _run_in(message)) else tuple(_CLAIM.findall(message))
        commits.append(_Commit(name, " " in parents, message.partition("\n")[0], claims, run))
    return commits[::-1]


def _sums(diffs: Iterable[bytes]) -> list[int]:
    """Returns a number for each change: the hashes of the lines that it adds, less those of the lines that it removes.

    So the inverse of a change has the opposite number, wherever in their files the lines have moved since.
    """
    sums: list[int] = []
    file, blobs, is_in_a_hunk = b"", [b"", b""], False

    def hashed(line: bytes) -> int:
        return int.from_bytes(hashlib.blake2b(file + line, digest_size=16).digest())

    for line in diffs:
        if is_in_a_hunk and line.startswith((b"+", b"-")):
            sums[-1] += hashed(line[1:]) if line.startswith(b"+") else -hashed(line[1:])
        elif line.startswith(b"@@"):
            is_in_a_hunk = True
        elif line.startswith(b"diff --git "):
            file, is_in_a_hunk = line, False
        elif line.startswith(b"index "):
            blobs = line.split()[1].split(b"..")
        elif line.startswith(b"Binary files "):
            sums[-1] += hashed(blobs[1]) - hashed(blobs[0])
        elif _COMMIT.fullmatch(line.rstrip()):
            sums.append(0)
    return sums
