"""What routes depend on: the hall, the caller, and a way to run a command once."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any

import httpx
from fastapi import Depends, Query, Request

from tenderhall_base.errors import Forbidden, Unauthorized
from tenderhall_base.mongo import Database
from tenderhall_base.service import IdempotencyKey, PresentedToken
from tenderhall_base.wire.roster import Role
from tenderhall_federation import tokens
from tenderhall_federation.callers import THE_OPERATOR, Caller
from tenderhall_federation.chartering import CharterFile
from tenderhall_federation.config import Config
from tenderhall_federation.store import Once, Reply, Store, Tx, remembered

Cursor = Annotated[str | None, Query(max_length=100, description="The `next` value of the page before.")]
Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait if there is nothing yet.")]
After = Annotated[int, Query(ge=0, le=2**53)]
Limit = Annotated[int, Query(ge=1, le=1_000)]

_HOW_TO_SEND = "send it as `Authorization: Bearer` or `X-Syndicate-Token`; `tenderhall env` prints the operator's"


@dataclass(frozen=True)
class Hall:
    config: Config
    store: Store
    charter: CharterFile
    provenance: httpx.AsyncClient
    memory: httpx.AsyncClient | None

    @property
    def db(self) -> Database:
        return self.store.db

    @property
    def cookie(self) -> str:
        """Browsers share cookies between ports, so halls side by side each need their own."""
        return f"tenderhall_{self.config.hall}"


async def _hall(request: Request) -> Hall:
    hall: Hall = request.app.state.hall
    return hall


TheHall = Annotated[Hall, Depends(_hall)]


async def _visitor(request: Request, hall: TheHall, token: PresentedToken) -> Caller | None:
    if token:
        return await tokens.identify(hall.db, hall.config.tokens, token)
    # A browser's session only reads, so another site cannot make it act.
    session = request.cookies.get(hall.cookie) if request.method == "GET" else None
    return THE_OPERATOR if session and await tokens.is_signed_in(hall.db, session) else None


Visitor = Annotated[Caller | None, Depends(_visitor)]


async def _known(visitor: Visitor) -> Caller:
    if visitor is None:
        raise Unauthorized(f"this needs a token: {_HOW_TO_SEND}")
    return visitor


Known = Annotated[Caller, Depends(_known)]


async def _open_read(request: Request, hall: TheHall, token: PresentedToken) -> None:
    if not hall.config.open_reads:
        await _known(await _visitor(request, hall, token))


OPEN_READ = [Depends(_open_read)]


@dataclass(frozen=True)
class Command:
    store: Store
    caller: Caller
    once: Once | None

    async def __call__(self, reply: type[Reply], work: Callable[[Tx], Awaitable[Reply]]) -> Reply:
        return await self.store.command(self.caller, lambda tx: remembered(tx, self.once, reply, work))


def _command_by(*roles: Role) -> Any:
    async def command(
        request: Request,
        hall: TheHall,
        caller: Known,
        idempotency_key: IdempotencyKey = None,
    ) -> Command:
        if caller.role not in roles:
            raise Forbidden(f"this needs the token of the {' or an '.join(roles)}")
        await hall.charter.refresh()  # so that an edit holds from the very next command
        if not idempotency_key:
            return Command(hall.store, caller, None)
        digest = hashlib.sha256(request.url.path.encode() + await request.body()).hexdigest()
        return Command(hall.store, caller, Once(json.dumps([caller.role, caller.name, idempotency_key]), digest))

    return Depends(command)


MemberCommand = Annotated[Command, _command_by("operator", "agent")]
OperatorCommand = Annotated[Command, _command_by("operator")]
RunnerCommand = Annotated[Command, _command_by("runner")]
ServiceCommand = Annotated[Command, _command_by("reader")]
