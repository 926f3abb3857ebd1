"""Google's Gemini CLI, run as `gemini --acp`."""

import re
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.acp.tool_call import ToolCall
from tenderhall_agents.harnesses.adapter import Turn
from tenderhall_agents.harnesses.clis.common import Json, Tail, write_json
from tenderhall_base.errors import Unauthorized
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.wire.agents.chat_models import ChatModel

_KEY, _ADDRESS = "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"
_TOOLS = ["list_directory", "read_file", "glob", "replace", "write_file", "run_shell_command"]
_ALWAYS_ASK = [
    {"toolName": "*", "decision": "ask_user", "priority": 998},
    # Only a rule with a pattern keeps it from running the commands that it deems safe, such as `cat`, unasked.
    {"toolName": "run_shell_command", "argsPattern": "command", "decision": "ask_user", "priority": 999},
]


class Gemini(AcpAdapter):
    program = "gemini"
    variables = (_KEY, _ADDRESS)
    is_known = True
    # It uses the hall's MCP server only in a folder that it trusts, and would then take up that folder's settings.
    settings_in_a_repository = (".gemini",)

    def __init__(self, turn: Turn, kept: Path, *, may_search: bool = True) -> None:
        super().__init__(turn, kept, may_search=may_search)
        self._chats = Tail(kept, "*/chats/**/*.jsonl")
        self._of_earlier_runs = {record.get("id") for record in self._chats}
        self._tokens: dict[str, Json] = {}

    def use(self, model: ChatModel, environment: Mapping[str, str]) -> None:
        if _KEY not in self.turn.environment:
            raise Unauthorized(f"{_KEY} is not set.")

    def addresses(self) -> list[str]:
        return [self.turn.environment.get(_ADDRESS) or "https://generativelanguage.googleapis.com"]

    def prepare(self) -> list[str]:
        turn, own = self.turn, self.turn.state / ".gemini"
        tools = [*_TOOLS, *(["grep_search"] if self.may_search else [])]
        settings = {
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "environmentVariableRedaction": {"enabled": True, "blocked": [_KEY]},
            },
            "model": {"name": turn.model} if turn.model else {},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 2},
            "advanced": {"ignoreLocalEnv": True},
            "experimental": {"enableAgents": False},
            "tools": {"core": [] if turn.tools == "none" else tools},
        }
        write_json(own / "settings.json", settings)
        write_text(own / "policies" / "tenderhall.toml", tomlkit.dumps({"rule": _ALWAYS_ASK}))
        (own / "tmp").symlink_to(self.kept)
        turn.environment |= {"GEMINI_CLI_HOME": str(turn.state), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return ["--acp"]

    def complete(self, call: ToolCall) -> None:
        """It sends no arguments. A command is the call's title, and the folder opens its description."""
        if server := call.meta.get("gemini-cli", {}).get("mcp"):
            call.name = f"{server['server_name']}/{server['tool_name']}"
            call.arguments.setdefault("described", f"{call.title} {call.output}".strip())
        elif call.kind == "execute" and call.title and not call.command:
            folder = re.match(r"\[in (.+?)\](?: \(| \[background\]|$)", call.output)
            call.arguments = {"command": call.title} | ({"cwd": folder[1]} if folder else {})

    def poll(self) -> None:
        """Counts tokens by message id, since the CLI logs a message again each time that it changes."""
        new = (record for record in self._chats if record.get("tokens") and record["id"] not in self._of_earlier_runs)
        self._tokens |= {record["id"]: record["tokens"] for record in new}
        read, total, cached = (
            sum(each.get(what, 0) for each in self._tokens.values()) for what in ("input", "total", "cached")
        )
        self.turn.count(read, total - read, cached_tokens=cached)
