"""OpenHarness, run as `oh --print`, which answers yes wherever it would have asked."""

import contextlib
import json

from tenderhall_agents.harnesses.adapter import Turn
from tenderhall_agents.harnesses.clis.common import OpenAiAdapter, prompt_as_argument, write_json
from tenderhall_council.prompt_text import tokens_in

# It has no way to offer fewer tools, only to refuse them by name.
_FOR_WORK = "bash read_file write_file edit_file notebook_edit glob grep lsp tool_search sleep"
_NEVER = """agent ask_user_question brief config cron_create cron_delete cron_list cron_toggle enter_plan_mode
    enter_worktree exit_plan_mode exit_worktree image_to_text list_mcp_resources mcp_auth read_mcp_resource
    remote_trigger send_message skill task_create task_get task_list task_output task_stop task_update team_create
    team_delete todo_write web_fetch web_search"""
_OWN_PROMPT_TOKENS = 10_000  # its system prompt and its tools, some 30 KB
_MORE_THAN_ANY_RUN = 100_000


class OpenHarness(OpenAiAdapter):
    program = "oh"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._context, self._read, self._written = _OWN_PROMPT_TOKENS + tokens_in(turn.prompt), 0, 0

    def prepare(self) -> list[str]:
        turn = self.turn
        denied = f"{_NEVER} {_FOR_WORK if turn.tools == 'none' else ''}".split()
        write_json(turn.state / "settings.json", {"permission": {"denied_tools": denied}, "memory": {"enabled": False}})
        turn.environment["OPENHARNESS_CONFIG_DIR"] = str(turn.state)
        options = {
            "--print": prompt_as_argument(turn),
            "--output-format": "stream-json",
            "--api-format": "openai",
            "--base-url": self.base_url,
            "--model": self.model.model,
            "--max-turns": _MORE_THAN_ANY_RUN,
        }
        return [f"{flag}={value}" for flag, value in options.items()]

    def read(self, line: str) -> None:
        """OpenHarness reports no tokens, so they are estimated from the text. Each call reads all the text so far."""
        match json.loads(line):
            case {"type": "assistant_complete", "text": text}:
                self.turn.say(text)
                self._read += self._context
                self._wrote(text)
            case {"type": "tool_started", "tool_name": tool, "tool_input": arguments}:
                self.turn.call(tool, arguments)
                self._wrote(json.dumps(arguments, ensure_ascii=False))
            case {"type": "tool_completed", "output": text, "is_error": failed}:
                self.turn.result(text, failed=failed)
                self._context += tokens_in(text)
            case {"type": "error", "message": text}:
                self.turn.fail(text)
            case {"message": str(text)}:
                self.turn.note(text)

    def _wrote(self, text: str) -> None:
        tokens = tokens_in(text.encode(errors="replace").decode())
        self._context, self._written = self._context + tokens, self._written + tokens
        self.turn.count(self._read, self._written)

    def finish(self, stdout: str) -> None:
        """Removes the empty folders that OpenHarness makes in the workspace at each start."""
        own = self.turn.workspace / ".openharness"
        for folder in (own / "plugins", own / "autopilot", own):
            with contextlib.suppress(OSError):
                folder.rmdir()
