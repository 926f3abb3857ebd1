"""The part of a poll that is about pull requests: pushing work to them, and reading what has become of them."""

import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tenderhall_agents.config import Config
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.forge import feedback, publishing
from tenderhall_agents.forge.errors import Denied, Missing, Refusal
from tenderhall_agents.forge.protocol import Check, Forge, Pull
from tenderhall_agents.forge.publishing import Clash, Publisher
from tenderhall_agents.forge.remote import Remote, telling_outages
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clip
from tenderhall_base.wire.common import MAX_NAME
from tenderhall_base.wire.forge import LIVE
from tenderhall_base.wire.forge_orders import Feedback, KnownPullRequest, PullRequestNews, Withdrawal
from tenderhall_base.wire.tenders import Status, Tender

_ON_A_CLASH = "Your folder has their commits, with git's markers at any conflict. Keep both, and leave no marker."


@dataclass
class PullRequestPoll:
    forge: Forge
    config: Config
    client: FederationClient
    stopping: threading.Event
    remote: Callable[[], Remote]
    may_write: Callable[[str], bool]
    settled: set[str]
    read: set[str] = field(default_factory=set)  # The pull requests of these tenders were read in this poll.

    def push(self, tender: Tender) -> None:
        assert tender.pull_request
        with self._reporting(known := KnownPullRequest(**dict(tender.pull_request), tender=tender.id)) as news:
            pull = self._current(known)
            if pull.is_open if pull else not known.number:
                pull = self._publish(tender, known, pull, news)
            self._read(known, pull, news)

    def _publish(
        self, tender: Tender, known: KnownPullRequest, pull: Pull | None, news: PullRequestNews
    ) -> Pull | None:
        config, work = self.config, tender.work
        assert work
        with tempfile.TemporaryDirectory(prefix="forge-", dir=config.work) as folder:
            clone = BareClone(Path(folder), tender.repo, work, config.mirrors, config.environment, self.stopping)
            try:
                pull = Publisher(self.forge, self.remote(), clone, tender, known, work).publish(pull)
            except Clash as clash:
                if pull is None:
                    raise Refusal(str(clash)) from None
                news.feedback = [Feedback(key=f"clash/{work.id}", text=f"{clash} {_ON_A_CLASH}", is_a_clash=True)]
            else:
                news.pushed, news.is_draft = work.id, tender.status == Status.REVIEW
        return pull

    def withdraw(self, withdrawal: Withdrawal) -> None:
        with self._reporting(withdrawal) as news:
            news.state, pull = "withdrawn", self._current(withdrawal)
            if pull and pull.merged:
                self._read(withdrawal, pull, news)
            elif pull and pull.is_open:
                news.url = pull.url
                publishing.withdraw(self.forge, pull, withdrawal.reason)

    def look_at(self, known: KnownPullRequest) -> None:
        if known.tender not in self.read:
            with self._reporting(known) as news:
                self._read(known, self._current(known), news)

    def look_at_checks(self, known: KnownPullRequest) -> None:
        """Reads the rest of the pull request only if there is something new to tell."""
        try:
            has_failed = any(each.has_failed for each in self._checks(known.head))
            has_news = has_failed and f"checks/{known.head}" not in known.heard
        except Refusal:
            has_news = not known.problem
        if has_news:
            self.look_at(known)

    @contextlib.contextmanager
    def _reporting(self, known: KnownPullRequest) -> Iterator[PullRequestNews]:
        """A refusal is this pull request's problem, and holds up no other."""
        news = PullRequestNews(tender=known.tender, branch=known.branch, state="unread")
        try:
            with telling_outages():
                yield news
        except (Refusal, Invalid) as error:
            news.problem = clip(str(error), 4_000)
        self.read.add(known.tender)
        self.client.report_pull_request(news)

    def _checks(self, commit: str) -> list[Check]:
        checks = self.forge.checks(commit)
        has_ended = bool(checks) and not any(each.is_running for each in checks)
        (self.settled.add if has_ended else self.settled.discard)(commit)
        return checks

    def _current(self, known: KnownPullRequest) -> Pull | None:
        if not known.number:  # An earlier poll may have opened it, and ended before its report.
            return self.forge.pull_from(known.branch, known.base)
        try:
            pull = self.forge.pull(known.number)
        except Missing:
            self.forge.require_access()  # A forge also says "not found" when the token has lost the repository.
            return None
        return pull if pull.key == known.key else None

    def _read(self, known: KnownPullRequest, pull: Pull | None, news: PullRequestNews) -> None:
        if pull is None:
            news.state = "gone" if known.number else "unread"
            return
        news.state = "open" if pull.is_open else "merged" if pull.merged else "closed"
        news.key, news.number, news.url, news.into = pull.key, pull.number, pull.url, pull.base
        if pull.merged:
            self._read_merged(known, pull, news)
        elif pull.is_open and known.state in LIVE:
            self._read_open(known, pull, news)

    def _read_merged(self, known: KnownPullRequest, pull: Pull, news: PullRequestNews) -> None:
        news.merged = news.parent = pull.merged
        remote = self.remote()
        remote.fetch(pull.base)
        if remote.repository.git.has(f"{pull.merged}^"):
            news.parent = remote.repository.commit(f"{pull.merged}^")
        if pull.head != known.head:  # The report of the last push may have been lost.
            news.pushed = remote.last_run_in(pull)[:MAX_NAME].partition("\n")[0]

    def _read_open(self, known: KnownPullRequest, pull: Pull, news: PullRequestNews) -> None:
        head = known.head
        # Just after a push, the forge may still name the commit before it.
        if news.pushed or news.feedback or pull.head != head:
            remote = self.remote()
            head, tip = remote.fetch(known.branch), remote.fetch(pull.base)
            if not (head and tip):  # The forge is about to close it.
                return
            news.head, news.fork = head, remote.repository.git("merge-base", head, tip)
        try:
            news.feedback += feedback.from_checks(self.forge, head, self._checks(head), known.heard)
        except Denied as error:
            news.problem = f"Its CI is not followed, since the token may not read checks: {error}"
        news.feedback += feedback.from_comments(self.forge, pull.number, known.heard, self.may_write)
