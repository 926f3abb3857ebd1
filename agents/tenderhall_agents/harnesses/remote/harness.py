"""The harness for a remote agent, which is another hall or any agent that speaks A2A."""

import re
import ssl
from functools import partial
from importlib.util import find_spec

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.protocol import Harness, Question, Task
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.common import ONLY_ASCII


def token_variable(agent: Agent) -> str:
    return f"{re.sub(r'[^A-Z0-9]', '_', agent.name.upper())}__A2A_TOKEN"


def _trust(task: Task) -> ssl.SSLContext | bool:
    """By itself, httpx would see this variable neither in the home's .env nor for a server on this machine."""
    if not (file := task.spawner.host_environment.get("SSL_CERT_FILE")):
        return True
    try:
        return ssl.create_default_context(cafile=file)
    except OSError as error:
        raise Invalid(f"SSL_CERT_FILE names {file}, from which no certificate can be read: {error}") from None


class RemoteHarness(Harness):
    def vet(self, config: AgentConfig) -> None:
        if not find_spec("a2a"):
            raise Invalid("a remote agent needs the extra `a2a`: pip install 'a2a-sdk>=1.4,<2'")

    def account(self, agent: Agent) -> str:
        return f"a2a:{agent.name}"

    def work(self, task: Task) -> Attempt:
        # Most halls never need to load the SDK.
        from tenderhall_agents.harnesses.remote.connection import Connection
        from tenderhall_agents.harnesses.remote.exchange import Exchange

        if task.order is None:
            raise Invalid(f"{task.agent.name} is a remote agent, and does only a tender's work")
        name = token_variable(task.agent)
        token = task.spawner.host_environment.get(name, "").strip()
        if not re.fullmatch(ONLY_ASCII, token):
            raise Invalid(f"{name} has a space, or a character outside ASCII")
        advice = f"{name} is {'refused' if token else 'not set'}. It belongs in the home's .env."
        return Exchange(task, task.order, partial(Connection, task.agent.config.url, token, _trust(task)), advice).run()

    def answer(self, question: Question) -> Answer:
        return Answer(text="", problem="a remote agent does not sit in the council")
