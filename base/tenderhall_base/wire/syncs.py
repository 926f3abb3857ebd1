"""Syncs, in which the operator has a project's forge polled at once, and may name issues to import."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from tenderhall_base.wire.common import Line, Model, Name, Request
from tenderhall_base.wire.forge import MAX_ISSUES
from tenderhall_base.wire.tenders import Budget

IssueAddress = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]


class NewSync(Request):
    project: Name = Field(default="", description="It may be left out if the addresses or the hall leave only one.")
    issues: Annotated[list[IssueAddress], Field(max_length=MAX_ISSUES, description="Addresses, or numbers.")] = []
    label: Name = Field(default="", description="Import the open issues on which a person with write access set it.")
    agent: Name = Field(default="", description="Only this agent may do the new tenders.")
    budget_usd: Budget | None = Field(default=None, description="For each new tender. By default, the project's.")


class Imported(Model):
    issue: Line = Field(description="Its address, or what was asked for if it was not found.")
    title: Line = ""
    tender: Name = Field(default="", description="It is empty if the issue was passed over.")
    is_new: bool = False
    reason: Line = Field(default="", description="Why it was passed over.")


class Sync(NewSync):
    id: str
    state: Literal["running", "done", "failed"] = "running"
    problem: str = ""
    imported: list[Imported] = []
