"""Changes to the home's agents, and the wait until a running hall has seen them."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tenderhall.api.operator import OperatorClient
from tenderhall.client import Client
from tenderhall.config.home import Home
from tenderhall.config.location import running_address
from tenderhall_agents.agent_settings import Agent, AgentFolders
from tenderhall_agents.harnesses.protocol import NeedsOptIn
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.harnesses.remote.harness import token_variable
from tenderhall_agents.offers import offers
from tenderhall_base.errors import HallError, Unavailable

_PATIENCE = 10.0


@contextlib.contextmanager
def changing(home: Home) -> Iterator[AgentFolders]:
    """Yields the agents' folders, then waits for the runner, so that the very next tender finds the change."""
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
    """Adds an agent, unless it could never run. Returns its folder, and the opt-in that it still needs, if any."""
    problem = ""
    try:
        harness_for(folders.config_of(name, settings))
    except NeedsOptIn as error:
        problem = str(error)
    return folders.add(name, settings), problem


def advice_on_remote(home: Home, agent: Agent) -> str:
    opened = list(agent.config.remote_projects)
    gets = f"It bids for the tenders of {', '.join(opened)}." if opened else "Its agent.toml opens no `projects` yet."
    if address := running_address(home):
        with Client(address.url("federation"), address.token) as hall:
            known = [project.name for project in hall.projects()]
        gets += "".join(f" This hall has no project {name}." for name in opened if name not in known)
    return f"{gets} If it needs a token, set {token_variable(agent)} in {home.path / '.env'}"


def switch(home: Home, name: str, *, enabled: bool) -> None:
    """Switches an agent on or off through the hall, or in this home's files if the hall cannot do it."""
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
