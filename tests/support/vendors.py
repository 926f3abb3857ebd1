"""OpenAI's two APIs, Gemini's and Ollama's, scripted on loopback, with the steps of `model`."""

import json
import threading
import uuid

from tests.support import loopback

READ, WRITTEN = 1_000, 20  # tokens in each call
HANG = {"hang": True}


class Vendors(loopback.Server):
    def __init__(self):
        super().__init__(_Handler)
        self.steps, self.heard, self.keys = [], [], set()
        self.closed = threading.Event()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def play(self, *steps):
        """The last step repeats."""
        self.steps, self.heard = list(steps), []

    def settings(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "dummy-openai-key-for-tests",  # pragma: allowlist secret
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": "dummy-gemini-key-for-tests",  # pragma: allowlist secret
            "OLLAMA_API": self.url,
            **self.as_proxy,
        }


class _Handler(loopback.Handler):
    def answer(self, raw):
        server, request = self.server, json.loads(raw)
        route = self.path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]
        if route not in _ROUTES:
            return self.send_error(404)
        server.keys.add(self.headers["x-goog-api-key"] or self.headers.get("authorization", "").removeprefix("Bearer "))
        server.heard.append(request)
        step = server.steps[min(len(server.heard), len(server.steps)) - 1]
        if step == HANG:
            return server.closed.wait()
        if "status" in step:
            error = {"error": {"code": step["status"], "message": step["message"]}}
            return self.reply(step["status"], "application/json", json.dumps(error))
        events = list(map(json.dumps, _ROUTES[route](step, uuid.uuid4().hex[:20])))
        if route == "chat":
            return self.reply(200, "application/x-ndjson", f"{events[0]}\n")
        if route == "completions":  # which tells its usage only if asked
            events[2 + request.get("stream_options", {}).get("include_usage", 0) :] = ["[DONE]"]
        return self.reply(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))


def _chat(step, name):
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]}
    else:
        delta = {"content": step["text"]}
    chunk = {"id": name, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    usage = {"prompt_tokens": READ, "completion_tokens": WRITTEN, "total_tokens": READ + WRITTEN}
    finish = "tool_calls" if "tool" in step else "stop"
    return [
        chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        chunk | {"choices": [], "usage": usage},
    ]


def _responses(step, name):
    if "tool" in step:
        item = {"type": "function_call", "call_id": name, "name": step["tool"], "arguments": json.dumps(step["input"])}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step["text"]}]}
    usage = {"input_tokens": READ, "output_tokens": WRITTEN, "total_tokens": READ + WRITTEN}
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{name}"}},
        {"type": "response.completed", "response": {"id": name, "usage": usage}},
    ]


def _gemini(step, _):
    part = {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else {"text": step["text"]}
    usage = {"promptTokenCount": READ, "candidatesTokenCount": WRITTEN, "totalTokenCount": READ + WRITTEN}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def _ollama(step, _):
    calls = [{"function": {"name": step["tool"], "arguments": step["input"]}}] if "tool" in step else []
    message = {"role": "assistant", "content": step.get("text", ""), "tool_calls": calls}
    return [{"message": message, "done": True, "done_reason": "stop", "prompt_eval_count": READ, "eval_count": WRITTEN}]


_ROUTES = {"chat": _ollama, "completions": _chat, "responses": _responses, "streamGenerateContent": _gemini}
