"""Starting a run's programs: with a small environment, a time limit, and no survivors."""

import contextlib
import os
import selectors
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tenderhall_agents.sandbox.bubblewrap import Launch, Sandbox, SandboxFailed
from tenderhall_base.processes import end_marked

RUN_MARK = "TENDERHALL_RUN"
BASIC_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
NETWORK_VARIABLES = (
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)

_REAPER = Path(__file__).with_name("reaper.py")
_LONGEST_LINE = 32 * 2**20
_TICK = 0.05
_KEEPER_PATIENCE = 10.0

OnLine = Callable[[str], None]


class Stopped(Exception):
    """The run was cancelled, lost its lease, or its runner is shutting down."""


@dataclass(frozen=True)
class Exit:
    code: int
    timed_out: bool


def allowed(environment: Mapping[str, str], extra: Iterable[str] = ()) -> dict[str, str]:
    chosen = {name: environment[name] for name in (*BASIC_VARIABLES, *extra) if name in environment}
    return {"PATH": os.defpath, "LANG": "C.UTF-8", **chosen}


def end_abandoned_runs(work: Path) -> None:
    """For when a keeper was killed along with its runner. A run's folders are named for it."""
    for folder in work.glob("*"):
        end_marked(RUN_MARK, folder.stem)


@dataclass(frozen=True)
class Spawner:
    run_id: str
    host_environment: Mapping[str, str]
    variables: dict[str, str]
    stop: threading.Event
    sandbox: Sandbox | None = None

    def confined_to(self, folder: Path) -> "Spawner":
        """For a program that works in another folder than the run's own."""
        return replace(self, sandbox=self.sandbox and replace(self.sandbox, folder=folder))

    def environment(self, extra: Iterable[str] = ()) -> dict[str, str]:
        return {**allowed(self.host_environment, extra), **self.variables, RUN_MARK: self.run_id}

    def run(
        self,
        argv: list[str],
        cwd: Path,
        env: dict[str, str],
        timeout: float,
        on_stdout: OnLine,
        on_stderr: OnLine | None = None,
        stdin: str = "",
        is_over_limit: Callable[[], bool] = lambda: False,
        clock: Callable[[], float] = time.monotonic,
    ) -> Exit:
        """Without `on_stderr`, both streams go to `on_stdout` in the order written. Over its limit, it times out."""
        if self.stop.is_set():
            raise Stopped
        launching = (
            self.sandbox.launch(argv[0], cwd, env, self.host_environment)
            if self.sandbox
            else contextlib.nullcontext(Launch(env))
        )
        theirs, ours = os.pipe()
        with (
            os.fdopen(ours, "wb") as lifeline,
            os.fdopen(theirs, "rb"),
            tempfile.TemporaryFile() as given,
            launching as launch,
        ):
            given.write(stdin.encode())
            given.seek(0)
            keeper = subprocess.Popen(
                [*launch.prefix, sys.executable, "-I", "-S", str(_REAPER), str(theirs), *argv],
                cwd=cwd,
                env=launch.env,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if on_stderr else subprocess.STDOUT,
                pass_fds=[theirs, *launch.descriptors],
                start_new_session=True,
            )
            deadline = clock() + timeout
            timed_out = False
            with keeper, lifeline, _Lines(keeper, on_stdout, on_stderr) as lines:
                while keeper.poll() is None:
                    lines.pump(_TICK)
                    launch.tend()
                    if not lifeline.closed and (self.stop.is_set() or clock() > deadline or is_over_limit()):
                        timed_out = not self.stop.is_set()
                        deadline = time.monotonic()
                        lifeline.close()
                    elif lifeline.closed and time.monotonic() > deadline + _KEEPER_PATIENCE:
                        keeper.kill()
                if keeper.returncode < 0:  # the keeper itself was killed, so it ended nothing
                    end_marked(RUN_MARK, self.run_id)
                lines.drain()
            if keeper.returncode >= 0 and not launch.has_started():
                raise SandboxFailed(f"the sandbox cannot start ({lines.last[:500]})")
        if self.stop.is_set():
            raise Stopped
        return Exit(keeper.returncode, timed_out)


class _Lines:
    """Reads a process's output without ever blocking on it, and hands it on line by line."""

    def __init__(self, process: subprocess.Popen[bytes], on_stdout: OnLine, on_stderr: OnLine | None) -> None:
        self._selector = selectors.DefaultSelector()
        self.last = ""
        for stream, on_line in ((process.stdout, on_stdout), (process.stderr, on_stderr)):
            if stream and on_line:
                self._selector.register(stream, selectors.EVENT_READ, (on_line, bytearray()))

    def __enter__(self) -> "_Lines":
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()

    def pump(self, timeout: float) -> bool:
        # With both streams closed, the process is about to be reaped: do not keep the caller waiting.
        ready = self._selector.select(timeout if self._selector.get_map() else 0.002)
        for key, _ in ready:
            on_line, pending = key.data
            chunk = os.read(key.fd, 2**16)
            pending += chunk
            flush = not chunk or len(pending) > _LONGEST_LINE
            end = len(pending) if flush else pending.rfind(b"\n", len(pending) - len(chunk)) + 1
            if end:
                for line in pending[:end].decode(errors="replace").removesuffix("\n").split("\n"):
                    self.last = line.removesuffix("\r")
                    on_line(self.last)
                del pending[:end]
            if not chunk:
                self._selector.unregister(key.fileobj)
        return bool(ready)

    def drain(self) -> None:
        deadline = time.monotonic() + 1
        while self.pump(0) and time.monotonic() < deadline:
            pass
