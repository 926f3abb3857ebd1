"""The rulings on an ACP agent's tool calls: on those that it asks about, and on those that it has simply run."""

import re
import threading
from collections import Counter
from pathlib import Path

from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.acp.tool_call import Effect, ToolCall
from tenderhall_agents.harnesses.claude import permissions
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.proof import run_check_command
from tenderhall_base.wire.runs import Denial

_THE_CHECK = re.compile(rf"{run_check_command.NAME}( [\w./:=@,+-]+)*")
_NO_SANDBOX = "With no sandbox, an agent may only use the workspace's files and run `run-check`."
_UNTOLD = "The agent did not say which command or file this is about, so the tool gate cannot rule on it."
_NOT_ONCE = "The agent offered no way to allow it only once."


class Rulings:
    def __init__(self, task: Task | None, adapter: AcpAdapter) -> None:
        """A council's turn has no task, and may use no tool."""
        self._task, self._adapter, self._workspace = task, adapter, adapter.turn.workspace
        self._is_trusted = adapter.turn.tools == "all"
        self._lock = threading.Lock()
        # Some agents ask under another id than the call's own, so an answer is remembered by what it was about.
        self._allowed: Counter[tuple[str, str]] = Counter()
        self._refused: set[tuple[str, str]] = set()
        self._answers: dict[str, bool] = {}
        self.denials: dict[str, Denial] = {}
        self.breach = ""  # The run must stop, for this reason.

    def on_request(self, call: ToolCall, *, can_allow_once: bool) -> str:
        """Returns why the call is refused, or "" if it may run. This waits while the operator is asked."""
        effects = call.effects(self._workspace)
        self._answers[call.id] = False  # The run may end during the wait.
        if refusal := self._refusal(call, effects, can_allow_once):
            return self.refuse(call, refusal)
        with self._lock:
            self._answers[call.id] = True
            self._allowed.update(each[:2] for each in effects)
        return ""

    def refuse(self, call: ToolCall, why: str) -> str:
        """Notes the refusal, so that the call's failure is not taken for a sign that it has run."""
        with self._lock:
            self._answers[call.id] = False
            self._refused.update(each[:2] for each in call.effects(self._workspace))
        return why

    def _refusal(self, call: ToolCall, effects: list[Effect], can_allow_once: bool) -> str:
        if not (task := self._task):
            return "A turn of the council has no tools."
        if self.breach or call.kind == "switch_mode":  # Another mode may be one that does not ask.
            return "This is not allowed here."
        if not can_allow_once:
            remedy = "have the agent offer an option of the kind allow_once"
            return self._deny(task, call.kind, call.command or call.title, _NOT_ONCE, remedy)
        bypass = f"set bypass_approvals = true in {task.agent.name}'s agent.toml"
        if not (effects or self._is_trusted or (call.kind == "think" and not call.changes_things)):
            remedy = f"have the agent name the command in rawInput.command or the file in locations, or {bypass}"
            return self._deny(task, call.kind, call.title, _UNTOLD, remedy)
        for effect in effects:
            if effect.tool == "Write" and task.purpose != "work":
                return f"A {task.purpose} changes no files."
            answer = task.gate.rule_on(call.id, effect.tool, effect.arguments, call.folder(self._workspace))
            if answer.decision == "deny":
                return answer.reason
            is_contained = task.spawner.sandbox or _is_narrow(effect, self._workspace)
            if not (is_contained or self._is_trusted or answer.decision == "allow"):
                return self._deny(task, effect.tool, effect.target, _NO_SANDBOX, bypass)
        return ""

    def _deny(self, task: Task, tool: str, shown: str, why: str, remedy: str) -> str:
        self.denials[f"{tool} {shown}"] = Denial(tool=tool, input=task.recorder.safe(shown, 500), remedy=remedy)
        return why

    def on_end(self, call: ToolCall) -> None:
        """Rules on a call that has run, as far as it went beyond what was allowed."""
        effects, adapter = call.effects(self._workspace), self._adapter
        with self._lock:
            unruled = [each for each in effects if not self._allowed[each[:2]]]
            self._allowed -= Counter(each[:2] for each in effects)
            answer = self._answers.pop(call.id, None)
            was_refused = answer is False or any(each[:2] in self._refused for each in unruled)
        # A command that fails has still run, unless the CLI is one that would have asked first.
        would_have_asked = adapter.is_known and not adapter.never_asks_about(call)
        is_a_command = call.kind == "execute" or call.command
        if call.status != "completed" and (was_refused or would_have_asked or not is_a_command):
            return
        if not unruled and (effects or answer):
            return
        needed_asking = call.changes_things and not adapter.never_asks_about(call)
        objection = self._objection(call, unruled)
        if (objection or needed_asking) and not self._is_trusted:
            shown = call.command or " ".join([call.kind, *(each.target for each in unruled)])
            self.breach = self.breach or f"ran `{shown[:300]}` without the tool gate's leave. {objection}".strip()

    def _objection(self, call: ToolCall, effects: list[Effect]) -> str:
        if not (task := self._task):
            return ""
        folder = call.folder(self._workspace)
        answers = [task.gate.rule_on(call.id, each.tool, each.arguments, folder, has_run=True) for each in effects]
        return next((answer.reason for answer in answers if answer.decision == "deny"), "")


def _is_narrow(effect: Effect, workspace: Path) -> bool:
    if effect.tool == "Bash":
        return bool(_THE_CHECK.fullmatch(effect.target.strip()))
    if effect.tool in ("Read", "Grep", "Write") and not effect.target.startswith("~"):
        return permissions.covers(["Edit(./**)"], "Write", {"file_path": effect.target}, workspace)
    return effect.tool.startswith("mcp__")
