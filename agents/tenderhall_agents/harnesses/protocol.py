"""The interface of a harness, and the tasks and questions that it is given."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import urlsplit

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.gates.tool_gate import ToolGate
from tenderhall_agents.process.spawner import Exit, Spawner
from tenderhall_agents.process.transcript import Capture, Recorder
from tenderhall_agents.proof.run_check_command import RunCheck
from tenderhall_base.errors import Invalid
from tenderhall_base.text import headline
from tenderhall_base.wire.agents.chat_models import Answer, TurnRequest
from tenderhall_base.wire.projects import Access
from tenderhall_base.wire.runs import Sources, Telemetry
from tenderhall_council.providers_and_prices import ModelSettings

NOT_FOUND_OR_NOT_RUNNABLE = (126, 127)

Purpose = Literal["work", "review", "plan"]


class NeedsOptIn(Invalid):
    """The agent's settings are valid, but its harness needs `bypass_approvals`."""


@dataclass(frozen=True)
class RemoteOrder:
    """All that a remote agent may be sent. It holds no persona, charter, mail or memory."""

    prompt: str
    notes: list[str]  # The poster has added these, and the prompt has them too.
    terms: dict[str, str | float]
    base: str  # This is empty with no repository.
    earlier_patch: bytes
    sources: Sources
    run: str
    turn: str  # This stays the same when a run only takes up an interrupted one.
    charged: dict[str, float]  # The tender's earlier runs have cost this, by their ids.
    kept: Path  # A patch that does not apply is kept here.
    goes_on: Callable[[], bool]  # It tells whether a later run takes up one that was stopped.


@dataclass(frozen=True)
class Task:
    agent: Agent
    system_prompt: str
    prompt: str
    check: RunCheck | None
    purpose: Purpose
    models: list[str]  # the one to run, and its fallbacks
    budget_usd: float
    budget_tokens: int
    hall_url: str
    memory_url: str
    token: str = field(repr=False)
    workspace: Path
    scratch: Path
    spawner: Spawner
    recorder: Recorder
    unreadable: list[str]  # paths that it may never read
    gate: ToolGate
    telemetry: Telemetry
    model_settings: ModelSettings
    project_variables: dict[str, str] = field(default_factory=dict, repr=False)
    access: Access = field(default_factory=Access)  # This joins the agent's and the project's.
    tracked_files: list[str] = field(default_factory=list)
    project_folder: str = ""
    on_the_base: Callable[[str], bytes] = lambda _: b""  # It returns a file as it was before any agent's work.
    conversation: Path | None = None  # The prompt goes on with this one.
    new_steers: Callable[[], list[str]] = list  # It returns each steer once.
    order: RemoteOrder | None = None  # A remote agent gets this in place of the prompts.

    def environment(self, *extra: str) -> dict[str, str]:
        """Returns the environment of the harness's own program."""
        env = self.spawner.environment([*extra, *self.agent.config.env])
        (self.scratch / "tmp").mkdir(exist_ok=True)
        env["TMPDIR"] = str(self.scratch / "tmp")
        if any(name.upper().endswith("_PROXY") for name in env):  # A proxy must not get the run's token.
            direct = [env.get("NO_PROXY") or env.get("no_proxy"), urlsplit(self.hall_url).hostname]
            env["NO_PROXY"] = env["no_proxy"] = ",".join(filter(None, direct))
        return env

    def for_commands(self) -> dict[str, str]:
        """Returns the further variables with which the agent's commands find the project's tools and `run-check`."""
        variables = {"PATH": self.spawner.environment()["PATH"]} | self.project_variables
        if self.check:
            variables["PATH"] = f"{self.check.install(self.scratch, variables)}{os.pathsep}{variables['PATH']}"
        return variables


@dataclass(frozen=True)
class Question:
    """A turn of the council: text in and text out, in an empty folder."""

    request: TurnRequest
    agent: Agent | None
    settings: ModelSettings
    scratch: Path
    spawner: Spawner

    @property
    def system_prompt(self) -> str:
        return f"{self.agent.persona.strip()}\n\n{self.request.system}".strip() if self.agent else self.request.system

    def put_to(self, argv: list[str], variables: dict[str, str], stdin: str) -> tuple[Exit, str, str]:
        """Runs a program on the question. Returns how it ended, its stdout and its stderr."""
        recorder = Recorder(self.spawner.host_environment)
        stdout, stderr = Capture(recorder, "text"), Capture(recorder, "stderr")
        env = self.spawner.environment(self.agent.config.env if self.agent else []) | variables
        spawner = self.spawner.allowing(commands=[self.agent.config.command] if self.agent else [])
        ended = spawner.run(argv, self.scratch / "work", env, self.settings.seconds, stdout, stderr, stdin=stdin)
        return ended, stdout.text, stderr.text

    def unanswered(self, ended: Exit, stderr: str) -> str:
        if ended.timed_out:
            return f"it did not answer within {self.settings.seconds:g} s"
        return f"it exited with {ended.code}. {headline(' '.join(stderr[-500:].split()), 500)}".strip()


class Harness(Protocol):
    def vet(self, config: AgentConfig) -> None:
        """Raises Invalid if it cannot run an agent so configured. By default, it can run any."""
        return

    def account(self, agent: Agent) -> str:
        """Returns the account's name. Agents on one host with the same account are parked together."""

    def conversation(self, session: Path, agent: str, spawner: Spawner) -> Path | None:
        """Returns the conversation that it can go on with. By default, it goes on from the files and a summary."""
        return None

    def work(self, task: Task) -> Attempt: ...

    def answer(self, question: Question) -> Answer: ...
