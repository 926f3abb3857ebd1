"""OpenClaw, run as `openclaw agent exec`, with no gateway."""

import json

import zstandard

from tenderhall_agents.harnesses.clis.common import KEY_VARIABLE, Json, OpenAiAdapter, rows, write_json

_FILE_TOOLS = ["read", "write", "edit"]
_TOOLS: dict[str, Json] = {
    "none": {"deny": ["*"]},
    "confined": {"allow": _FILE_TOOLS, "fs": {"workspaceOnly": True}, "exec": {"mode": "deny"}},
    "all": {"allow": [*_FILE_TOOLS, "exec", "process"], "exec": {"mode": "full"}},
}
_LONGER_THAN_ANY_RUN = 7 * 86_400
_DATABASE = "run/agents/main/agent/openclaw-agent.sqlite"
_EVENTS = "SELECT seq, event_json, event_zstd FROM transcript_events WHERE seq > ? ORDER BY seq"


class OpenClaw(OpenAiAdapter):
    program = "openclaw"
    can_confine = True
    _last_seq, _read, _written = -1, 0, 0

    def prepare(self) -> list[str]:
        turn, provider = self.turn, self.model
        is_ollama = provider.api == "ollama"  # its makers warn that Ollama's other API breaks its tool calls
        server = {
            "api": "ollama" if is_ollama else "openai-completions",
            "baseUrl": provider.url,
            "apiKey": f"${{{KEY_VARIABLE}}}",
            "models": [{"id": provider.model, "name": provider.model, "compat": {"supportsUsageInStreaming": True}}],
        }
        name = "ollama" if is_ollama else "tenderhall"
        config = {
            "models": {"mode": "replace", "providers": {name: server}, "catalogRefresh": {"enabled": False}},
            "tools": {"toolSearch": False, **_TOOLS[turn.tools]},
            "plugins": {"allow": ["ollama"]} if is_ollama else {"enabled": False},
            "update": {"checkOnStart": False},
        }
        # Its own ten tries take minutes; parking does the long waiting.
        write_json((turn.state / _DATABASE).with_name("settings.json"), {"retry": {"provider": {"maxRetries": 2}}})
        turn.environment |= dict.fromkeys(("OPENCLAW_HOME", "XDG_CACHE_HOME"), str(turn.state)) | {"DO_NOT_TRACK": "1"}
        turn.environment["OPENCLAW_LOG_LEVEL"] = "silent"  # Otherwise it always logs to /tmp/openclaw.
        options = {
            "--config": write_json(turn.state / "openclaw.json", config),
            "--state-dir": turn.state / "run",
            "--model": f"{name}/{provider.model}",
            "--message-file": "-",
            "--code-mode": "direct",
            "--timeout": _LONGER_THAN_ANY_RUN,
        }
        return ["agent", "exec", "--json", *(f"{flag}={value}" for flag, value in options.items())]

    def poll(self) -> None:
        """Reads OpenClaw's database, since it prints only its result. The longer events there are compressed."""
        for number, text, packed in rows(self.turn.state / _DATABASE, _EVENTS, self._last_seq):
            self._last_seq = number
            event = json.loads(text or zstandard.ZstdDecompressor().decompressobj().decompress(packed))
            if event["type"] == "message" and event["message"]["role"] != "user":
                self._take(event["message"])

    def _take(self, message: Json) -> None:
        text = "\n".join(block["text"] for block in message["content"] if block["type"] == "text")
        if message["role"] == "toolResult":
            return self.turn.result(text, failed=bool(message.get("isError")))
        if calls := [block for block in message["content"] if block["type"] == "toolCall"]:
            self.turn.say(text)
        for call in calls:
            self.turn.call(call["name"], call["arguments"])
        self._read += _input_in(message["usage"])
        self._written += message["usage"]["output"]
        return self.turn.count(self._read, self._written)

    def finish(self, stdout: str) -> None:
        if not stdout.strip():
            return
        result = json.loads(stdout)
        self.turn.say(result["final"])
        if not result["ok"]:
            self.turn.fail(result["error"]["message"])
        if usage := result.get("usage"):
            self.turn.count(_input_in(usage), usage.get("output", 0), result.get("costUsd") or 0)


def _input_in(usage: Json) -> int:
    return sum(usage.get(kind) or 0 for kind in ("input", "cacheRead", "cacheWrite"))
