"""The part of a poll that is about issues: which become tenders, and which have ended."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.forge import issue_text
from tenderhall_agents.forge.errors import Denied, ForgeError, Missing
from tenderhall_agents.forge.protocol import Forge, Ticket
from tenderhall_base.text import clean, headline
from tenderhall_base.wire.forge import Issue
from tenderhall_base.wire.forge_orders import ForgeOrder, IssueNews, KnownIssue
from tenderhall_base.wire.syncs import Imported, Sync


@dataclass
class IssuePoll:
    forge: Forge
    order: ForgeOrder
    client: FederationClient
    may_write: Callable[[str], bool]
    before_minting: Callable[[], object]
    imported: list[Imported] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._known = {each.key: each for each in self.order.issues}

    def see(self, ticket: Ticket) -> None:
        """Deals with an issue that the forge has listed."""
        known, label = self._known.get(ticket.issue.key), self.order.project.label
        if known and known.state == ticket.issue.state:
            return
        if ticket.issue.state == "closed":
            if known:
                self._report(ticket.issue)
        elif label and ticket.has(label):
            if reason := self._distrust(ticket, label):
                self._report(ticket.issue, reason=reason)
            else:
                self._take(ticket, None)

    def look_at(self, known: KnownIssue) -> Issue:
        """Returns the issue as it is now. Another one under its number means that it has moved."""
        try:
            found = self.forge.issue(known.number).issue
        except Missing:
            self.forge.require_access()  # A forge also says "not found" when the token has lost the repository.
            found = None
        return found if found and found.key == known.key else Issue(**dict(known) | {"state": "gone"})

    def report_if_ended(self, issue: Issue) -> None:
        if issue.state != "open":
            self._report(issue)

    def import_for(self, sync: Sync) -> None:
        for given in dict.fromkeys(sync.issues):
            self._import_named(given, sync)
        listed = self.forge.issues(label=sync.label) if sync.label else []
        for ticket in sorted(listed, key=lambda each: each.issue.number):
            if ticket.has(sync.label) and not ticket.is_a_pull_request:
                is_open = (known := self._known.get(ticket.issue.key)) and known.state == "open"
                self._import(ticket, sync, "" if is_open else self._distrust(ticket, sync.label))

    def _import_named(self, given: str, sync: Sync) -> None:
        try:
            number = self.forge.login.issue_number(given)
        except ForgeError as error:
            self.imported.append(Imported(issue=given, reason=str(error)))
            return
        try:
            ticket = self.forge.issue(number)
        except Missing:
            self.imported.append(Imported(issue=given, reason=f"{self.forge.login.url} has no such issue"))
            return
        reason = "it is a pull request" if ticket.is_a_pull_request else ""
        if ticket.issue.number != number:
            reason = "it has been moved to another repository"
        self._import(ticket, sync, reason or ("it is closed" if ticket.issue.state != "open" else ""))

    def _import(self, ticket: Ticket, sync: Sync, reason: str) -> None:
        if all(each.issue != ticket.issue.url for each in self.imported):
            result = Imported(issue=ticket.issue.url, title=headline(clean(ticket.title), 300), reason=reason)
            if not reason:
                result.tender, result.is_new = self._take(ticket, sync)
            self.imported.append(result)

    def _distrust(self, ticket: Ticket, label: str) -> str:
        """Returns why the label does not count. A template can set one in the name of anyone who opens an issue."""
        if not (person := self.forge.labeller(ticket.issue.number, label)):
            return f"it is not known who set the label {label}"
        try:
            return "" if self.may_write(person) else f"{person}, who set the label {label}, has no write access"
        except Denied as error:
            return str(error)

    def _take(self, ticket: Ticket, sync: Sync | None) -> tuple[str, bool]:
        """Returns the issue's tender, and whether that is new."""
        if (known := self._known.get(ticket.issue.key)) and known.state == "open":
            return known.tender, False
        self.before_minting()
        body = issue_text.body_of(ticket, self.forge.comments(ticket.issue.number) if ticket.has_comments else [])
        text = {"title": headline(ticket.title, 1_000), "body": body, "sync": sync.id if sync else ""}
        receipt = self.client.report_issue(IssueNews(project=self.order.project.name, issue=ticket.issue, **text))
        self._known[ticket.issue.key] = KnownIssue(**dict(ticket.issue), tender=receipt.id, is_watched=True)
        return receipt.id, receipt.status == "minted"

    def _report(self, issue: Issue, reason: str = "") -> None:
        self.client.report_issue(IssueNews(project=self.order.project.name, issue=issue, reason=reason))
