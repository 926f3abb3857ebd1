"""The harness for a remote agent, which is another hall or any agent that speaks A2A."""

import re
from importlib.util import find_spec

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.protocol import Harness, Question, Task
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.agents.chat_models import Answer


def token_variable(agent: Agent) -> str:
    return f"{re.sub(r'[^A-Z0-9]', '_', agent.name.upper())}__A2A_TOKEN"


class RemoteHarness(Harness):
    def vet(self, config: AgentConfig) -> None:
        if not find_spec("a2a"):
            raise Invalid("a remote agent needs the extra `a2a`: pip install 'a2a-sdk>=1.4,<2'")

    def account(self, agent: Agent) -> str:
        return f"a2a:{agent.name}"

    def work(self, task: Task) -> Attempt:
        raise Invalid(f"{task.agent.name} is a remote agent, and does only a tender's work")

    def answer(self, question: Question) -> Answer:
        return Answer(text="", problem="a remote agent does not sit in the council")
