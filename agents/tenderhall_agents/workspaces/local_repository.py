"""The user's repository on this host: what is read from it, and how it is given finished work."""

import os
import re
import shlex
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from tenderhall_agents.workspaces.git import FETCH, Git, GitFailed
from tenderhall_base.errors import Invalid

_CONVERTS = re.compile(
    r"core\.(autocrlf|eol|safecrlf|checkroundtripencoding)|merge\..+\.\w+|filter\..+|lfs\.(push)?url"
)
_NAMING_A_BRANCH = ("rebase-*/head-name", "BISECT_START")
_RUNS_A_PROGRAM = re.compile(r"filter\.(?!lfs\.).+\.(clean|smudge|process)")


class Repository:
    """The user's repository, verified to be one. `path` may also be a folder inside it."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        if not path.is_dir():
            raise Invalid(f"the repository {path} is not a folder on this host")
        asked = ("--is-bare-repository", "--show-prefix", "--git-common-dir")
        is_bare, inside, git_folder = Git(path, environment)("rev-parse", *asked).split("\n", 2)
        self._is_bare, self.git_folder = is_bare == "true", (path / git_folder).resolve()
        top = path.resolve().parents[inside.count("/") - 1] if inside else path
        self.name, self.git, self.folder = str(top), Git(top, environment), inside.rstrip("/")

    @cached_property
    def settings(self) -> dict[str, str]:
        return self.git.settings()

    @property
    def upstream(self) -> str:
        """Returns the address from which submodules and LFS content come."""
        return self.settings.get("remote.origin.url", self.name)

    def remote_of(self, branch: str) -> str:
        """Returns the name of the remote that the branch follows, or else of `origin` or the only one, or ""."""
        names = self.git("remote").split()
        wanted = (self.settings.get(f"branch.{branch}.remote"), "origin", names[0] if len(names) == 1 else None)
        return next((name for name in wanted if name and name in names), "")

    def tracking(self, branch: str, base: str) -> str:
        """Returns the ref that holds a branch as it was last fetched from the remote of `base`."""
        return f"refs/remotes/{self.remote_of(base)}/{branch}"

    @property
    def ignore_rules(self) -> bytes:
        """Returns the ignore rules that no commit holds, and so no clone gets."""
        files = (self._named_by("core.excludesfile"), self.git_folder / "info" / "exclude")
        return b"\n".join(each.read_bytes() for each in files if each.is_file())

    @property
    def attributes(self) -> bytes:
        """Returns the attributes that no commit holds, and that outrank those of the commits."""
        file = self.git_folder / "info" / "attributes"
        return file.read_bytes() if file.is_file() else b""

    def _named_by(self, setting: str) -> Path:
        return self.git.cwd / Path(self.settings.get(setting, "")).expanduser()

    @property
    def conversions(self) -> dict[str, str]:
        """Returns the settings that decide in which form a file is stored.

        A filter runs in the user's repository, so that it finds its keys and is never a script that an agent changed.
        """
        at_home = f"unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd {shlex.quote(str(self.git.cwd))} && "
        own = self._named_by("core.attributesfile")
        return ({"core.attributesfile": str(own)} if own.is_file() else {}) | {
            name: at_home + value if value and _RUNS_A_PROGRAM.fullmatch(name) else value
            for name, value in self.settings.items()
            if _CONVERTS.fullmatch(name)
        }

    def require_whole(self, commit: str) -> None:
        """Our clones cannot fetch what a partial clone lacks, and would check the commit out without it."""
        self._require_objects(commit[:12], "--no-walk", commit)

    def require_history(self, commit: str) -> None:
        self._require_objects("its history", commit)

    def _require_objects(self, whose: str, *walk: str) -> None:
        is_partial = any(self.git_folder.glob("objects/pack/*.promisor"))
        if is_partial and "\n?" in self.git("rev-list", "--objects", "--missing=print", *walk):
            mend = "run `git fetch --refetch --no-filter` in it"
            raise Invalid(f"{self.name} is a partial clone that lacks files of {whose}; {mend}")

    def refresh(self) -> None:
        """Does nothing, since a repository on this host is always current."""

    def require_writable(self, commit: str, branch: str) -> None:
        """Does nothing, since only a server can refuse a push."""

    def receive(self, source: Path, ref: str, branch: str) -> None:
        """Takes the commit at `ref` of `source`, and moves `branch`, if any, forward to it."""
        self.git(*FETCH, source, f"{ref}:refs/heads/{branch}" if branch else ref)

    def move_ref(self, old: str, new: str, commit: str) -> None:
        """Moves the ref in one step. Git refuses if it is no longer at `commit`, or if `new` holds anything else."""
        step = "verify" if self.git.has(new) else "create"
        self.git("update-ref", "--stdin", stdin=f"{step} {new} {commit}\ndelete {old} {commit}\n".encode())

    def is_in_use(self, branch: str) -> bool:
        """Returns whether a worktree has the branch checked out, or will return to it after a rebase or a bisection."""
        folders = [self.git_folder, *self.git_folder.glob("worktrees/*")]
        notes = (note for folder in folders for name in _NAMING_A_BRANCH for note in folder.glob(name))
        named = (os.fsdecode(note.read_bytes()).strip().removeprefix("refs/heads/") for note in notes)
        return bool(self.checkout_of(branch)) or branch in named

    def commit(self, revision: str) -> str:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitFailed as error:
            lacks = "no commit yet" if revision == "HEAD" else f"no branch or commit {revision!r}"
            raise Invalid(f"the repository {self.name} has {lacks}") from error

    def checked_out(self) -> str:
        """Returns the current branch, or the commit if there is none."""
        head = self.commit("HEAD")
        return self.git("branch", "--show-current") or head

    def checkout_of(self, branch: str) -> Path | None:
        found = self.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        return Path(found) if found and not (self._is_bare and Path(found) == self.git.cwd) else None

    def checkouts(self) -> list[Path]:
        rows = self.git("worktree", "list", "--porcelain").split("\n")
        return [self.git.cwd, *(Path(row.removeprefix("worktree ")) for row in rows if row.startswith("worktree "))]

    def untracked(self) -> list[str]:
        return [] if self._is_bare else self.git.paths("ls-files", "--others", "--exclude-standard")

    def ignored(self, patterns: list[str]) -> list[str]:
        """Returns the files that match a pattern and that git ignores."""
        if self._is_bare or not patterns:
            return []
        matching = self.git.paths("ls-files", "--others", "--ignored", *(f"--exclude={each}" for each in patterns))
        return sorted(set(matching) - set(self.untracked()))

    def modified(self) -> list[str]:
        if self._is_bare:
            return []
        return [row[3:] for row in self.git.paths("status", "--porcelain", "--no-renames", "-uno")]
