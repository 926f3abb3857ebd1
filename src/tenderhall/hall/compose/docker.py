"""Calls to `docker compose` for a home's project."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tenderhall.config.home import Home
from tenderhall.hall import log_rotation
from tenderhall_base.errors import Unavailable
from tenderhall_base.text import headline

COMPOSE_FILE = Path(__file__).parents[4] / "compose.yaml"
LOG = "compose"

# A COMPOSE_ variable of another project would override this one's.
_INHERITED = re.compile(
    r"PATH|HOME|USER|TMPDIR|SSH_AUTH_SOCK|SSL_CERT_\w+|(DOCKER|BUILD[KX]\w*|XDG|DBUS)_\w+|(?i:\w+_proxy)"
)


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}


def _problem_with(*argv: str) -> str:
    try:
        done = subprocess.run(argv, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (headline(done.stderr.decode(errors="replace"), 300) or "it failed") if done.returncode else ""


@cache
def _program() -> list[str]:
    for argv in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(argv[0]) and not _problem_with(*argv, "version"):
            return argv
    raise Unavailable("Docker Compose is not installed")


def why_not() -> str:
    """Returns why no hall can run in containers here, or an empty string if one can."""
    if not COMPOSE_FILE.exists():
        return "the image is built from a clone of Tenderhall, and this is an installed package"
    try:
        problem = _problem_with(*_program(), "ls")
    except Unavailable as error:
        return str(error)
    return problem and f"no container engine answers ({problem})"


def run(home: Home, *arguments: str) -> None:
    log = home.log(LOG)
    log_rotation.rotate_if_large(log)
    with log.open("ab") as output:
        start = output.tell()
        done = subprocess.run(
            [*_program(), "--ansi=never", *arguments],
            cwd=home.compose,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    if done.returncode:
        raise Unavailable("\n".join([f"`docker compose {arguments[0]}` failed:", *log_rotation.ending(log, 15, start)]))


def log_lines(home: Home, service: str, lines: int | None, *, follow: bool) -> Iterator[tuple[str, str]]:
    """Yields each log line with its service's name. If `service` is empty, it reads all services."""
    tail = f"--tail={'all' if lines is None else lines}"
    argv = [*_program(), "logs", "--no-color", tail, *filter(None, ["--follow" if follow else "", service])]
    with subprocess.Popen(argv, cwd=home.compose, env=_environment(), stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            container, _, text = line.decode(errors="replace").rstrip("\n").partition(" | ")
            yield container.strip().rpartition("-")[0], text
