"""Running git without a repository's hooks, and reading a user's repository without changing it."""

import os
import subprocess
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from tenderhall_agents.shell import allowed
from tenderhall_base.errors import Invalid

_TIMEOUT = 600
_SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.quotePath=false"]
_SETTINGS += ["commit.gpgSign=false", "gc.auto=0", "maintenance.auto=false", "protocol.file.allow=always"]
_QUIET = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
FETCH = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")


class GitFailed(Invalid):
    def __init__(self, what: str, said: object) -> None:
        super().__init__(f"{what}: {said}")
        self.said = str(said)


class Git:
    def __init__(self, cwd: Path, environment: Mapping[str, str], **variables: str) -> None:
        self.cwd = cwd
        self._env = {**allowed(environment, ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"]), **_QUIET, **variables}

    def raw(self, *args: str | Path, stdin: bytes = b"") -> bytes:
        argv = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *map(str, args)]
        try:
            # In a session of its own, ssh cannot ask at the terminal, and Ctrl-C reaches only the runner.
            done = subprocess.run(
                argv,
                cwd=self.cwd,
                env=self._env,
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitFailed(f"cannot run git {args[0]} in {self.cwd}", error) from error
        if done.returncode:
            raise GitFailed(f"git {args[0]} failed in {self.cwd}", done.stderr.decode(errors="replace").strip())
        return done.stdout

    def __call__(self, *args: str | Path, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).rstrip("\n")

    def paths(self, command: str, *args: str) -> list[str]:
        return self(command, "-z", *args).split("\0")[:-1]

    def files(self, commit: str) -> set[str]:
        return set(self.paths("ls-tree", "-r", "--name-only", commit))


class Repository:
    """The user's repository, verified to be one."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        if not path.is_dir():
            raise Invalid(f"the repository {path} is not a folder on this host")
        self.name, self.git = str(path), Git(path, environment)
        asked = ("--is-bare-repository", "--show-prefix", "--git-common-dir")
        is_bare, inside, folder = self.git("rev-parse", *asked).split("\n", 2)
        self._is_bare, self._git_folder = is_bare == "true", path / folder
        if inside:
            top = self.git("rev-parse", "--show-toplevel")
            raise Invalid(
                f"{path} is inside the repository {top}; name that, and start the check with `cd {inside} &&`"
            )

    @cached_property
    def ignore_rules(self) -> bytes:
        """Those that no commit holds, and so no clone gets."""
        named = self.git("config", "--path", "--default=", "core.excludesFile")
        files = (self.git.cwd / named, self._git_folder / "info" / "exclude")
        return b"\n".join(file.read_bytes() for file in files if file.is_file())

    def require_whole(self, commit: str) -> None:
        """Our clones cannot fetch what a partial clone lacks, and would check the commit out without it."""
        is_partial = any(self._git_folder.glob("objects/pack/*.promisor"))
        if is_partial and "\n?" in self.git("rev-list", "--objects", "--missing=print", "--no-walk", commit):
            raise Invalid(
                f"{self.name} is a partial clone that lacks files of {commit[:12]};"
                " run `git fetch --refetch --no-filter` in it"
            )

    def refresh(self) -> None:
        """A repository on this host is always current."""

    def require_writable(self, commit: str, branch: str) -> None:
        """Only a server can refuse."""

    def receive(self, source: Path, ref: str, branch: str) -> None:
        """Takes the commit at `ref` of `source`, and moves `branch`, if any, forward to it."""
        self.git(*FETCH, source, f"{ref}:refs/heads/{branch}" if branch else ref)

    def commit(self, revision: str) -> str:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitFailed as error:
            lacks = "no commit yet" if revision == "HEAD" else f"no branch or commit {revision!r}"
            raise Invalid(f"the repository {self.name} has {lacks}") from error

    def checked_out(self) -> str:
        """The current branch, or the commit if there is none."""
        head = self.commit("HEAD")
        return self.git("branch", "--show-current") or head

    def checkout_of(self, branch: str) -> Path | None:
        """The worktree that has this branch checked out."""
        found = self.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        return Path(found) if found and not (self._is_bare and Path(found) == self.git.cwd) else None

    def untracked(self) -> list[str]:
        return [] if self._is_bare else self.git.paths("ls-files", "--others", "--exclude-standard")

    def modified(self) -> list[str]:
        return (
            []
            if self._is_bare
            else [row[3:] for row in self.git.paths("status", "--porcelain", "--no-renames", "-uno")]
        )
