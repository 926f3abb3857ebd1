"""The reader of Claude Code's stream-json, which finds the transcript, the cost, and how the run really ended."""

import json
import shlex
import time
from typing import Any, get_args

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.claude import conversations, permissions, quota
from tenderhall_agents.harnesses.claude.hook import REPORT_TOOL
from tenderhall_agents.harnesses.claude.messages import Messages
from tenderhall_agents.harnesses.claude.meter import Meter
from tenderhall_agents.harnesses.claude.report_schemas import claims_in
from tenderhall_agents.harnesses.protocol import NOT_FOUND_OR_NOT_RUNNABLE, Task
from tenderhall_agents.process.spawner import Exit
from tenderhall_base import account_faults
from tenderhall_base.account_faults import FaultCause
from tenderhall_base.wire.quota import QuotaReading
from tenderhall_base.wire.runs import MAX_DENIALS, Decision, Denial, Fault
from tenderhall_base.wire.verdicts import Verdict

UNKNOWN_SHAPE = (ValueError, TypeError, LookupError, AttributeError, RecursionError, ArithmeticError)

_LIMITS = {"error_max_turns": "turns", "error_max_budget_usd": "budget"}
# The agent only failed to fill in the report. Its work may still be good.
_UNREPORTED = "error_max_structured_output_retries"
_INTERRUPTED = "error_during_execution"
# After the report, Claude Code waits for its background commands. A server among them would never end.
_BACKGROUND_SECONDS = 10.0
_OUT_OF_CONTEXT = ("prompt_too_long", "blocking_limit", "rapid_refill_breaker")
_OLD_NAMES = {"Agent": "Task"}  # Claude Code lists this tool under its old name.

Json = dict[str, Any]


