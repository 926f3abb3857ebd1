"""The programs through which agents work."""

from tenderhall_agents.harnesses.claude import ClaudeHarness
from tenderhall_agents.harnesses.command import CommandHarness
from tenderhall_agents.harnesses.harness import Harness

HARNESSES: dict[str, Harness] = {"claude": ClaudeHarness(), "command": CommandHarness()}
