"""The self-test, which must show that the sandbox holds before any run is trusted to it."""

import os
import socket
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.sandbox import fixes
from tenderhall_agents.sandbox.bubblewrap import PYTHON, Sandbox, SandboxFailed, find_bwrap
from tenderhall_agents.sandbox.config import SandboxConfig
from tenderhall_agents.sandbox.network import PROXY_PORT
from tenderhall_base.text import headline

_PROBE = Path(__file__).with_name("sandbox_probe.py")
_SECONDS = 60
_proven: set[str | None] = set()


def problem_of(config: SandboxConfig, environment: Mapping[str, str]) -> str:
    """Returns what is wrong and how to fix it, or "" if the sandbox holds. Only a success is remembered."""
    cause = cause_of_failure(config, environment)
    return f"{cause}. To fix it, {fixes.for_this_host(find_bwrap(config, environment), cause)}" if cause else ""


def cause_of_failure(config: SandboxConfig, environment: Mapping[str, str]) -> str:
    if (bwrap := find_bwrap(config, environment)) in _proven:
        return ""
    try:
        with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as server:
            cause = _tried(config, environment, Path(folder).resolve(), server.getsockname()[1])
    except SandboxFailed as error:
        return error.cause
    except OSError as error:
        return f"it does not start ({error})"
    if not cause:
        _proven.add(bwrap)
    return cause


def _tried(config: SandboxConfig, environment: Mapping[str, str], folder: Path, port: int) -> str:
    """Runs the probe among decoys, in a hall and a home that are made for it."""
    hall, user = folder / "hall", folder / "user"
    run, project_home = hall / "work" / "run", hall / "home"
    for each in (run / "work", project_home, user):
        each.mkdir(parents=True)
    decoys = [hall / "secrets.json", user / ".netrc", folder / "elsewhere"]
    for decoy in decoys:
        decoy.touch()
    sandbox = Sandbox(replace(config, home=hall, readable=[], writable=[]), run, project_home=project_home)
    shell = Spawner(folder.name, {**environment, "HOME": str(user)}, {}, threading.Event(), sandbox)
    said: list[str] = []
    arguments = (_PROBE, os.readlink("/proc/self/ns/pid"), port, PROXY_PORT, *decoys)  # noqa: PTH115
    ended = shell.run([*PYTHON, *map(str, arguments)], run / "work", shell.environment(), _SECONDS, said.append)
    if ended.code or said[:1] != ["holds"]:
        return f"it fails its self-test ({headline(said[-1], 500) if said else f'exit code {ended.code}'})"
    if any(path.name == "planted" and path.parent != run / "work" for path in folder.rglob("*")):
        return "it fails its self-test (a program wrote outside its workspace)"
    return ""
