"""One start of an adapted CLI, which is metered, stopped at its limits, and judged by how it ended."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tenderhall_agents.agent_settings import Agent
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.adapter import Adapter, Tools, Turn
from tenderhall_agents.harnesses.clis.common import KEY_VARIABLE, OpenAiAdapter
from tenderhall_agents.harnesses.protocol import NOT_FOUND_OR_NOT_RUNNABLE, Task
from tenderhall_agents.process.spawner import Exit, Spawner, Stopped
from tenderhall_agents.process.transcript import Capture, Recorder
from tenderhall_agents.report_markers import decision_in
from tenderhall_agents.sandbox import keys
from tenderhall_base import account_faults
from tenderhall_base.account_faults import FaultCause
from tenderhall_base.addresses import host_and_port
from tenderhall_base.errors import HallError, NotFound, Unauthorized, Unavailable
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.wire.runs import Fault, Usage
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_council import price_library, providers_and_prices
from tenderhall_council.price_library import Tokens
from tenderhall_council.prompt_text import tokens_in
from tenderhall_council.providers_and_prices import ModelSettings

_POLL_SECONDS = 1.0
# Gemini picks a model itself unless it is given a full name.
_GEMINIS_DEAREST = "gemini-pro-latest"
_KEPT_OF_STDOUT = 8 * 2**20
_UNKNOWN_SHAPE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """The inputs of one start of a CLI, for a tender's run or a council's turn."""

    agent: Agent
    prompt: str
    tools: Tools
    workspace: Path
    environment: dict[str, str]
    seconds: float
    budget_usd: float
    budget_tokens: int
    spawner: Spawner
    recorder: Recorder
    settings: ModelSettings
    task: Task | None = None  # A council's turn has none.


def _reaching_its_model(spawner: Spawner, adapter: Adapter) -> Spawner:
    if spawner.sandbox is None:
        return spawner
    urls = adapter.addresses()
    names = [name for name in (*adapter.variables, KEY_VARIABLE) if keys.CARRIES_A_KEY.search(name)]
    own = [key for url in urls for key in keys.of_a_model(adapter.turn.environment, names, url, spawner.variables)]
    return spawner.allowing(map(host_and_port, urls), own)


class MeteredRun:
    def __init__(self, name: str, adapter: type[Adapter], order: Order) -> None:
        self._name, self._kind, self._order, self._recorder = name, adapter, order, order.recorder
        config = order.agent.config
        is_unnamed = adapter.program == "gemini" and not config.model.startswith("gemini-")
        named = _GEMINIS_DEAREST if is_unnamed else config.model
        model = providers_and_prices.of_agent(named, order.settings, order.spawner.host_environment)
        self._model = model.model_copy(update=config.model_dump(include={"input_usd", "output_usd"}, exclude_none=True))
        self._stdout: list[str] = []
        self._printed, self._next_poll, self._overrun = 0, 0.0, ""
        self.costing = ""  # how the cost was estimated, if it was
        self.turn = Turn(
            prompt=order.prompt,
            model=order.agent.config.model,
            tools=order.tools,
            workspace=order.workspace,
            state=Path(order.environment["TMPDIR"]).resolve() / "harness",
            environment=order.environment,
            stdin=order.prompt,
            _record=order.recorder.add,
            is_sandboxed=order.spawner.sandbox is not None,
        )

    def through(self, find_program: Callable[[Mapping[str, str], str], str]) -> Attempt:
        host = self._order.spawner.host_environment
        try:
            binary = find_program(host, self._order.agent.config.command)
        except NotFound as error:
            return self._parked(Attempt(), "missing_binary", str(error))
        remove_tree(self.turn.state)  # The CLI may start twice in one run.
        self.turn.state.mkdir(mode=0o700)
        try:
            adapter = self._adapter()
            if isinstance(adapter, OpenAiAdapter):
                adapter.use(self._model, host)
            return self._run(adapter, [binary, *adapter.prepare()])
        except (Unauthorized, Unavailable) as error:
            return self._parked(Attempt(), "login" if isinstance(error, Unauthorized) else "outage", str(error))
        except (HallError, Stopped):
            raise
        except (Exception, SystemExit) as error:  # An adapter may be anyone's code, so its fault ends only this run.
            log.exception("the harness %s broke", self._name)
            raise HallError(f"the harness {self._name} broke: {error!r}") from error

    def _adapter(self) -> Adapter:
        return self._kind(self.turn)

    def _run(self, adapter: Adapter, argv: list[str]) -> Attempt:
        turn, stderr, ended = self.turn, Capture(self._recorder, "stderr"), None
        try:
            ended = self._spawn(_reaching_its_model(self._order.spawner, adapter), adapter, argv, stderr)
        finally:  # a run that was stopped has cost something too
            turn.exit_code = ended.code if ended else None
            self._leniently(adapter.poll)
            self._leniently(lambda: adapter.finish("\n".join(self._stdout)))
            self._settle(ended)
        report = self._recorder.safe(turn._report)
        return self._judged(Attempt(report=report, stderr=stderr.text, returncode=ended.code), ended)

    def _spawn(self, spawner: Spawner, adapter: Adapter, argv: list[str], stderr: Capture) -> Exit:
        return spawner.run(
            argv,
            self._order.workspace,
            self.turn.environment,
            self._order.seconds,
            lambda line: self._read(adapter, line),
            stderr,
            stdin=self.turn.stdin,
            is_over_limit=lambda: self._is_over_limit(adapter),
        )

    def _read(self, adapter: Adapter, line: str) -> None:
        self._printed += len(line) + 1
        if self._printed <= _KEPT_OF_STDOUT:
            self._stdout.append(line)
        try:
            adapter.read(line)
        except _UNKNOWN_SHAPE:
            self.turn.note(line)

    def _leniently(self, step: Callable[[], None]) -> None:
        """A CLI's newer version may write what its adapter does not know. The work may be good all the same."""
        try:
            step()
        except _UNKNOWN_SHAPE as error:
            self.turn.note(f"Some of what {self._name} wrote could not be read ({type(error).__name__}: {error}).")

    def _is_over_limit(self, adapter: Adapter) -> bool:
        if time.monotonic() >= self._next_poll:
            self._next_poll = time.monotonic() + _POLL_SECONDS
            self._leniently(adapter.poll)
        order, usage = self._order, self._priced(self.turn._usage)
        self._recorder.usage = usage
        limits = {
            f"{order.budget_tokens:,} tokens": usage.tokens > order.budget_tokens,
            "budget": usage.cost_usd > order.budget_usd,
            "turns": self.turn._calls > order.agent.config.max_turns,
        }
        self._overrun = next((what for what, is_over in limits.items() if is_over), "")
        return bool(self._overrun)

    def _priced(self, usage: Usage) -> Usage:
        model, has_own_prices = self._model, self._order.agent.config.input_usd is not None
        if (usage.cost_usd and not has_own_prices) or not usage.tokens:
            self.costing = ""
            return usage
        cost = model.price_of(usage.input_tokens, usage.output_tokens)
        if not model.is_free:
            self.costing = f"${model.input_usd:g} and ${model.output_usd:g} for a million tokens in and out"
        if not (model.is_free or has_own_prices):
            cached = self.turn._cached_tokens
            tokens = Tokens(input=usage.input_tokens - cached, output=usage.output_tokens, cache_read=cached)
            cost = price_library.price(model.model, model.url).of(tokens)
            if not price_library.is_listed(model.model, model.url):
                self.costing += ". No price is known for its model, so set input_usd and output_usd in agent.toml"
        return usage.model_copy(update={"cost_usd": cost})

    def _settle(self, ended: Exit | None) -> None:
        """Records the final usage. A cost that the CLI does not report is estimated, so that it cannot pass as none."""
        turn, usage = self.turn, self._priced(self.turn._usage)
        if not (usage.tokens or usage.cost_usd or self._model.is_free):
            if self._has_worked(ended):
                usage, self.costing = Usage(cost_usd=self._order.budget_usd), "its whole limit, since it told no tokens"
            elif ended is None or ended.timed_out or turn._calls or (turn._report and not turn._failure):
                usage = self._priced(Usage(input_tokens=tokens_in(turn.prompt)))
        self._recorder.usage = usage
        if self.costing:
            turn.note(f"The cost is an estimate: {self.costing}.")

    def _has_worked(self, ended: Exit | None) -> bool:
        """Returns whether it may have spent much more than the price of its prompt."""
        turn = self.turn
        return bool(turn._calls or (not turn._failure and (turn._report or ended == Exit(0, False))))

    def _judged(self, attempt: Attempt, ended: Exit) -> Attempt:
        turn = self.turn
        if ended.timed_out and self._overrun:
            return attempt.end(Verdict.OVER_LIMIT, f"The agent used up its {self._overrun}.")
        if ended.timed_out:
            return attempt.time_out(self._order.seconds)
        if not (turn._failure or ended.code):
            attempt.decision = decision_in(attempt.report)
            return attempt
        error = turn._failure or f"It exited with {ended.code}. {attempt.stderr.strip()[-700:]}".strip()
        # Once the agent has had a turn, stderr may hold its tools' errors, which say nothing of the account.
        never_began = not (turn._failure or turn._calls or turn._report or turn._usage.tokens)
        cause = account_faults.cause_of(error) if turn._failure or never_began else None
        if never_began:
            cause = "missing_binary" if ended.code in NOT_FOUND_OR_NOT_RUNNABLE else cause or "outage"
        problem = f"{self._name} failed: {error}"
        if cause:
            return self._parked(attempt, cause, problem)
        return attempt.end(Verdict.CRASHED, self._recorder.safe(problem, 1_000))

    def _parked(self, attempt: Attempt, cause: FaultCause, detail: str) -> Attempt:
        return attempt.park(Fault(cause=cause, detail=self._recorder.safe(detail, 1_000)))
