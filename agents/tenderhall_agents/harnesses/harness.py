"""What a harness is given, and what it gives back."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tenderhall_agents.agent import Agent
from tenderhall_agents.gating.tools import ToolGate
from tenderhall_agents.recording import Recorder
from tenderhall_agents.shell import Shell
from tenderhall_base.wire.runs import Decision, Denial, Fault, Verdict
from tenderhall_base.wire.senses import Telemetry

CHECK_ALIAS = "run-check"
NOT_FOUND_OR_NOT_RUNNABLE = (126, 127)


@dataclass(frozen=True)
class Task:
    agent: Agent
    system_prompt: str
    prompt: str
    check: str
    is_review: bool
    models: list[str]  # the one to run, and its fallbacks
    budget_usd: float
    budget_tokens: int
    hall_url: str
    memory_url: str
    token: str = field(repr=False)
    workspace: Path
    scratch: Path
    shell: Shell
    recorder: Recorder
    unreadable: list[str]  # paths that it may never read
    gate: ToolGate
    telemetry: Telemetry

    def environment(self, *extra: str) -> dict[str, str]:
        env = self.shell.environment([*extra, *self.agent.config.env])
        (self.scratch / "tmp").mkdir(exist_ok=True)
        env["TMPDIR"] = str(self.scratch / "tmp")
        if self.check:
            env["PATH"] = f"{self._alias_check()}{os.pathsep}{env['PATH']}"
        return env

    def _alias_check(self) -> Path:
        """Claude Code's rules cannot allow every shell command, a loop for one. They can allow a script's name."""
        alias = self.scratch / "bin" / CHECK_ALIAS
        alias.parent.mkdir(exist_ok=True)
        script = f"#!/bin/sh\ncd {shlex.quote(str(self.workspace))} && exec sh -c {shlex.quote(self.check)}\n"
        alias.write_text(script, encoding="utf-8")
        alias.chmod(0o700)
        return alias.parent


@dataclass
class Attempt:
    """How the agent's turn ended. With no verdict, it ended normally and its work is yet to be judged."""

    verdict: Verdict | None = None
    reason: str = ""
    report: str = ""
    is_structured: bool = False
    decision: Decision | None = None
    stderr: str = ""
    returncode: int | None = None
    fault: Fault | None = None
    denials: list[Denial] = field(default_factory=list)

    def end(self, verdict: Verdict, reason: str) -> "Attempt":
        self.verdict, self.reason = verdict, reason
        return self

    def park(self, fault: Fault) -> "Attempt":
        self.fault = fault
        return self.end(Verdict.PARKED, fault.detail)

    def time_out(self, agent: Agent) -> "Attempt":
        return self.end(Verdict.TIMEOUT, f"The agent was stopped after {agent.config.timeout_seconds:g} s.")


class Harness(Protocol):
    def account(self, agent: Agent) -> str:
        """Agents on one host with the same account are parked together."""

    def work(self, task: Task) -> Attempt: ...
