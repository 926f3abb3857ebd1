"""Tenders and the commands that move them."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, model_validator

from tenderhall_base.text import headline
from tenderhall_base.wire.common import Dollars, Evidence, Line, Model, Name, Page, Request, Text
from tenderhall_base.wire.runs import Run

DEFAULT_LANE = "general"
DEFAULT_ATTEMPTS = 3

Budget = Annotated[Dollars, Field(gt=0)]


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
    repo: Line = Field(default="", description="Absolute path of a git repository on the runner's host.")
    base: Line = Field(default="", description="The branch or commit to start from; by default HEAD.")
    check: Annotated[str, Field(max_length=10_000)] = ""
    protect: Annotated[list[Line], Field(max_length=100)] = []
    auto: bool = Field(default=False, description="Give it to an agent now, without waiting for a claim or dispatch.")
    agent: Name = Field(default="", description="Only this agent may do it.")
    attempts: Annotated[int, Field(ge=1, le=20)] = DEFAULT_ATTEMPTS
    budget_usd: Budget | None = None
    after: Annotated[list[Line], Field(max_length=50)] = []

    @model_validator(mode="after")
    def _can_be_worked_on(self) -> Self:
        if self.auto and not self.title.strip():
            raise ValueError("a tender for an agent needs a title")
        if self.repo and not self.repo.startswith("/"):
            raise ValueError("repo must be an absolute path")
        if (self.base or self.protect) and not self.repo:
            raise ValueError("base and protect need a repo")
        if self.check and not self.check.strip():
            raise ValueError("check is blank, and a blank command always passes")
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
    repo: str
    base: str
    check: str
    protect: list[str]
    auto: bool
    agent: str
    attempts: int
    failures: int = 0
    budget_usd: float | None
    after: list[str]
    note: str = Field(default="", description="Why it is waiting, blocked, failed or cancelled.")
    guidance: list[str] = Field(default=[], description="What the operator added when dispatching it.")

    @property
    def holder(self) -> str:
        return self.awarded_to or self.claimed_by

    @property
    def settled(self) -> bool:
        """Nothing more will happen to it until a person acts."""
        return self.status not in (Status.MINTED, Status.CLAIMED, Status.AWARDED)


class Tender(TenderSummary):
    runs: list[Run]
    cost_usd: float


class Tenders(Page):
    count: int
    tenders: list[TenderSummary]


class Claim(Request):
    agent: Name


class Award(Request):
    agent: Name
    by: Name = ""


class Close(Request):
    evidence: Evidence
    agent: Name = ""
    branch: Line = Field(default="", description="Where in the tender's repository the holder's work is.")


class Remark(Request):
    reason: Text = ""


class DispatchTender(Request):
    agent: Name = ""
    note: Text = Field(default="", description="Goes into the prompt; use it to answer a blocked agent.")
    budget_usd: Budget | None = None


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
