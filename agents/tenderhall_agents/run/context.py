"""The context of a run of any kind: its lease, its folder, its gates and its agent."""

import hashlib
from pathlib import Path

from tenderhall_agents.agent_settings import Agent, AgentFolders
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.config import Config
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.gates import input_gate
from tenderhall_agents.gates.gatekeeper import Gatekeeper
from tenderhall_agents.gates.output_gate import OutputGate
from tenderhall_agents.gates.tool_gate import ToolGate
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.process.spawner import Spawner, Stopped
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.proof.judge import Judge, terms_of
from tenderhall_agents.proof.run_check_command import RunCheck
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import access, memory, preparation, prompt_inputs
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.run.result import failure
from tenderhall_agents.run.site import Site
from tenderhall_agents.sandbox.shown_paths import user_home
from tenderhall_agents.workspaces.bare_clone import PATCH_CHARS, BareClone
from tenderhall_base.errors import Conflict, Unavailable
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.redaction import without_long_secrets
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.projects import Access
from tenderhall_base.wire.runs import PATCH_IS_CUT, Findings
from tenderhall_base.wire.verdicts import Listed
from tenderhall_constitution import roles
from tenderhall_constitution.tool_effects import Place

_RETRY_SECONDS = 0.5


class Context:
    def __init__(self, config: Config, lease: Lease, outbox: Path, client: FederationClient) -> None:
        self.config, self.lease, self.outbox, self.client = config, lease, outbox, client
        judged = lease.tender.last_attempt if lease.run.agent == HALL else None
        self.site = Site(config, lease.run, lease.tender.repo, lease.project, (judged or lease.run).agent)
        self.recorder, self.workspace = self.site.recorder, self.site.folder / "work"
        user, repo = user_home(config.environment).resolve(), lease.tender.repo
        own = self.workspace.resolve(), (self.site.folder / "tmp").resolve()
        checkout = Path(repo).resolve() if repo.startswith("/") else None
        place = Place(*own, user, config.home.resolve(), checkout, is_sandboxed=config.sandbox is not None)
        self.gates = Gatekeeper(lease, client, config.ollama, place, self.recorder, self.site.stop)
        self.tool_gate, self.output_gate = ToolGate(self.gates), OutputGate(self.gates)

    def prepare(self) -> Prepared:
        """Sets the repository up and runs the baseline. If that fails, federation says whether this run may go on."""
        prepared = preparation.prepare(self.site, self.lease, self.site.clone())
        while news := prepared.news(self.lease):
            news.failure = self.safe(news.failure)
            try:
                if self.client.report_baseline(self.lease.run.id, news):
                    break
                raise Stopped
            except Conflict:
                raise Stopped from None
            except Unavailable:
                if self.site.stop.wait(_RETRY_SECONDS):
                    raise Stopped from None
        return prepared

    def folder_judge(self) -> Judge:
        tender = self.lease.tender
        return Judge(terms_of(tender), self.site.checks(tender.check, None) if tender.check else None)

    def run_agent(self, prompt: str, check: str, setup: Setup | None) -> Attempt:
        run = self.lease.run
        agent = AgentFolders(self.config.agents).load(run.agent)
        project = self.lease.project
        given = agent.config.access.joined(project.access) if project else agent.config.access
        spawner = self._spawner_for(agent, check, setup, given)
        recalled = memory.wake(self.config.memory_url, self.lease, self.recorder)
        preamble, memories = input_gate.on_memories(self.gates, *recalled)
        prompt += prompt_inputs.surroundings_prompt(spawner, given)
        prompt += prompt_inputs.senses_and_memory_prompt(self.lease, preamble)
        charter, folder = self.gates.charter, self.workspace / (setup.folder if setup else "")
        task = Task(
            agent=agent,
            system_prompt=self.recorder.without_secrets(prompt_inputs.system_prompt(agent, charter)),
            prompt=self.recorder.without_secrets(prompt),
            check=RunCheck(check, folder, self.config.check_timeout) if check else None,
            is_review=run.kind == "review",
            models=roles.models_of(charter, agent.name, agent.config.model),
            budget_usd=run.limit_usd,
            budget_tokens=run.limit_tokens,
            hall_url=spawner.address_of(self.config.federation_url),
            memory_url=spawner.address_of(self.config.memory_url),
            token=self.lease.token,
            workspace=self.workspace,
            scratch=self.site.folder,
            spawner=spawner,
            recorder=self.recorder,
            unreadable=charter.authority.unreadable,
            gate=self.tool_gate,
            telemetry=self.gates.telemetry,
            model_settings=self.config.models,
            project_variables=setup.variables(self.workspace, check) if setup else {},
            access=given,
            tracked_files=list(setup.clone.files(setup.base)) if setup else [],
            project_folder=setup.folder if setup else "",
        )
        self.recorder.add("system", task.system_prompt)
        self.recorder.add("prompt", task.prompt, prompt_inputs.sources(self.lease, memories))
        attempt = Attempt()
        try:
            attempt = harness_for(agent.config).work(task)
            if not attempt.fault:
                self.output_gate.take_report(attempt)
        except Exception as error:
            broken = failure(error)
            attempt.end(broken.verdict, broken.reason)
        attempt.memories = memories
        return attempt

    def _spawner_for(self, agent: Agent, check: str, setup: Setup | None, given: Access) -> Spawner:
        config = self.config
        spawner = access.granted(self.site.spawner, agent.config.access, agent.name, config).allowing(
            commands=[agent.config.command, check, *given.mcp_servers.values()],
            readable=[AgentFolders(config.agents).folder(agent.name)],
            services=filter(None, [config.federation_url, config.memory_url]),
        )
        return setup.confine(spawner) if setup else spawner

    def ending(self, attempt: Attempt) -> Judgement | None:
        """Returns None if the agent ended normally, so that its work decides the verdict."""
        return Judgement(attempt.verdict, attempt.reason) if attempt.verdict else self.output_gate.prohibition

    def with_patch(self, made: Findings, clone: BareClone) -> Findings:
        """Federation cannot reach the repository, so it is sent the diff that the web pages show."""
        if not made.commit:
            return made
        content = self.recorder.without_secrets(clone.patch(made))
        if len(content) > PATCH_CHARS:
            content = content[:PATCH_CHARS].rpartition("\n")[0] + f"\n{PATCH_IS_CUT}"
        sha256 = hashlib.sha256(content.encode()).hexdigest()
        write_text(self.outbox / sha256, content)
        return made.model_copy(update={"patch": sha256})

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
