"""Runs: what an agent did on a tender, and what the runner found."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.account_faults import FaultCause
from tenderhall_base.wire.common import Count, Dollars, Done, Line, Model, Name, Receipt, Request, Text
from tenderhall_base.wire.gates import Hold, Ruling
from tenderhall_base.wire.memory.memories import MemoryId
from tenderhall_base.wire.past_fixes import MAX_TASKS, PastFix
from tenderhall_base.wire.plans import Proposal
from tenderhall_base.wire.quota import QuotaReading
from tenderhall_base.wire.verdicts import Proof, Verdict

MAX_FILE_BYTES = 8 * 2**20
MAX_FILES = 500
MAX_DENIALS = 20
MAX_REJUDGED = 20
MAX_BATCH = 64
PATCH_IS_CUT = "[the rest is cut]"

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
RunKind = Literal["work", "external", "check", "review", "merge", "recheck", "attach", "mining", "trial"]
# These belong to a trial, and to no tender.
OF_A_TRIAL = ["mining", "trial"]
NO_ATTEMPTS = ["review", "merge", "recheck", "attach", *OF_A_TRIAL]
Cause = Literal["suspension", "answer", "revision", "retry", "conflict", "attach"]
Decision = Literal["accept", "reject", "unsure"]
EntryKind = Literal["system", "prompt", "gate", "text", "tool", "result", "stderr", "check", "note", "steer"]

_GOING_ON: dict[Cause, str] = {
    "suspension": "where it was interrupted",
    "answer": "with an answer",
    "revision": "with a revision",
    "retry": "to finish it",
    "conflict": "to resolve a conflict",
    "attach": "by hand",
}


class Usage(Model):
    cost_usd: Dollars = 0.0
    input_tokens: Count = 0
    output_tokens: Count = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Denial(Model):
    """A tool call that the allowlist stopped, and the command that would let it through."""

    tool: Line
    input: Line
    remedy: Line


class ProducedFile(Model):
    path: Annotated[str, Field(max_length=4096)]
    sha256: Sha256
    size: Count
    kept: bool = Field(description="False if it was too large to store; it then stays on the runner's disk.")
    is_executable: bool = Field(default=False, exclude_if=lambda is_executable: not is_executable)


class Telemetry(Model):
    """Counts of what happened in one run. Only a Claude run shows its tool calls."""

    tool_calls: Count | None = None
    failed_calls: Count = 0
    retries: Count = Field(0, description="Calls that repeated one that had just failed.")
    constrained: Count = 0
    prohibited: Count = 0
    risk: float = Field(0, ge=0, le=1, description="The highest score that a gate gave.")


class RemoteTask(Model):
    """The task as which a remote agent did a run's work."""

    url: Line
    name: Line = Field(default="", description="What its agent card calls it.")
    id: Line = ""


class Findings(Model):
    reason: Text = ""
    report: Text = ""
    stderr: Text = ""
    returncode: Annotated[int, Field(ge=-255, le=255)] | None = None
    base: Line = ""
    commit: Line = ""
    branch: Line = ""
    commit_message: Text = Field(default="", description="What its agent wants the commit that lands it to say.")
    diff_summary: Text = ""
    patch: Sha256 | None = Field(default=None, description="The file that holds its diff, up to a million characters.")
    exact_patch: Sha256 | None = Field(default=None, description="For a peer, its whole diff as `git apply` takes it.")
    own_patch: Sha256 | None = Field(default=None, description="Its diff from the earlier work that it went on from.")
    workspace: Line = Field(default="", description="The folder on its runner's host that a person has been handed.")
    conversation: Line = Field(default="", description="The file there that holds Claude Code's conversation.")
    check_output: Text = ""
    files: Annotated[list[ProducedFile], Field(max_length=MAX_FILES)] = []
    denials: Annotated[list[Denial], Field(max_length=MAX_DENIALS)] = []
    decision: Decision | None = Field(default=None, description="A reviewer's decision on the work that it read.")
    proposal: Proposal | None = Field(default=None, description="The plan that its agent proposes for a goal.")
    memories: Annotated[list[MemoryId], Field(max_length=200, description="Those in the prompt, in order.")] = []
    checked: bool | None = Field(default=None, description="Whether the check passed; null if it did not run.")
    proof: Proof | None = Field(default=None, description="What the check showed; null if it did not run.")
    unstored: Text = Field(default="", description="What the agent made that its branch or files do not hold.")
    omitted: Text = Field(default="", description="The links and empty folders, which are not among its files.")
    lost: Text = Field(default="", description="What its resolution of a conflict drops, of either side.")
    only_resolves: bool = Field(default=False, description="It resolves marked conflicts, and changes nothing else.")
    hold: Hold = Field(default="", description="What a gate, or the agent's refusal, needs of the operator.")
    telemetry: Telemetry = Telemetry()
    remote: RemoteTask | None = None

    @property
    def has_made_something(self) -> bool:
        return bool(self.commit or self.files or self.unstored)


class Continuation(Model):
    """The earlier run that a run goes on from, and why."""

    run: str
    cause: Cause
    agent: str
    runner: str = Field(description="It keeps that run's conversation, and any files that are not stored yet.")
    text: str = Field(default="", description="What the agent is asked or answered.")
    has_landed: bool = Field(default=False, description="The earlier work is in the tender's base already.")
    head: str = Field(default="", description="The tip of the tender's pull request, on which the work goes on.")
    fork: str = Field(default="", description="The commit from which that pull request's change is counted.")

    @property
    def why(self) -> str:
        """Returns the words that complete "It goes on"."""
        return _GOING_ON[self.cause]


