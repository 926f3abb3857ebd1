"""A git command that runs no hooks, and a class that reads a user's repository and gives it finished work."""

import contextlib
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import IO

from tenderhall_agents.process.spawner import NETWORK_VARIABLES, allowed
from tenderhall_base.errors import Invalid

_TIMEOUT = 600
_SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.quotePath=false"]
_SETTINGS += ["commit.gpgSign=false", "gc.auto=0", "maintenance.auto=false", "protocol.file.allow=always"]
_SETTINGS += ["safe.bareRepository=all", "clone.rejectShallow=false", "submodule.recurse=false"]
# With these, git streams a large file and does not hold it in memory.
STREAMING = ["core.bigFileThreshold=8m", "core.packedGitWindowSize=8m", "core.packedGitLimit=64m"]
_CONVERTS = re.compile(
    r"core\.(autocrlf|eol|safecrlf|checkroundtripencoding)|merge\..+\.\w+|filter\..+|lfs\.(push)?url"
)
_RUNS_A_PROGRAM = re.compile(r"filter\.(?!lfs\.).+\.(clean|smudge|process)")
_ACCESS = ["SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "DBUS_SESSION_BUS_ADDRESS", *NETWORK_VARIABLES]
_QUIET = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
FETCH = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")


class GitFailed(Invalid):
    def __init__(self, what: str, said: object) -> None:
        super().__init__(f"{what}: {said}")
        self.said = str(said)


class Git:
    def __init__(self, cwd: Path, environment: Mapping[str, str], **variables: str) -> None:
        self.cwd = cwd
        self._env = {**allowed(environment, ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", *_ACCESS]), **_QUIET, **variables}

    def raw(self, *args: str | Path, stdin: bytes = b"", into: IO[bytes] | None = None) -> bytes:
        argv = ["git", *(word for setting in (*_SETTINGS, *STREAMING) for word in ("-c", setting)), *map(str, args)]
        command = args[2] if args[0] == "-c" else args[0]
        try:
            # In a session of its own, ssh cannot ask at the terminal, and Ctrl-C reaches only the runner.
            done = subprocess.run(
                argv,
                cwd=self.cwd,
                env=self._env,
                input=stdin,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=_TIMEOUT,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitFailed(f"cannot run git {command} in {self.cwd}", error) from error
        if done.returncode:
            raise GitFailed(f"git {command} failed in {self.cwd}", done.stderr.decode(errors="replace").strip())
        return done.stdout

    def __call__(self, *args: str | Path, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).rstrip("\n")

    def paths(self, command: str, *args: str) -> list[str]:
        return self(command, "-z", *args).split("\0")[:-1]

    @contextlib.contextmanager
    def spooled(self, *args: str | Path) -> Iterator[IO[bytes]]:
        """Yields output that may be too large for memory, as a file in git's folder, since /tmp may be memory."""
        with tempfile.TemporaryFile(dir=self.cwd) as output:
            self.raw(*args, into=output)
            output.seek(0)
            yield output

    def files(self, commit: str) -> dict[str, str]:
        """Returns each path of a commit, with its mode, type and id as `git update-index --index-info` takes them."""
        return {path: entry for entry, path in (row.split("\t", 1) for row in self.paths("ls-tree", "-r", commit))}

    def settings(self, *source: str) -> dict[str, str]:
        rows = (row.partition("\n") for row in self.paths("config", "--list", *source))
        return {name: value if has_value else "true" for name, has_value, value in rows}

    def has(self, commit: str) -> bool:
        return not self("cat-file", "--batch-check", stdin=commit.encode()).endswith("missing")


def excluding(paths: list[str]) -> list[str]:
    return [f":(exclude,literal){path}" for path in paths]


def as_input(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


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
        is_partial = any(self.git_folder.glob("objects/pack/*.promisor"))
        if is_partial and "\n?" in self.git("rev-list", "--objects", "--missing=print", "--no-walk", commit):
            raise Invalid(
                f"{self.name} is a partial clone that lacks files of {commit[:12]};"
                " run `git fetch --refetch --no-filter` in it"
            )

    def refresh(self) -> None:
        """Does nothing, since a repository on this host is always current."""

    def require_writable(self, commit: str, branch: str) -> None:
        """Does nothing, since only a server can refuse a push."""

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
        """Returns the current branch, or the commit if there is none."""
        head = self.commit("HEAD")
        return self.git("branch", "--show-current") or head

    def checkout_of(self, branch: str) -> Path | None:
        found = self.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        return Path(found) if found and not (self._is_bare and Path(found) == self.git.cwd) else None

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
