"""The harness for a remote agent, which is another hall or any agent that speaks A2A."""

import re
from importlib.util import find_spec

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.protocol import Harness, Question, Task
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.common import ONLY_ASCII


def token_variable(agent: Agent) -> str:
    return f"{re.sub(r'[^A-Z0-9]', '_', agent.name.upper())}__A2A_TOKEN"


class RemoteHarness(Harness):
    def vet(self, config: AgentConfig) -> None:
        if not find_spec("a2a"):
            raise Invalid("a remote agent needs the extra `a2a`: pip install 'a2a-sdk>=1.4,<2'")

    def account(self, agent: Agent) -> str:
        return f"a2a:{agent.name}"

    def work(self, task: Task) -> Attempt:
        from tenderhall_agents.harnesses.remote.exchange import Exchange  # Most halls never need to load the SDK.

        if task.order is None:
            raise Invalid(f"{task.agent.name} is a remote agent, and does only a tender's work")
        name = token_variable(task.agent)
        token = task.spawner.host_environment.get(name, "").strip()
        if not re.fullmatch(ONLY_ASCII, token):
            raise Invalid(f"{name} has a space, or a character outside ASCII")
        advice = f"{name} is {'refused' if token else 'not set'}. It belongs in the home's .env."
        return Exchange(task, task.order, token, advice).run()

    def answer(self, question: Question) -> Answer:
        return Answer(text="", problem="a remote agent does not sit in the council")
