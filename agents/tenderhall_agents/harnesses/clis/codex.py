"""OpenAI's Codex, run as `codex exec`."""

import json
import re

import tomlkit

from tenderhall_agents.harnesses.adapter import Turn
from tenderhall_agents.harnesses.clis.common import KEY_VARIABLE, Json, OpenAiAdapter, Tail

_SANDBOXES = {"none": "read-only", "confined": "workspace-write", "all": "danger-full-access"}
_FAILED = re.compile(r"^(Process exited with code|Exit code:) [1-9]", re.MULTILINE)


class Codex(OpenAiAdapter):
    program = "codex"
    can_confine = True

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        # Its stdout has no tokens until the end, and leaves out commands that the sandbox stopped.
        self._session = Tail(turn.state, "sessions/**/*.jsonl")

    def prepare(self) -> list[str]:
        turn = self.turn
        (turn.state / "config.toml").write_text(tomlkit.dumps(self._config()), encoding="utf-8")
        turn.environment["CODEX_HOME"] = str(turn.state)
        # Inside the hall's sandbox, its own cannot always start, and would cut it off from the project's hosts.
        own = _SANDBOXES["all" if turn.is_sandboxed and turn.tools == "confined" else turn.tools]
        return ["exec", "--json", "--skip-git-repo-check", "--ignore-rules", "--sandbox", own, "-"]

    def _config(self) -> Json:
        turn, has_tools = self.turn, self.turn.tools != "none"
        # Its commands get a temporary folder of their own, since the run's holds this file.
        (temporary := turn.state.with_name("commands")).mkdir()
        server = {"name": self.model.name, "base_url": self.base_url, "env_key": KEY_VARIABLE}
        unwanted = ("plugins", "apps", "hooks", "goals", "image_generation", "unbounded_connection_retries")
        return {
            "model": self.model.model,
            "model_provider": "tenderhall",
            "approval_policy": "never",  # Whatever would need an approval is refused.
            "allow_login_shell": False,
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "agents": {"enabled": False},
            "features": dict.fromkeys(unwanted, False) | {"shell_tool": has_tools, "view_image": has_tools},
            "projects": {str(turn.workspace.resolve()): {"trust_level": "untrusted"}},
            "model_providers": {"tenderhall": server | {"request_max_retries": 2, "stream_max_retries": 2}},
            "shell_environment_policy": {"exclude": [KEY_VARIABLE], "set": {"TMPDIR": str(temporary)}},
            "sandbox_workspace_write": {
                "exclude_slash_tmp": True,
                "exclude_tmpdir_env_var": True,
                "writable_roots": [str(temporary)],
            },
        }

    def read(self, line: str) -> None:
        self.poll()
        match json.loads(line):
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self.turn.say(text)
            case {"type": "error", "message": text} | {"item": {"type": "error", "message": text}}:
                self.turn.note(text)
            case {"type": "turn.completed", "usage": usage}:
                self.turn.count(
                    usage["input_tokens"], usage["output_tokens"], cached_tokens=usage.get("cached_input_tokens", 0)
                )
            case {"type": "turn.failed", "error": error}:
                self.turn.fail(error["message"])

    def poll(self) -> None:
        for record in self._session:
            match record.get("payload"):
                case {"type": "function_call", "name": tool, "arguments": arguments}:
                    self.turn.call(tool, arguments)
                case {"type": "custom_tool_call", "name": tool, "input": text}:
                    self.turn.call(tool, {"input": text})
                case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
                    self.turn.result(str(output), failed=bool(_FAILED.search(str(output))))
                case {
                    "type": "token_count",
                    "info": {"total_token_usage": {"input_tokens": read, "output_tokens": written} as usage},
                }:
                    self.turn.count(read, written, cached_tokens=usage.get("cached_input_tokens", 0))

    def finish(self, stdout: str) -> None:
        """Does nothing, since Codex's stdout holds events and no report."""