class Run(Findings, Usage):
    id: str
    tender: str
    agent: str
    kind: RunKind = Field(description="`external` is work done with no runner, and `check` verifies such work.")
    state: Literal["queued", "running", "ended"]
    verdict: Verdict | None = None
    attempt: int = 0
    runner: str = ""
    started: str = ""
    ended: str = ""
    limit_usd: float = Field(default=0, description="What was reserved for it.")
    limit_tokens: int = 0
    charter: str = Field(default="", description="The version of the charter that it started under.")
    is_excused: bool = Field(
        default=False, description="The check or the sandbox may be at fault, so it counts in no record."
    )
    continuation: Continuation | None = None
    steers: list[str] = Field(default=[], description="What was said to its agent while it ran.")
    steers_read: int = Field(default=0, description="How many of those the agent has read.")
    is_on_a_guest: bool = False
    guest_verdict: Verdict | None = Field(default=None, description="What its guest said, if that was not believed.")
    guest_reason: str = ""
    proven_by: str = Field(default="", description="The hall's own runner that has judged this work of a guest.")
    proves: str = Field(default="", description="For a second proof, the guest's run that it judges.")

    @property
    def is_attempt(self) -> bool:
        return self.kind not in NO_ATTEMPTS

    @property
    def is_of_a_trial(self) -> bool:
        return self.kind in OF_A_TRIAL

    @property
    def page(self) -> str:
        """Returns the path of the web page that shows it. A trial's run has `TRIAL-3.7` or the like as its tender."""
        return f"/ui/trials/{self.tender.partition('.')[0]}" if self.is_of_a_trial else f"/ui/tenders/{self.tender}"

    @property
    def is_by_hand(self) -> bool:
        return self.kind == "check" and self.continuation is not None

    @property
    def awaits_its_proof(self) -> bool:
        return self.guest_verdict is not None and self.verdict == Verdict.HANDED_ON

    @property
    def rests_on_a_guest(self) -> bool:
        return self.is_on_a_guest and not self.proven_by

    @property
    def who_judged(self) -> str:
        """Returns who has judged the work of a guest, and what the guest said. It is "" for any other run."""
        if not self.proven_by:
            return f"Only the guest {self.runner} has judged it." if self.is_on_a_guest and self.proof else ""
        judge = f"The hall's own runner {self.proven_by} has judged it."
        if not self.guest_verdict:
            return judge
        why = "." if self.guest_reason in self.reason else f": {self.guest_reason}"
        return f"{judge} The guest {self.runner} had said {self.guest_verdict}{why}"


def back_from(run: Run, runs: list[Run]) -> list[Run]:
    """Returns the run, the one of `runs` that it went on from, and so on."""
    by_id, chain = {each.id: each for each in runs}, [run]
    while (link := chain[-1].continuation) and link.run in by_id:
        chain.append(by_id[link.run])
    return chain


class Fault(Model):
    """Why an account cannot work now."""

    cause: FaultCause
    detail: Line
    resets_at: Annotated[float, Field(ge=0, le=2**33)] | None = None


class Holder(Request):
    """The runner that claims to hold a run's lease."""

    runner: Name
    attempt: Count


class Held(Done):
    """The reply to the renewal of a lease."""

    steers: list[str] = []


class Rejudged(Model):
    """A verdict for another run: a new one on its stored work, or the one that its merge got in a batch."""

    run: Name
    verdict: Verdict
    findings: Findings


class RunResult(Holder):
    verdict: Verdict
    findings: Findings
    fault: Fault | None = None
    rejudged: Annotated[list[Rejudged], Field(max_length=MAX_REJUDGED)] = []
    batch: Annotated[list[Rejudged], Field(max_length=MAX_BATCH)] = []
    fixes: Annotated[list[PastFix], Field(max_length=MAX_TASKS)] = []


class Taken(Receipt):
    """The reply to a run's result."""

    keeps_files: bool = Field(default=False, description="A later run is to take the workspace up as it is.")


class Sources(Model):
    """What went into a prompt, beside its tender and the charter."""

    memories: Annotated[list[MemoryId], Field(max_length=200)] = []
    mail: Annotated[list[Name], Field(max_length=200)] = []
    runs: Annotated[list[Name], Field(max_length=200)] = []


class Entry(Model):
    n: Count
    kind: EntryKind
    text: Text
    ts: Line
    ruling: Ruling | None = None
    sources: Sources | None = None
    has_failed: bool = Field(default=False, exclude_if=lambda failed: not failed, description="Of a tool's result.")


class Progress(Holder):
    entries: Annotated[list[Entry], Field(max_length=500)]
    usage: Usage
    is_final: bool = Field(False, description="The usage replaces the estimates so far, even if they were higher.")
    quota: QuotaReading | None = None


class NewApproval(Holder):
    n: Count = Field(description="The entry of the transcript that holds the ruling.")
    about: Line
    input: Text
    why: Line


class Transcript(Usage):
    entries: list[Entry]
    running: bool
    expired: str = Field(default="", description="Says so if its entries were deleted for their age.")
