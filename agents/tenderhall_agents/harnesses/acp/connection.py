"""The hall's end of the protocol. Only this module imports the SDK."""

import asyncio
import contextlib
import json
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from importlib.metadata import version
from typing import Any, cast

import acp
from acp import schema

from tenderhall_agents.harnesses.clis.common import Json

_START_SECONDS = 120.0


class Connection:
    """It talks in a thread of its own, while the spawner runs the program and hands over each line of its stdout."""

    def __init__(self, on_junk: Callable[[str], None]) -> None:
        self._on_junk = on_junk
        self._loop, self._inbox = asyncio.new_event_loop(), asyncio.Queue[Json | None]()
        theirs, ours = os.pipe()
        self.stdin, self._pipe = os.fdopen(theirs, "rb"), os.fdopen(ours, "wb")
        self.last_result: Any = None  # The SDK drops the `usage` that many agents add to a prompt's result.
        self.ended_at: float | None = None
        self.error: BaseException | None = None

    def feed(self, line: str) -> None:
        message = None
        with contextlib.suppress(ValueError, RecursionError):
            message = json.loads(line)
        if not (isinstance(message, dict) and message.keys() & {"method", "result", "error"} and "jsonrpc" in message):
            return self._on_junk(line)
        self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)
        return None

    def soon(self, step: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(step)

    @contextlib.contextmanager
    def talking(self, client: object, talk: Callable[[acp.Agent], Awaitable[None]]) -> Iterator[None]:
        """Runs `talk` meanwhile. Once the block ends, `talk` has taken all that the program printed."""
        thread = threading.Thread(target=self._loop.run_until_complete, args=(self._serve(client, talk),), daemon=True)
        thread.start()
        try:
            with self.stdin:
                yield
        finally:
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, None)
            thread.join()
            self._loop.close()

    async def _serve(self, client: object, talk: Callable[[acp.Agent], Awaitable[None]]) -> None:
        try:
            self._writer, _ = await self._loop.connect_write_pipe(asyncio.Protocol, self._pipe)
            async with acp.connect_to_agent(cast(acp.Client, client), self) as agent:
                await talk(agent)
        except Exception as error:  # The harness judges it, together with how the program ended.
            self.error = error
        self.ended_at = time.monotonic()
        await asyncio.sleep(0)  # The pipe is closed in the loop's next round.

    # The SDK calls these three, as its transport.
    async def send(self, message: Json) -> None:
        if not self._writer.is_closing():
            self._writer.write(f"{json.dumps(message)}\n".encode())

    async def receive(self) -> Json | None:
        if (message := await self._inbox.get()) and "result" in message:
            self.last_result = message["result"]
        return message

    async def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.abort()


@contextlib.asynccontextmanager
async def starting() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_START_SECONDS):
            yield
    except TimeoutError:
        raise TimeoutError(f"It timed out, with no answer in ACP for {_START_SECONDS:g} s.") from None


async def greet(agent: acp.Agent) -> schema.InitializeResponse:
    """The hall offers no files and no terminal, so all that the agent does happens in its own sandbox."""
    hall = schema.Implementation(name="tenderhall", version=version("tenderhall"))
    greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_info=hall)
    if greeting.protocol_version != acp.PROTOCOL_VERSION:
        raise ValueError(f"It speaks version {greeting.protocol_version} of ACP, and not {acp.PROTOCOL_VERSION}.")
    return greeting


def problem_in(error: BaseException) -> str:
    """Some agents give the HTTP status of their model's error as the code of their own."""
    if not isinstance(error, acp.RequestError):
        return str(error)
    status = f"HTTP {error.code}: " if error.code in range(400, 600) else ""
    # JSON-RPC's words for any error at all would pass for an outage of the model's service.
    return f"{status}{str(error).removeprefix('Internal error').lstrip(': ')} {error.data or ''}".strip() or str(error)
