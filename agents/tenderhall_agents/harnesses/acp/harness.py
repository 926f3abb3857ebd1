"""The harness for agents that speak ACP. It runs the operator's command, or a CLI that has a name of its own."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.acp.known_clis import KNOWN
from tenderhall_agents.harnesses.adapter import Adapter
from tenderhall_agents.harnesses.clis.harness import AdaptedHarness
from tenderhall_agents.harnesses.clis.metered_run import MeteredRun, Order
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.session import CONVERSATION
from tenderhall_base.errors import Invalid, NotFound

_BOOKMARK = "acp.json"
_OF_THE_SHELL = ("exec", "export", "cd", "set", "unset", ".", "if", "command")


class AcpHarness(AdaptedHarness):
    def vet(self, config: AgentConfig) -> None:
        if not find_spec("acp"):
            raise Invalid(f"the {self.name} harness needs the extra `acp`: pip install 'agent-client-protocol>=1.2,<2'")
        self._vet_cost(config)

    def account(self, agent: Agent) -> str:
        return f"acp:{agent.name}" if agent.config.command else self.name

    def binary(self, environment: Mapping[str, str], command: str = "") -> str:
        """Returns "" for a command that starts with no plain name or path, which is left to the shell."""
        if not command:
            return super().binary(environment)
        if not (first := re.match(r"([\w.+-]+|/[\w./@+-]+)(\s|$)", command)) or first[1] in _OF_THE_SHELL:
            return ""
        if found := shutil.which(first[1], path=environment.get("PATH")):
            return str(Path(found).absolute())
        raise NotFound(f"`{first[1]}` was not found. Install it, or give its whole path in the agent's command.")

    def conversation(self, session: Path, agent: str, spawner: Spawner) -> Path | None:
        return bookmark if (bookmark := session / CONVERSATION / _BOOKMARK).is_file() else None

    def _carry_out(self, order: Order) -> tuple[Attempt, MeteredRun]:
        from tenderhall_agents.harnesses.acp.run import AcpRun  # It loads the SDK, which an idle runner does without.

        adapter = self._adapter_for(order)
        order = replace(order, environment=order.spawner.environment(adapter.variables) | order.environment)
        bookmark = order.task.scratch / CONVERSATION / _BOOKMARK if order.task else None
        run = AcpRun(self.name, adapter, order, bookmark)
        return run.through(self.binary), run

    def _adapter_for(self, order: Order) -> type[Adapter]:
        """A CLI that the hall knows must be set up before it starts, even if a script or `npx` starts it."""
        from tenderhall_agents.harnesses.acp.run import name_of

        config = order.agent.config
        if not config.command:
            return self.adapter
        try:
            program = self.binary(order.spawner.host_environment, config.command)
        except NotFound:  # The run itself reports that.
            return self.adapter
        by_its_program = next((each for each in KNOWN.values() if each.program == Path(program).name), None)
        return by_its_program or KNOWN.get(name_of(order, program), self.adapter)
