"""The harnesses by name: our own, and those that installed packages add."""

import importlib
import time
from functools import lru_cache
from importlib.metadata import entry_points

from tenderhall_agents.agent_settings import AgentConfig
from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.acp.gemini import Gemini
from tenderhall_agents.harnesses.acp.harness import AcpHarness
from tenderhall_agents.harnesses.adapter import Adapter
from tenderhall_agents.harnesses.claude.harness import ClaudeHarness
from tenderhall_agents.harnesses.clis.codex import Codex
from tenderhall_agents.harnesses.clis.harness import AdaptedHarness
from tenderhall_agents.harnesses.clis.hermes import Hermes
from tenderhall_agents.harnesses.clis.openclaw import OpenClaw
from tenderhall_agents.harnesses.clis.openharness import OpenHarness
from tenderhall_agents.harnesses.command import CommandHarness
from tenderhall_agents.harnesses.local_planner import LocalHarness
from tenderhall_agents.harnesses.protocol import Harness
from tenderhall_agents.harnesses.remote.harness import RemoteHarness
from tenderhall_base.errors import Invalid

_ENTRY_POINTS = "tenderhall.harnesses"
_LOOK_AGAIN_SECONDS = 2

_ADAPTERS = {"codex": Codex, "hermes": Hermes, "openclaw": OpenClaw, "openharness": OpenHarness}
_known: dict[str, Harness] = {
    "a2a": RemoteHarness(),
    "claude": ClaudeHarness(),
    "command": CommandHarness(),
    "local": LocalHarness(),
    "acp": AcpHarness("acp", AcpAdapter),
    "gemini": AcpHarness("gemini", Gemini),
    **{name: AdaptedHarness(name, adapter) for name, adapter in _ADAPTERS.items()},
}


def harness_for(config: AgentConfig) -> Harness:
    """Returns an agent's harness. Raises Invalid, with the reason, if an agent so configured cannot run."""
    name = config.harness
    # The runner asks twice a second, and reading every installed package's metadata is slow.
    if name not in _known and (problem := _plug_in(name, time.monotonic() // _LOOK_AGAIN_SECONDS)):
        raise Invalid(problem)
    _known[name].vet(config)
    return _known[name]


@lru_cache(maxsize=64)
def _plug_in(name: str, _when: float) -> str:
    """Loads the harness that an installed package adds. Returns why it cannot, or "" once it has."""
    importlib.invalidate_caches()
    try:
        installed = {entry.name.lower(): entry for entry in entry_points(group=_ENTRY_POINTS)}
        if name not in installed:
            return f"there is no harness {name!r}; there are {', '.join(sorted({*_known, *installed}))}"
        adapter = installed[name].load()
    except (Exception, SystemExit) as error:
        return f"the harness {name} cannot be loaded: {error!r}"
    if not (isinstance(adapter, type) and issubclass(adapter, Adapter) and adapter.program):
        return f"the harness {name} must be a subclass of tenderhall.Adapter that names its program"
    _known[name] = AdaptedHarness(name, adapter)
    return ""
