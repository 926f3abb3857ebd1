"""The context of a run of any kind: its lease, its folder, its session and its gates."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.config import Config
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.gates.gatekeeper import Gatekeeper
from tenderhall_agents.gates.output_gate import OutputGate
from tenderhall_agents.gates.tool_gate import ToolGate
from tenderhall_agents.process.full_disk_wait import DiskWatch
from tenderhall_agents.process.spawner import Stopped
from tenderhall_agents.proof.judge import Judge, terms_of
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import preparation
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.run.site import Site
from tenderhall_agents.sandbox.shown_paths import user_home
from tenderhall_agents.session import Session
from tenderhall_agents.workspaces.bare_clone import PATCH_CHARS, BareClone
from tenderhall_base.errors import Conflict, Unavailable
from tenderhall_base.files_and_disk import remove_tree, write_bytes, write_text
from tenderhall_base.redaction import without_long_secrets
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.runs import MAX_FILE_BYTES, PATCH_IS_CUT, Findings
from tenderhall_base.wire.verdicts import Listed
from tenderhall_constitution.tool_effects import Place

T = TypeVar("T")

_RETRY_SECONDS = 0.5


class Context:
    def __init__(self, config: Config, lease: Lease, outbox: Path, client: FederationClient, disk: DiskWatch) -> None:
        self.was_disk_full = partial(disk.was_full_since, time.monotonic())
        if lease.tender.peer:  # The peer reads the report, so its agent gets no way to the hall or to memory.
            config = replace(config, federation_url="", memory_url="")
        self.config, self.lease, self.outbox, self.client = config, lease, outbox, client
        judged = lease.tender.last_attempt if lease.run.agent == HALL else None
        self._has_a_session = lease.run.kind in ("work", "review") or lease.run.continuation is not None
        self.session = Session(config.sessions if self._has_a_session else config.work, lease.run, lease.tender)
        worker = (judged or lease.run).agent
        self.site = Site(config, lease.run, lease.tender.repo, lease.project, worker, self.session.folder)
        self.steers: list[str] = []
        self.recorder, self.workspace = self.site.recorder, self.site.folder / "work"
        user, repo = user_home(config.environment).resolve(), lease.tender.repo
        own = self.workspace.resolve(), (self.site.folder / "tmp").resolve()
        checkout = Path(repo).resolve() if repo.startswith("/") else None
        place = Place(*own, user, config.home.resolve(), checkout, is_sandboxed=config.sandbox is not None)
        self.gates = Gatekeeper(lease, client, config.ollama, place, self.recorder, self.site.stop)
        self.tool_gate, self.output_gate = ToolGate(self.gates), OutputGate(self.gates)

    def open(self) -> None:
        self.site.open()
        if self._has_a_session:
            self.session.open()
            self._lay_out_attachments()

    def _lay_out_attachments(self) -> None:
        if attachments := self.lease.tender.attachments:
            remove_tree(folder := self.site.folder / "tmp" / "attachments")  # An earlier run may have left a link.
            folder.mkdir(parents=True)
            for each in attachments:
                (folder / Path(each.path).name).write_bytes(self.asking(partial(self.client.fetch_file, each.sha256)))

    def prepare(self) -> Prepared:
        """Sets the repository up and runs the baseline. If that fails, federation says whether this run may go on."""
        prepared = preparation.prepare(self.site, self.lease, self.site.clone(), self.session)
        if news := prepared.news(self.lease):
            news.failure = self.safe(news.failure)
            if not self.asking(partial(self.client.report_baseline, self.lease.run.id, news)):
                raise Stopped
        return prepared

    def asking(self, question: Callable[[], T]) -> T:
        """Waits for federation's answer. Raises Stopped if the run has ended meanwhile."""
        while True:
            try:
                return question()
            except Conflict:
                raise Stopped from None
            except Unavailable:
                if self.site.stop.wait(_RETRY_SECONDS):
                    raise Stopped from None

    def folder_judge(self) -> Judge:
        tender = self.lease.tender
        return Judge(terms_of(tender), self.site.checks(tender.check, None) if tender.check else None)

    def ending(self, attempt: Attempt) -> Judgement | None:
        """Returns None if the agent ended normally, so that its work decides the verdict."""
        return Judgement(attempt.verdict, attempt.reason) if attempt.verdict else self.output_gate.prohibition

    def with_patch(self, made: Findings, clone: BareClone, earlier: str = "") -> Findings:
        """Federation cannot reach the repository, so it is sent the diffs that the web pages show."""
        if not made.commit:
            return made
        own = self._filed(clone.patch(Findings(base=earlier, commit=made.commit))) if earlier else None
        exact = self._filed_exactly(made, clone) if self.lease.tender.peer else None
        return made.model_copy(update={"patch": self._filed(clone.patch(made)), "own_patch": own, "exact_patch": exact})

    def _filed_exactly(self, made: Findings, clone: BareClone) -> str | None:
        """Stores the patch that a peer gets. One that is too large is left out, since a part of it is of no use."""
        options = ("-r", "-p", "--binary", "--full-index", "--no-renames")
        with clone.git.spooled("diff-tree", *options, made.base, made.commit) as output:
            content = output.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            return None
        sha256 = hashlib.sha256(content).hexdigest()
        write_bytes(self.outbox / sha256, [content])
        return sha256

    def _filed(self, patch: str) -> str:
        content = self.recorder.without_secrets(patch)
        if len(content) > PATCH_CHARS:
            content = content[:PATCH_CHARS].rpartition("\n")[0] + f"\n{PATCH_IS_CUT}"
        sha256 = hashlib.sha256(content.encode()).hexdigest()
        write_text(self.outbox / sha256, content)
        return sha256

    def safe(self, text: str) -> str:
        return self.recorder.safe(without_long_secrets(text))

    def evidence(self, found: Judgement, made: Findings) -> Findings:
        """Joins a judgement to the work that it is about, with no secret in either."""
        if proof := found.proof:
            proof.summary = self.safe(proof.summary)
            for listed in (value for _, value in proof if isinstance(value, Listed)):
                listed.names = [self.safe(name) for name in listed.names]
        texts = {"reason": self.safe(found.reason), "check_output": self.safe(found.check_output)}
        return made.model_copy(update={**texts, "checked": found.checked, "hold": found.hold, "proof": proof})
