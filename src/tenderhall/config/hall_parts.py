"""The parts of a hall. There is no pid file: each is found by a mark in its environment, with its name and home."""

from tenderhall.config.home import Home
from tenderhall_base.processes import by_mark, end_marked

SUPERVISOR = "supervisor"
# The parts start in this order.
PARTS = ("mongodb", "postgres", "federation", "provenance", "memory-core", "memory-search", "runner", "chat")
MEMORY = ("postgres", "memory-core", "memory-search")
# Tenders can close without these parts.
OPTIONAL = (*MEMORY, "chat")
ENGINES = ("mongodb", "postgres")
# Under compose, all other parts are containers.
ON_THE_HOST = (SUPERVISOR, "runner", "chat")

_VARIABLE = "TENDERHALL_PART"
_GRACE_SECONDS = 30


def mark(home: Home, part: str) -> dict[str, str]:
    return {_VARIABLE: f"{part}:{home.path}"}


def pids(home: Home) -> dict[str, int]:
    """Returns the pid of each part that is running."""
    found = by_mark(_VARIABLE)
    wanted = {part: mark(home, part)[_VARIABLE] for part in (SUPERVISOR, *PARTS)}
    return {part: found[value][0].pid for part, value in wanted.items() if value in found}


def end(home: Home, part: str) -> None:
    grace = _GRACE_SECONDS * (2 if part == SUPERVISOR else 1)
    end_marked(_VARIABLE, mark(home, part)[_VARIABLE], grace)
