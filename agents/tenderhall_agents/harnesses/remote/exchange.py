"""One run's exchange with a remote agent: it sends the tender, follows the task, and takes what comes back."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Awaitable, Callable
from functools import partial

from a2a import types as a2a
from a2a.types import TaskState
from pydantic import BaseModel

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.protocol import RemoteOrder, Task
from tenderhall_agents.harnesses.remote import delivery
from tenderhall_agents.harnesses.remote.connection import CallFailed, Connection
from tenderhall_agents.process.cancellation import unless_stopped
from tenderhall_agents.process.spawner import Stopped
from tenderhall_agents.session import CONVERSATION
from tenderhall_base.account_faults import FaultCause
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.wire.runs import Fault, RemoteTask, Usage
from tenderhall_base.wire.verdicts import Verdict

_UNDER_WAY = (TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_ASKING, _DONE = TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_COMPLETED
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 3.0
_PARTING_SECONDS = 4.0


class _Sent(BaseModel):
    """The last message. It is noted before it is sent, so that a later run repeats it and starts no second task."""

    url: str
    message: str = ""
    turn: str = ""
    notes: int = 0  # The message holds this many of the tender's notes.
    since: int = 0  # If it answers a question, the task has had this many already.
    has_arrived: bool = False
    is_an_answer: bool = False
    task: str = ""
    context: str = ""
    runs: list[str] = []  # These have followed the task, and each was charged a part of its cost.


class _Overtime(Exception):
    pass


class Exchange:
    def __init__(self, task: Task, order: RemoteOrder, connect: Callable[[], Connection], token_advice: str) -> None:
        self._task, self._order, self._connect, self._token_advice = task, order, connect, token_advice
        self._url, self._remote = task.agent.config.url, connect()
        self._file = task.scratch / CONVERSATION / "remote.json"
        sent = _Sent.model_validate_json(self._file.read_bytes()) if self._file.exists() else None
        self._sent = sent if sent and sent.url == self._url else _Sent(url=self._url)
        self._deadline = time.monotonic() + task.agent.config.timeout_seconds
        self._costs: dict[str, float] = {}  # This run's share of each task's cost.
        self._heard = self._trouble = ""

    def run(self) -> Attempt:
        try:
            attempt = self._outcome(unless_stopped(self._talk(), self._task.spawner.stop))
        except CallFailed as failed:
            attempt = self._after(failed)
        except _Overtime:
            asyncio.run(self._cancel())
            attempt = Attempt().time_out(self._task.agent.config.timeout_seconds)
            attempt.reason += f" It could not be reached: {self._trouble}" if self._trouble else ""
        except Stopped:
            if not self._order.goes_on():
                asyncio.run(self._cancel())
            raise
        safe = partial(self._task.recorder.safe, limit=500)
        attempt.remote = RemoteTask(url=self._url, name=safe(self._remote.name), id=safe(self._sent.task))
        return attempt

    async def _talk(self) -> a2a.Task:
        async with contextlib.aclosing(self._remote) as remote:
            if self._sent.turn != self._order.turn or not self._sent.message:
                await remote.open()  # Nothing is under way, so an outage parks the agent at once.
                last = await self._look_back()
                self._begin(is_an_answer=last is not None and last.status.state == _ASKING)
            found = await self._follow(self._order.earlier_patch)
            # A note may have been added while the run was interrupted.
            if self._sent.notes < len(self._order.notes) and found.status.state in (_DONE, _ASKING):
                self._begin(is_an_answer=found.status.state == _ASKING)
                found = await self._follow(delivery.read(found, has_repo=True).patch)
            return found

    async def _look_back(self) -> a2a.Task | None:
        try:
            return await self._remote.get(self._sent.task) if self._sent.task else None
        except CallFailed as failed:
            if failed.cause != "forgotten":
                raise
            self._sent = _Sent(url=self._url)  # It has forgotten the task, so it is told all again.
            return None

    def _begin(self, *, is_an_answer: bool) -> None:
        new = {"message": str(uuid.uuid4()), "turn": self._order.turn, "has_arrived": False}
        told = {"since": self._sent.notes, "notes": len(self._order.notes), "is_an_answer": is_an_answer}
        self._note(**new, **told, runs=self._sent.runs if is_an_answer else [])

    def _note(self, **changes: object) -> None:
        self._sent = self._sent.model_copy(update=changes)
        write_text(self._file, self._sent.model_dump_json())

    async def _follow(self, earlier_patch: bytes) -> a2a.Task:
        remote = self._remote
        self._note(runs=[*self._sent.runs, self._order.run])
        if self._sent.has_arrived:
            found = await self._patiently(partial(remote.get, self._sent.task))
        else:
            found = await self._patiently(partial(remote.send, self._message(earlier_patch)))
            self._note(has_arrived=bool(found.id), task=found.id, context=found.context_id)
            self._task.recorder.add("note", f"{remote.name} has it as the task {found.id}." if found.id else "")
        pause = _FIRST_PAUSE
        while self._hear(found):
            await self._wait(pause := min(pause * 1.5, _LONGEST_PAUSE))
            found = await self._patiently(partial(remote.get, found.id))
        return found

    def _message(self, earlier_patch: bytes) -> a2a.Message:
        sent, order = self._sent, self._order
        message = a2a.Message(role=a2a.Role.ROLE_USER, message_id=sent.message, context_id=sent.context)
        if sent.is_an_answer:
            text = "\n\n".join(order.notes[sent.since : sent.notes]) or "Go on as you think best."
            message.task_id = sent.task
        else:
            text = order.prompt
            message.reference_task_ids.extend(filter(None, [sent.task]))
            message.metadata.update(order.terms)
        self._task.recorder.add("prompt", text, order.sources)
        message.parts.add(text=text)
        if earlier_patch and not sent.is_an_answer:
            message.parts.add(raw=earlier_patch, filename="earlier.patch", media_type=delivery.DIFF)
        return message

    async def _patiently(self, call: Callable[[], Awaitable[a2a.Task]]) -> a2a.Task:
        """The task may be under way, so an outage is waited out. Another agent would be paid for the same work."""
        while True:
            try:
                async with asyncio.timeout(self._deadline - time.monotonic()):
                    found = await call()
            except TimeoutError:
                raise _Overtime from None
            except CallFailed as failed:
                if failed.cause != "outage":
                    raise
                if not self._trouble:
                    self._task.recorder.add("note", f"It cannot be reached, so the hall keeps trying. {failed}")
                self._trouble = str(failed)
                await self._wait(_LONGEST_PAUSE)
            else:
                self._trouble = ""
                return found

    async def _wait(self, seconds: float) -> None:
        await asyncio.sleep(min(seconds, self._deadline - time.monotonic()))
        if time.monotonic() >= self._deadline:
            raise _Overtime

    def _hear(self, found: a2a.Task) -> bool:
        """Records the task's news and its cost. Returns whether it is under way, and within the run's limit."""
        if (words := delivery.words_in(found.status.message)) != self._heard:
            self._task.recorder.add("text", words)
            self._heard = words
        if (cost := delivery.cost_of(found)) is not None:
            self._charge(cost)
        elif found.status.state not in (*_UNDER_WAY, TaskState.TASK_STATE_REJECTED):
            self._charge_a_guess()
        return found.status.state in _UNDER_WAY and not 0 < self._task.budget_usd < sum(self._costs.values())

    def _charge(self, cost: float) -> None:
        """Its cost is only its word, so it never takes more than was reserved."""
        paid = sum(self._order.charged.get(run, 0) for run in set(self._sent.runs))
        self._costs[self._sent.task] = round(max(cost - paid, 0), 6)
        self._task.recorder.usage = Usage(cost_usd=min(sum(self._costs.values()), self._task.budget_usd))

    def _charge_a_guess(self) -> None:
        if self._sent.task not in self._costs:
            prior = self._task.agent.config.prior_cost_usd
            self._charge(self._task.budget_usd if prior is None else prior)
            self._task.recorder.add("note", "It names no cost, so `prior_cost_usd` is charged, or else the limit.")

    def _outcome(self, found: a2a.Task) -> Attempt:
        why = delivery.words_in(found.status.message) or "It gave no reason."
        match found.status.state:
            case TaskState.TASK_STATE_COMPLETED:
                handed = delivery.read(found, has_repo=bool(self._order.base))
                self._task.recorder.add("text", handed.report if handed.report != self._heard else "")
                return delivery.put_in(self._task, self._order, handed)
            case TaskState.TASK_STATE_INPUT_REQUIRED:
                return Attempt(report=why, is_structured=True).end(Verdict.BLOCKED, why)
            case TaskState.TASK_STATE_AUTH_REQUIRED:
                asyncio.run(self._cancel())
                return self._turned_down(f"it wants a further login. {why}")
            case TaskState.TASK_STATE_REJECTED if not self._task.recorder.usage.cost_usd:
                return self._turned_down(why)
            case state if state in _UNDER_WAY:
                asyncio.run(self._cancel())
                return Attempt().end(Verdict.OVER_LIMIT, f"It had spent over ${self._task.budget_usd:g}.")
        # The next agent reads its words. As a report, they pass the output gate first.
        return Attempt(report=why, is_structured=True).end(Verdict.CRASHED, "The remote agent gave the task up.")

    def _after(self, failed: CallFailed) -> Attempt:
        match failed.cause:
            case "forgotten":
                return Attempt().end(Verdict.CRASHED, f"The remote agent has lost its work: {failed}.")
            case "outage":
                return self._parked("outage", str(failed))
            case "login":
                return self._parked("locked_out", f"{failed}. {self._token_advice}")
        return self._parked("declined", str(failed))

    def _turned_down(self, why: str) -> Attempt:
        self._note(message="", task="")  # The same message would only get the same answer.
        return self._parked("declined", why)

    def _parked(self, cause: FaultCause, detail: str) -> Attempt:
        return Attempt().park(Fault(cause=cause, detail=self._task.recorder.safe(detail, 1_000)))

    async def _cancel(self) -> None:
        """The remote agent must not go on spending for work that nobody waits for."""
        if not self._sent.has_arrived:
            return
        self._charge_a_guess()
        try:
            async with asyncio.timeout(_PARTING_SECONDS), contextlib.aclosing(self._connect()) as to:
                await to.cancel(self._sent.task)
        except (CallFailed, TimeoutError) as error:
            self._task.recorder.add("note", f"Its task {self._sent.task} could not be cancelled. {error}")
