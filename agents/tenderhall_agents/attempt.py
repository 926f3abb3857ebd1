"""The result of an agent's attempt, as its harness reports it."""

from dataclasses import dataclass, field

from tenderhall_base.wire.runs import Decision, Denial, Fault, RemoteTask
from tenderhall_base.wire.verdicts import Verdict


@dataclass
class Attempt:
    """If there is no verdict, the agent ended normally and its work is yet to be judged."""

    verdict: Verdict | None = None
    reason: str = ""
    report: str = ""
    commit_message: str = ""
    is_structured: bool = False
    decision: Decision | None = None
    steps: str = ""  # A structured report has its plan here, as JSON.
    stderr: str = ""
    returncode: int | None = None
    fault: Fault | None = None
    denials: list[Denial] = field(default_factory=list)
    memories: list[str] = field(default_factory=list)  # These ids were in the agent's prompt.
    remote: RemoteTask | None = None
    could_not_resume: bool = False  # The conversation was refused before anything was spent.

    def end(self, verdict: Verdict, reason: str) -> "Attempt":
        self.verdict, self.reason = verdict, reason
        return self

    def park(self, fault: Fault) -> "Attempt":
        self.fault = fault
        return self.end(Verdict.PARKED, fault.detail)

    def time_out(self, seconds: float) -> "Attempt":
        return self.end(Verdict.TIMEOUT, f"The agent was stopped after {seconds:g} s.")
