"""The routes of A2A. Its SDK is an extra and takes much memory, so it is loaded on first use."""

import asyncio
from importlib import import_module
from importlib.util import find_spec

from fastapi import APIRouter, HTTPException, Request, Response

from tenderhall_base.errors import NotFound
from tenderhall_base.http import host_check
from tenderhall_base.http.server import PresentedToken, count_write
from tenderhall_base.wire.runs import Sha256
from tenderhall_federation.identity import tokens
from tenderhall_federation.peers import tasks
from tenderhall_federation.routes.dependencies import TheHall
from tenderhall_federation.routes.runs import read_file

PATH = "/a2a"

router = APIRouter(include_in_schema=False)


async def _load_the_sdk() -> None:
    if not find_spec("a2a"):
        raise HTTPException(
            501, "this hall needs the extra `a2a` to serve A2A: pip install 'a2a-sdk[http-server]>=1.4'"
        )
    await asyncio.to_thread(import_module, f"{__package__}.handler")


def _address(request: Request) -> str:
    """Returns the address at which the caller has reached A2A, which a proxy in front may have made https."""
    is_secure = request.headers.get("x-forwarded-proto", "").partition(",")[0].strip().lower() == "https"
    return f"{'https' if is_secure else 'http'}://{request.url.netloc}{PATH}"


@router.get("/.well-known/agent-card.json")
async def read_card(request: Request, hall: TheHall) -> Response:
    if not host_check.is_own(host := request.headers.get("host", ""), hall.config.host_names):
        raise host_check.stranger(host)
    await _load_the_sdk()
    from tenderhall_federation.routes.a2a import card

    return await card.served(request, await card.public(hall.db, _address(request)))


@router.post(PATH)
@router.post(f"{PATH}/")  # Clients that take the address as a base add the slash, and follow no redirect.
async def serve(request: Request, hall: TheHall, token: PresentedToken) -> Response:
    caller = await tokens.identify_peer(hall.db, hall.config.tokens, token)
    await count_write(request, "operator" if caller.is_operator else "agent", caller.name)
    await _load_the_sdk()
    from tenderhall_federation.routes.a2a import handler

    return await handler.answer(request, handler.Handler(request, hall, token, caller, _address(request)))


@router.get(PATH + "/tasks/{task_id}/files/{sha256}", response_class=Response)
async def read_task_file(hall: TheHall, token: PresentedToken, task_id: str, sha256: Sha256) -> Response:
    caller = await tokens.identify_peer(hall.db, hall.config.tokens, token)
    if all(each.sha256 != sha256 for each in (await tasks.read(hall.store, caller, task_id)).standing.files):
        raise NotFound("the task has no such file")
    return await read_file(hall, caller, sha256)
