"""Google's Gemini CLI, in its auto_edit mode."""

import json
import os

from tenderhall_agents.harnesses.adapter import Adapter, Turn
from tenderhall_agents.harnesses.clis.common import Json, Tail, write_json
from tenderhall_agents.proof import run_check_command
from tenderhall_base.errors import Unauthorized

_KEY, _ADDRESS = "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"
_FILE_TOOLS = ["list_directory", "read_file", "grep_search", "glob", "replace", "write_file"]
_TOOLS = {
    "none": [],
    "confined": [*_FILE_TOOLS, f"run_shell_command({run_check_command.NAME})"],
    "all": [*_FILE_TOOLS, "run_shell_command"],
}
_ESCAPED = "\n\nAbove, a backslash was put before each at sign. It is not part of the text.\n"
# It exits with the lowest byte of an HTTP error's status, which its message may lack.
_STATUSES = {status % 256: status for status in (401, 402, 403, 404, 429, 500, 502, 503, 504)}


class Gemini(Adapter):
    program = "gemini"
    variables = (_KEY, _ADDRESS)
    can_confine = True

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._chats = Tail(turn.state, ".gemini/tmp/*/chats/**/*.jsonl")
        self._tokens: dict[str, Json] = {}
        self._text = self._error = ""
        # It edits only in a folder that it trusts, and would then run the hooks and servers that the folder names.
        self._project_settings, self._aside = turn.workspace / ".gemini", turn.workspace.with_name("aside")

    def prepare(self) -> list[str]:
        turn = self.turn
        if _KEY not in turn.environment:
            raise Unauthorized(f"{_KEY} is not set.")
        settings = {
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "environmentVariableRedaction": {"enabled": True, "blocked": [_KEY]},
            },
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 2},
            "advanced": {"ignoreLocalEnv": True},
            "experimental": {"enableAgents": False},
            "tools": {"core": _TOOLS[turn.tools]},
        }
        write_json(turn.state / ".gemini" / "settings.json", settings)
        turn.environment |= {"GEMINI_CLI_HOME": str(turn.state), "TERM": "xterm-256color", "COLORTERM": "truecolor"}
        if "@" in turn.prompt:  # `@path` would attach that file
            turn.stdin = turn.prompt.replace("@", r"\@") + _ESCAPED
        if os.path.lexists(self._project_settings):
            self._project_settings.rename(self._aside)
        mode = "yolo" if turn.tools == "all" else "auto_edit"
        model = [f"--model={turn.model}"] if turn.model else []
        return ["--output-format", "stream-json", "--skip-trust", "--approval-mode", mode, *model]

    def addresses(self) -> list[str]:
        return [self.turn.environment.get(_ADDRESS) or "https://generativelanguage.googleapis.com"]

    def read(self, line: str) -> None:
        event = json.loads(line)
        if event["type"] == "message":
            self._text += event["content"] if event["role"] == "assistant" else ""
            return
        self._end_message()
        match event:
            case {"type": "tool_use"}:
                self.turn.call(event["tool_name"], event["parameters"])
            case {"type": "tool_result", "status": status}:
                self.turn.result(event.get("output") or status, failed=status != "success")
            case {"type": "error"}:
                self.turn.note(event["message"])
            case {"type": "result"}:
                if event["status"] != "success":
                    self._error = event.get("error", {}).get("message") or event["status"]
                self.poll()  # Otherwise a later poll would replace these totals.
                read, cached = event["stats"]["input_tokens"], event["stats"].get("cached", 0)
                # Its output count leaves out thinking.
                self.turn.count(read, event["stats"]["total_tokens"] - read, cached_tokens=cached)

    def _end_message(self) -> None:
        text, self._text = self._text, ""
        self.turn.say(text)

    def poll(self) -> None:
        """Counts tokens by message id, since the CLI logs a message again each time that it changes."""
        if new := {record["id"]: record["tokens"] for record in self._chats if record.get("tokens")}:
            self._tokens |= new
            read, total = (sum(each[what] for each in self._tokens.values()) for what in ("input", "total"))
            cached = sum(each.get("cached", 0) for each in self._tokens.values())
            self.turn.count(read, total - read, cached_tokens=cached)

    def finish(self, stdout: str) -> None:
        self._end_message()
        if self._error:
            status = _STATUSES.get(self.turn.exit_code or 0)
            self.turn.fail(f"HTTP {status}: {self._error}" if status else self._error)
        if os.path.lexists(self._aside):
            if os.path.lexists(self._project_settings):
                self._project_settings.rename(self._aside.with_name("discarded"))
                self.turn.note("What it wrote to .gemini is discarded, since the repository's own was set aside.")
            self._aside.rename(self._project_settings)
