"""A snapshot of all that an agent has left in its checkout, however it has used git there."""

import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from tenderhall_agents.workspaces.file_rules.ignored_files import LITTER
from tenderhall_agents.workspaces.git import Git, GitFailed, as_input, excluding
from tenderhall_agents.workspaces.submodule_sources import declared, links_in
from tenderhall_agents.workspaces.tree import Tree, is_behind_a_link
from tenderhall_base.text import headline

_LITTER = GitIgnoreSpec.from_lines(LITTER)
# A folder that has one of these is a virtual environment or a tool's cache, whatever its name.
_MARKS_OF_A_TOOL = ("pyvenv.cfg", "CACHEDIR.TAG")


@dataclass(frozen=True)
class Snapshot:
    tree: str
    left_out: list[str]
    unstored: list[str]  # Each says what the tree cannot hold.


def take(checkout: Tree, base: str, installed: Mapping[str, int]) -> Snapshot:
    """Returns a snapshot. It changes nothing in the checkout.

    `installed` has the ctime of each path that came with the set-up.
    """
    index = checkout.index.with_suffix(".snapshot")
    shutil.copy2(checkout.index, index)  # It remembers the files as checked out, so only touched ones are read.
    git, root, tracked = checkout.git_with(index), checkout.path, checkout.clone.files(checkout.commit)
    links, staged = links_in(tracked), _staged(checkout)

    if sparse := [p for p, entry in staged.items() if entry[0] == "S" and p in tracked and not stamp(root / p)]:
        git("update-index", "--skip-worktree", "-z", "--stdin", stdin=as_input(sparse))
    new, new_links = _untracked(git, root)
    # In a filled submodule, git would run the filters that the agent's config names.
    filled = [link for link in links if os.path.lexists(root / link)]
    git("add", "--update", "--", *excluding(filled))

    ignored = git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    tools = [os.path.dirname(path) + "/" for path in new if Path(path).name in _MARKS_OF_A_TOOL]  # noqa: PTH120
    edited = [path for path in new if path in installed and stamp(root / path) != installed[path]]
    wanted = {path for path in new if path not in installed and not _is_within(path, tools)}
    for path in staged.keys() - tracked.keys():  # The agent has said that these are work.
        if path in edited or (_is_within(path, ignored) and path not in installed and _is_a_file(root, path)):
            wanted.add(path)
    git("update-index", "--add", "--replace", "-z", "--stdin", stdin=as_input(sorted(wanted)))
    _follow_the_agents_index(git, root, tracked, staged)

    unstored = [f"its new submodule {path}" for path in new_links]
    unstored += filter(None, (_take_submodule(checkout, git, base, link, links[link], installed) for link in filled))
    tree = git("write-tree")
    unstored += _work_elsewhere(checkout, tree)
    aside = [*edited, *(path for path in (*tools, *ignored) if path.rstrip("/") not in installed)]
    left_out = {path for path in aside if path not in wanted and _is_the_agents(root, path, wanted)}
    return Snapshot(tree, sorted(left_out), unstored)


def stamp(path: Path) -> int:
    """Returns a number that changes when the file does, and is 0 if there is none."""
    return path.lstat().st_ctime_ns if os.path.lexists(path) else 0


def _follow_the_agents_index(git: Git, root: Path, tracked: Mapping[str, str], staged: Mapping[str, str]) -> None:
    """Repeats the agent's `git rm --cached` and `git update-index --chmod`, which leave the files as they are."""
    if not (staged and (root / ".git/objects/info/alternates").exists()):  # It may have replaced our `.git`.
        return
    if dropped := tracked.keys() - staged.keys():
        now_ignored = git.paths("ls-files", "--cached", "--ignored", "--exclude-standard")
        git("update-index", "--force-remove", "-z", "--stdin", stdin=as_input(sorted(dropped & set(now_ignored))))
    executable = {path for path, entry in staged.items() if entry[2:8] == "100755"}
    runnable = {path for path in executable if not tracked.get(path, "").startswith("100755")}
    if runnable and (present := runnable & set(git.paths("ls-files"))):
        git("update-index", "--chmod=+x", "-z", "--stdin", stdin=as_input(sorted(present)))


def is_a_tools(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in _MARKS_OF_A_TOOL)


def _agents_git(checkout: Tree, folder: Path) -> Git:
    """Returns a git for reading the agent's `.git`. With no protocol allowed, its config cannot start a program."""
    return checkout.clone.git_in(folder, GIT_DIR=str(folder / ".git"), GIT_ALLOW_PROTOCOL="")


