"""The ACP agents that the hall sets up itself, by the name that each gives in its `agentInfo`."""

from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.acp.gemini import Gemini
from tenderhall_agents.harnesses.acp.opencode import OpenCode

KNOWN: dict[str, type[AcpAdapter]] = {"gemini-cli": Gemini, "OpenCode": OpenCode}
