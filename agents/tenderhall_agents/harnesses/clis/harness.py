"""The harness for all adapted CLIs, which makes a task or a question into one start of the CLI."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.adapter import Adapter
from tenderhall_agents.harnesses.clis.common import OpenAiAdapter
from tenderhall_agents.harnesses.clis.metered_run import MeteredRun, Order
from tenderhall_agents.harnesses.protocol import Harness, NeedsOptIn, Question, Task
from tenderhall_agents.process.environment_variables import NETWORK_VARIABLES
from tenderhall_agents.process.transcript import Recorder
from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.text import clip
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_council import providers_and_prices


def is_free(config: AgentConfig) -> bool:
    """Returns whether an agent's model costs nothing, as far as its agent.toml can tell."""
    if config.input_usd is not None:
        return not (config.input_usd or config.output_usd)
    provider, _ = providers_and_prices.split(config.model)
    return provider == providers_and_prices.OLLAMA and not providers_and_prices.is_ollama_cloud(config.model)


class AdaptedHarness(Harness):
    def __init__(self, name: str, adapter: type[Adapter]) -> None:
        self.name, self.adapter = name, adapter

    def vet(self, config: AgentConfig) -> None:
        if issubclass(self.adapter, OpenAiAdapter) and not providers_and_prices.split(config.model)[1]:
            raise Invalid(f"the {self.name} harness needs a model, such as openai/gpt-5.5 or ollama/llama3.2:3b")
        self._vet_cost(config)
        if not (self.adapter.can_confine or config.bypass_approvals):
            raise NeedsOptIn(
                f"{self.name} can run unattended only by bypassing its own approvals, and can then run any command with"
                " no tool gate. To accept that, set bypass_approvals = true in agent.toml"
                " (`agent add --bypass-approvals` does)"
            )

    def _vet_cost(self, config: AgentConfig) -> None:
        if not (config.max_cost_usd or is_free(config)):
            raise Invalid("max_cost_usd can be 0 only for a model that costs nothing")

    def account(self, agent: Agent) -> str:
        has_providers = issubclass(self.adapter, OpenAiAdapter)
        return f"{self.name}:{providers_and_prices.split(agent.config.model)[0]}" if has_providers else self.name

    def binary(self, environment: Mapping[str, str], command: str = "") -> str:
        variable = f"{self.name.upper().replace('-', '_')}_BIN"
        wanted = environment.get(variable, "").strip() or self.adapter.program
        if found := shutil.which(Path(wanted).expanduser(), path=environment.get("PATH")):
            return str(Path(found).absolute())
        raise NotFound(f"{self.name} was not found as `{wanted}`. Install it, or set {variable} to its path.")

    def work(self, task: Task) -> Attempt:
        config = task.agent.config
        order = Order(
            agent=task.agent,
            prompt=task.prompt if task.conversation else f"{task.system_prompt}\n{task.prompt}",
            tools="all" if config.bypass_approvals else "confined",
            workspace=task.workspace,
            environment=task.environment(*NETWORK_VARIABLES, *self.adapter.variables) | task.for_commands(),
            seconds=config.timeout_seconds,
            budget_usd=task.budget_usd,
            budget_tokens=task.budget_tokens,
            spawner=task.spawner,
            recorder=task.recorder,
            settings=task.model_settings,
            task=task,
        )
        attempt, run = self._carry_out(order)
        task.telemetry.tool_calls, task.telemetry.failed_calls = run.turn._calls, run.turn._failed_calls
        return attempt

    def answer(self, question: Question) -> Answer:
        assert question.agent
        config, spawner = question.agent.config, question.spawner
        order = Order(
            agent=question.agent,
            prompt=f"# Your part\n\n{question.system_prompt}\n\n{question.request.prompt}\n",  # never a slash command
            tools="none",
            workspace=question.scratch / "work",
            environment=spawner.environment([*NETWORK_VARIABLES, *self.adapter.variables, *config.env]),
            seconds=question.settings.seconds,
            budget_usd=min(question.request.budget_usd, config.max_cost_usd),
            budget_tokens=config.max_tokens,
            spawner=spawner,
            recorder=Recorder(spawner.host_environment),
            settings=question.settings,
        )
        attempt, run = self._carry_out(order)
        return Answer(
            text="" if attempt.verdict else attempt.report,
            problem=clip(attempt.reason, 1_000),
            usage=order.recorder.usage,
            is_estimated=bool(run.costing),
            was_cut_off=attempt.verdict == Verdict.TIMEOUT,
        )

    def _carry_out(self, order: Order) -> tuple[Attempt, MeteredRun]:
        run = MeteredRun(self.name, self.adapter, order)
        return run.through(self.binary), run
