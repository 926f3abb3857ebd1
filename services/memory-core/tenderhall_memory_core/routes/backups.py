"""The routes for `tenderhall backup` and `restore`."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from tenderhall_base.http.client import restore_under_way
from tenderhall_base.http.server import PresentedToken, uploaded
from tenderhall_base.stores import dumps
from tenderhall_base.wire.common import Done, Name
from tenderhall_base.wire.operations.backups import PREFIX, Readiness
from tenderhall_memory_core.routes.dependencies import BY_OPERATOR, Service
from tenderhall_memory_core.storage import backups, postgres

router = APIRouter(prefix=PREFIX, include_in_schema=False, dependencies=BY_OPERATOR)
_restoring = asyncio.Lock()


@router.get("/readiness")
async def read_readiness(service: Service, restore: Name = "") -> Readiness:
    async with service.core.db.read() as db:
        return Readiness(format=len(postgres.migrations()), holds=await backups.holdings(db, restore))


@router.post("/dump")
async def dump(service: Service) -> StreamingResponse:
    return StreamingResponse(dumps.encoded(backups.dump(service.core.db)))


@router.post("/load")
async def load(service: Service, token: PresentedToken, request: Request, nothing: bool = False) -> Done:
    async with dumps.alone(_restoring):
        restore = await restore_under_way(service.federation, token)
        async with service.worker.halted():
            await backups.load(service.core.db, restore, None if nothing else uploaded(request))
    return Done(status="loaded")
