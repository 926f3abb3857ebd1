"""One service's calls to another."""

from typing import Any

import httpx
from pydantic import BaseModel

from tenderhall_base.connection import Reply, checked, client_options, parsed
from tenderhall_base.errors import Unauthorized, Unavailable
from tenderhall_base.wire.roster import Identity


def client_for(url: str, token: str = "") -> httpx.AsyncClient:
    return httpx.AsyncClient(**client_options(url, token))


async def call(
    peer: httpx.AsyncClient,
    path: str,
    reply: type[Reply],
    body: BaseModel | None = None,
    token: str = "",
    once: str | None = None,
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
        )
    except httpx.HTTPError as error:
        raise Unavailable(f"no answer from {peer.base_url} ({error or type(error).__name__})") from error
    return parsed(checked(response), reply)


async def identify(federation: httpx.AsyncClient, token: str) -> Identity:
    """Only federation knows the tokens."""
    if not (token and token.isascii()):
        raise Unauthorized("this needs a token, as `Authorization: Bearer` or `X-Syndicate-Token`")
    try:
        return await call(federation, "/whoami", Identity, token=token)
    except Unavailable as error:
        raise Unavailable("federation is not answering, so the token cannot be checked") from error
