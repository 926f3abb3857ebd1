"""A fleet of cheap agents, set up at once."""

import re
from typing import Any

from pydantic import BaseModel

from tenderhall import agents
from tenderhall.config.settings import Settings
from tenderhall_agents.agent_settings import valid_name
from tenderhall_agents.harnesses.clis.harness import AdaptedHarness, is_free
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_base.errors import Invalid, NotFound


class Fleet(BaseModel):
    added: list[str]
    kept: list[str]
    problems: list[str]


def set_up(settings: Settings, names: list[str], model: str | None, shared: dict[str, Any]) -> Fleet:
    """Adds the minions that are missing. If a name or a setting is bad, none is added."""
    listed = ",".join(names) or settings.minion_names
    if not (names := list(dict.fromkeys(map(valid_name, re.findall(r"[^\s,;]+", listed))))):
        raise Invalid(f"{listed!r} names no minion")
    shared = shared | {"model": model or settings.minion_model}
    with agents.changing(settings.home) as folders:
        config = folders.config_of(names[0], shared)
        harness = harness_for(config)
        if isinstance(harness, AdaptedHarness) and is_free(config):
            shared["max_cost_usd"] = 0  # so that no budget in dollars is reserved for them, or stops them
        kept = [name for name in names if name in folders.folders()]
        added = [folders.add(name, shared).name for name in names if name not in kept]
    try:
        if isinstance(harness, AdaptedHarness):
            harness.binary(settings.environment)
    except NotFound as error:
        return Fleet(added=added, kept=kept, problems=[str(error)])
    return Fleet(added=added, kept=kept, problems=[])
