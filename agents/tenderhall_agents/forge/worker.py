"""One poll of a project's forge, from federation's order to the report. Whatever fails is done by a later poll."""

import logging
import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

from tenderhall_agents.config import Config
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.forge import login, remote
from tenderhall_agents.forge.connections import Connections
from tenderhall_agents.forge.errors import ForgeError
from tenderhall_agents.forge.issue_poll import IssuePoll
from tenderhall_agents.forge.login import Login
from tenderhall_agents.forge.protocol import Forge, Ticket
from tenderhall_agents.forge.pull_request_poll import PullRequestPoll
from tenderhall_agents.forge.remote import Remote
from tenderhall_agents.forge.turns import Turns
from tenderhall_agents.workspaces.bare_clone import repository_at
from tenderhall_base.errors import Invalid, Unavailable
from tenderhall_base.text import clip
from tenderhall_base.wire.forge_orders import ForgeOrder, KnownIssue, PollReport

# A forge's times are in whole seconds, and its list may lag a little.
_OVERLAP = timedelta(seconds=2)

log = logging.getLogger(__name__)


@dataclass
class _Watch:
    """What a project's polls remember. None of it is stored, since the first poll after a start reads everything."""

    url: str
    label: str
    login: Login | None = None
    since: datetime | None = None  # All that changed before this has been dealt with.
    last_poll: datetime | None = None
    turns: Turns = field(default_factory=Turns)


class ForgeWorker:
    def __init__(self, client: FederationClient, stopping: threading.Event) -> None:
        self._client, self._stopping = client, stopping
        self._connections, self._watches = Connections(), dict[str, _Watch]()

    def perform(self, config: Config, order: ForgeOrder) -> None:
        project = order.project
        report = PollReport(project=project.name, sync=order.sync.id if order.sync else "")
        try:
            address = remote.address_of(project.repo, project.base, config.environment)
            site = login.site_of(address, config.forge_tokens, config.environment)
            report.url, watch = site.url, self._watches.get(project.name)
            if order.sync or not watch or (watch.url, watch.label) != (site.url, project.label):
                watch = self._watches[project.name] = _Watch(site.url, project.label)
            # After a fault the token is looked up anew, so that a new one needs no restart.
            known, watch.login = watch.login or login.with_token(site, config.forge_tokens, config.environment), None
            forge = self._connections.to(known, config.environment)
            with forge.api.connected(), remote.telling_outages():
                _Poll(forge, config, order, watch, self._client, self._stopping).run(report)
            watch.login = known
        except ForgeError as error:
            report.fault, report.problem, report.wait_seconds = error.fault, str(error), error.wait_seconds
        except Unavailable:  # Federation is down, so there is nobody to report to.
            raise
        except Exception as error:
            is_expected = isinstance(error, Invalid | OSError)
            log.warning("the poll of %s broke off: %s", project.name, error, exc_info=not is_expected)
            unexpected = f"the poll broke with {type(error).__name__}; `tenderhall logs runner` has the cause"
            report.fault, report.problem = "other", clip(str(error), 4_000) if is_expected else unexpected
        self._client.report_poll(report)


class _Poll:
    def __init__(
        self,
        forge: Forge,
        config: Config,
        order: ForgeOrder,
        watch: _Watch,
        client: FederationClient,
        stopping: threading.Event,
    ) -> None:
        self._forge, self._order, self._watch = forge, order, watch
        project, may_write = order.project, cache(forge.may_write)
        config.work.mkdir(parents=True, exist_ok=True)

        @cache
        def its_remote() -> Remote:
            repository = repository_at(project.repo, config.mirrors, config.environment)
            return Remote(repository, project.base, forge.login, config.environment)

        @cache
        def fetch_the_base() -> None:
            if project.pull_requests and project.base:
                its_remote().fetch(project.base)

        self._issues = IssuePoll(forge, order, client, may_write, fetch_the_base)
        self._pulls = PullRequestPoll(forge, config, client, stopping, its_remote, may_write, watch.turns.settled)
        self._pull_of = {each.tender: each for each in order.pull_requests}
        self._open_pulls = [each for each in order.pull_requests if each.state == "open"]
        self._watched = [each for each in order.issues if each.is_watched]

    def run(self, report: PollReport) -> None:
        report.imported = self._issues.imported
        if self._watch.since:
            self._read_changes(self._watch.since)
        else:
            self._read_everything()
        for withdrawal in self._order.withdrawals:
            self._pulls.withdraw(withdrawal)
        for tender in self._order.pushes:
            known = next((each for each in self._watched if each.tender == tender.id), None)
            # If the issue has ended, federation has its say first, and the next poll pushes.
            if not known or self._look_at_issue(known):
                self._pulls.push(tender)

    def _read_everything(self) -> None:
        forge, label = self._forge, self._order.project.label
        forge.require_access()
        started = forge.api.last_answer
        if self._order.sync:
            self._issues.import_for(self._order.sync)
        for known in self._order.pull_requests:
            self._pulls.look_at(known)
        listed = self._see(list(forge.issues(label=label)) if label else [])
        for issue in (each for each in self._watched if each.key not in listed):
            self._look_at_issue(issue)
        self._watch.since, self._watch.last_poll = started - _OVERLAP, started

    def _read_changes(self, since: datetime) -> None:
        """While nothing changes the request stays the same, so that the forge can answer "not modified"."""
        watch, changed = self._watch, list(self._forge.issues(since=since))
        started = self._forge.api.last_answer
        numbers = {each.issue.number for each in changed if each.is_a_pull_request}
        for known in (each for each in self._order.pull_requests if each.number in numbers):
            self._pulls.look_at(known)
        self._see(changed)
        if changed and watch.last_poll:
            watch.since = watch.last_poll - _OVERLAP
        watch.last_poll = started
        match watch.turns.next(
            self._watched, [each for each in self._open_pulls if each.tender not in self._pulls.read]
        ):
            case KnownIssue() as issue:
                self._look_at_issue(issue)
            case None:
                pass
            case pull:
                self._pulls.look_at_checks(pull)

    def _see(self, tickets: list[Ticket]) -> set[str]:
        tenders = {each.key: each.tender for each in self._watched}
        for ticket in sorted(
            (each for each in tickets if not each.is_a_pull_request), key=lambda each: each.issue.number
        ):
            if ticket.issue.state == "closed" and ticket.issue.key in tenders:
                self._look_for_a_merge(tenders[ticket.issue.key])
            self._issues.see(ticket)
        return {each.issue.key for each in tickets}

    def _look_at_issue(self, known: KnownIssue) -> bool:
        """Returns whether the issue is still open."""
        issue = self._issues.look_at(known)
        if issue.state == "closed":
            self._look_for_a_merge(known.tender)
        self._issues.report_if_ended(issue)
        return issue.state == "open"

    def _look_for_a_merge(self, tender: str) -> None:
        """A merge closes the issue too, and must be reported first, or it would pass for a cancellation."""
        if known := self._pull_of.get(tender):
            self._pulls.read.discard(tender)
            self._pulls.look_at(known)
