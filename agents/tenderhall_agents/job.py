"""One run on this host, from an empty folder to a verdict."""

import logging
import threading
from pathlib import Path

from tenderhall_agents import prompting, waking
from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.checking import Check
from tenderhall_agents.config import Config
from tenderhall_agents.harnesses import HARNESSES
from tenderhall_agents.harnesses.harness import Attempt, Task
from tenderhall_agents.landing import land
from tenderhall_agents.link import Link
from tenderhall_agents.recording import Recorder
from tenderhall_agents.shell import Shell, Stopped, allowed
from tenderhall_agents.verdicts import Judgement, judge
from tenderhall_agents.workspaces.checkout import GitWorkspace
from tenderhall_agents.workspaces.folder import FolderWorkspace
from tenderhall_agents.workspaces.store import Store
from tenderhall_agents.workspaces.work import Work
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.wire.roster import Lease
from tenderhall_base.wire.runs import Findings, RunResult, Verdict

log = logging.getLogger(__name__)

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
        self._shell = Shell(lease.run.id, config.environment, variables, self.stop)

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
        reason = judgement.reason + (self._keep() if self._keep_workspace else "")
        attempt = self._attempt
        evidence = {"report": attempt.report, "stderr": attempt.stderr, "returncode": attempt.returncode}
        evidence |= {"reason": self.recorder.safe(reason), "check_output": judgement.check_output}
        return RunResult(
            runner=self._lease.run.runner,
            attempt=self._lease.run.attempt,
            verdict=judgement.verdict,
            findings=self._found.model_copy(
                update={**evidence, "denials": attempt.denials, "memories": self._memories}
            ),
            fault=attempt.fault,
        )

    def _work_and_judge(self) -> Judgement:
        tender, run = self._lease.tender, self._lease.run
        self.folder.mkdir(parents=True)
        check = None
        if tender.check:
            check = Check(tender.check, self._config.check_timeout, self.folder, self._shell, self.recorder)
            check.require_runnable()
        store = Store(self.folder, tender, run, self._config.environment) if tender.repo else None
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
            try:
                work = workspace.adopt(run.branch) if isinstance(workspace, GitWorkspace) else workspace.collect()
            except Invalid as error:
                return Judgement(Verdict.NO_CHANGE, str(error))
        else:
            self._have_agent_work(
                prompting.task_prompt(self._lease, workspace.protected, store.patch if store else None)
            )
            if self._attempt.fault:
                return Judgement(Verdict.PARKED, self._attempt.reason)
            work = self._collect(workspace)
        self._found = work.findings
        return judge(self._attempt, work, check, has_repo=bool(tender.repo))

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
        self._found.decision = self._attempt.decision
        return Judgement(Verdict.REVIEWED, f"Its decision: {self._attempt.decision or 'none that could be read'}.")

    def _have_agent_work(self, prompt: str) -> None:
        run = self._lease.run
        agent = AgentFolders(self._config.agents).load(run.agent)
        preamble, self._memories = waking.wake(self._config.memory_url, self._lease, self.recorder)
        prompt += prompting.memory_prompt(preamble)
        task = Task(
            agent=agent,
            system_prompt=self.recorder.without_secrets(prompting.system_prompt(agent)),
            prompt=self.recorder.without_secrets(prompt),
            check=self._lease.tender.check,
            is_review=run.kind == "review",
            budget_usd=run.limit_usd,
            budget_tokens=run.limit_tokens,
            hall_url=self._config.federation_url,
            memory_url=self._config.memory_url,
            token=self._lease.token,
            workspace=self._path,
            scratch=self.folder,
            shell=self._shell,
            recorder=self.recorder,
        )
        self.recorder.add("prompt", task.prompt)
        self._attempt = HARNESSES[agent.config.harness].work(task)

    def _collect(self, workspace: Workspace) -> Work:
        self._keep_workspace = True  # if collecting fails, the folder is the only copy
        work = workspace.collect()
        self._keep_workspace = workspace.holds_unstored_work
        return work

    def _keep(self) -> str:
        place = self._config.kept / self._lease.run.id
        try:
            place.parent.mkdir(exist_ok=True)
            self._path.rename(place)
        except OSError as error:
            return f"\nThe workspace could not be kept: {error}"
        return f"\nNot all of the work could be stored. The workspace is kept in {place}"
