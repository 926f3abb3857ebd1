"""The route /mcp. The SDK takes as long to load as the rest of federation, so it is loaded on first use."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Request
from fastapi.responses import Response
from starlette.types import Receive, Scope, Send

from tenderhall_base.http.server import PresentedToken
from tenderhall_federation.routes.dependencies import MemberCommand

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

router = APIRouter(include_in_schema=False)


class Sdk:
    def __init__(self) -> None:
        self._wanted = asyncio.Event()
        self._server: asyncio.Future[MCPServer] = asyncio.Future()

    async def run(self) -> None:
        await self._wanted.wait()
        try:
            server = (await asyncio.to_thread(import_module, f"{__package__}.tools")).new_server()
        except Exception as error:  # The requests that wait for the server get the error.
            self._server.set_exception(error)
            return
        async with server.session_manager.run():
            self._server.set_result(server)
            await asyncio.Future()

    async def server(self) -> "MCPServer":
        self._wanted.set()
        return await asyncio.shield(self._server)


class _HandedOver(Response):
    """A response that lets the SDK answer a request that FastAPI has authenticated, and whose body it has read."""

    def __init__(self, server: "MCPServer", body: bytes) -> None:
        super().__init__()
        self._server, self._request_body = server, body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = [{"type": "http.request", "body": self._request_body}]

        async def replayed() -> Any:
            return unread.pop() if unread else await receive()

        await self._server.session_manager.handle_request(scope, replayed, send)


@router.post("/mcp")
async def serve(request: Request, command: MemberCommand, token: PresentedToken) -> Response:
    request.state.command, request.state.token = command, token
    return _HandedOver(await request.app.state.mcp.server(), await request.body())
