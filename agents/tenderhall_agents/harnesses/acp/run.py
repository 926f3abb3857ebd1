"""One start of an ACP agent, which is metered like any other CLI's."""

import math
import re
import shlex
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import cast

import acp

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.acp.connection import Connection, greet, problem_in, starting
from tenderhall_agents.harnesses.acp.conversation import Conversation
from tenderhall_agents.harnesses.adapter import Adapter
from tenderhall_agents.harnesses.clis.metered_run import MeteredRun, Order
from tenderhall_agents.process.spawner import Exit, Spawner, Stopped
from tenderhall_agents.process.transcript import Capture
from tenderhall_agents.sandbox.network import Network
from tenderhall_agents.workspaces import set_aside
from tenderhall_base.wire.runs import MAX_DENIALS
from tenderhall_base.wire.verdicts import Verdict

_LEAVING_SECONDS = 2.0  # After its last turn or a cancel, the agent has this long to save its session.
_OPT_IN = "Set it up to ask before each command and edit, or set bypass_approvals = true in its agent.toml."
_STOPS = {
    "max_turn_requests": (Verdict.OVER_LIMIT, "The agent used up its turns."),
    "max_tokens": (Verdict.BLOCKED, "The model ran out of tokens. Split the tender, or give it to another agent."),
    "refusal": (Verdict.REFUSED, "The model's safeguards stopped it."),
    "cancelled": (Verdict.CRASHED, "The agent cancelled its own turn."),
}


class AcpRun(MeteredRun):
    def __init__(self, name: str, adapter: type[Adapter], order: Order, bookmark: Path | None) -> None:
        super().__init__(name, adapter, order)
        self._bookmark, self._has_ended_a_turn = bookmark, False
        # The agent can write only here, and so not to the bookmark beside it.
        self._kept = bookmark.resolve().with_name("agent") if bookmark else self.turn.state / "kept"

    def _adapter(self) -> AcpAdapter:
        task = self._order.task
        self._kept.mkdir(parents=True, exist_ok=True)
        # The gate sees only where a search starts, so it could not keep one out of an unreadable path.
        adapter = cast(type[AcpAdapter], self._kind)(self.turn, self._kept, may_search=not (task and task.unreadable))
        self._acp_adapter = adapter
        return adapter

    def _spawn(self, spawner: Spawner, adapter: Adapter, argv: list[str], stderr: Capture) -> Exit:
        order, turn = self._order, self.turn
        if spawner.stop.is_set():
            raise Stopped
        self._talk = talk = Conversation(order.task, self._acp_adapter, self._bookmark)
        connection, cancelled_at = talk.connection, math.inf

        def must_end() -> bool:
            nonlocal cancelled_at
            is_at_work = connection.ended_at is None and cancelled_at == math.inf
            if is_at_work and (spawner.stop.is_set() or self._is_over_limit(adapter)):
                cancelled_at = time.monotonic()
                talk.cancel()
            has_had_time = time.monotonic() > min(connection.ended_at or math.inf, cancelled_at) + _LEAVING_SECONDS
            return has_had_time or bool(talk.rulings.breach)

        # The spawner would answer a stop by ending the program at once.
        patient = replace(spawner, stop=threading.Event())
        set_aside.take_out(order.workspace, self._acp_adapter.settings_in_a_repository)
        with connection.talking(talk, talk.talk):
            ended = patient.allowing(writable=[self._kept], commands=[order.agent.config.command]).run(
                command_line(order, argv[0]) if order.agent.config.command else argv,
                order.workspace,
                turn.environment,
                order.seconds,
                connection.feed,
                stderr,
                connection.stdin,
                must_end,
                order.task.gate.clock if order.task else time.monotonic,
            )
        self._has_ended_a_turn = talk.stop_reason not in ("", "cancelled")
        if spawner.stop.is_set():
            raise Stopped
        if cancelled_at < math.inf and talk.stop_reason != "end_turn":
            return replace(ended, timed_out=True)
        if connection.error is None:  # It has answered, so how it then left does not matter.
            return replace(ended, code=0, timed_out=False)
        if isinstance(connection.error, ConnectionError):
            if not ended.timed_out:
                stderr("It ended without an answer in ACP.")
            return replace(ended, code=ended.code or 1)
        if not isinstance(connection.error, acp.RequestError | ValueError | TimeoutError):
            raise connection.error  # This one is not the agent's fault.
        turn.fail(problem_in(connection.error))
        return replace(ended, timed_out=False)

    def _has_worked(self, ended: Exit | None) -> bool:
        """Each call is told as it happens, so an agent that ended at its first has only read its prompt."""
        return self.turn._calls > 1 or self._has_ended_a_turn

    def _judged(self, attempt: Attempt, ended: Exit) -> Attempt:
        talk = self._talk
        attempt.denials = list(talk.rulings.denials.values())[:MAX_DENIALS]
        attempt.could_not_resume = talk.could_not_resume
        if talk.rulings.breach:
            return attempt.end(Verdict.ERROR, self._recorder.safe(f"The agent {talk.rulings.breach} {_OPT_IN}", 2_000))
        if talk.stop_reason in _STOPS and not ended.timed_out:
            return attempt.end(*_STOPS[talk.stop_reason])
        if talk.has_begun and ended.code and not (ended.timed_out or self.turn._failure):
            problem = f"The agent exited before its turn was over. {attempt.stderr.strip()[-700:]}"
            return attempt.end(Verdict.CRASHED, problem)
        return super()._judged(attempt, ended)


def command_line(order: Order, program: str) -> list[str]:
    """The project's tools come first on PATH, and must not stand in for the agent's own program."""
    command = order.agent.config.command
    rest = re.match(r"[\w.+-]+(\s.*|)$", command, re.DOTALL)
    return ["sh", "-c", shlex.quote(program) + rest[1] if rest and program else command]


def name_of(order: Order, program: str) -> str:
    """Asks the agent what it is, in an empty folder, where no repository's settings can reach it."""
    (folder := Path(order.environment["TMPDIR"]) / "empty").mkdir(exist_ok=True)
    connection, name = Connection(lambda _: None), ""

    async def ask(agent: acp.Agent) -> None:
        nonlocal name
        async with starting():
            about = (await greet(agent)).agent_info
        name = about.name if about else ""

    spawner = order.spawner.allowing(commands=[order.agent.config.command])
    if box := spawner.sandbox:  # It is not set up yet, so the hosts that it tries are no news for the operator.
        spawner = replace(spawner, sandbox=replace(box, network=replace(box.network, on_refused=Network.on_refused)))
    with connection.talking(object(), ask):
        spawner.run(
            command_line(order, program),
            folder,
            order.environment | {"TENDERHALL_CONVERSATION": str(folder)},
            order.seconds,
            connection.feed,
            lambda _: None,
            connection.stdin,
            lambda: connection.ended_at is not None,
        )
    return name
