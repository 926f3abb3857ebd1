"""One run on this host, from an empty folder to a verdict."""

import hashlib
import logging
import os
import threading
from dataclasses import replace
from pathlib import Path

from tenderhall_agents import prompting, teamwork, waking
from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.checking import Check
from tenderhall_agents.config import Config
from tenderhall_agents.disk_watch import await_room
from tenderhall_agents.gating import inputs
from tenderhall_agents.gating.gatekeeper import Gatekeeper
from tenderhall_agents.gating.outputs import OutputGate
from tenderhall_agents.gating.tools import ToolGate
from tenderhall_agents.harnesses import harness_for
from tenderhall_agents.harnesses.harness import Attempt, Task
from tenderhall_agents.landing import land
from tenderhall_agents.link import Link
from tenderhall_agents.recording import Recorder
from tenderhall_agents.sandbox.bubblewrap import Sandbox
from tenderhall_agents.shell import Shell, Stopped, allowed
from tenderhall_agents.verdicts import Judgement, judge
from tenderhall_agents.workspaces.checkout import GitWorkspace
from tenderhall_agents.workspaces.folder import FolderWorkspace
from tenderhall_agents.workspaces.store import Store
from tenderhall_agents.workspaces.work import Work
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.files import write_text
from tenderhall_base.scrubbing import without_long_secrets
from tenderhall_base.wire.gates import HOLDS
from tenderhall_base.wire.roster import Lease
from tenderhall_base.wire.runs import PATCH_IS_CUT, Findings, RunResult, Verdict
from tenderhall_constitution import offices
from tenderhall_constitution.acts import Place

log = logging.getLogger(__name__)

_PATCH_CHARS = 1_000_000
_FOR_WANT_OF_AN_ANSWER = (Verdict.CHECK_FAILED, Verdict.NO_CHANGE)

Workspace = GitWorkspace | FolderWorkspace


