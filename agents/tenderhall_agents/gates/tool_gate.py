"""The tool gate: each call is ruled on before it runs, and one that must be asked about waits for the operator."""

import hashlib
import json
import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tenderhall_agents.gates.gatekeeper import Gatekeeper
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.redaction import scrub
from tenderhall_base.text import clip
from tenderhall_base.wire.common import MAX_TEXT
from tenderhall_base.wire.gates import Finding, Ruling
from tenderhall_base.wire.runs import NewApproval
from tenderhall_constitution import gates
from tenderhall_constitution.second_look import undecided
from tenderhall_constitution.tool_effects import acts_of

_ONLY_READ = ("Read", "Glob", "Grep")
_LONG_POLL, _RETRY_SECONDS = 10.0, 0.5
# Federation ends a wait on time. If it is out of reach, the runner does so this much later.
_GRACE_SECONDS = 10.0
_NO_WAY_ROUND = "Do not look for a way round this. Do what you can without it, or end as blocked."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    """With `pass`, the agent's allowed tools decide. With `allow`, the operator has approved this one call."""

    decision: Literal["pass", "allow", "deny"]
    reason: str = ""


def _prohibited(ruling: Ruling) -> Answer:
    return Answer("deny", f"The constitution prohibits this: {ruling.reason}. {_NO_WAY_ROUND}")


