"""The calls to a remote agent, through the A2A SDK. Nothing that comes back is trusted."""

import contextlib
import ssl
from collections.abc import AsyncIterator, Iterator
from typing import Literal

import httpx
from a2a.client import A2ACardResolver, A2AClientError, Client, ClientConfig, ClientFactory
from a2a.types import CancelTaskRequest, GetTaskRequest, Message, SendMessageRequest, Task, TaskState, TaskStatus
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, TransportProtocol
from a2a.utils.errors import A2AError, InternalError, TaskNotFoundError
from google.protobuf.json_format import ParseError

from tenderhall_base.addresses import is_loopback, place_of

MAX_REPLY_BYTES = 100 * 2**20

_PATIENCE = 60.0
_BINDINGS = [TransportProtocol.JSONRPC.value, TransportProtocol.HTTP_JSON.value]


class CallFailed(Exception):
    def __init__(self, cause: Literal["outage", "login", "forgotten", "declined"], detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class Connection:
    def __init__(self, url: str, token: str, verify: ssl.SSLContext | bool) -> None:
        self.url, self.name = url.removesuffix(AGENT_CARD_WELL_KNOWN_PATH).rstrip("/"), ""
        self._client: Client | None = None
        self._http = httpx.AsyncClient(
            # A reply that is not compressed can be bounded as it arrives.
            headers={"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=_PATIENCE,
            verify=verify,
            trust_env=not is_loopback(httpx.URL(url).host),
            event_hooks={"request": [self._stay_at_its_address], "response": [_screen]},
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def open(self) -> Client:
        """Reads the agent card, unless that is done."""
        if self._client is None:
            config = ClientConfig(
                streaming=False, polling=True, httpx_client=self._http, supported_protocol_bindings=_BINDINGS
            )
            with _failures():
                card = await A2ACardResolver(self._http, self.url).get_agent_card()
                self._client, self.name = ClientFactory(config).create(card), card.name
        return self._client

    async def send(self, message: Message) -> Task:
        """An agent may answer with a message and no task. That is returned as a finished task with no id."""
        client = await self.open()
        with _failures():
            (reply,) = [each async for each in client.send_message(SendMessageRequest(message=message))]
            if reply.HasField("task"):
                return await self._with_its_files(reply.task)
        return Task(status=TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=reply.message))

    async def get(self, task: str) -> Task:
        client = await self.open()
        with _failures():
            return await self._with_its_files(await client.get_task(GetTaskRequest(id=task, history_length=0)))

    async def cancel(self, task: str) -> Task:
        client = await self.open()
        with _failures():
            return await client.cancel_task(CancelTaskRequest(id=task))

    async def _with_its_files(self, task: Task) -> Task:
        """Fetches the files that a finished task gives by an address on its own server."""
        parts, size = [part for artifact in task.artifacts for part in artifact.parts], 0
        for part in parts if task.status.state == TaskState.TASK_STATE_COMPLETED else []:
            if part.url and self._is_its_own(part.url):
                part.raw = (await self._http.get(part.url)).raise_for_status().content
                size = _bounded(size + len(part.raw))
        return task

    def _is_its_own(self, url: str) -> bool:
        return (httpx.URL(url).scheme, place_of(url)) == (httpx.URL(self.url).scheme, place_of(self.url))

    async def _stay_at_its_address(self, request: httpx.Request) -> None:
        """A card must not lead the token and the work to a server that the operator has not named."""
        if not self._is_its_own(str(request.url)):
            raise CallFailed("declined", f"its card leads to {request.url}, which is not the server in its `url`")


def _bounded(size: int) -> int:
    if size > MAX_REPLY_BYTES:
        raise CallFailed("declined", f"its reply is larger than {MAX_REPLY_BYTES // 2**20} MB")
    return size


class _Bounded(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size = _bounded(size + len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _screen(response: httpx.Response) -> None:
    told = f"{response.url} answers {response.status_code} {response.reason_phrase}"
    if response.status_code in (401, 403):
        raise CallFailed("login", told)
    if response.is_server_error or response.status_code in (408, 429):
        raise CallFailed("outage", told)
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise CallFailed("declined", "it compresses its reply, though it was asked not to")
    assert isinstance(response.stream, httpx.AsyncByteStream)
    response.stream = _Bounded(response.stream)


@contextlib.contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except TaskNotFoundError:
        raise CallFailed("forgotten", "it no longer knows its task") from None
    except httpx.HTTPError as error:
        raise CallFailed("outage" if isinstance(error, httpx.TransportError) else "declined", str(error)) from None
    except A2AError as error:
        is_cut_off = isinstance(error, A2AClientError) and isinstance(error.__cause__, httpx.TransportError)
        raise CallFailed(
            "outage" if is_cut_off or isinstance(error, InternalError) else "declined", str(error)
        ) from None
    except (ParseError, ValueError, TypeError, AttributeError, httpx.InvalidURL) as error:
        raise CallFailed("declined", f"its reply does not follow A2A: {error}") from None
