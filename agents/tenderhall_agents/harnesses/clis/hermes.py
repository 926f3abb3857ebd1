"""Nous Research's Hermes Agent, run as `hermes --oneshot`, which approves every command."""

import json
import shlex

from tenderhall_agents.harnesses.clis import common

_NO_TOOLS = "context_engine"  # This toolset is empty. Naming no toolset would give Hermes all tools.
_CONTEXT_TOKENS = 128_000  # Without this, Hermes asks a catalogue on the internet.
_MESSAGES = "SELECT id, role, content, tool_calls FROM messages WHERE id > ? ORDER BY id"
_TOTALS = """SELECT total(input_tokens + cache_read_tokens + cache_write_tokens), total(output_tokens),
    total(coalesce(actual_cost_usd, estimated_cost_usd)) FROM sessions"""


class Hermes(common.OpenAiAdapter):
    program = "hermes"
    _last_id = 0

    def prepare(self) -> list[str]:
        turn = self.turn
        model = {"default": self.model.model, "base_url": self.base_url, "api_key": f"${{{common.KEY_VARIABLE}}}"}
        prelude = turn.state / "prelude.sh"  # its shell is a login shell, which forgets the PATH
        prelude.write_text(f"export PATH={shlex.quote(turn.environment['PATH'])}\n", encoding="utf-8")
        config = {
            "model": {"provider": "custom", "context_length": _CONTEXT_TOKENS, **model},
            "terminal": {"shell_init_files": [str(prelude)]},
            "agent": {"verify_on_stop": False},  # the tender's check does that
            # Each of these three would download programs.
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "lsp": {"enabled": False},
        }
        common.write_json(turn.state / "config.yaml", config)
        turn.environment["HERMES_HOME"] = str(turn.state)
        tools = _NO_TOOLS if turn.tools == "none" else "file,terminal"
        usage = turn.state / "usage.json"
        return [f"--oneshot={common.prompt_as_argument(turn)}", f"--toolsets={tools}", f"--usage-file={usage}"]

    def poll(self) -> None:
        """Reads Hermes's database, since it prints only its last message."""
        database = self.turn.state / "state.db"
        for number, role, text, calls in common.rows(database, _MESSAGES, self._last_id):
            self._last_id = number
            if role == "tool":
                self.turn.result(text or "")
            elif role == "assistant" and calls:
                self.turn.say(text or "")
                for call in json.loads(calls):
                    self.turn.call(call["function"]["name"], call["function"]["arguments"])
        for read, written, cost in common.rows(database, _TOTALS):
            self.turn.count(int(read), int(written), cost)

    def finish(self, stdout: str) -> None:
        """After an error of the API, Hermes exits with 0 and prints the error as its answer."""
        path = self.turn.state / "usage.json"
        usage = json.loads(path.read_bytes()) if common.is_plain_file(path) else {}
        if usage.get("failed"):
            self.turn.fail(usage.get("failure") or stdout)
        else:
            self.turn.say(stdout)
        if total := usage.get("total_tokens"):
            self.turn.count(total - usage["output_tokens"], usage["output_tokens"], usage["estimated_cost_usd"] or 0)
