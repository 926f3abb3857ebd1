"""The routes for `tenderhall backup` and `restore`. They answer while the hall is closed."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from tenderhall_base.http.server import uploaded
from tenderhall_base.stores import dumps
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.operations.backups import PREFIX, HallReadiness, Origin, Reopened
from tenderhall_federation import backups
from tenderhall_federation.routes.dependencies import Operator, TheHall
from tenderhall_federation.storage import schema

router = APIRouter(prefix=PREFIX, include_in_schema=False)
_restoring = asyncio.Lock()


@router.get("/readiness")
async def read_readiness(hall: TheHall, _: Operator) -> HallReadiness:
    return HallReadiness(
        format=schema.FORMAT_VERSION,
        holds=await backups.holdings(hall.db),
        hall=hall.config.hall,
        has_memory=bool(hall.config.memory_url),
        restore=await backups.unfinished(hall.db),
    )


@router.post("/dump")
async def dump(hall: TheHall, _: Operator) -> StreamingResponse:
    hall.store.require_open()
    return StreamingResponse(dumps.encoded(backups.dump(hall.db)))


@router.post("/begin")
async def begin(hall: TheHall, _: Operator) -> Done:
    async with dumps.alone(_restoring):
        await backups.begin(hall.store)
    return Done(status="closed")


@router.post("/load")
async def load(hall: TheHall, _: Operator, request: Request) -> Done:
    async with dumps.alone(_restoring):
        await backups.load(hall.db, uploaded(request))
    return Done(status="loaded")


@router.post("/finish")
async def finish(hall: TheHall, _: Operator, body: Origin) -> Reopened:
    async with dumps.alone(_restoring):
        await hall.charter.recall()
        reopened = await backups.finish(hall.store, body)
    await hall.charter.refresh()
    return reopened
