"""What federation asks of the runner that speaks to a project's forge, and what that runner reports."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.common import Count, Line, Model, Name, Request, Text
from tenderhall_base.wire.forge import ForgeFault, Issue, PageAddress, PullRequest
from tenderhall_base.wire.projects import Project
from tenderhall_base.wire.syncs import Imported, Sync
from tenderhall_base.wire.tenders import Tender


class KnownIssue(Issue):
    tender: str
    is_watched: bool = Field(description="Its closing would still change its tender.")


class KnownPullRequest(PullRequest):
    tender: str


class Withdrawal(KnownPullRequest):
    """A pull request that the hall no longer wants. It may never have been opened."""

    reason: str


class ForgeOrder(Model):
    project: Project
    sync: Sync | None
    issues: list[KnownIssue]
    pull_requests: list[KnownPullRequest]
    pushes: list[Tender]
    withdrawals: list[Withdrawal]


class ForgeOrderReply(Model):
    order: ForgeOrder | None


class IssueNews(Request):
    """An open issue is to have a tender, unless there is a reason to pass it over. Any other has ended."""

    project: Name
    issue: Issue
    title: Line = ""
    body: Text = ""
    reason: Line = ""
    sync: Name = Field(default="", description="The sync that asked for it.")


class Feedback(Model):
    key: Line
    text: Text
    is_a_clash: bool = Field(default=False, description="The work could not be pushed, for what others have pushed.")


class PullRequestNews(Request):
    tender: Name
    branch: Line
    state: Literal["unread", "open", "merged", "closed", "withdrawn", "gone"]
    key: Line = ""
    number: Count = 0
    url: PageAddress | Literal[""] = ""
    pushed: Name = Field(default="", description="The run whose work is now on the branch.")
    is_draft: bool = Field(default=False, description="With `pushed`, how the hall has marked it.")
    head: Line = ""
    fork: Line = ""
    merged: Line = Field(default="", description="The commit that merged it.")
    parent: Line = Field(default="", description="That commit's first parent.")
    into: Line = Field(default="", description="The branch that it goes into, which a person may have changed.")
    feedback: Annotated[list[Feedback], Field(max_length=100)] = []
    problem: Text = ""


class PollReport(Request):
    project: Name
    url: PageAddress | Literal[""] = ""
    fault: ForgeFault = ""
    problem: Text = ""
    wait_seconds: Annotated[float, Field(ge=0, le=86_400, description="The forge has asked for this pause.")] = 0
    sync: Name = ""
    imported: Annotated[list[Imported], Field(max_length=5_000)] = []
