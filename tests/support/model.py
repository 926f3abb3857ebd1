"""A scripted Messages API on loopback, for the real `claude` binary.

A step may also have the keys "tokens" (of plain input), "usage" (any of the API's counts) and "stop" (its stop reason)
and "headers" (of the reply).
"""

import json
import threading
import uuid

from tests.support import loopback, tools

_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


def say(text):
    return {"text": text}


def call(tool, **arguments):
    return {"tool": tool, "input": arguments}


def bash(command):
    return call("Bash", command=command)


def write(path, content):
    return call("Write", file_path=path, content=content)


def report(summary="Done.", status="done", **more):
    return call("StructuredOutput", status=status, summary=summary, **more)


def delegate(*steps, **arguments):
    """Starts a subagent, which takes these steps. Its `Script` is under the key "subagent"."""
    script = Script([steps])
    arguments = {"description": "Help out", "prompt": script.title, "subagent_type": "general-purpose"} | arguments
    return call("Agent", **arguments) | {"subagent": script}


def refuse(status, message="scripted refusal", headers=None):
    return {"status": status, "message": message, "headers": headers or {}}


def with_quota(step, five_hour=None, seven_day=None):
    """Adds a subscription's headers to a step. Each window is the share that is used, and the time of its reset."""
    windows = {name: window for name, window in (("5h", five_hour), ("7d", seven_day)) if window}
    values = {"status": "allowed"}
    for name, (used, reset) in windows.items():
        values |= {f"{name}-utilization": used, f"{name}-reset": reset}
    return step | {"headers": {f"anthropic-ratelimit-unified-{name}": value for name, value in values.items()}}


class Script:
    """One list of steps for each conversation, however often it is resumed. The last list and step repeat."""

    def __init__(self, attempts):
        self.attempts = list(attempts)
        self.title = f"task-{uuid.uuid4().hex[:8]}"
        self.sessions = {}

    def next_step(self, session, request):
        requests = self.sessions.setdefault(session, [])
        requests.append(request)
        steps = self.attempts[min(list(self.sessions).index(session), len(self.attempts) - 1)]
        return steps[min(len(requests), len(steps)) - 1]

    def then(self, *steps):
        """Has the last conversation take these steps when it is resumed."""
        self.attempts[len(self.sessions) - 1 :] = [[None] * len(list(self.sessions.values())[-1]) + list(steps)]

    def heard(self, attempt=-1):
        """All that the model had been sent by the end of an attempt."""
        return json.dumps(list(self.sessions.values())[attempt][-1], ensure_ascii=False)


class Model(loopback.Server):
    def __init__(self):
        super().__init__(_Handler)
        self.scripts = []
        self.subagents = []
        self.requests = 0
        self.lock = threading.Lock()

    def settings(self):
        """Of a hall whose agents are our own `claude`, which can reach nothing but this server."""
        return {
            "CLAUDE_BIN": str(tools.claude()),
            "ANTHROPIC_BASE_URL": self.url,
            **self.as_proxy,
            "ANTHROPIC_API_KEY": "dummy-key-for-tests",  # pragma: allowlist secret
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "AGENT_NAMES": "athena,nyx",
            "RUN_SANDBOX": "",  # An empty value means the default.
        }

    def script(self, *attempts):
        """It answers any request that holds its title."""
        self.scripts.append(Script(attempts))
        return self.scripts[-1]

    def next_step(self, raw, headers):
        request = json.loads(raw)
        # A subagent's title is in its parent's later messages too, so only the first message tells whose turn it is.
        opening = json.dumps(request["messages"][0])
        scripts = [each for each in self.scripts if each.title in raw]
        scripts += [each for each in self.subagents if each.title in opening]
        if not scripts:
            return refuse(400, "no script")
        step = scripts[-1].next_step(
            headers.get("X-Claude-Code-Agent-Id") or headers["X-Claude-Code-Session-Id"], request
        )
        if "subagent" in step:
            self.subagents.append(step["subagent"])
        return step


class _Handler(loopback.Handler):
    def answer(self, raw):
        with self.server.lock:
            self.server.requests += 1
            self.server.last_headers = self.headers
            step = self.server.next_step(raw, self.headers)
        if json.loads(raw)["model"] == "claude-gone":
            step = refuse(404, "model: claude-gone")
        if "status" in step:
            error = {"type": _ERROR_TYPES.get(step["status"], "invalid_request_error"), "message": step["message"]}
            self.reply(
                step["status"], "application/json", json.dumps({"type": "error", "error": error}), step["headers"]
            )
        else:
            events = _events(json.loads(raw)["model"], step)
            body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
            self.reply(200, "text/event-stream", body, step.get("headers", {}))


def _events(model, step):
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:20]}", "name": step["tool"], "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}, "end_turn"
    message = {"id": f"msg_{uuid.uuid4().hex[:20]}", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": step.get("tokens", 100), "output_tokens": 20} | step.get("usage", {})
    # As with the real API, the count of output tokens is known only at the end.
    message |= {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    ending = {"delta": {"stop_reason": step.get("stop", stop)}, "usage": {"output_tokens": usage["output_tokens"]}}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **ending},
        {"type": "message_stop"},
    ]
