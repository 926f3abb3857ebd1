"""The reader of Claude Code's stream-json, which finds the transcript, the cost, and how the run really ended."""

import json
import shlex
from typing import Any, get_args

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.claude import permissions
from tenderhall_agents.harnesses.claude.hook import REPORT_TOOL
from tenderhall_agents.harnesses.claude.report_schemas import claims_in
from tenderhall_agents.harnesses.protocol import NOT_FOUND_OR_NOT_RUNNABLE, Task
from tenderhall_agents.process.spawner import Exit
from tenderhall_base import account_faults
from tenderhall_base.account_faults import FaultCause
from tenderhall_base.text import headline
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.runs import MAX_DENIALS, Decision, Denial, Fault, Usage
from tenderhall_base.wire.verdicts import Verdict

_LIMITS = {"error_max_turns": "turns", "error_max_budget_usd": "budget"}
# The agent only failed to fill in the report. Its work may still be good.
_UNREPORTED = "error_max_structured_output_retries"

Json = dict[str, Any]


class Stream:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._recorder = task.recorder
        self._offered_tools: list[str] | None = None
        self._result: Json = {}
        self._last_text = self._error_kind = ""
        self._resets_at: float | None = None
        self._usage_by_message: dict[str, Json] = {}
        self._calls: dict[str, Json] = {}
        self._denials: dict[str, Denial] = {}
        self._tools: dict[str, str] = {}
        self._last_failure: object = None
        self._ungated = ""
        task.telemetry.tool_calls = 0

    def feed(self, line: str) -> None:
        try:
            self._take(json.loads(line))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            self._recorder.add("note", line)  # A line of an unknown shape is kept, and the run goes on.

    def is_over_limit(self) -> bool:
        """Claude Code keeps to a budget in dollars by itself, but knows none in tokens."""
        return bool(self._ungated) or (not self._result and self._recorder.usage.tokens > self._task.budget_tokens)

    def _take(self, event: Json) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self._offered_tools = event.get("tools", [])
                if any(server["status"] == "failed" for server in event.get("mcp_servers", [])):
                    self._recorder.add("note", "Claude Code could not connect to the hall's MCP tools.")
            case "system", "permission_denied":
                self._deny(event["tool_use_id"], event["tool_name"], self._calls[event["tool_use_id"]])
            case "system", "api_retry":
                self._recorder.add("note", f"Retrying after {event.get('error')} ({event.get('error_status')}).")
            case "system", "model_fallback":
                self._recorder.add("note", event["content"])
            case "rate_limit_event", _ if event["rate_limit_info"]["status"] == "rejected":
                resets_at = event["rate_limit_info"].get("resetsAt") or 0
                self._resets_at = resets_at if 0 < resets_at < 2**33 else None
            case "assistant", _:
                self._take_message(event)
            case "user", _:
                for block in event["message"]["content"]:
                    if block["type"] == "tool_result":
                        self._take_result(block)
            case "result", _:
                self._result = event
                for denied in event.get("permission_denials") or []:
                    self._deny(denied.get("tool_use_id", ""), denied["tool_name"], denied.get("tool_input") or {})
                # An interrupted turn's total leaves out messages that were already counted.
                cost, seen = event.get("total_cost_usd") or 0, list(self._usage_by_message.values())
                totals = (_usage([event.get("usage") or {}], cost), _usage(seen, cost))
                self._recorder.usage = max(totals, key=lambda usage: usage.tokens)

    def _take_message(self, event: Json) -> None:
        message = event["message"]
        self._error_kind = event.get("error") or ""
        for block in message["content"]:
            if block["type"] == "text":
                self._last_text = block["text"]
                self._recorder.add("text", block["text"])
            elif block["type"] == "tool_use":
                self._calls[block["id"]], self._tools[block["id"]] = block["input"], block["name"]
                self._recorder.add("tool", f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}")
                # The CLI does not count a call to a tool that it was never given as a denial.
                if self._offered_tools and block["name"] not in self._offered_tools:
                    self._deny(block["id"], block["name"], block["input"])
        # A message with several blocks arrives once for each, with the same usage.
        self._usage_by_message[message.get("id", "")] = message.get("usage") or {}
        self._recorder.usage = _usage(list(self._usage_by_message.values()), 0)

    def _take_result(self, block: Json) -> None:
        self._recorder.add("result", _plain(block.get("content", "")))
        call_id, seen, has_failed = block["tool_use_id"], self._task.telemetry, bool(block.get("is_error"))
        if (tool := self._tools[call_id]) == REPORT_TOOL:
            return
        if not has_failed and call_id not in self._task.gate.answers:
            self._ungated = tool
        seen.tool_calls = (seen.tool_calls or 0) + 1
        seen.failed_calls += has_failed
        seen.retries += self._last_failure == (tool, self._calls[call_id])
        self._last_failure = (tool, self._calls[call_id]) if has_failed else None

    def _deny(self, call_id: str, tool: str, call: Json) -> None:
        if (answer := self._task.gate.answers.get(call_id)) and answer.decision == "deny":
            return  # The tool gate denied it, so no allowed tool would help.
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
            is_structured=bool(report),
            decision=report["decision"] if report.get("decision") in get_args(Decision) else None,
            stderr=stderr,
            returncode=ended.code,
            denials=list(self._denials.values())[:MAX_DENIALS],
        )
        subtype = str(result.get("subtype"))
        if self._ungated:
            cause = "a managed setting such as disableAllHooks or allowManagedHooksOnly may have switched hooks off"
            return attempt.end(Verdict.ERROR, f"Claude Code ran {self._ungated} without asking the tool gate; {cause}.")
        if ended.timed_out and self._recorder.usage.tokens > self._task.budget_tokens:
            return attempt.end(Verdict.OVER_LIMIT, f"The agent used up its {self._task.budget_tokens:,} tokens.")
        if ended.timed_out:
            return attempt.time_out(self._task.agent.config.timeout_seconds)
        if not result:
            return self._without_result(attempt, ended)
        if subtype in _LIMITS:
            return attempt.end(Verdict.OVER_LIMIT, f"The agent used up its {_LIMITS[subtype]}.")
        # An API error arrives with the subtype "success", so only `is_error` tells.
        if (result.get("is_error") or ended.code) and subtype != _UNREPORTED:
            return self._after_error(attempt)
        if report.get("status") in ("blocked", "refused"):
            return attempt.end(Verdict(report["status"]), attempt.report)
        return attempt

    def _without_result(self, attempt: Attempt, ended: Exit) -> Attempt:
        what = f"Claude Code exited with {ended.code} and no result. {attempt.stderr}"
        what = self._recorder.safe(what.strip(), 1_000)
        if self._offered_tools is None and not self._usage_by_message:  # the agent never got a turn
            cause: FaultCause = "missing_binary" if ended.code in NOT_FOUND_OR_NOT_RUNNABLE else "outage"
            return attempt.park(Fault(cause=cause, detail=what))
        return attempt.end(Verdict.CRASHED, what)

    def _after_error(self, attempt: Attempt) -> Attempt:
        result = self._result
        # Without a `result`, the last text is the agent's own, and may speak of limits or logins for any reason.
        text = str(result.get("result") or result.get("errors") or result.get("subtype"))
        detail = self._recorder.safe(text, 1_000)
        signs = f"{self._error_kind} status={result.get('api_error_status')} reason={result.get('terminal_reason')}"
        if cause := account_faults.cause_of(f"{signs} {text}"):
            resets_at = self._resets_at if cause == "rate_limit" else None
            return attempt.park(Fault(cause=cause, detail=detail, resets_at=resets_at))
        return attempt.end(Verdict.CRASHED, f"Claude Code failed: {detail}")


def answer_in(output: str) -> Answer | None:
    """Returns the answer in what `--output-format json` printed, or None if that holds no result."""
    try:
        result = json.loads(output)
        usage = _usage([result.get("usage") or {}], result.get("total_cost_usd") or 0)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    text = str(result.get("result") or "")
    if result.get("is_error"):
        return Answer(problem=headline(text or str(result.get("errors") or result.get("subtype")), 500), usage=usage)
    return Answer(text=text, is_cut=result.get("stop_reason") == "max_tokens", usage=usage)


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


def _usage(counts: list[Json], cost_usd: float) -> Usage:
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Usage(
        cost_usd=cost_usd,
        input_tokens=sum(count.get(key) or 0 for count in counts for key in inputs),
        output_tokens=sum(count.get("output_tokens") or 0 for count in counts),
    )
