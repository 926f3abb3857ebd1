"""OpenCode, run as `opencode acp`. Left to itself, it asks about nothing."""

import json
import secrets
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.acp.tool_call import ToolCall
from tenderhall_agents.harnesses.adapter import Turn
from tenderhall_agents.harnesses.clis.common import KEY_VARIABLE, Json, rows, write_json
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.shell.commands import simple_commands

_SWITCHED_OFF = "PROJECT_CONFIG CLAUDE_CODE EXTERNAL_SKILLS DEFAULT_PLUGINS MODELS_FETCH AUTOUPDATE LSP_DOWNLOAD"
# A subagent's requests would never reach the hall.
_DENIED_TOOLS = ("task", "question", "skill", "webfetch", "websearch")
# The gate hears of a path outside the workspace when the tool itself asks.
_UNASKED = ("todowrite", "external_directory", "doom_loop")
_LONGEST_REPLY = 32_000  # tokens
_TOTALS = """SELECT total(tokens_input + tokens_cache_read + tokens_cache_write),
    total(tokens_output + tokens_reasoning), total(tokens_cache_read), total(cost) FROM session"""
_LAST_STATUS = """SELECT json_extract(data, '$.error.data.statusCode') FROM message
    ORDER BY time_created DESC LIMIT 1"""


class OpenCode(AcpAdapter):
    program = "opencode"
    is_known = True
    # It loads the plug-ins that these name even when it is told to ignore a project's settings.
    settings_in_a_repository = (".opencode", "opencode.json", "opencode.jsonc")

    def __init__(self, turn: Turn, kept: Path, *, may_search: bool = True) -> None:
        super().__init__(turn, kept, may_search=may_search)
        self.has_a_provider |= bool(turn.model) and "/" not in turn.model
        self._database = kept / "opencode.db"
        self._of_earlier_runs = next(iter(rows(self._database, _TOTALS)), (0, 0, 0, 0))

    def prepare(self) -> list[str]:
        turn, state = self.turn, self.turn.state
        folder = state / "config" / "opencode"
        write_json(folder / "opencode.json", self._config())
        # Unless these two say that it is there, it downloads the library for plug-ins at each start.
        (folder / "node_modules").mkdir()
        write_json(folder / "package-lock.json", {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
        own = {
            **{f"XDG_{what.upper()}_HOME": str(state / what) for what in ("config", "data", "cache", "state")},
            **{f"OPENCODE_DISABLE_{what}": "1" for what in _SWITCHED_OFF.split()},
            "OPENCODE_PURE": "1",
            "OPENCODE_TEST_HOME": str(state),  # It would also load the settings in ~/.opencode.
            "OPENCODE_DB": str(self._database),
            "OPENCODE_PERMISSION": json.dumps(self._permissions()),
            "OPENCODE_SERVER_PASSWORD": secrets.token_hex(16),  # Its own port can also answer its requests.
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": "900000",  # Its two minutes would cut many checks short.
            "BASH_ENV": str(state / "prelude.sh"),
        }
        # Its commands would otherwise inherit all of these, and the project's tools would lose their caches.
        unwanted = [*own, *([KEY_VARIABLE] if self.has_a_provider else [])]
        shell = f'[ -z "$OPENCODE_PID" ] || unset {" ".join(unwanted)}\n'
        write_text(state / "prelude.sh", shell)
        turn.environment |= own | {"SHELL": shutil.which("bash") or "/bin/bash"}
        return []

    def _config(self) -> Json:
        config: Json = {
            "share": "disabled",
            "disabled_providers": ["opencode"],  # With no model, it would send the work to its makers' service.
            "agent": {"title": {"disable": True}},
            "experimental": {"continue_loop_on_deny": True},
            **dict.fromkeys(("snapshot", "lsp", "formatter"), False),
        }
        if not self.has_a_provider:
            return config | ({"model": self.turn.model} if self.turn.model else {})
        model = self.model
        limits = {"limit": {"context": model.context_tokens, "output": _LONGEST_REPLY}}
        server = {
            "npm": "@ai-sdk/openai"
            if urlsplit(model.url).hostname == "api.openai.com"
            else "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.base_url, "apiKey": f"{{env:{KEY_VARIABLE}}}"},
            "models": {model.model: {} if model.api == "ollama" else limits},
        }
        return config | {"model": f"tenderhall/{model.model}", "provider": {"tenderhall": server}}

    def _permissions(self) -> Json:
        if self.turn.tools == "none":
            return {"*": "deny"}
        can_search = shutil.which("rg", path=self.turn.environment["PATH"])  # It would try to download this.
        return {
            **dict.fromkeys(("*", "bash", "edit", "read"), "ask"),
            "glob": "ask" if can_search else "deny",
            "grep": "ask" if can_search and self.may_search else "deny",
            **dict.fromkeys(_DENIED_TOOLS, "deny"),
            **dict.fromkeys(_UNASKED, "allow"),
        }

    def has_told_all(self, call: ToolCall) -> bool:
        """Its request lacks a read's path and a command's folder. The update that has them may come just after it."""
        return call.status != "pending"

    def never_asks_about(self, call: ToolCall) -> bool:
        return bool(call.command) and all(
            words[0] in ("cd", "pushd", "popd") for words in simple_commands(call.command)
        )

    def poll(self) -> None:
        """Reads OpenCode's database, since over ACP it tells only the tokens of a turn's last call."""
        for totals in rows(self._database, _TOTALS):
            read, written, cached, cost = (
                max(now - before, 0) for now, before in zip(totals, self._of_earlier_runs, strict=True)
            )
            self.turn.count(int(read), int(written), cost, cached_tokens=int(cached))

    def finish(self, stdout: str) -> None:
        """Over ACP, it gives a provider's error without the status, which is what tells a bad key from a limit."""
        super().finish(stdout)
        if not (failure := self.turn._failure):
            return
        last = rows(self._database, _LAST_STATUS)
        if last and last[0][0]:
            self.turn.fail(f"HTTP {last[0][0]}: {failure}")
        elif not self.has_a_provider and "service failure" in failure:  # That is all it says of a model that it lacks.
            self.turn.fail(f"OpenCode's model was not found. Name one, such as openai/gpt-5.5. ({failure})")
