"""Tenderhall's Python API. The names in `__all__` are public; every module below is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tenderhall_base.errors import (
    Conflict,
    Forbidden,
    HallError,
    Invalid,
    NotFound,
    TooLarge,
    TooMany,
    Unauthorized,
    Unavailable,
)

if TYPE_CHECKING:
    from tenderhall.client import Client
    from tenderhall_agents.harnesses.adapter import Adapter, Turn
    from tenderhall_base.wire.agents.trials import Trial
    from tenderhall_base.wire.projects import Project
    from tenderhall_base.wire.runs import Run
    from tenderhall_base.wire.tenders import Status, Tender
    from tenderhall_base.wire.verdicts import Verdict

__all__ = [
    "Adapter",
    "Client",
    "Conflict",
    "Forbidden",
    "HallError",
    "Invalid",
    "NotFound",
    "Project",
    "Run",
    "Status",
    "Tender",
    "TooLarge",
    "TooMany",
    "Trial",
    "Turn",
    "Unauthorized",
    "Unavailable",
    "Verdict",
]

# These are loaded on first use, so that the command line starts quickly.
_LAZY = {
    "Adapter": "tenderhall_agents.harnesses.adapter",
    "Turn": "tenderhall_agents.harnesses.adapter",
    "Client": "tenderhall.client",
    "Project": "tenderhall_base.wire.projects",
    "Run": "tenderhall_base.wire.runs",
    "Verdict": "tenderhall_base.wire.verdicts",
    "Status": "tenderhall_base.wire.tenders",
    "Tender": "tenderhall_base.wire.tenders",
    "Trial": "tenderhall_base.wire.agents.trials",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
