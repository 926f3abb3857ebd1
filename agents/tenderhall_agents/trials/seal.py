"""What an agent in a trial must do without, since it could lead to the fix."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tenderhall_agents.agent_settings import ALL_TOOLS, DEFAULT_TOOLS, AgentConfig
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.sandbox.package_clients import Clients
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_base.addresses import LOCALHOST, listed_host
from tenderhall_base.wire.projects import Access

_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip", ".crate")


def access_for(config: AgentConfig, setup: Setup) -> Access:
    """Keeps the local servers of the project's tests, and what a command may need to reach its model."""
    own = config.access if config.command else Access()
    registries, upstream = {*setup.found_hosts(), *setup.project.found_hosts}, setup.clone.repository.upstream

    def is_safe(host: str) -> bool:
        site = host.removeprefix("api.")
        return not ("*" in host or host in registries or f"//{site}/" in upstream or f"@{site}:" in upstream)

    local = [host for host in setup.project.access.hosts if host.startswith(f"{LOCALHOST}:")]
    keys = {name: url for name, url in own.keys.items() if is_safe(listed_host(url))}
    return Access.model_construct(hosts=[*filter(is_safe, [*own.hosts, *local])], keys=keys)


def without_the_web(config: AgentConfig) -> AgentConfig:
    rules = [DEFAULT_TOOLS if rule == ALL_TOOLS else rule for rule in config.allowed_tools]
    return config.model_copy(update={"allowed_tools": [rule for rule in rules if not rule.startswith("Web")]})


def sealed(spawner: Spawner, access: Access, repository: Repository) -> Spawner:
    """Returns a spawner that reaches only what `access` has, and sees no checkout and no folder of packages."""
    box = spawner.sandbox
    assert box
    keys = tuple(key for key in box.keys if key.variable in access.keys)
    # Without its key, a variable would hold the secret itself, and not a stand-in.
    withheld = {key.variable for key in box.keys} - access.keys.keys()
    variables = {name: value for name, value in spawner.variables.items() if name not in withheld}
    sources = Clients(spawner.host_environment, {**spawner.environment(), **box.variables}).folders
    hidden = [*repository.checkouts(), repository.git_folder, *_of_packages([*sources, *box.readable])]
    network = replace(box.network, hosts=frozenset(access.hosts), services=())
    return hiding(replace(spawner, variables=variables, sandbox=replace(box, network=network, keys=keys)), hidden)


def hiding(spawner: Spawner, paths: Iterable[Path]) -> Spawner:
    box = spawner.sandbox
    return replace(spawner, sandbox=box and replace(box, hidden=(*box.hidden, *paths)))


def _of_packages(places: Iterable[Path]) -> list[Path]:
    """A local index has a folder for each package, so two levels are looked at."""

    def has_an_archive(place: Path) -> bool:
        return any(path.name.endswith(_ARCHIVES) for path in (place, *place.glob("*"), *place.glob("*/*")))

    return [place for place in places if place.is_absolute() and os.access(place, os.R_OK) and has_an_archive(place)]
