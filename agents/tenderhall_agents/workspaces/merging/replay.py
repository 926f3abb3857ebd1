"""The replay of a change on another commit. Only the change itself comes along, whatever the two histories share."""

import posixpath
import re
import secrets
from typing import NamedTuple

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.git import Git, GitFailed, as_input
from tenderhall_agents.workspaces.merging import changelogs
from tenderhall_base.files_and_disk import remove_tree

_SETTINGS = ("-c", "rerere.enabled=false", "-c", "merge.conflictStyle=diff3")
_PLAIN_FILES = ("100644", "100755")


class Replayed(NamedTuple):
    tree: str
    conflicts: list[str]  # The tree has git's markers in these files, or one side's file where git cannot mark it.


def replay(clone: BareClone, base: str, commit: str, onto: str) -> Replayed:
    """Returns the tree of `onto` with the change from `base` to `commit`.

    Git before 2.38 merges only in a working tree. This one starts empty, so git writes only the files that change.
    """
    if base == onto:
        return Replayed(clone.git("rev-parse", f"{commit}^{{tree}}"), [])
    change = clone.commit(f"{commit}^{{tree}}", base, "the earlier work")
    folder = clone.path.with_name(f"merging-{secrets.token_hex(4)}")
    (files := folder / "files").mkdir(parents=True)
    place = {"GIT_DIR": str(clone.path), "GIT_WORK_TREE": str(files), "GIT_INDEX_FILE": str(folder / "index")}
    git = clone.git_in(files, **place)
    try:
        git("read-tree", onto)
        git("checkout-index", "--index", "-z", "--stdin", stdin=as_input(_needed_to_merge(clone, git)))
        try:
            git(*_SETTINGS, "cherry-pick", "--no-commit", "--strategy=ort", change)
        except GitFailed:
            if not (unmerged := git.paths("ls-files", "--unmerged")):
                raise
            return _with_markers(git, unmerged)
        return Replayed(git("write-tree"), [])
    finally:
        remove_tree(folder)


def _needed_to_merge(clone: BareClone, git: Git) -> list[str]:
    """Git reads attributes from the working tree. A merge driver that the repository holds may need all of it."""
    paths = git.paths("ls-files")
    drivers = [value for name, value in clone.repository.conversions.items() if name.endswith(".driver")]
    words = {posixpath.normpath(word) for driver in drivers for word in re.findall(r"[\w./-]+", driver)}
    return paths if words & set(paths) else [path for path in paths if posixpath.basename(path) == ".gitattributes"]


def _with_markers(git: Git, unmerged: list[str]) -> Replayed:
    sides: dict[str, dict[str, tuple[str, str]]] = {}
    for header, path in (row.split("\t", 1) for row in unmerged):
        mode, blob, stage = header.split()
        sides.setdefault(path, {})[stage] = mode, blob
    mended = {path: entry for path, stages in sides.items() if (entry := _changelog_with_both(git, path, stages))}
    git("read-tree", "--reset", "AUTO_MERGE")
    git("update-index", "-z", "--index-info", stdin=as_input([f"{entry}\t{path}" for path, entry in mended.items()]))
    return Replayed(git("write-tree"), [path for path in sides if path not in mended])


def _changelog_with_both(git: Git, path: str, stages: dict[str, tuple[str, str]]) -> str:
    """Returns the index entry of a changelog with both sides' entries, or "" if the conflict is a real one."""
    is_plain = {"2", "3"} <= stages.keys() and all(mode in _PLAIN_FILES for mode, _ in stages.values())
    if not (is_plain and changelogs.is_one(path)):
        return ""
    if git.paths("check-attr", "merge", "--", path)[2] not in ("unspecified", "set", "text"):
        return ""
    base, ours, theirs = (git.raw("cat-file", "blob", stages[n][1]) if n in stages else b"" for n in "123")
    if (both := changelogs.with_both(base, ours, theirs)) is None:
        return ""
    return f"{stages['2'][0]} {git('hash-object', '-w', '--stdin', stdin=both)}"
