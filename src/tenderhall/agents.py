"""Changing the home's agents, and waiting until the running hall has seen the change."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tenderhall.api.operator import OperatorClient
from tenderhall.config.home import Home
from tenderhall.config.location import running_address
from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.harnesses import harness_for
from tenderhall_agents.harnesses.protocol import NeedsOptIn
from tenderhall_agents.offers import offers
from tenderhall_base.errors import HallError, Unavailable

_PATIENCE = 10.0


@contextlib.contextmanager
def changing(home: Home) -> Iterator[AgentFolders]:
    """So that a tender minted by the very next command finds the agents as they now are."""
    home.make()
    folders = AgentFolders(home.agents)
    yield folders
    if (address := running_address(home)) is None:
        return
    deadline = time.monotonic() + _PATIENCE
    with OperatorClient(address.url("federation"), address.token) as hall:
        while not _is_current(hall, folders):
            if time.monotonic() > deadline:
                raise Unavailable("the change is saved, but the runner has not taken it up; see `tenderhall status`")
            time.sleep(0.1)


def add(folders: AgentFolders, name: str, settings: dict[str, Any]) -> tuple[Path, str]:
    """Its folder, and why it is broken if it still needs an opt-in. What could never run is not added."""
    problem = ""
    try:
        harness_for(folders.config_of(name, settings))
    except NeedsOptIn as error:
        problem = str(error)
    return folders.add(name, settings), problem


def switch(home: Home, name: str, *, enabled: bool) -> None:
    """Through the hall, which reaches agents on any host. One in this home needs no hall."""
    try:
        OperatorClient().switch(name, enabled=enabled)
    except HallError:
        if name.lower() not in AgentFolders(home.agents).folders():
            raise
        with changing(home) as folders:
            folders.change(name, {"enabled": enabled})


def _is_current(hall: OperatorClient, folders: AgentFolders) -> bool:
    return any(
        runner.agents == offers(folders, runner.name)
        for runner in hall.runners()
        if runner.state == "ready" and not runner.is_guest
    )
