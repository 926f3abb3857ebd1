"""One run on this host, from an empty folder to a verdict."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.config import Config
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.gates import input_gate
from tenderhall_agents.gates.gatekeeper import Gatekeeper
from tenderhall_agents.gates.output_gate import OutputGate
from tenderhall_agents.gates.tool_gate import ToolGate
from tenderhall_agents.harnesses import harness_for
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.process import socket_server
from tenderhall_agents.process.disk import await_room
from tenderhall_agents.process.spawner import Stopped
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.proof import run_check, verdicts
from tenderhall_agents.proof.judge import Judge, terms_of
from tenderhall_agents.proof.run_check import RunCheck
from tenderhall_agents.proof.verdicts import Circumstances, Judgement
from tenderhall_agents.run import memory, preparation, prompts, recheck, teamwork
from tenderhall_agents.run.merge import land
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.run.site import Site
from tenderhall_agents.workspaces.bare_clone import PATCH_CHARS, BareClone
from tenderhall_agents.workspaces.checkout import GitWorkspace
from tenderhall_agents.workspaces.folder import FolderWorkspace
from tenderhall_agents.workspaces.tree import Tree
from tenderhall_agents.workspaces.work import Work
from tenderhall_base.errors import Conflict, HallError, Invalid, Unavailable
from tenderhall_base.files import write_text
from tenderhall_base.redaction import without_long_secrets
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.gates import HOLDS
from tenderhall_base.wire.runs import PATCH_IS_CUT, Findings, Rejudged, RunResult
from tenderhall_base.wire.verdicts import Listed, Verdict
from tenderhall_constitution import roles
from tenderhall_constitution.tool_effects import Place

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


class Job:
    def __init__(self, config: Config, lease: Lease, outbox: Path, client: FederationClient) -> None:
        self.site = Site(config, lease.run, lease.tender.repo, lease.project)
        self.stop, self.recorder = self.site.stop, self.site.recorder
        self._path = self.site.folder / "work"
        self._config, self._lease, self._outbox, self._client = config, lease, outbox, client
        self._attempt, self._found = Attempt(), Findings()
        self._rejudged: list[Rejudged] = []
        self._workspace: GitWorkspace | None = None
        self._keep_workspace = False
        self._memories: list[str] = []
        self._gates = Gatekeeper(lease, client, config.ollama, self._place(), self.recorder, self.stop)
        self._tool_gate, self._output_gate = ToolGate(self._gates), OutputGate(self._gates)

    def _place(self) -> Place:
        user, repo = self._config.environment.get("HOME") or "/nonexistent", self._lease.tender.repo
        folders: list[str | Path] = [self._path, self.site.folder / "tmp", user, self._config.home]
        if repo.startswith("/"):
            folders.append(repo)
        return Place(*(Path(os.path.realpath(folder)) for folder in folders))

    def perform(self, was_disk_full: Callable[[], bool]) -> RunResult:
        try:
            found = self._carry_out()
        except Stopped:
            found, self._keep_workspace = Judgement(Verdict.LOST, "its runner was stopped"), False
        except (HallError, OSError) as error:
            found = Judgement(Verdict.ERROR, str(error))
        except Exception as error:
            log.exception("run %s broke", self._lease.run.id)
            found = Judgement(Verdict.ERROR, f"the runner broke ({error!r}); `tenderhall logs runner` has more")
        attempt = self._attempt
        found = verdicts.final(found, self._circumstances(was_disk_full=was_disk_full()))
        found = self._output_gate.withholding(found, attempt)
        if self._keep_workspace:
            found = replace(found, reason=found.reason + self._keep())
        own = {
            "report": self._safe(attempt.report),
            "stderr": self._safe(attempt.stderr),
            "returncode": attempt.returncode,
            "denials": attempt.denials,
            "memories": self._memories,
            "telemetry": self._gates.telemetry,
        }
        return RunResult(
            runner=self._lease.run.runner,
            attempt=self._lease.run.attempt,
            verdict=found.verdict,
            findings=self._evidence(found, self._found).model_copy(update=own),
            fault=attempt.fault,
            rejudged=self._rejudged if found.verdict == Verdict.REVIEWED else [],
        )

    def _circumstances(self, *, was_disk_full: bool) -> Circumstances:
        attempt, doubts = self._attempt, self._output_gate.doubts
        return Circumstances(attempt.report, attempt.is_structured, self._tool_gate.unanswered, doubts, was_disk_full)

    def _safe(self, text: str) -> str:
        return self.recorder.safe(without_long_secrets(text))

    def _evidence(self, found: Judgement, made: Findings) -> Findings:
        if proof := found.proof:
            proof.summary = self._safe(proof.summary)
            for listed in (value for _, value in proof if isinstance(value, Listed)):
                listed.names = [self._safe(name) for name in listed.names]
        texts = {"reason": self._safe(found.reason), "check_output": self._safe(found.check_output)}
        return made.model_copy(update={**texts, "checked": found.checked, "hold": found.hold, "proof": proof})

    def _carry_out(self) -> Judgement:
        tender, run = self._lease.tender, self._lease.run
        if run.kind == "work" and (ruling := input_gate.on_tender(self._gates)) and not ruling.passes:
            return Judgement(Verdict.BLOCKED, ruling.account, hold=HOLDS[ruling.verdict])
        await_room(self._config.home, self.stop)  # the hall may not have heard yet that this runner has none
        self.site.folder.mkdir(parents=True)
        clone = self.site.clone() if tender.repo else None
        if run.kind == "review":
            return self._review(clone)
        if clone is None:
            return self._in_a_folder()
        if run.kind == "merge":
            found, self._found = land(self.site, self._lease, clone)
            return found
        prepared = preparation.prepare(self.site, self._lease, clone)
        self._await_leave(prepared)
        if run.kind == "recheck":
            for earlier in tender.recheckable:
                self._note_rejudged(earlier.id, *recheck.of_commit(self.site, prepared, earlier), clone)
            return Judgement(Verdict.REVIEWED, "")
        return self._in_a_repository(prepared)

    def _await_leave(self, prepared: Prepared) -> None:
        """The hall lets only one tender at a time try a check that fails on the base."""
        while news := prepared.news(self._lease):
            news.failure = self._safe(news.failure)
            try:
                if self._client.report_baseline(self._lease.run.id, news):
                    return
                raise Stopped
            except Conflict:
                raise Stopped from None
            except Unavailable:
                if self.stop.wait(_RETRY_SECONDS):
                    raise Stopped from None

    def _in_a_repository(self, prepared: Prepared) -> Judgement:
        run, setup, judge = self._lease.run, prepared.setup, prepared.judge
        workspace = self._workspace = prepared.workspace(self.site)
        if run.kind == "check":
            self._attempt = Attempt(report=run.report, is_structured=True)
            try:
                work = workspace.adopt(run.branch, self._output_gate.lets_out)
            except Invalid as error:
                return Judgement(Verdict.NO_CHANGE, str(error))
        else:
            handed = teamwork.hand_over(self._lease, workspace, self._client.fetch_file)
            workspace.note_installed(
                preparation.make_ready(self.site, setup, workspace.tree, workspace.start, setup.base)
            )
            lease = self._lease.model_copy(update={"tender": prepared.tender})
            prompt = prompts.task_prompt(lease, handed, prepared)
            with self._answering(lambda: judge.of_commit(workspace.collect(lambda _: True), "")):
                self._have_agent_work(prompt, prepared.tender.check, setup)
            if self._attempt.fault:
                return Judgement(Verdict.PARKED, self._attempt.reason)
            self._keep_workspace = True  # If collecting fails, the folder is the only copy.
            work = workspace.collect(self._output_gate.lets_out)
        self._found = self._with_patch(workspace.publish(work), setup.clone)
        self._keep_workspace = bool(work.findings.unstored) and run.kind == "work"
        place, is_set_aside = self._config.kept / run.id, False
        if run.kind == "work" and not self._keep_workspace:
            is_set_aside = bool(work.left_out) and workspace.set_aside(work.left_out, place)
            if judge.checks:
                judge.checks.take_over(workspace.tree)
        found = self._ending() or judge.of_commit(work, self._attempt.report)
        return replace(found, reason=f"{found.reason}\nWhat was left out is kept in {place}") if is_set_aside else found

    def _in_a_folder(self) -> Judgement:
        tender, run = self._lease.tender, self._lease.run
        judge = Judge(terms_of(tender), self.site.checks(tender.check, None) if tender.check else None)
        if run.kind == "recheck":
            for earlier in tender.recheckable:
                self._note_rejudged(earlier.id, *recheck.of_files(self.site, judge, earlier, self._client.fetch_file))
            return Judgement(Verdict.REVIEWED, "")
        workspace = FolderWorkspace(self._path, self._outbox)
        if run.kind == "check":
            self._attempt = Attempt(report=run.report, is_structured=True)
        else:
            prompt = prompts.task_prompt(
                self._lease, teamwork.hand_over(self._lease, workspace, self._client.fetch_file)
            )
            with self._answering(lambda: judge.of_files(Work(Findings(), changed=True), "", workspace.copy_to)):
                self._have_agent_work(prompt, tender.check, None)
            if self._attempt.fault:
                return Judgement(Verdict.PARKED, self._attempt.reason)
        self._keep_workspace = True  # If collecting fails, the folder is the only copy.
        work = workspace.collect(self._output_gate.lets_out)
        self._found, self._keep_workspace = work.findings, bool(work.findings.unstored)
        return self._ending() or judge.of_files(work, self._attempt.report, workspace.copy_to)

    def _ending(self) -> Judgement | None:
        """None if the run ended normally, and so is judged by its work."""
        if self._attempt.verdict:
            return Judgement(self._attempt.verdict, self._attempt.reason)
        return self._output_gate.prohibition

    def _answering(self, judge_now: Callable[[], Judgement]) -> contextlib.AbstractContextManager[None]:
        """While the agent works, `run-check --verdict` is answered."""

        def answer(_: bytes) -> str:
            try:
                return run_check.told(judge_now())
            except (HallError, OSError) as error:
                return f"There is no verdict: {error}"

        return socket_server.serving_in_turn(self.site.folder / run_check.SOCKET, answer)

    def _note_rejudged(self, run: str, found: Judgement, made: Findings, clone: BareClone | None = None) -> None:
        findings = self._evidence(found, self._with_patch(made, clone) if clone else made)
        self._rejudged.append(Rejudged(run=run, verdict=found.verdict, findings=findings))

    def _review(self, clone: BareClone | None) -> Judgement:
        """The reviewer gets a copy of the work. Whatever it changes there is thrown away."""
        tender, setup = self._lease.tender, None
        work = tender.work
        if clone:
            commit = clone.repository.commit((work and (work.commit or work.base)) or tender.base or "HEAD")
            setup = preparation.setup_as_proven(self.site, self._lease, clone, (work and work.base) or commit)
            preparation.make_ready(self.site, setup, Tree(clone, self._path), commit)
        else:
            FolderWorkspace(self._path, self._outbox).restore(work.files if work else [], self._client.fetch_file)
        patch = clone.patch(work) if clone and work and work.commit else ""
        self._have_agent_work(prompts.review_prompt(tender, patch), tender.check, setup)
        if ending := self._ending():
            return ending
        self._found.decision = self._attempt.decision
        return Judgement(Verdict.REVIEWED, f"Its decision: {self._attempt.decision or 'none that could be read'}.")

    def _have_agent_work(self, prompt: str, check: str, setup: Setup | None) -> None:
        run = self._lease.run
        agent = AgentFolders(self._config.agents).load(run.agent)
        recalled = memory.wake(self._config.memory_url, self._lease, self.recorder)
        preamble, self._memories = input_gate.on_memories(self._gates, *recalled)
        prompt += prompts.senses_prompt(self._lease) + prompts.memory_prompt(preamble)
        charter, folder = self._gates.charter, self._path / (setup.folder if setup else "")
        task = Task(
            agent=agent,
            system_prompt=self.recorder.without_secrets(prompts.system_prompt(agent, charter)),
            prompt=self.recorder.without_secrets(prompt),
            check=RunCheck(check, folder, self._config.check_timeout) if check else None,
            is_review=run.kind == "review",
            models=roles.models_of(charter, agent.name, agent.config.model),
            budget_usd=run.limit_usd,
            budget_tokens=run.limit_tokens,
            hall_url=self._config.federation_url,
            memory_url=self._config.memory_url,
            token=self._lease.token,
            workspace=self._path,
            scratch=self.site.folder,
            spawner=self.site.spawner,
            recorder=self.recorder,
            unreadable=charter.authority.unreadable,
            gate=self._tool_gate,
            telemetry=self._gates.telemetry,
            model_settings=self._config.models,
            project_variables=setup.variables(self._path, check) if setup else {},
        )
        self.recorder.add("system", task.system_prompt)
        self.recorder.add("prompt", task.prompt, prompts.sources(self._lease, self._memories))
        self._attempt = harness_for(agent.config).work(task)
        if not self._attempt.fault:
            self._output_gate.take_report(self._attempt)

    def _with_patch(self, made: Findings, clone: BareClone) -> Findings:
        """Federation cannot reach the repository, so it is sent what the web pages show."""
        if not made.commit:
            return made
        content = self.recorder.without_secrets(clone.patch(made))
        if len(content) > PATCH_CHARS:
            content = content[:PATCH_CHARS].rpartition("\n")[0] + f"\n{PATCH_IS_CUT}"
        sha256 = hashlib.sha256(content.encode()).hexdigest()
        write_text(self._outbox / sha256, content)
        return made.model_copy(update={"patch": sha256})

    def _keep(self) -> str:
        place = self._config.kept / self._lease.run.id
        try:
            place.parent.mkdir(exist_ok=True)
            if self._workspace:
                self._workspace.detach()
            self._path.rename(place).touch()  # retention counts from now
        except OSError as error:
            return f"\nThe workspace could not be kept: {error}"
        return f"\nNot all of the work could be stored. The workspace is kept in {place}"
