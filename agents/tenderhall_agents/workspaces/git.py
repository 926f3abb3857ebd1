"""A git command that runs no hooks."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from tenderhall_agents.process.environment_variables import NETWORK_VARIABLES, allowed
from tenderhall_base.errors import Invalid

_TIMEOUT = 600
_SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.quotePath=false"]
_SETTINGS += ["commit.gpgSign=false", "gc.auto=0", "maintenance.auto=false", "protocol.file.allow=always"]
_SETTINGS += ["safe.bareRepository=all", "clone.rejectShallow=false", "submodule.recurse=false"]
# With these, git streams a large file and does not hold it in memory.
STREAMING = ["core.bigFileThreshold=8m", "core.packedGitWindowSize=8m", "core.packedGitLimit=64m"]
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
        self.environment = allowed(environment, ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", *_ACCESS]) | _QUIET | variables

    def raw(self, *args: str | Path, stdin: bytes = b"", into: IO[bytes] | None = None) -> bytes:
        argv = ["git", *(word for setting in (*_SETTINGS, *STREAMING) for word in ("-c", setting)), *map(str, args)]
        command = next(word for word in args[::2] if word != "-c")
        try:
            # In a session of its own, ssh cannot ask at the terminal, and Ctrl-C reaches only the runner.
            done = subprocess.run(
                argv,
                cwd=self.cwd,
                env=self.environment,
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
    def spooled(self, *args: str | Path, stdin: bytes = b"") -> Iterator[IO[bytes]]:
        """Yields output that may be too large for memory, as a file in git's folder, since /tmp may be memory."""
        with tempfile.TemporaryFile(dir=self.cwd) as output:
            self.raw(*args, stdin=stdin, into=output)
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


def as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment that gives git these settings. Unlike `-c`, it takes any name."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for n, (name, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{n}": name, f"GIT_CONFIG_VALUE_{n}": value}
    return variables


def as_input(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
