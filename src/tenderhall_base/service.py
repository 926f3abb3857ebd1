"""What every FastAPI service shares: errors, body limits, tokens and the server."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from importlib.metadata import version
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator
from pymongo.errors import ConnectionFailure, PyMongoError
from starlette.types import ASGIApp, Lifespan, Message, Receive, Scope, Send

from tenderhall_base.errors import HallError, TooLarge, Unavailable
from tenderhall_base.text import clean
from tenderhall_base.wire.common import NOT_BLANK

MAX_BODY_BYTES = 2**20

log = logging.getLogger(__name__)


async def _presented_token(
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    header: Annotated[str | None, Depends(APIKeyHeader(name="X-Syndicate-Token", auto_error=False))],
) -> str:
    return bearer.credentials if bearer else header or ""


PresentedToken = Annotated[str, Depends(_presented_token)]
IdempotencyKey = Annotated[str | None, Header(max_length=200)]
Asked = Annotated[str, Query(max_length=10_000, pattern=NOT_BLANK), AfterValidator(lambda text: clean(text))]


async def app_parts(request: Request) -> Any:
    """What a service's lifespan has left in `app.state.parts`."""
    return request.app.state.parts


def new_app(title: str, lifespan: Lifespan[FastAPI], body_limits: dict[str, int] | None = None) -> FastAPI:
    """`body_limits` raises the limit for paths with a given prefix."""
    # FastAPI's own docs pages load scripts from another host.
    app = FastAPI(title=title, version=version("tenderhall"), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.add_middleware(_BodyLimit, limits=body_limits or {})
    app.exception_handler(HallError)(_hall_error)
    app.exception_handler(PyMongoError)(_database_error)
    app.exception_handler(RequestValidationError)(_validation_error)
    return app


@contextlib.asynccontextmanager
async def in_background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


def serve(app: FastAPI, host: str, port: int) -> None:
    """Before waiting for open requests, shutdown calls `app.state.end_waits`, if the app has long polls to end."""

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            end_waits: Callable[[], None] = getattr(app.state, "end_waits", lambda: None)
            end_waits()
            await super().shutdown(sockets)

    # No access log: a sign-in link carries its code in the URL.
    config = uvicorn.Config(
        app, host=host, port=port, access_log=False, log_config=None, timeout_keep_alive=30, timeout_graceful_shutdown=5
    )
    Server(config).run()


def _refusal(error: HallError) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
    return JSONResponse({"detail": clean(str(error))}, error.status, headers)


async def _hall_error(_: Request, error: HallError) -> JSONResponse:
    return _refusal(error)


async def _database_error(request: Request, error: PyMongoError) -> JSONResponse:
    unreachable = isinstance(error, ConnectionFailure)
    log.error("%s %s: %s", request.method, request.url.path, error, exc_info=None if unreachable else error)
    cause = "is not answering" if unreachable else "refused the operation; the service's log has the cause"
    return _refusal(Unavailable(f"MongoDB {cause}"))


async def _validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own handler echoes the input whole, which may be huge or impossible to encode."""
    detail = [
        {
            "type": row["type"],
            "loc": [clean(step) if isinstance(step, str) else step for step in row["loc"]],
            "msg": clean(row["msg"]),
            "input": clean(row["input"])[:200] if isinstance(row.get("input"), str) else None,
        }
        for row in error.errors()[:20]
    ]
    return JSONResponse({"detail": detail}, 422)


class _BodyLimit:
    def __init__(self, app: ASGIApp, limits: dict[str, int]) -> None:
        self.app = app
        self.limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        limit = next((size for path, size in self.limits.items() if scope["path"].startswith(path)), MAX_BODY_BYTES)
        too_large = TooLarge(f"the request body is larger than {limit} bytes")
        if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            return await _refusal(too_large)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(too_large.status, str(too_large))  # FastAPI turns any other error into a 400
            return message

        return await self.app(scope, counted, send)
