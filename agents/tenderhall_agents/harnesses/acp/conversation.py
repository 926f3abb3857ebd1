"""One run's conversation with an ACP agent: its session, its prompts, and the hall's answers to what it sends."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import acp
from acp import schema
from pydantic import BaseModel

from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.acp.connection import Connection, greet, starting
from tenderhall_agents.harnesses.acp.known_clis import KNOWN
from tenderhall_agents.harnesses.acp.meter import Meter, Totals
from tenderhall_agents.harnesses.acp.rulings import Rulings
from tenderhall_agents.harnesses.acp.tool_call import ToolCall
from tenderhall_agents.harnesses.claude.messages import OF_A_STEER
from tenderhall_agents.harnesses.claude.permissions import HALLS_SERVER
from tenderhall_agents.harnesses.clis.common import Json
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.workspaces import set_aside
from tenderhall_base.files_and_disk import write_text
from tenderhall_council import providers_and_prices

_ARGUMENTS_SECONDS = 10.0
_ENDED = ("completed", "failed")
_NOT_OFFERED = (
    "The hall offers an ACP agent no files and no terminal. The agent must read, write and run things itself."
)


class Bookmark(BaseModel):
    """What a later run needs to go on with a session."""

    session: str = ""
    totals: Totals = Totals()


class Conversation:
    def __init__(self, task: Task | None, adapter: AcpAdapter, bookmark: Path | None) -> None:
        self._task, self._adapter, self._turn, self._file = task, adapter, adapter.turn, bookmark
        self._bookmark = Bookmark()
        if task and task.conversation:
            with contextlib.suppress(ValueError):
                self._bookmark = Bookmark.model_validate_json(task.conversation.read_bytes())
        self._meter = None if adapter.is_known else Meter(self._turn, self._bookmark.totals)
        self._calls: dict[str, ToolCall] = {}
        self._shown: set[str] = set()
        self._explained = {""}
        self._text, self._message, self._refusal = "", None, ""
        self._is_over, self._updated, self._cancelled = False, asyncio.Condition(), asyncio.Event()
        # A ruling may block, so it needs a thread. One thread keeps the updates in order.
        self._in_order, self._waiters = ThreadPoolExecutor(1), ThreadPoolExecutor(16)
        self.connection, self.rulings = Connection(self._turn.note), Rulings(task, adapter)
        self.stop_reason, self.could_not_resume, self.has_begun = "", False, False

    def cancel(self) -> None:
        """Asks the agent to end its turn, at which most agents tell their tokens. Any thread may call this."""
        self.connection.soon(self._cancelled.set)

    async def _prompt(self, agent: acp.Agent, session: str, text: str) -> schema.PromptResponse:
        async def pass_on_a_cancel() -> None:
            await self._cancelled.wait()
            await agent.cancel(session_id=session)

        watcher = asyncio.create_task(pass_on_a_cancel())
        try:
            return await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=text)])
        finally:
            watcher.cancel()

    async def talk(self, agent: acp.Agent) -> None:
        try:
            async with starting():
                session = await self._open(agent)
            prompt, self.has_begun = self._turn.prompt, True
            while prompt and not self._cancelled.is_set():
                self.stop_reason = ""
                result = await self._prompt(agent, session, prompt)
                self.stop_reason = result.stop_reason
                await self._queued(self._end_turn, self.connection.last_result.get("usage"))
                self._notice_a_lost_session()
                prompt = self._next_prompt()
        finally:
            await self._queued(self._end)
            self._is_over = True
            self._in_order.shutdown(wait=False)
            self._waiters.shutdown(wait=False)

    async def _open(self, agent: acp.Agent) -> str:
        greeting = await greet(agent)
        if greeting.agent_info and greeting.agent_info.name in KNOWN and not self._adapter.is_known:
            raise TimeoutError(f"{greeting.agent_info.name} timed out at its first start, so it is not set up to ask.")
        can = greeting.agent_capabilities or schema.AgentCapabilities()
        place: Json = {"cwd": str(self._turn.workspace), "mcp_servers": self._servers(can)}
        can_resume = can.session_capabilities and can.session_capabilities.resume is not None
        opened: Any
        if self._task and self._task.conversation:
            self.could_not_resume, session = True, self._bookmark.session
            opened = await (agent.load_session if can.load_session else agent.resume_session)(
                session_id=session, **place
            )
            self.could_not_resume = False
        else:
            opened = await agent.new_session(**place)
            session = opened.session_id
        if not self._adapter.is_known:
            await self._choose_the_model(agent, session, opened.config_options or [])
        self._bookmark.session = session if can_resume or can.load_session else ""
        return session

    def _servers(self, can: schema.AgentCapabilities) -> list[schema.HttpMcpServer]:
        if not (self._task and self._task.hall_url):
            return []
        if not (can.mcp_capabilities and can.mcp_capabilities.http):
            self._turn.note("The agent takes no MCP server over HTTP, so it lacks the hall's tools.")
            return []
        token = schema.HttpHeader(name="Authorization", value=f"Bearer {self._task.token}")
        return [schema.HttpMcpServer(type="http", name=HALLS_SERVER, url=f"{self._task.hall_url}/mcp", headers=[token])]

    async def _choose_the_model(self, agent: acp.Agent, session: str, options: list[Any]) -> None:
        wanted = self._turn.model
        option = next((each for each in options if each.category == "model" and each.type == "select"), None)
        if not (wanted and option):
            return
        offered = [each.value for group in option.options for each in getattr(group, "options", [group])]
        names = [name for name in (wanted, providers_and_prices.split(wanted)[1]) if name in offered]
        if not names:
            raise ValueError(f"Unknown model {wanted}. The agent offers {', '.join(offered[:30])}.")
        await agent.set_config_option(config_id=option.id, session_id=session, value=names[0])

    def _notice_a_lost_session(self) -> None:
        """Some agents accept a session that they have lost, and then refuse its prompt."""
        has_worked = self._turn._calls or self._turn._usage.tokens
        if self._task and self._task.conversation and self.stop_reason == "refusal" and not has_worked:
            self.could_not_resume, self.stop_reason = True, ""
            raise ValueError("It has lost the session.")

    def _next_prompt(self) -> str:
        """A refusal can carry no reason in ACP. An agent that has stopped at one is told why, once, and goes on."""
        refusal, self._refusal = self._refusal, ""
        if self.rulings.breach or self._cancelled.is_set() or self.stop_reason not in ("end_turn", "cancelled"):
            return ""
        parts = [f"Your last tool call was refused. {refusal}"] if refusal not in self._explained else []
        self._explained.add(refusal)
        if task := self._task:
            for steer in task.new_steers():
                task.recorder.add("steer", steer)
                parts.append(OF_A_STEER + task.recorder.without_secrets(steer))
        return "\n\n".join(parts)

    async def _queued(self, step: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._in_order, step, *arguments)

    # The SDK calls these, as its client.
    async def _not_offered(self, **_: object) -> None:
        """Left to itself, the SDK would answer a request for a terminal with an empty success."""
        if not self._adapter.is_known:  # OpenCode asks at each edit, and then writes the file itself.
            self._turn.note(_NOT_OFFERED)
        raise acp.RequestError(acp.RequestError.method_not_found("").code, _NOT_OFFERED)

    read_text_file = write_text_file = create_terminal = _not_offered

    async def session_update(self, session_id: str, update: BaseModel, **_: object) -> None:
        # Before its prompt, the agent only replays the session that it loads.
        if self.has_begun and not self._is_over:
            await self._queued(self._take, _plain(update))
            async with self._updated:
                self._updated.notify_all()

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        call = await self._queued(self._take_call, _plain(tool_call, "status"))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ARGUMENTS_SECONDS), self._updated:
                await self._updated.wait_for(lambda: self._adapter.has_told_all(call))
        await self._queued(self._show, call)
        # "Always" is never the answer, since the agent would then stop asking.
        once = {each.kind: each.option_id for each in reversed(options) if each.kind.endswith("_once")}
        if self._cancelled.is_set():
            once, refusal = {}, self.rulings.refuse(call, "The run is ending.")
        else:
            rule = partial(self.rulings.on_request, call, can_allow_once="allow_once" in once)
            refusal = await asyncio.get_running_loop().run_in_executor(self._waiters, rule)
        self._refusal = refusal
        self._turn.note(f"Refused. {refusal}" if refusal and not self._cancelled.is_set() else "")
        if (chosen := once.get("reject_once" if refusal else "allow_once")) is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))

    def _take(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
                if update.get("messageId") != self._message:
                    self._end_message()
                self._text, self._message, self._refusal = self._text + text, update.get("messageId"), ""
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                call = self._take_call(update)
                if call.status != "pending":
                    self._show(call)
                if call.status in _ENDED:
                    self._end_call(call)
            case {"sessionUpdate": "usage_update"} if self._meter:
                self._meter.take_update(update)

    def _take_call(self, update: Json) -> ToolCall:
        # A CLI has read its settings before it calls a tool, and the tool must find the repository whole.
        set_aside.put_back(self._turn.workspace)
        call = self._calls.setdefault(update["toolCallId"], ToolCall(update["toolCallId"]))
        call.take(update)
        self._adapter.complete(call)
        return call

    def _show(self, call: ToolCall) -> None:
        if call.id not in self._shown:
            self._shown.add(call.id)
            self._end_message()
            written = {"content": "\n".join(call.new_texts)} if call.new_texts else {}
            arguments = call.arguments or {"title": call.title, **written}
            self._turn.call(call.name or (call.title if call.kind == "other" else "") or call.kind, arguments)
            if self._meter:
                self._meter.take_tool_call()

    def _end_call(self, call: ToolCall) -> None:
        """The call is forgotten, since an agent may use its id again."""
        del self._calls[call.id]
        self._shown.discard(call.id)
        self._turn.result(call.output or call.status, failed=call.status == "failed")
        self.rulings.on_end(call)

    def _end_message(self) -> None:
        text, self._text = self._text, ""
        self._turn.say(text)

    def _end_turn(self, usage: object) -> None:
        self._end_message()
        if self._meter and (usage or not self._cancelled.is_set()):
            self._meter.take_end_of_turn(usage if isinstance(usage, dict) else None)

    def _end(self) -> None:
        self._end_message()
        # OpenCode says that a call is in progress before it asks. From an unknown agent, that means that it runs.
        for call in [] if self._adapter.is_known else self._calls.values():
            if call.status == "in_progress":
                self.rulings.on_end(call)
        if self._file and self._bookmark.session and self.has_begun:
            self._bookmark.totals = self._meter.totals if self._meter else Totals()
            write_text(self._file, self._bookmark.model_dump_json())


def _plain(update: BaseModel, *without: str) -> Json:
    return update.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=set(without))
