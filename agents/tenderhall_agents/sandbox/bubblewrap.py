"""The sandbox on Linux: the bwrap command, and the means to tell the program's failure from bwrap's."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path

from tenderhall_agents.sandbox import callers, shown_paths
from tenderhall_agents.sandbox.config import SandboxConfig
from tenderhall_agents.sandbox.launch import PYTHON, Launch, Plan, for_the_outside
from tenderhall_agents.sandbox.network import PROXY_PORT, Network
from tenderhall_agents.sandbox.proxy import Entrance
from tenderhall_base.files_and_disk import remove_tree

_FIRST_PROCESS = Path(__file__).with_name("first_process.py")
_FIRST_WITH_OVERLAYS = (0, 11)
# Our own process is the first inside. So it passes SIGINT on as the reaper does outside, and nothing outlives it.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-net", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--as-pid-1", "--die-with-parent"),
)
_MOST_LISTENERS = 250


def find_bwrap(config: SandboxConfig, environment: Mapping[str, str]) -> str | None:
    own = shutil.which("bwrap", path=environment.get("PATH"))
    return own if own and _is_new_enough(own, Path(own).stat().st_mtime) else shutil.which(str(config.fetched_bwrap))


@lru_cache
def _is_new_enough(bwrap: str, _changed: float) -> bool:
    version = re.search(rb"(\d+)\.(\d+)", subprocess.run([bwrap, "--version"], capture_output=True, timeout=30).stdout)
    return not version or tuple(map(int, version.groups())) >= _FIRST_WITH_OVERLAYS


@contextlib.contextmanager
def launching(bwrap: str, plan: Plan) -> Iterator[Launch]:
    view, network = plan.view, plan.proxy.network
    inner = plan.env | network.variables(plan.env, PROXY_PORT)
    with (
        tempfile.TemporaryDirectory() as copies,
        _status_pipe() as (status, has_started),
        _setting(inner) as variables,
        plan.proxy.serving(partial(_entrance, network)) as line,
    ):
        for number, (place, text) in enumerate(plan.files.items()):
            Path(copies, str(number)).write_text(text, encoding="utf-8")
            view.put(place, Path(copies, str(number)))
        (empty := Path(copies, "empty")).touch()
        mounts = view.options(_home(plan), empty, plan.config.memory_bytes)
        options = [*_ISOLATION, *mounts, "--chdir", plan.cwd, "--args", variables, "--json-status-fd", status]
        first = [*PYTHON, _FIRST_PROCESS, line, " ".join(map(str, (PROXY_PORT, *network.forwarded())))]
        yield Launch(
            for_the_outside(inner),
            prefix=tuple(map(str, (bwrap, *options, "--", *first, *_limits(plan)))),
            descriptors=(status, variables, line),
            refusals=plan.proxy.refusals,
            has_started=has_started,
        )


@contextlib.contextmanager
def _status_pipe() -> Iterator[tuple[int, Callable[[], bool]]]:
    """It is no file, since on a full disk bwrap would fail to write it, and leave its child waiting for ever."""
    ours, theirs = os.pipe()
    os.set_blocking(ours, False)
    with os.fdopen(ours, "rb", buffering=0) as status, os.fdopen(theirs, "wb"):
        yield theirs, lambda: b'"exit-code"' in (status.read() or b"")


@contextlib.contextmanager
def _entrance(network: Network, line: socket.socket) -> Iterator[Entrance]:
    """Receives the sandbox's /proc and its listening sockets from its first process, unless that never starts."""
    if not (descriptors := socket.recv_fds(line, 1, _MOST_LISTENERS)[1]):
        yield Entrance({}, lambda *_: None)
        return
    forwarded, listeners = network.forwarded(), [socket.socket(fileno=each) for each in descriptors[1:]]
    for listener in listeners:
        listener.set_inheritable(False)
    try:
        caller = partial(callers.process_behind, Path(f"/proc/self/fd/{descriptors[0]}"))
        yield Entrance({each: forwarded.get(each.getsockname()[1]) for each in listeners}, caller)
    finally:
        os.close(descriptors[0])


def _limits(plan: Plan) -> list[str | int]:
    """Returns the limits, and the folders whose files take memory."""
    view = plan.view
    folders = [each for each in map(Path, shown_paths.PRIVATE) if view.access_to(each) == "private"]
    if view.access_to(view.home) == "home" and not plan.keeps_home:
        folders.append(view.home)
    return [plan.config.memory_bytes, plan.config.processes, "\n".join(map(str, ["/dev", *folders]))]


def _home(plan: Plan) -> list[str | Path]:
    """Returns the option that mounts the home."""
    view = plan.view
    if plan.project_home is None:
        return ["--size", str(plan.config.memory_bytes), "--tmpfs"]
    home = plan.project_home.resolve()
    # bwrap refuses to make a link where an earlier start has left another link or a mount point.
    for link, target in view.links().items():
        if link.is_relative_to(view.home) and os.path.lexists(left := home / link.relative_to(view.home)):
            is_current = left.is_symlink() and str(left.readlink()) == target
            if not is_current and left.parent.resolve() == left.parent:
                remove_tree(left)
    return ["--bind", home] if plan.keeps_home else ["--overlay-src", home, "--tmp-overlay"]


@contextlib.contextmanager
def _setting(variables: dict[str, str]) -> Iterator[int]:
    """Yields a file of options that set the program's variables."""
    with tempfile.TemporaryFile() as file:
        file.writelines(
            os.fsencode(f"--setenv\0{name}\0{value}\0") for name, value in variables.items() if "\0" not in value
        )
        file.seek(0)
        yield file.fileno()
