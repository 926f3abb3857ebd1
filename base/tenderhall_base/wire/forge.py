"""What a tender and a project know of their forge: an issue, a pull request, and whether the forge answers."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tenderhall_base.addresses import web_address
from tenderhall_base.wire.common import Count, Line, Model, Name

MAX_ISSUES = 200
_PATIENCE = 3

PageAddress = Annotated[Line, AfterValidator(web_address)]
IssueState = Literal["open", "closed", "gone"]
PullRequestState = Literal["queued", "open", "merged", "closed", "withdrawn"]
LIVE: list[PullRequestState] = ["queued", "open"]
ForgeFault = Literal["", "outage", "rate_limit", "token", "other"]


class Issue(Model):
    key: Line = Field(description="It stays the same when the repository is renamed.")
    number: Count
    url: PageAddress
    author: Name
    state: IssueState = "open"


class PullRequest(Model):
    state: PullRequestState = Field(description="`closed` is a rejection. `withdrawn` is the hall's own closing.")
    branch: str
    base: str
    first: str = Field(description="The run whose work it was asked for. Later work must go on from that.")
    since: str
    key: str = ""
    number: int = 0
    url: str = ""
    is_draft: bool = False
    work: str = Field(default="", description="The last run whose work has been pushed.")
    head: str = Field(default="", description="The tip of its branch, which people may have pushed to as well.")
    fork: str = Field(default="", description="The last commit that its branch shares with its base.")
    rounds: int = Field(default=0, description="How many revisions its comments and checks have brought.")
    heard: list[str] = Field(default=[], description="The comments and failures that have been dealt with.")
    problem: str = Field(default="", description="Why it does not go on by itself.")
    remedy: Literal["pr", "revise"] = "pr"

    @property
    def standing(self) -> str:
        """Returns a sentence on where it stands, and then its problem, if it has one."""
        kind = "draft pull request" if self.is_draft else "pull request"
        where = {
            "queued": "Its pull request is not open yet.",
            "open": f"Its {kind} is open: {self.url}",
            "merged": f"Its pull request was merged: {self.url}",
            "closed": f"Its pull request was closed: {self.url}",
            "withdrawn": self.url and f"Its pull request was withdrawn: {self.url}",
        }
        return f"{where[self.state]}\n{self.problem}".strip()


class ForgeStatus(Model):
    url: str = Field(default="", description="The repository's page. It is empty until the forge is first asked.")
    fault: ForgeFault = ""
    problem: str = ""
    since: str = Field(default="", description="When this fault began.")
    failures: int = Field(default=0, description="How many polls in a row have met it.")

    @property
    def needs_a_person(self) -> bool:
        """A fault that passes by itself is worth an alert only once it has lasted."""
        return self.failures >= (_PATIENCE if self.fault in ("outage", "rate_limit") else 1)
