"""A folder that holds the files of a commit.

The runner drives it through the bare clone and an index of its own. The `.git` in the folder is only for the programs
that run there, which can edit its config.
"""

import os
import secrets
import shutil
import threading
from pathlib import Path

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.fingerprints import seal
from tenderhall_agents.workspaces.git import FETCH, Git, GitFailed
from tenderhall_agents.workspaces.submodule_sources import links_in
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.text import clean, clip


class MergeConflict(Invalid):
    """A merge has conflicts. The message lists the files."""


class Tree:
    def __init__(self, clone: BareClone, path: Path) -> None:
        self.clone, self.path, self.commit = clone, path, ""
        self.index = clone.path / f"index-{secrets.token_hex(4)}"
        self._seals: dict[str, str] = {}
        self.git = self.git_with(self.index)

    def git_with(self, index: Path) -> Git:
        place = {"GIT_DIR": str(self.clone.path), "GIT_WORK_TREE": str(self.path), "GIT_INDEX_FILE": str(index)}
        return self.clone.git_in(self.path, **place, GIT_LFS_SKIP_SMUDGE="0")

    def reset(self, commit: str, head: str = "") -> None:
        """Leaves exactly the commit's files, and writes only those that differ. Its `.git` is at `head`, if given."""
        if self.commit:
            links, wanted = links_in(self.clone.files(self.commit)), links_in(self.clone.files(commit))
            stale = [link for link in links if links[link] != wanted.get(link) or not self._is_as_filled(link)]
            for name in (*self._git_folders(), *self.untracked(), *stale):
                if not is_behind_a_link(self.path, name):
                    self._discard(self.path / name)
        else:
            remove_tree(self.path)
        self.path.mkdir(exist_ok=True)
        self.commit = commit
        self.restore()
        self.clone.lend_history(self.path, head or commit)
        self.lend_index()

    def lend_index(self) -> None:
        """Gives the folder's `.git` a copy of our index. A program there may have put a link in its place."""
        if not is_behind_a_link(self.path, ".git/index"):
            (theirs := self.path / ".git" / "index").unlink(missing_ok=True)
            shutil.copy2(self.index, theirs)

    def move_to(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self.path = self.path.rename(path)
        self.git = self.git_with(self.index)

    def _git_folders(self) -> list[str]:
        """Returns every `.git` in the tracked folders, since git never lists these as untracked."""
        holding = {name.rpartition("/")[0] for name in self.clone.files(self.commit)} | {""}
        folders = {each for folder in map(Path, holding) for each in (folder, *folder.parents)}
        return [str(folder / ".git") for folder in folders if os.path.lexists(self.path / folder / ".git")]

    def fill_submodules(self, base: str) -> None:
        """Fills submodules from the addresses in `base`, so that an agent cannot make the runner fetch from its own."""
        links = links_in(self.clone.files(self.commit))
        empty = {link: commit for link, commit in links.items() if not (self.path / link / ".git").exists()}
        self.clone.submodules.fill(self.path, self.clone.repository, self.clone.git, empty, base)
        self._seals |= {link: seal(self.path / link) for link in empty}

    def _is_as_filled(self, link: str) -> bool:
        return (self.path / link).is_dir() and seal(self.path / link) == self._seals.get(link)

    def _discard(self, path: Path) -> None:
        """Removing an install takes a while, so it is moved out of the way first."""
        try:
            moved = path.rename(self.clone.path / f"discarded-{secrets.token_hex(4)}")
        except OSError:
            remove_tree(path)
        else:
            threading.Thread(target=shutil.rmtree, args=(moved, True), daemon=True).start()

    def restore(self) -> None:
        """Undoes changes to tracked files."""
        self.git("-c", "checkout.workers=0", "read-tree", "-u", "--reset", self.commit)

    def untracked(self) -> list[str]:
        """Returns the untracked paths, ignored ones too. A folder with no tracked file counts as one path."""
        return [name.rstrip("/") for name in self.git.paths("ls-files", "--others", "--directory")]

    def untracked_with_submodules(self) -> list[str]:
        found, waiting = self.untracked(), list(links_in(self.clone.files(self.commit)))
        for link in waiting:
            if (self.path / link / ".git").is_dir():
                git = self.clone.git_in(self.path / link, GIT_ALLOW_PROTOCOL="")
                found += [f"{link}/{name.rstrip('/')}" for name in git.paths("ls-files", "--others", "--directory")]
                waiting += [f"{link}/{name}" for name in links_in(git.files("HEAD"))]
        return found


def is_behind_a_link(root: Path, name: str) -> bool:
    """Returns whether a link leads to the path's folder, so that changing it could change a file outside `root`."""
    parent = Path(name).parent
    return os.path.realpath(root / parent) != str(root.resolve() / parent)


def merge_commits(clone: BareClone, commit: str, other: str, subject: str) -> str:
    """Returns a commit that holds both. Where one holds the other already, it is that one."""
    if clone.contains(commit, other):
        return commit
    if clone.contains(other, commit):
        return other
    folder = clone.path.with_name("merging")
    try:
        Tree(clone, folder).reset(commit)
        git = clone.git_in(folder)
        try:
            git("merge", "-q", "--no-ff", "--no-verify-signatures", "-m", f"{subject}\n\n{clone.trailers}", other)
        except GitFailed as error:
            if conflicts := git.paths("diff", "--name-only", "--diff-filter=U"):
                raise MergeConflict(clip(clean(", ".join(conflicts)), 1_000)) from error
            raise
        clone.git(*FETCH, folder, "HEAD")
        return git("rev-parse", "HEAD")
    finally:
        remove_tree(folder)
