"""The interface of a forge. What GitHub and Gitea do alike is written here, and each does the rest in its own way."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from tenderhall_agents.forge.api import Api, Json
from tenderhall_agents.forge.errors import ForgeError, Missing
from tenderhall_agents.forge.login import Login
from tenderhall_base.wire.forge import Issue, IssueState


@dataclass(frozen=True)
class Comment:
    key: str
    author: str
    text: str
    is_a_bots: bool = False
    place: str = ""  # A comment on the code has its file and line here.
    hunk: str = ""


@dataclass(frozen=True)
class Check:
    name: str
    is_running: bool
    has_failed: bool
    ended: str = ""
    output: str = ""
    job: int = 0  # The forge has a log under this number.


@dataclass(frozen=True)
class Ticket:
    """An issue, or a pull request as the list of issues shows it."""

    issue: Issue
    title: str
    body: str
    labels: list[str]
    has_comments: bool
    is_a_pull_request: bool

    def has(self, label: str) -> bool:
        return label.casefold() in (each.casefold() for each in self.labels)


@dataclass(frozen=True)
class Pull:
    key: str
    number: int
    url: str
    title: str
    body: str
    base: str
    head: str
    is_open: bool
    is_draft: bool
    merged: str  # This is the commit that merged it.
    node: str


def comment_of(kind: str, found: Json, place: str = "") -> Comment:
    user = found.get("user") or {}  # An account may have been deleted.
    text, is_a_bots = found.get("body") or "", user.get("type") == "Bot"
    return Comment(
        f"{kind}/{found['id']}", user.get("login", "ghost"), text, is_a_bots, place, found.get("diff_hunk") or ""
    )


def query_for_issues(label: str, since: datetime | None) -> dict[str, str]:
    if since:
        return {"state": "all", "since": f"{since:%Y-%m-%dT%H:%M:%SZ}"}
    return {"state": "open"} | ({} if "," in label else {"labels": label})  # A comma would make two labels of one.


class Forge(Protocol):
    api: Api
    login: Login

    def issues(self, *, label: str = "", since: datetime | None = None) -> Iterator[Ticket]:
        """Yields all that has changed `since`, or else the open issues that have the label, and perhaps others."""

    def comments(self, number: int) -> list[Comment]:
        """Returns the conversation under an issue or a pull request."""

    def labeller(self, number: int, label: str) -> str:
        """Returns who has last set the label, or "" if that is not known."""

    def may_write(self, user: str) -> bool: ...

    def pull_from(self, branch: str, base: str) -> Pull | None: ...

    def open_pull(self, branch: str, base: str, title: str, body: str, *, is_draft: bool) -> Pull: ...

    def mark(self, pull: Pull, *, is_draft: bool) -> None: ...

    def review_comments(self, number: int) -> list[Comment]:
        """Returns what submitted reviews ask for. The words that go with an approval ask for nothing."""

    def checks(self, commit: str) -> list[Check]:
        """Returns a commit's checks, in at most two requests for any usual number of them."""

    def log_of(self, check: Check) -> str:
        return ""

    def require_access(self) -> None:
        try:
            self.api.get(self.at(""))
        except Missing:
            raise ForgeError(f"{self.login.url} does not exist, or the token may not see it") from None

    def issue(self, number: int) -> Ticket:
        return self.ticket_of(self.api.get(self.at(f"/issues/{number}")))

    def pull(self, number: int) -> Pull:
        return self.pull_of(self.api.get(self.at(f"/pulls/{number}")))

    def edit(self, pull: Pull, **changes: str) -> None:
        self.api.write("PATCH", self.at(f"/pulls/{pull.number}"), **changes)

    def say(self, number: int, text: str) -> None:
        self.api.write("POST", self.at(f"/issues/{number}/comments"), body=text)

    def at(self, path: str) -> str:
        return f"/repos/{self.login.name}{path}"

    def ticket_of(self, found: Json) -> Ticket:
        state: IssueState = "open" if found["state"] == "open" else "closed"
        author, key = (found.get("user") or {}).get("login", "ghost"), f"{self.login.host}/{found['id']}"
        issue = Issue(key=key, number=found["number"], url=found["html_url"], author=author, state=state)
        labels = [each if isinstance(each, str) else each["name"] for each in found.get("labels") or []]
        return Ticket(
            issue,
            found["title"],
            found.get("body") or "",
            labels,
            bool(found["comments"]),
            bool(found.get("pull_request")),
        )

    def pull_of(self, found: Json) -> Pull:
        return Pull(
            key=f"{self.login.host}/{found['id']}",
            number=found["number"],
            url=found["html_url"],
            title=found["title"],
            body=found.get("body") or "",
            base=found["base"]["ref"],
            head=found["head"]["sha"],
            is_open=found["state"] == "open",
            is_draft=bool(found.get("draft")),
            # Until it is merged, GitHub has a trial merge there.
            merged=(found.get("merge_commit_sha") or found["head"]["sha"]) if found.get("merged_at") else "",
            node=found.get("node_id", ""),
        )
