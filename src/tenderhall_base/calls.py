"""One service's calls to another."""

from typing import Any

import httpx
from pydantic import BaseModel

from tenderhall_base import log_lines
from tenderhall_base.connection import Reply, checked, client_options, parsed
from tenderhall_base.errors import Conflict, Unauthorized, Unavailable
from tenderhall_base.wire.backups import PREFIX, HallReadiness
from tenderhall_base.wire.roster import Identity


async def _pass_id_on(request: httpx.Request) -> None:
    request.headers.update(log_lines.onward_headers())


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
    """A POST if there is a body. `token` replaces the client's own, and `once` is an Idempotency-Key."""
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
    """Only federation knows the tokens."""
    if not (token and token.isascii()):
        raise Unauthorized("this needs a token, as `Authorization: Bearer` or `X-Syndicate-Token`")
    try:
        caller = await call(federation, "/whoami", Identity, token=token)
    except Unavailable as error:
        raise Unavailable("federation is not answering, so the token cannot be checked") from error
    log_lines.note_run(caller.run)
    return caller


async def restore_under_way(federation: httpx.AsyncClient, token: str) -> str:
    """Its id. Only during one may a store be replaced."""
    if restore := (await call(federation, f"{PREFIX}/readiness", HallReadiness, token=token)).restore:
        return restore
    raise Conflict("no restore has begun")
