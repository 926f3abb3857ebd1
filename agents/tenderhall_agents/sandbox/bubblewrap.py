"""The bwrap command that starts a program, and the means to tell the program's failure from bwrap's."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tenderhall_agents.sandbox.claude_login import CREDENTIALS, ClaudeLogin
from tenderhall_agents.sandbox.hidden_paths import SandboxConfig, borrowed_objects, of_host, user_home
from tenderhall_base.errors import HallError
from tenderhall_base.files_and_disk import write_text

# The reaper is the first process inside. So it passes SIGINT on as it does outside, and nothing outlives it.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--as-pid-1", "--die-with-parent"),
)


class SandboxFailed(HallError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"RUN_SANDBOX is on, but {cause}. Nothing was run; `tenderhall doctor` names the fix.")
        self.cause = cause


@dataclass(frozen=True)
class Launch:
    """The way in which one program starts. The defaults mean no sandbox."""

    env: dict[str, str]
    prefix: tuple[str, ...] = ()
    descriptors: tuple[int, ...] = ()
    tend: Callable[[], None] = lambda: None  # The spawner calls this while the program runs.
    has_started: Callable[[], bool] = lambda: True  # The spawner asks this once the program has ended.


def find_bwrap(environment: Mapping[str, str]) -> str | None:
    return shutil.which("bwrap", path=environment.get("PATH"))


@dataclass(frozen=True)
class Sandbox:
    config: SandboxConfig
    folder: Path  # read-only, but for `work` in it and the program's TMPDIR
    store: Path | None = None  # the runner's clone, from which the workspace borrows
    readable: tuple[str | Path, ...] = ()

    @contextlib.contextmanager
    def launch(self, program: str, cwd: Path, env: dict[str, str], host: Mapping[str, str]) -> Iterator[Launch]:
        bwrap = find_bwrap(host)
        if bwrap is None:
            raise SandboxFailed("bubblewrap's `bwrap` is not on the runner's PATH")
        env, own, empty = self._cache(host, env) | env, [self.folder / "work"], self.folder / "empty"
        own += [Path(env["TMPDIR"])] if "TMPDIR" in env else []
        write_text(empty, "")
        login = None
        if Path(program).name == Path(host.get("CLAUDE_BIN") or "claude").name:
            own.append(Path(tempfile.mkdtemp(prefix="claude-", dir=self.folder)))
            env["CLAUDE_CONFIG_DIR"] = str(own[-1])
            login = None if env.keys() & CREDENTIALS else ClaudeLogin(host, own[-1])
        with _usage_file(env) as usage, tempfile.TemporaryFile() as status:
            path = env.get("PATH", "")
            files = of_host(self.config, host, [shutil.which(program, path=path) or "", *path.split(os.pathsep)])
            files.set("read", [self.folder, *self.readable])
            if self.store:
                files.set("read", [self.store, *borrowed_objects(self.store / "objects")])
            folder = self.folder.resolve()
            files.set("write", [each for each in (*own, *usage) if each.resolve().is_relative_to(folder)])
            options = [*_ISOLATION, *files.mounts(empty), "--chdir", cwd, "--json-status-fd", status.fileno()]
            try:
                yield Launch(
                    env,
                    prefix=(bwrap, *map(str, options), "--"),
                    descriptors=(status.fileno(),),
                    tend=login.exchange if login else lambda: None,
                    has_started=lambda: b'"exit-code"' in os.pread(status.fileno(), 4096, 0),
                )
            finally:
                if login:
                    login.exchange()

    def _cache(self, host: Mapping[str, str], env: dict[str, str]) -> dict[str, str]:
        """Some tools, such as Go, will not work without a cache that they can write."""
        usual = user_home(host) / ".cache"
        is_writable = any(path.is_relative_to(usual) or usual.is_relative_to(path) for path in self.config.writable)
        own = f"{env.get('TMPDIR', '/tmp')}/cache"
        return {} if is_writable else {"XDG_CACHE_HOME": own, "npm_config_cache": f"{own}/npm"}


@contextlib.contextmanager
def _usage_file(env: dict[str, str]) -> Iterator[list[Path]]:
    """The runner reads the usage file outside the sandbox, so it is mounted and cannot be swapped for a link."""
    files = [Path(env["TENDERHALL_USAGE"])] if "TENDERHALL_USAGE" in env else []
    for file in files:
        write_text(file, "")
    try:
        yield files
    finally:
        for file in files:
            if not file.stat().st_size:
                file.unlink()