class Stream:
    def __init__(self, task: Task, messages: Messages) -> None:
        self._task, self._messages = task, messages
        self._recorder = task.recorder
        self._offered_tools: list[str] | None = None
        self._result: Json = {}
        self._last_text = self._error_kind = ""
        self._resets_at: float | None = None
        self._meter = Meter(conversations.totals_in(task.conversation) if task.conversation else None)
        self._has_begun = self._is_between_turns = self._is_dismissed = False
        self._reported_at: float | None = None
        self._subagents: dict[str, int] = {}
        self._calls: dict[str, Json] = {}
        self._denials: dict[str, Denial] = {}
        self._tools: dict[str, str] = {}
        self._last_failures: dict[str, object] = {}
        self._ungated = ""
        task.telemetry.tool_calls = 0

    def feed(self, line: str) -> None:
        try:
            self._take(json.loads(line))
        except UNKNOWN_SHAPE:
            self._recorder.add("note", line)  # A line of an unknown shape is kept, and the run goes on.

    def is_over_limit(self) -> bool:
        """Returns whether to stop Claude Code. It keeps to a budget in dollars by itself, but knows none in tokens."""
        if self._ungated:
            return True
        if not self._is_between_turns:
            return self._recorder.usage.tokens > self._task.budget_tokens
        if self._reported_at is not None and time.monotonic() - self._reported_at > _BACKGROUND_SECONDS:
            self._recorder.add("note", "The agent has reported, so its background commands are stopped.")
            self._is_dismissed = True
        return self._is_dismissed

    def _take(self, event: Json) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self._offered_tools = event.get("tools", [])
                self._is_between_turns = False  # Background work that ends starts another turn.
                for server in (each for each in event.get("mcp_servers", []) if each["status"] == "failed"):
                    self._recorder.add("note", f"Claude Code could not connect to the MCP server {server['name']}.")
            case "command_lifecycle", _ if event["state"] == "started":
                self._messages.note_read(event["command_uuid"])
            case "system", "permission_denied":
                self._deny(event["tool_use_id"], event["tool_name"], self._calls.get(event["tool_use_id"], {}))
            case "system", "api_retry":
                self._recorder.add("note", f"Retrying after {event.get('error')} ({event.get('error_status')}).")
            case "system", "model_fallback":
                self._recorder.add("note", event["content"])
            case "rate_limit_event", _:
                self._take_limits(event["rate_limit_info"])
            case "stream_event", _ if event["event"]["type"] in ("message_start", "message_delta"):
                self._meter.take_api_event(event["event"], event.get("parent_tool_use_id"))
                self._recorder.usage = self._meter.usage
            case "assistant", _:
                self._take_message(event)
            case "user", _ if isinstance(event["message"]["content"], list):
                for block in event["message"]["content"]:
                    if block["type"] == "tool_result":
                        self._take_result(block, event)
            case "result", _:
                self._messages.close()
                if not self._is_dismissed:
                    self._result, self._is_between_turns = event, True
                if self._reported_at is not None or event.get("structured_output") or event.get("is_error"):
                    self._reported_at = time.monotonic()
                self._meter.take_result(event)
                self._recorder.usage = self._meter.usage
                if self._recorder.quota is None and self._recorder.usage.tokens:  # A key has no quota.
                    self._recorder.quota = QuotaReading(windows={}, taken_at=time.time())
                for denied in event.get("permission_denials") or []:
                    self._deny(denied.get("tool_use_id", ""), denied["tool_name"], denied.get("tool_input") or {})

    def _take_limits(self, info: Json) -> None:
        if windows := quota.windows_in(info):
            earlier = self._recorder.quota.windows if self._recorder.quota else {}
            self._recorder.quota = QuotaReading(windows=earlier | windows, taken_at=time.time())
        if info["status"] == "rejected":
            resets_at = info.get("resetsAt") or 0
            self._resets_at = resets_at if 0 < resets_at < 2**33 else None

    def _label(self, event: Json) -> str:
        """Returns what a subagent's entries in the transcript start with. The agent's own have no label."""
        if not (call_id := event.get("parent_tool_use_id")):
            return ""
        return f"[subagent {self._subagents.setdefault(event.get('agent_id') or call_id, len(self._subagents) + 1)}] "

    def _take_message(self, event: Json) -> None:
        message, label = event["message"], self._label(event)
        self._has_begun, self._is_between_turns = True, False
        if not label:
            self._error_kind = event.get("error") or ""
        for block in message["content"]:
            if block["type"] == "text" and block["text"].strip():
                self._recorder.add("text", label + block["text"])
                if not label:
                    self._last_text = block["text"]
            elif block["type"] == "tool_use":
                self._calls[block["id"]], self._tools[block["id"]] = block["input"], block["name"]
                self._recorder.add("tool", f"{label}{block['name']} {json.dumps(block['input'], ensure_ascii=False)}")
        self._meter.take_message(message)
        self._recorder.usage = self._meter.usage

    def _take_result(self, block: Json, event: Json) -> None:
        label, text = self._label(event), _plain(block.get("content", ""))
        call_id, seen, has_failed = block["tool_use_id"], self._task.telemetry, bool(block.get("is_error"))
        self._recorder.add("result", text and label + text, has_failed=has_failed)
        tool, call = self._tools.get(call_id, "a tool"), self._calls.get(call_id, {})
        if tool == REPORT_TOOL:
            return
        if call_id not in self._task.gate.answers:
            if not has_failed or _was_permitted(call_id, event):  # A command that fails has still run.
                self._ungated = tool
            elif call_id in self._tools and not self._is_offered(tool):
                self._deny(call_id, tool, call)  # The CLI does not count a call to a tool that it lacks as a denial.
        seen.tool_calls = (seen.tool_calls or 0) + 1
        seen.failed_calls += has_failed
        seen.retries += self._last_failures.get(label) == (tool, call)
        self._last_failures[label] = (tool, call) if has_failed else None

    def _is_offered(self, tool: str) -> bool:
        return not self._offered_tools or any(name in self._offered_tools for name in (tool, _OLD_NAMES.get(tool)))

    def _deny(self, call_id: str, tool: str, call: Json) -> None:
        if (answer := self._task.gate.answers.get(call_id)) and answer.decision == "deny":
            return  # The tool gate denied it, so no allowed tool would help.
        if permissions.covers(permissions.rules_for(self._task), tool, call, self._task.workspace):
            return  # A deny rule stopped it, and those hold whatever is allowed.
        safe = self._recorder.safe
        rule = permissions.to_allow(tool, call, self._task.workspace)
        remedy = f"tenderhall agent allow {self._task.agent.name} {shlex.quote(rule)}"
        shown = str(call.get("command") or json.dumps(call, ensure_ascii=False))
        self._denials.setdefault(rule, Denial(tool=safe(tool, 200), input=safe(shown, 500), remedy=safe(remedy, 2_000)))

    def attempt(self, ended: Exit, stderr: str) -> Attempt:
        result = self._result
        report = _report_in(result.get("structured_output"))
        summary = str(report.get("summary") or result.get("result") or self._last_text)
        attempt = Attempt(
            report=self._recorder.safe(summary + claims_in(report)),
            commit_message=self._recorder.safe(str(report.get("commit_message") or "")),
            is_structured=bool(report),
            decision=report["decision"] if report.get("decision") in get_args(Decision) else None,
            steps=json.dumps(report["steps"]) if report.get("steps") else "",
            stderr=stderr,
            returncode=ended.code,
            denials=list(self._denials.values())[:MAX_DENIALS],
        )
        subtype = str(result.get("subtype"))
        if self._ungated:
            cause = "a managed setting such as disableAllHooks or allowManagedHooksOnly may have switched hooks off"
            return attempt.end(Verdict.ERROR, f"Claude Code ran {self._ungated} without asking the tool gate; {cause}.")
        is_done = self._is_dismissed or (self._is_between_turns and subtype != _INTERRUPTED)
        if ended.timed_out and not is_done:
            if self._recorder.usage.tokens > self._task.budget_tokens:
                return attempt.end(Verdict.OVER_LIMIT, f"The agent used up its {self._task.budget_tokens:,} tokens.")
            return attempt.time_out(self._task.agent.config.timeout_seconds)
        if not result or (ended.code and not is_done and not result.get("is_error")):
            return self._without_result(attempt, ended)
        if subtype in _LIMITS:
            return attempt.end(Verdict.OVER_LIMIT, f"The agent used up its {_LIMITS[subtype]}.")
        # An API error arrives with the subtype "success", so only `is_error` tells.
        if result.get("is_error") and subtype != _UNREPORTED:
            return self._after_error(attempt)
        if ended.code and not ended.timed_out and subtype != _UNREPORTED:
            return attempt.end(Verdict.CRASHED, f"Claude Code exited with {ended.code} after its result.")
        if report.get("status") in ("blocked", "refused"):
            return attempt.end(Verdict(report["status"]), attempt.report)
        return attempt

    def _without_result(self, attempt: Attempt, ended: Exit) -> Attempt:
        what = f"Claude Code exited with {ended.code} and no result. {attempt.stderr}"
        what = self._recorder.safe(what.strip(), 1_000)
        if self._offered_tools is None and not self._has_begun:
            cause: FaultCause = "missing_binary" if ended.code in NOT_FOUND_OR_NOT_RUNNABLE else "outage"
            return attempt.park(Fault(cause=cause, detail=what))
        return attempt.end(Verdict.CRASHED, what)

    def _after_error(self, attempt: Attempt) -> Attempt:
        result = self._result
        # Without a `result`, the last text is the agent's own, and may speak of limits or logins for any reason.
        text = str(result.get("result") or result.get("errors") or result.get("subtype"))
        detail = self._recorder.safe(text, 1_000)
        if result.get("stop_reason") == "refusal" or account_faults.is_refusal(text):
            return attempt.end(Verdict.REFUSED, f"The model's safeguards stopped it. {detail}")
        # Claude Code has already gone on and compacted as far as it can, so another paid run would end the same way.
        if self._error_kind == "max_output_tokens" or result.get("terminal_reason") in _OUT_OF_CONTEXT:
            advice = "The model ran out of output tokens or of context. Split the tender, or give it to another agent."
            return attempt.end(Verdict.BLOCKED, f"{advice} {detail}")
        status, kind = result.get("api_error_status"), self._error_kind
        had_no_reply = not status and result.get("terminal_reason") == "api_error" and kind != "invalid_request"
        cause = account_faults.cause_of(f"{kind} {result.get('api_error')} status={status} {text}")
        if cause := cause or ("outage" if had_no_reply else None):
            resets_at = self._resets_at if cause in ("rate_limit", "billing") else None
            return attempt.park(Fault(cause=cause, detail=detail, resets_at=resets_at))
        return attempt.end(Verdict.CRASHED, f"Claude Code failed: {detail}")


def _was_permitted(call_id: str, event: Json) -> bool:
    rulings = (each.get("permission_decision") for each in event.get("tool_result_meta") or [] if each["id"] == call_id)
    return any(ruling and ruling.get("decision") == "accept" for ruling in rulings)


def _plain(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in content)
    return str(content)


def _report_in(structured: Any) -> Json:
    """Returns the structured report. A malformed lesson or fact is left out, so that the run keeps its result."""
    if not (isinstance(structured, dict) and "summary" in structured):
        return {}
    lessons, facts = (each if isinstance(each, list) else [] for each in map(structured.get, ("lessons", "facts")))
    whole = [f for f in facts if isinstance(f, dict) and "text" in f and isinstance(f.get("subject", ""), str)]
    return structured | {"lessons": lessons, "facts": whole}