class ToolGate:
    def __init__(self, gatekeeper: Gatekeeper) -> None:
        self._gatekeeper = gatekeeper
        self._lock = threading.Lock()
        self._waiting, self._waited, self._since = 0, 0.0, 0.0
        self._denied: dict[str, str] = {}
        self._unparsed: set[str] = set()
        self.answers: dict[str, Answer] = {}  # by the harness's id of the call
        self.unanswered = ""

    def clock(self) -> float:
        """Returns a monotonic time that stands still while a call waits for the operator."""
        with self._lock:
            return (self._since if self._waiting else time.monotonic()) - self._waited

    def rule_on(self, call_id: str, tool: str, call: dict[str, Any], cwd: Path, *, has_run: bool = False) -> Answer:
        """The operator is not asked about a call that has run already."""
        gatekeeper, whole = self._gatekeeper, json.dumps(call, ensure_ascii=False, sort_keys=True)
        shown = gatekeeper.recorder.without_secrets(call["command"] if isinstance(call.get("command"), str) else whole)
        findings = self._findings(tool, call, cwd)
        if gatekeeper.recorder.holds_a_secret(whole):
            findings = [*findings, gates.leak(gatekeeper.charter)]
        ruling = gatekeeper.rule("tool", tool, findings, "" if tool in _ONLY_READ else f"{tool} {shown}")
        ruling.digest = hashlib.sha256(whole.encode(errors="replace")).hexdigest()
        is_private = gatekeeper.lease.tender.answers or tool.startswith("mcp__")  # An excerpt would be public.
        if not (ruling.passes or is_private):
            ruling.excerpt = clip(scrub(str(call.get("file_path") or shown)), 500)
        if has_run and not ruling.passes:  # On record, the ruling would say that the call was stopped.
            gatekeeper.recorder.add("note", f"It has run already, though {ruling.account}.")
            return Answer("deny", f"It is {ruling.verdict}: {ruling.reason}.")
        number = gatekeeper.record(ruling)
        if ruling.passes:
            answer = Answer("pass")
        elif ruling.verdict == "Prohibited":
            answer = _prohibited(ruling)
        elif findings == [gates.UNREADABLE] and shown not in self._unparsed:
            self._unparsed.add(shown)
            advice = "The tool gate cannot parse this. Write it more simply, or repeat it to ask the operator."
            answer = Answer("deny", advice)
        elif (answer := self._ask(number, ruling, shown)).decision == "allow":
            answer = self._after_approval(answer, tool, call, cwd)
        self.answers[call_id] = answer
        return answer

    def _after_approval(self, answer: Answer, tool: str, call: dict[str, Any], cwd: Path) -> Answer:
        """Rules on an approved call again, since the charter may have changed during the wait."""
        gatekeeper, findings = self._gatekeeper, self._findings(tool, call, cwd)
        if (ruling := gatekeeper.rule("tool", tool, findings)).verdict == "Prohibited":
            gatekeeper.record(ruling)
            return _prohibited(ruling)
        if all(finding.rule != gates.UNREADABLE.rule for finding in findings):
            place = gatekeeper.place
            touches = (touch for act in acts_of(tool, call, place, cwd) for touch in act.touches)
            gatekeeper.waived += [touch for touch in touches if touch.mode != "read" and touch.path != place.workspace]
        return answer

    def _findings(self, tool: str, call: dict[str, Any], cwd: Path) -> list[Finding]:
        gatekeeper, run = self._gatekeeper, self._gatekeeper.lease.run
        try:
            return gates.in_tool_call(gatekeeper.refresh(), run.agent, tool, call, gatekeeper.place, cwd)
        except Exception as error:  # whatever it is, the call must not slip through
            log.exception("the tool gate broke in run %s", run.id)
            return [undecided(f"its rules broke with {type(error).__name__}")]

    def _ask(self, number: int, ruling: Ruling, shown: str) -> Answer:
        """The operator is not asked the same twice, nor again once a question has gone unanswered."""
        if len(shown) > MAX_TEXT:
            return Answer("deny", "This needs the operator's approval, and is too long to be shown whole.")
        if not (refusal := self._denied.get(shown) or self.unanswered):
            run = self._gatekeeper.lease.run
            told = {"n": number, "about": ruling.about, "input": shown, "why": ruling.reason[:2_000]}
            self._count_waiter(1)
            try:
                refusal = self._await_answer(NewApproval(runner=run.runner, attempt=run.attempt, **told))
            finally:
                self._count_waiter(-1)
        if refusal:
            self._denied[shown] = refusal
            return Answer("deny", f"This needs the operator's approval. {refusal} {_NO_WAY_ROUND}")
        return Answer("allow", "The operator has approved this call.")

    def _count_waiter(self, change: int) -> None:
        with self._lock:
            now = time.monotonic()
            self._waited += now - self._since if self._waiting else 0
            self._waiting, self._since = self._waiting + change, now

    def _await_answer(self, request: NewApproval) -> str:
        """Waits for the operator. Returns why the call is refused, or "" if it is approved."""
        gatekeeper, run, name = self._gatekeeper, self._gatekeeper.lease.run.id, ""
        deadline = time.monotonic() + gatekeeper.charter.gates.approval_seconds + _GRACE_SECONDS
        while time.monotonic() < deadline and not gatekeeper.stop.is_set():
            try:
                if not name:  # the ruling goes on record before the question that it raises
                    gatekeeper.client.report_progress(
                        run, request, gatekeeper.recorder.unsent(), gatekeeper.recorder.usage
                    )
                asked = gatekeeper.client.ask(run, request, _LONG_POLL if name else 0)
            except Unavailable:
                gatekeeper.stop.wait(_RETRY_SECONDS)
                continue
            except HallError as error:
                return f"The operator could not be asked: {error}."
            if asked.state in ("approved", "denied"):
                gatekeeper.recorder.add("note", f"{asked.id} is {asked.state}. {asked.reason}".strip())
                return f"The operator has denied it. {asked.reason}".strip() if asked.state == "denied" else ""
            if asked.state != "pending":
                break
            if not name:
                name = asked.id
                gatekeeper.recorder.add("note", f"Waiting for `tenderhall approve {name}` or `tenderhall deny {name}`.")
        self.unanswered = f"Nobody answered {name or 'the question'} in time."
        gatekeeper.recorder.add("note", self.unanswered)
        return self.unanswered
