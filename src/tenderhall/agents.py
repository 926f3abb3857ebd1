"""Changing the home's agents, and waiting until the running hall has seen the change."""

import contextlib
import time
from collections.abc import Iterator

from tenderhall.client import Client
from tenderhall.home import Home
from tenderhall.locating import running_address
from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.offers import offers
from tenderhall_base.errors import Unavailable
from tenderhall_base.wire.roster import Offer
from tenderhall_constitution import loading
from tenderhall_constitution.offices import with_its_model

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
    with Client(address.url("federation"), address.token) as hall:
        while not _is_current(hall, folders):
            if time.monotonic() > deadline:
                raise Unavailable("the change is saved, but the runner has not taken it up; see `tenderhall status`")
            time.sleep(0.1)


def _is_current(hall: Client, folders: AgentFolders) -> bool:
    roster, charter = hall.roster(), loading.parse(hall.constitution().config)
    for runner in roster.runners:
        seen = {
            agent.name: Offer.model_validate(agent.model_dump()) for agent in roster.agents if agent.runner == runner
        }
        if seen == {offer.name: with_its_model(offer, charter) for offer in offers(folders, runner)}:
            return True
    return False
