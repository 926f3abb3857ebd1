"""The hosts and keys that the operator has given a project or an agent, as a run's programs get them."""

import re
from dataclasses import replace

from tenderhall_agents.config import Config
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.sandbox.keys import Key
from tenderhall_base.addresses import listed_host
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.projects import Access, is_a_url


def granted(spawner: Spawner, access: Access, owner: str, config: Config, *, is_the_halls: bool = False) -> Spawner:
    """`is_the_halls` means that the hall gave this access. It cannot then take a guest's other keys by their names."""
    values = {}
    for name in access.keys:
        own = f"{re.sub(r'[^A-Z0-9]', '_', owner.upper())}__{name}"
        sources = [own] if is_the_halls and config.only_agents is not None else [own, name]
        values[name] = next(filter(None, map(config.environment.get, sources)), "")
        if not values[name]:
            raise Invalid(f"{owner} is given the key {name}; set {' or '.join(sources)} in {config.home / '.env'}")
    servers = access.mcp_servers.values()
    hosts = [*access.hosts, *(listed_host(server) for server in servers if is_a_url(server))]
    own_keys = [Key(url, values[name].strip(), name) for name, url in access.keys.items()]
    return replace(spawner, variables=spawner.variables | values).allowing(hosts, own_keys)
