"""The start and stop of a home's containers, and the choice between containers and local processes."""

from collections.abc import Callable
from typing import Literal

from tenderhall.config.home import Home, Secrets
from tenderhall.config.settings import Settings
from tenderhall.hall.compose import docker, generated_files
from tenderhall.hall.part_configs import Plan
from tenderhall_base.errors import Conflict, Unavailable

Mode = Literal["local", "compose"]

_HAS_RUN, _MAY_BE_UP = "has-run", "may-be-up"
_MOVE = "a home keeps its way of running; to move the hall, restore a backup of it into a new TENDERHALL_HOME"


def mode_of(home: Home) -> Mode | None:
    """Returns how this home's hall runs, or None while the home has no data of either kind."""
    address = home.address()
    if (home.compose / _HAS_RUN).exists():
        return "compose"
    return "local" if (home.path / "data").exists() or (address and not address.is_compose) else None


def choose_mode(home: Home, asked: Mode | None, *, prefer_compose: bool) -> Mode:
    remembered = mode_of(home)
    if remembered and asked and asked != remembered:
        raise Conflict(f"the hall in {home.path} runs with --{remembered}, and {_MOVE}")
    mode = remembered or asked
    if mode is None:
        return "compose" if prefer_compose and not docker.why_not() else "local"
    if mode == "compose" and (reason := docker.why_not()):
        raise Unavailable(f"cannot run in containers: {reason}" + ("" if remembered else "; use --local"))
    return mode


def start(settings: Settings, secrets: Secrets, plan: Plan, say: Callable[[str], None]) -> None:
    home = settings.home
    generated_files.write(settings, secrets, plan)
    say(f"Building the image and starting the containers. {home.log(docker.LOG)} shows how far that is.")
    try:
        docker.run(home, "build")
        (home.compose / _MAY_BE_UP).touch()
        docker.run(home, "up", "--detach", "--remove-orphans")
    except Unavailable as error:
        advice = "" if mode_of(home) else "\nWith --local, it needs no containers."
        raise Unavailable(f"{error}{advice}") from None
    (home.compose / _HAS_RUN).touch()


def stop(home: Home) -> bool:
    """Stops the containers, and keeps their volumes. Returns whether any may have been running."""
    if not (home.compose / _MAY_BE_UP).exists():
        return False
    docker.run(home, "down", "--remove-orphans")
    (home.compose / _MAY_BE_UP).unlink()
    return True
