"""The part of a poll that is about pull requests: pushing work to them, and reading what has become of them."""

import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tenderhall_agents.config import Config
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.forge import feedback, publishing
from tenderhall_agents.forge.errors import Denied, Missing, Refusal
from tenderhall_agents.forge.protocol import Check, Forge, Pull
from tenderhall_agents.forge.publishing import Clash, Publisher
from tenderhall_agents.forge.remote import Remote
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clip
from tenderhall_base.wire.forge_orders import Feedback, KnownPullRequest, PullRequestNews, Withdrawal
from tenderhall_base.wire.tenders import Status, Tender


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
        assert tender.pull_request and tender.work
        known = KnownPullRequest(**dict(tender.pull_request), tender=tender.id)
        news = PullRequestNews(tender=tender.id, branch=known.branch, state="open" if known.number else "unopened")
        try:
            # The last poll may have opened it, and ended before its report.
            pull = self._current(known) if known.number else self.forge.pull_from(known.branch, known.base)
            if (pull and pull.is_open) or not (pull or known.number):
                with tempfile.TemporaryDirectory(prefix="forge-", dir=self.config.work) as folder:
                    config = self.config
                    clone = BareClone(
                        Path(folder), tender.repo, tender.work, config.mirrors, config.environment, self.stopping
                    )
                    pull = Publisher(self.forge, self.remote(), clone, tender, known, tender.work).publish(pull)
                news.pushed, news.is_draft = tender.work.id, tender.status == Status.REVIEW
        except Clash as clash:
            advice = (
                "Your folder has their commits, with git's markers at any conflict. Keep both, and leave no marker."
            )
            news.feedback = [Feedback(key=f"clash/{tender.work.id}", text=f"{clash} {advice}", is_a_clash=True)]
        except (Refusal, Invalid) as error:
            news.problem = clip(str(error), 4_000)
            self.client.report_pull_request(news)
            return
        self._report(known, pull, news)

    def withdraw(self, withdrawal: Withdrawal) -> None:
        publishing.withdraw(self.forge, withdrawal)
        news = PullRequestNews(tender=withdrawal.tender, branch=withdrawal.branch, state="withdrawn")
        self.client.report_pull_request(news)

    def look_at(self, known: KnownPullRequest) -> None:
        if known.number and known.tender not in self.read:
            news = PullRequestNews(tender=known.tender, branch=known.branch, state="open")
            self._report(known, self._current(known), news)

    def look_at_checks(self, known: KnownPullRequest) -> None:
        """Reads the rest of the pull request only if a check has failed."""
        try:
            checks = self._checks(known.head)
        except Missing:
            return self.look_at(known)
        if any(each.has_failed for each in checks) and f"checks/{known.head}" not in known.heard:
            self.look_at(known)
        return None

    def _checks(self, commit: str) -> list[Check]:
        checks = self.forge.checks(commit)
        has_ended = bool(checks) and not any(each.is_running for each in checks)
        (self.settled.add if has_ended else self.settled.discard)(commit)
        return checks

    def _current(self, known: KnownPullRequest) -> Pull | None:
        try:
            pull = self.forge.pull(known.number)
        except Missing:
            self.forge.require_access()  # A forge also says "not found" when the token has lost the repository.
            return None
        return pull if pull.key == known.key else None

    def _report(self, known: KnownPullRequest, pull: Pull | None, news: PullRequestNews) -> None:
        self.read.add(known.tender)
        if pull is None:
            news.state = "gone"
        else:
            news.state = "open" if pull.is_open else "merged" if pull.merged else "closed"
            news.key, news.number, news.url, news.into = pull.key, pull.number, pull.url, pull.base
        if pull and pull.merged:
            remote = self.remote()
            remote.fetch(pull.base)
            git, news.merged = remote.repository.git, pull.merged
            news.parent = git("rev-parse", f"{pull.merged}^") if git.has(f"{pull.merged}^") else pull.merged
        elif pull and pull.is_open and known.state in ("queued", "open"):
            self._read_open(known, pull, news)
        self.client.report_pull_request(news)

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
            news.feedback += feedback.from_comments(self.forge, pull.number, known.heard, self.may_write)
        except Denied as error:
            news.problem = f"Its comments and checks cannot be followed: {error}"