def _staged(checkout: Tree) -> dict[str, str]:
    """Returns the agent's index: each path with its tag and mode. The tag `S` marks what a sparse checkout hides."""
    try:
        rows = _agents_git(checkout, checkout.path).paths("ls-files", "-t", "--stage")
    except GitFailed:  # It may have removed its `.git`.
        return {}
    return {path: entry for entry, path in (row.split("\t", 1) for row in rows)}


def _untracked(git: Git, root: Path) -> tuple[list[str], list[str]]:
    """Returns the new files, including those inside new repositories, and the new submodules."""
    while True:
        found = git.paths("ls-files", "--others", "--exclude-standard")
        nested = [path.rstrip("/") for path in found if path.endswith("/")]
        submodules = declared(git, "--file", ".gitmodules") if nested else {}
        # A `.git` that is a file belongs to a submodule or to a linked worktree.
        plain = [path for path in nested if path not in submodules and (root / path / ".git").is_dir()]
        if not plain:
            return [path for path in found if not path.endswith("/")], [path for path in nested if path in submodules]
        # Git looks into a repository like any folder once the index has a path in it. `add --update` drops these.
        empty = git("hash-object", "-w", "--stdin")
        rows = [f"100644 {empty}\t{path}/.tenderhall-placeholder" for path in plain]
        git("update-index", "-z", "--index-info", stdin=as_input(rows))


def _take_submodule(checkout: Tree, git: Git, base: str, link: str, recorded: str, installed: Collection[str]) -> str:
    """Stages a submodule's move to another of its upstream's commits. Returns what cannot be stored."""
    folder, clone = checkout.path / link, checkout.clone
    if is_behind_a_link(checkout.path, f"{link}/.git") or not folder.is_dir():
        return f"what it put in place of the submodule {link}"
    if not any(folder.iterdir()):
        return ""
    try:
        head = _agents_git(checkout, folder)("rev-parse", "--verify", "HEAD")
    except GitFailed:
        head = recorded
    source = clone.submodules.source(clone.git, base, link, head)
    if source is None:
        return f"its changes in the submodule {link}"
    index = checkout.index.with_suffix(".submodule")
    place = {"GIT_DIR": str(source.git_folder), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index)}
    inside = clone.git_in(folder, **place)
    inside("read-tree", head)
    inside("update-index", "-q", "--ignore-submodules", "--refresh")
    changed = inside.paths("diff-files", "--name-only", "--ignore-submodules")
    litter = (f"--exclude={each}" for each in LITTER)
    others = inside.paths("ls-files", "--others", "--directory", "--no-empty-directory", "--exclude-standard", *litter)
    changed += [name for name in others if f"{link}/{name.rstrip('/')}" not in installed]
    git("update-index", "--cacheinfo", f"160000,{head},{link}")
    return f"its changes in the submodule {link}" if changed else ""


def _work_elsewhere(checkout: Tree, tree: str) -> list[str]:
    """Names any stash, other branch or other worktree, since those hold work that the files do not show."""
    found = ["a worktree that it added"] if any((checkout.path / ".git").glob("worktrees/*")) else []
    tips = ("--no-merged=HEAD", "--format=%(objectname) %(tree) %(refname:short)", "refs/heads", "refs/stash")
    try:
        rows = _agents_git(checkout, checkout.path)("for-each-ref", *tips).splitlines()
    except GitFailed:
        return found
    others = {row.split()[0]: row.split()[2] for row in rows if row.split()[1] != tree}
    if others:
        known = checkout.clone.git("cat-file", "--batch-check", stdin="\n".join(others).encode()).splitlines()
        names = [others[row.split()[0]] for row in known if row.endswith("missing")]
        found += ["its stash" if name == "stash" else f"its branch {headline(name)}" for name in names]
    return found


def _is_within(path: str, entries: Collection[str]) -> bool:
    return any(path == entry or (entry.endswith("/") and path.startswith(entry)) for entry in entries)


def _is_a_file(root: Path, path: str) -> bool:
    return not is_behind_a_link(root, path) and ((root / path).is_file() or (root / path).is_symlink())


def _is_the_agents(root: Path, path: str, stored: set[str]) -> bool:
    """Returns False for litter, and for a folder that holds only litter and stored files."""
    if _LITTER.match_file(path):
        return False
    if not path.endswith("/"):
        return True
    inside = (str(file.relative_to(root)) for file in (root / path).rglob("*") if not file.is_dir())
    return any(not _LITTER.match_file(file) and file not in stored for file in inside)