class Job:
    def __init__(self, config: Config, lease: Lease, outbox: Path, link: Link) -> None:
        self.stop = threading.Event()
        self.recorder = Recorder(config.environment)
        self.folder = config.work / lease.run.id
        self._path = self.folder / "work"
        self._config, self._lease, self._outbox, self._link = config, lease, outbox, link
        self._attempt, self._found = Attempt(), Findings()
        self._keep_workspace = False
        self._memories: list[str] = []
        variables = {
            **allowed(config.environment, config.shared_variables),
            "TENDERHALL_TENDER": lease.tender.id,
            "TENDERHALL_AGENT": lease.run.agent,
            "TENDERHALL_ATTEMPT": str(lease.run.attempt),
            "GIT_CEILING_DIRECTORIES": str(config.work),  # the home may itself be inside a repository
        }
        readable = config.agents / lease.run.agent, lease.tender.repo
        sandbox = Sandbox(config.sandbox, self.folder, self.folder / "store.git", readable) if config.sandbox else None
        self._shell = Shell(lease.run.id, config.environment, variables, self.stop, sandbox)
        self._keeper = Gatekeeper(lease, link, config.ollama, self._place(), self.recorder, self.stop)
        self._tool_gate, self._output_gate = ToolGate(self._keeper), OutputGate(self._keeper)

    def _place(self) -> Place:
        user, repo = self._config.environment.get("HOME") or "/nonexistent", self._lease.tender.repo
        folders: list[str | Path] = [
            self._path,
            self.folder / "tmp",
            user,
            self._config.home,
            *[repo] * repo.startswith("/"),
        ]
        return Place(*(Path(os.path.realpath(folder)) for folder in folders))

    def perform(self) -> RunResult:
        try:
            judgement = self._work_and_judge()
        except Stopped:
            judgement, self._keep_workspace = Judgement(Verdict.LOST, "its runner was stopped"), False
        except (HallError, OSError) as error:
            judgement = Judgement(Verdict.ERROR, str(error))
        except Exception as error:
            log.exception("run %s broke", self._lease.run.id)
            judgement = Judgement(Verdict.ERROR, f"the runner broke ({error!r}); `tenderhall logs runner` has more")
        judgement = self._output_gate.applied_to(judgement, self._attempt)
        reason = judgement.reason + (self._keep() if self._keep_workspace else "")
        attempt = self._attempt
        texts = {"report": attempt.report, "stderr": attempt.stderr, "check_output": judgement.check_output}
        evidence = {
            **{
                name: self.recorder.safe(without_long_secrets(text))
                for name, text in {**texts, "reason": reason}.items()
            },
            "returncode": attempt.returncode,
            "denials": attempt.denials,
            "memories": self._memories,
            "checked": judgement.checked,
            "hold": "override" if judgement.verdict == Verdict.REFUSED else judgement.hold,
            "telemetry": self._keeper.telemetry,
        }
        return RunResult(
            runner=self._lease.run.runner,
            attempt=self._lease.run.attempt,
            verdict=judgement.verdict,
            findings=self._found.model_copy(update=evidence),
            fault=attempt.fault,
        )

    def _work_and_judge(self) -> Judgement:
        tender, run = self._lease.tender, self._lease.run
        if run.kind == "work" and (ruling := inputs.on_tender(self._keeper)) and not ruling.passes:
            return Judgement(Verdict.BLOCKED, ruling.account, hold=HOLDS[ruling.verdict])
        await_room(self._config.home, self.stop)  # the hall may not have heard yet that this runner has none
        self.folder.mkdir(parents=True)
        check = None
        if tender.check:
            check = Check(tender.check, self._config.check_timeout, self.folder, self._shell, self.recorder)
            check.require_runnable()
        store = None
        if tender.repo:
            store = Store(self.folder, tender, run, self._config.mirrors, self._config.environment, self.stop)
        if run.kind == "merge" and store:
            judgement, self._found = land(store, tender, self._lease.earlier, run.branch, check)
            return judgement
        if run.kind == "review":
            return self._review(store)
        workspace: Workspace = (
            GitWorkspace(self._path, store, tender, self._lease.earlier)
            if store
            else FolderWorkspace(self._path, self._outbox)
        )
        if run.kind == "check":
            self._attempt = Attempt(report=run.report, is_structured=True)
            screen = self._output_gate.lets_out
            try:
                work = (
                    workspace.adopt(run.branch, screen)
                    if isinstance(workspace, GitWorkspace)
                    else workspace.collect(screen)
                )
            except Invalid as error:
                return Judgement(Verdict.NO_CHANGE, str(error))
        else:
            handed = teamwork.hand_over(self._lease, workspace, self._link.fetch_file)
            self._have_agent_work(
                prompting.task_prompt(self._lease, workspace.protected, store.patch if store else None, handed)
            )
            if self._attempt.fault:
                return Judgement(Verdict.PARKED, self._attempt.reason)
            work = self._collect(workspace)
        self._found = work.findings
        if store and work.findings.commit:
            self._keep_patch(store.patch(work.findings))
        if not self._attempt.verdict and (prohibition := self._output_gate.prohibition):
            return prohibition
        found = judge(self._attempt, work, check, has_repo=bool(tender.repo))
        if self._tool_gate.unanswered and found.verdict in _FOR_WANT_OF_AN_ANSWER:
            return replace(found, verdict=Verdict.BLOCKED, reason=f"{self._tool_gate.unanswered} {found.reason}")
        return found

    def _review(self, store: Store | None) -> Judgement:
        """The reviewer gets a copy of the work. Whatever it changes there is thrown away."""
        tender = self._lease.tender
        work = tender.work
        if store:
            commit = work and (work.commit or work.base)
            store.check_out(store.repository.commit(commit or tender.base or "HEAD"), self._path)
        else:
            FolderWorkspace(self._path, self._outbox).restore(work.files if work else [], self._link.fetch_file)
        self._have_agent_work(
            prompting.review_prompt(tender, store.patch(work) if store and work and work.commit else "")
        )
        if self._attempt.verdict:
            return Judgement(self._attempt.verdict, self._attempt.reason)
        if prohibition := self._output_gate.prohibition:
            return prohibition
        self._found.decision = self._attempt.decision
        return Judgement(Verdict.REVIEWED, f"Its decision: {self._attempt.decision or 'none that could be read'}.")

    def _have_agent_work(self, prompt: str) -> None:
        run = self._lease.run
        agent = AgentFolders(self._config.agents).load(run.agent)
        recalled = waking.wake(self._config.memory_url, self._lease, self.recorder)
        preamble, self._memories = inputs.on_memories(self._keeper, *recalled)
        prompt += prompting.senses_prompt(self._lease) + prompting.memory_prompt(preamble)
        charter = self._keeper.charter
        task = Task(
            agent=agent,
            system_prompt=self.recorder.without_secrets(prompting.system_prompt(agent, charter)),
            prompt=self.recorder.without_secrets(prompt),
            check=self._lease.tender.check,
            is_review=run.kind == "review",
            models=offices.models_of(charter, agent.name, agent.config.model),
            budget_usd=run.limit_usd,
            budget_tokens=run.limit_tokens,
            hall_url=self._config.federation_url,
            memory_url=self._config.memory_url,
            token=self._lease.token,
            workspace=self._path,
            scratch=self.folder,
            shell=self._shell,
            recorder=self.recorder,
            unreadable=charter.authority.unreadable,
            gate=self._tool_gate,
            telemetry=self._keeper.telemetry,
            model_settings=self._config.models,
        )
        self.recorder.add("system", task.system_prompt)
        self.recorder.add("prompt", task.prompt, prompting.sources(self._lease, self._memories))
        self._attempt = harness_for(agent.config).work(task)
        if not self._attempt.fault:
            self._output_gate.take_report(self._attempt)

    def _collect(self, workspace: Workspace) -> Work:
        self._keep_workspace = True  # if collecting fails, the folder is the only copy
        work = workspace.collect(self._output_gate.lets_out)
        self._keep_workspace = workspace.holds_unstored_work
        return work

    def _keep_patch(self, patch: str) -> None:
        """Federation cannot reach the repository, so it is sent what the web pages show."""
        content = self.recorder.without_secrets(patch)
        if len(content) > _PATCH_CHARS:
            content = content[:_PATCH_CHARS].rpartition("\n")[0] + f"\n{PATCH_IS_CUT}"
        sha256 = hashlib.sha256(content.encode()).hexdigest()
        write_text(self._outbox / sha256, content)
        self._found.patch = sha256

    def _keep(self) -> str:
        place = self._config.kept / self._lease.run.id
        try:
            place.parent.mkdir(exist_ok=True)
            self._path.rename(place).touch()  # retention counts from now
        except OSError as error:
            return f"\nThe workspace could not be kept: {error}"
        return f"\nNot all of the work could be stored. The workspace is kept in {place}"
