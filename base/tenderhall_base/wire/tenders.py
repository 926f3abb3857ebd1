"""Tenders and the commands that move them."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from tenderhall_base import repository_addresses
from tenderhall_base.errors import FieldError
from tenderhall_base.text import headline
from tenderhall_base.wire.common import (
    Count,
    Dollars,
    Evidence,
    Line,
    Model,
    Name,
    Page,
    Request,
    Text,
    Version,
)
from tenderhall_base.wire.forge import LIVE, Issue, PullRequest
from tenderhall_base.wire.market import AwardRecord, OpenBid, Policy
from tenderhall_base.wire.merges import Landing
from tenderhall_base.wire.plans import Plan
from tenderhall_base.wire.runs import MAX_REJUDGED, Continuation, ProducedFile, Run
from tenderhall_base.wire.teams import NewTeam, Teamwork
from tenderhall_base.wire.verdicts import AT_A_LIMIT, BY_CHECK, WINS, ProofKind, Verdict
from tenderhall_base.wire.waiting_reasons import WAITS, Action, Wait, Waiting

DEFAULT_LANE = "general"
DEFAULT_ATTEMPTS = 3
DEFAULT_GOAL_USD = 25
NEEDS_A_REPOSITORY = "a branch to start from and protected files need a repository"

_UNFIT = (Verdict.CONFLICT, Verdict.CHECK_FAILED)


def _still_ahead(moment: datetime) -> datetime:
    if not datetime.now(UTC) < moment < datetime(9999, 1, 1, tzinfo=UTC):
        raise ValueError("must be in the future")
    return moment


def _not_blank(command: str) -> str:
    if command and not command.strip():
        raise ValueError("is blank, and a blank command always passes")
    return command


Command = Annotated[str, Field(max_length=10_000), AfterValidator(_not_blank)]
Globs = Annotated[list[Line], Field(max_length=100)]
Attempts = Annotated[int, Field(ge=1, le=20)]
Budget = Annotated[Dollars, Field(gt=0)]
TokenBudget = Annotated[Count, Field(gt=0)]
Priority = Annotated[int, Field(ge=-100, le=100, description="Higher goes first.")]
Deadline = Annotated[AwareDatetime, AfterValidator(_still_ahead)]
Earlier = Annotated[list[Line], Field(max_length=50)]
Clearable = Literal["budget_usd", "budget_tokens", "deadline", "policy"]


class Status(StrEnum):
    MINTED = "minted"
    CLAIMED = "claimed"
    AWARDED = "awarded"
    REVIEW = "review"
    BLOCKED = "blocked"
    CLOSED = "closed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class NewTender(Request):
    title: Line
    body: Text = ""
    lane: Name = DEFAULT_LANE
    item: Text = ""
    acceptance: Text = ""
    by: Name = ""
    repo: Line = Field(default="", description="A git URL, or the absolute path of a repository on the runner's host.")
    project: Name = Field(default="", description="A project's name, in place of `repo`.")
    base: Line = Field(default="", description="The branch or commit to start from; by default the project's.")
    check: Command = Field(default="", description="By default, the project's.")
    proof: ProofKind | None = Field(default=None, description="`check` closes on a passing check alone.")
    protect: Globs = []
    auto: bool = Field(default=False, description="Give it to an agent now, without waiting for a claim or dispatch.")
    agent: Name = Field(default="", description="Only this agent may do it.")
    attempts: Attempts = DEFAULT_ATTEMPTS
    budget_usd: Budget | None = None
    budget_tokens: TokenBudget | None = None
    after: Earlier = []
    policy: Policy | None = Field(default=None, description="By default, its lane's.")
    priority: Priority = 0
    deadline: Deadline | None = None
    bid_seconds: Annotated[float, Field(ge=0, le=7 * 86_400, description="How long external agents get to bid.")] = 0
    review: bool = Field(default=False, description="Have it reviewed even if its check passes.")
    parent: Line = Field(default="", description="Makes it a sub-tender, with that tender's repository and budget.")
    inherit_check: bool = Field(default=True, description="Whether it takes its parent's or its project's check.")
    team: NewTeam | None = None

    @model_validator(mode="after")
    def _can_be_worked_on(self) -> Self:
        if self.auto and not self.title.strip():
            raise FieldError("title", "a tender for an agent needs a title")
        if self.team and not self.auto:
            raise FieldError("auto", "a team's tender cannot wait for a claim; have it awarded now")
        if self.repo:
            repository_addresses.require_usable(self.repo)
        if (self.base or self.protect) and not (self.repo or self.project):
            raise FieldError("repo", NEEDS_A_REPOSITORY)
        if self.repo and self.project:
            raise FieldError("repo", "give a repository or a project, not both")
        return self


class NewGoal(Request):
    goal: Evidence
    project: Name = Field(default="", description="A project's name, in place of `repo`.")
    repo: Line = ""
    base: Line = ""
    agent: Name = Field(default="", description="Only this agent may make the plan.")
    budget_usd: Budget = Field(default=DEFAULT_GOAL_USD, description="For the plan and all of its tenders together.")

    @model_validator(mode="after")
    def _names_a_repository(self) -> Self:
        if bool(self.repo) == bool(self.project):
            raise ValueError("a goal needs either a project or a repo")
        return self


class TenderSummary(Model):
    id: str
    title: str
    body: str
    lane: str
    item: str
    acceptance: str
    created_by: str
    status: Status
    claimed_by: str = ""
    awarded_to: str = ""
    awarded_by: str = ""
    evidence: str = ""
    created: str
    updated: str
    moved: str = Field(default="", description="When its status last changed.")
    amended: str = Field(default="", description="When its terms were last edited.")
    repo: str
    base: str
    check: str
    protect: list[str]
    project: str = ""
    has_own_check: bool = Field(default=True, description="If not, its check follows its project's.")
    proof: ProofKind = Field(default="check", description="Tenders from before there were proofs keep `check`.")
    baseline: str = Field(default="", description="Names the failing baseline that it has met, if any.")
    rechecked: str = Field(default="", description="The attempt whose work a recheck has taken up.")
    auto: bool
    agent: str
    attempts: int
    failures: int = 0
    budget_usd: float | None
    budget_tokens: int | None
    after: list[str]
    policy: Policy | None
    priority: int
    deadline: str | None
    review: bool
    bids_close: str | None
    bids: list[OpenBid] = []
    ancestors: list[str] = Field(default=[], description="The tenders that it is a sub-tender of, its parent last.")
    children: list[str] = []
    answers: str = Field(default="", description="The request that woke its agent.")
    team: Teamwork | None = None
    approved: bool = False
    cleared: bool = Field(default=False, description="The operator has let its text through the input gate.")
    waiting: Waiting = ""
    reviewing: bool = Field(default=False, description="It is in review by an agent, not by a person.")
    reversals: int = Field(default=0, description="How often it was rejected after it had closed.")
    closings: int = 0
    merged: str = Field(default="", description="The commit with which its work landed.")
    landing: Landing | None = Field(default=None, description="How far its accepted commit is from its branch.")
    reverted: str = Field(default="", description="The commit that undid its landed work, for which it has failed.")
    note: str = Field(default="", description="Why it is waiting, blocked, failed or cancelled.")
    guidance: list[str] = Field(default=[], description="What was added with a dispatch, a revision or a steer.")
    continuation: Continuation | None = Field(default=None, description="What its next attempt goes on from.")
    issue: Issue | None = Field(default=None, description="The issue that it was imported from.")
    pull_request: PullRequest | None = Field(default=None, description="Its latest one.")
    plan: Plan | None = Field(default=None, description="It has one if it is a goal.")
    goal: str = Field(default="", description="The goal of whose plan it is a step.")
    peer: str = Field(default="", description="Who sent it by A2A, or sent a tender that it descends from.")
    wanted_base: str = Field(default="", description="The commit that its peer wants the work to start from.")
    attachments: list[ProducedFile] = Field(default=[], description="The files that its peer has sent.")

    @property
    def holder(self) -> str:
        return self.awarded_to or self.claimed_by

    @property
    def public_title(self) -> str:
        """Returns its title for the board, where a tender from outside names its peer."""
        return f"{self.title} (from the peer {self.peer})" if self.peer else self.title

    @property
    def wait(self) -> Wait:
        return WAITS[self.waiting]

    @property
    def is_team_part(self) -> bool:
        return bool(self.team and self.team.is_part)

    @property
    def merge_label(self) -> str:
        """Returns a word or two for a list, or "" if there is nothing to land."""
        landing, pull = self.landing, self.live_pull_request
        if pull:
            return f"PR #{pull.number}" if pull.number else "PR queued"
        if landing is None or landing.state == "landed":
            return "merged" if self.merged else "reverted" if self.reverted else ""
        if landing.state == "ready":
            return "unmerged"
        state = "checking" if landing.batch else landing.state
        return f"{state} #{landing.place}" if landing.place else state

    @property
    def live_pull_request(self) -> PullRequest | None:
        """Returns the pull request through which its work is to land, if there is one."""
        return self.pull_request if self.pull_request and self.pull_request.state in LIVE else None

    @property
    def is_resolving(self) -> bool:
        return bool(self.landing and self.landing.state == "resolving")

    @property
    def settled(self) -> bool:
        """Returns whether nothing more will happen to the tender until a person acts."""
        return self.status not in (Status.MINTED, Status.CLAIMED, Status.AWARDED) and not self.reviewing


class Tender(TenderSummary):
    runs: list[Run]
    awards: list[AwardRecord]
    cost_usd: float
    actions: list[Action] = Field(default=[], description="What the operator can do with it now.")
    version: Version = ""

    @property
    def settled(self) -> bool:
        is_queued = self.landing is not None and self.landing.goes_on
        return super().settled and not is_queued and all(run.state == "ended" for run in self.runs)

    @property
    def last_attempt(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.is_attempt), None)

    @property
    def work(self) -> Run | None:
        """Returns the latest attempt, or the one that a recheck took up, if its work was accepted or awaits review."""
        last = next((run for run in self.runs if run.id == self.rechecked), self.last_attempt)
        return last if last and last.verdict in (*WINS, Verdict.REVIEW) else None

    @property
    def latest_work(self) -> Run | None:
        """Returns the attempt that a revision goes on from: its work, or else the last that made anything."""
        made = (run for run in reversed(self.runs) if run.is_attempt and run.has_made_something)
        return self.work or next(made, self.last_attempt)

    @property
    def recheckable(self) -> list[Run]:
        """Returns the attempts with stored work that no person has decided on and no failed merge has outdated."""
        since = [n for n, run in enumerate(self.runs) if run.kind == "merge" and run.verdict in _UNFIT][-1:]
        current = self.runs[since[0] :] if since else self.runs
        stored = [run for run in current if run.is_attempt and (run.commit or run.files)]
        judged = {*BY_CHECK, *AT_A_LIMIT} - {Verdict.NO_CHANGE}
        return [run for run in stored if run.verdict in judged][-MAX_REJUDGED:]


class Tenders(Page):
    count: int
    tenders: list[TenderSummary]


class MergeQueue(Model):
    tenders: list[TenderSummary] = Field(description="In the order of their turns. Each has a `landing`.")


class Claim(Request):
    agent: Name


class Award(Request):
    agent: Name
    by: Name = ""


class Close(Request):
    evidence: Evidence
    agent: Name = ""
    branch: Line = Field(default="", description="Where in the tender's repository the holder's work is.")
    cost_usd: Dollars | None = Field(default=None, description="The work's cost, if less than the price of its bid.")


class Remark(Request):
    reason: Text = ""


class Reasons(Request):
    reason: Evidence


class Rejection(Remark):
    retry: bool = Field(default=True, description="Put it back on the market, if attempts remain.")


class Amendment(Request):
    """Changes to a tender. A null field changes nothing."""

    priority: Priority | None = None
    deadline: Deadline | None = None
    policy: Policy | None = None
    budget_usd: Budget | None = None
    budget_tokens: TokenBudget | None = None
    after: Earlier | None = None
    clear: Annotated[list[Clearable], Field(max_length=4, description="Terms to remove; only for the operator.")] = []
    repo: Line | None = Field(default=None, description="Only the operator may change this and the fields below.")
    base: Line | None = None
    check: Command | None = Field(default=None, description="If empty, the project's.")
    proof: ProofKind | None = None
    protect: Globs | None = None

    @model_validator(mode="after")
    def _names_a_repository(self) -> Self:
        if self.repo is not None:
            repository_addresses.require_usable(self.repo)
        for name in self.clear:
            if getattr(self, name) is not None:
                raise FieldError(name, "a term cannot be both set and removed")
        return self


class DispatchTender(Request):
    agent: Name = ""
    note: Text = Field(default="", description="Goes into the prompt; use it to answer a blocked agent.")
    budget_usd: Budget | None = None


class Steer(Request):
    text: Evidence


class Revision(Steer):
    budget_usd: Budget | None = Field(default=None, description="A new budget for the whole tender.")


class Dispatch(Request):
    agent: Name
    prompt: Evidence


def title_and_body(prompt: str) -> tuple[str, str]:
    title = headline(prompt)
    return title, "" if title == prompt.strip() else prompt.strip()


class Dispatched(Model):
    agent: str
    ok: bool
    tender: str
    returncode: int | None = None
    output: str = ""
    stderr: str = ""
    error: str = Field(default="", exclude_if=lambda error: not error)
