"""HTTP calls to a service: tokens, retries and errors."""

import contextlib
import time
import uuid
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from tenderhall_base import logs
from tenderhall_base.addresses import is_loopback
from tenderhall_base.errors import Conflict, HallError, Invalid, Unauthorized, Unavailable, error_for
from tenderhall_base.text import tell_of_blanking
from tenderhall_base.wire.agents.roster import Identity
from tenderhall_base.wire.common import describe
from tenderhall_base.wire.operations.backups import PREFIX, HallReadiness

Reply = TypeVar("Reply", bound=BaseModel)

NOTICE_HEADER = "X-Tenderhall-Notice"
NEEDS_A_TOKEN = (
    "this needs a token: send it as `Authorization: Bearer` or `X-Syndicate-Token`; `tenderhall env` prints the"
    " operator's, and `tenderhall open` signs a browser in to the web pages"
)

_RETRY_PAUSES = (0.2, 1.0)
_PATIENCE = 30.0
_FROM_A_GATEWAY = (502, 504)  # A reverse proxy answers with these while the service behind it is down.
_once: ContextVar[str] = ContextVar("once", default="")


@contextlib.contextmanager
def once_for(key: str) -> Iterator[None]:
    """Gives the block's one write this Idempotency-Key, so that a later process can repeat it safely."""
    earlier = _once.set(key)
    try:
        yield
    finally:
        _once.reset(earlier)


def segment(value: str) -> str:
    """Quotes a value as one segment of a URL's path."""
    return quote(value, safe="", errors="replace").replace(".", "%2E")


def retry_after(response: httpx.Response) -> float:
    asked = response.headers.get("Retry-After", "")
    return float(asked) if asked.isdecimal() else 0


def client_options(url: str, token: str) -> dict[str, Any]:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise Invalid(f"{url!r} is not a URL: {error}") from error
    if parsed.scheme not in ("http", "https"):
        raise Invalid(f"{url!r} is not a URL: it must start with http:// or https://")
    if not (token.isascii() and token.isprintable()):
        raise Invalid("the token holds characters that are not printable ASCII")
    local = is_loopback(parsed.host)
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {token.strip()}"} if token.strip() else {},
        "timeout": _PATIENCE,
        # Each run holds a long poll, and a full pool can close a socket that another thread has just taken.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=None),
        "trust_env": not local,  # A proxy meant for the internet must not see the hall's tokens.
        "verify": parsed.scheme == "https" or not local,  # Certificates are slow to load, and local HTTP needs none.
    }


def checked(response: httpx.Response) -> httpx.Response:
    if NOTICE_HEADER in response.headers:
        tell_of_blanking()
    if response.is_success:
        return response
    try:
        detail = response.json()["detail"]
        message = describe(detail) if isinstance(detail, list) else str(detail)
    except (ValueError, KeyError, TypeError):
        message = f"{response.url} answered HTTP {response.status_code}"
    if response.status_code in _FROM_A_GATEWAY:
        raise Unavailable(message)
    raise error_for(response.status_code, message)


def parsed(response: httpx.Response, reply: type[Reply]) -> Reply:
    try:
        return reply.model_validate_json(response.content)
    except ValidationError as error:
        raise HallError(f"{response.url} did not answer as Tenderhall does: {describe(error)}") from error


class Connection:
    def __init__(self, url: str, token: str = "", *, retry: bool = True, patience: float = _PATIENCE) -> None:
        self.url = url.rstrip("/")
        self._http = httpx.Client(**client_options(self.url, token))
        self._pauses = _RETRY_PAUSES if retry else ()
        self._patience = patience

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, reply: type[Reply], **query: Any) -> Reply:
        return parsed(self.send("GET", path, **query), reply)

    def post(self, path: str, reply: type[Reply], body: BaseModel | None = None, **query: Any) -> Reply:
        return parsed(self.send("POST", path, body, **query), reply)

    @contextlib.contextmanager
    def streaming(self, path: str, body: BaseModel | None = None) -> Iterator[httpx.Response]:
        fields = body and body.model_dump(mode="json")
        try:
            with self._http.stream("POST", path, json=fields, timeout=self._patience) as response:
                if not response.is_success:
                    response.read()
                yield checked(response)
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            raise Unavailable(f"the answer from {self.url} did not arrive whole ({cause})") from error

    def upload(self, path: str, chunks: Iterable[bytes]) -> None:
        try:
            checked(self._http.post(path, content=chunks, timeout=self._patience))
        except httpx.TransportError as error:
            raise Unavailable(f"the upload to {self.url} broke off ({str(error) or type(error).__name__})") from error

    def send(self, method: str, path: str, body: BaseModel | bytes | None = None, **query: Any) -> httpx.Response:
        """A retry repeats the Idempotency-Key, so a write whose reply was lost is not done twice."""
        headers = {} if method == "GET" else {"Idempotency-Key": _once.get() or uuid.uuid4().hex}
        headers |= logs.onward_headers()
        if isinstance(body, BaseModel):
            headers["Content-Type"] = "application/json"
            body = body.model_dump_json().encode()
        params = {name: value for name, value in query.items() if value is not None}
        timeout = self._patience + params.get("wait", 0)
        pauses = iter(self._pauses)
        while True:
            try:
                reply = self._http.request(method, path, content=body, params=params, headers=headers, timeout=timeout)
                return checked(reply)
            except httpx.TransportError as error:
                failure = Unavailable(f"no answer from {self.url} ({str(error) or type(error).__name__})")
            except Unavailable as error:
                failure = error
            if (pause := next(pauses, None)) is None:
                raise failure
            time.sleep(pause)


async def _pass_id_on(request: httpx.Request) -> None:
    request.headers.update(logs.onward_headers())


def client_for(url: str, token: str = "") -> httpx.AsyncClient:
    return httpx.AsyncClient(**client_options(url, token), event_hooks={"request": [_pass_id_on]})


async def call(
    peer: httpx.AsyncClient,
    path: str,
    reply: type[Reply],
    body: BaseModel | None = None,
    token: str = "",
    once: str | None = None,
    patience: float | None = None,
    **query: Any,
) -> Reply:
    """Sends a GET, or a POST if there is a body. `token` replaces the client's own; `once` is an Idempotency-Key."""
    headers = {"Authorization": token and f"Bearer {token}", "Idempotency-Key": once}
    try:
        response = await peer.request(
            "GET" if body is None else "POST",
            path,
            json=body and body.model_dump(mode="json"),
            params={name: value for name, value in query.items() if value is not None},
            headers={name.encode(): value.encode("latin-1") for name, value in headers.items() if value},
            timeout=patience or peer.timeout,
        )
    except httpx.HTTPError as error:
        raise Unavailable(f"no answer from {peer.base_url} ({str(error) or type(error).__name__})") from error
    return parsed(checked(response), reply)


async def identify(federation: httpx.AsyncClient, token: str) -> Identity:
    """Asks federation whose token this is, since no other service knows the tokens."""
    if not (token and token.isascii()):
        raise Unauthorized(NEEDS_A_TOKEN)
    try:
        caller = await call(federation, "/whoami", Identity, token=token)
    except Unavailable as error:
        raise Unavailable("federation is not answering, so the token cannot be checked") from error
    logs.note_run(caller.run)
    return caller


async def restore_under_way(federation: httpx.AsyncClient, token: str) -> str:
    """Returns the id of the restore that is under way, or raises. A store may be replaced only during a restore."""
    if restore := (await call(federation, f"{PREFIX}/readiness", HallReadiness, token=token)).restore:
        return restore
    raise Conflict("no restore has begun")
