"""The routes for `tenderhall backup` and `tenderhall restore`."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from tenderhall_base.http.client import restore_under_way
from tenderhall_base.http.server import PresentedToken, uploaded
from tenderhall_base.stores import dumps, mongo_dumps
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.operations.backups import PREFIX, Readiness
from tenderhall_provenance.hash_chain import FORMAT_VERSION, Journal
from tenderhall_provenance.routes.dependencies import BY_OPERATOR, Service

router = APIRouter(prefix=PREFIX, include_in_schema=False, dependencies=BY_OPERATOR)
_restoring = asyncio.Lock()


@router.get("/readiness")
async def read_readiness(service: Service, restore: str = "") -> Readiness:
    """Says what a restore would destroy. Records that the event log does not have may be their only copy."""
    await service.follower.catch_up()
    recorded, is_ahead = await service.journal.position(), service.follower.is_ahead and not restore
    return Readiness(format=FORMAT_VERSION, holds=[f"records of another event log: {recorded}"] if is_ahead else [])


@router.post("/dump")
async def dump(service: Service) -> StreamingResponse:
    return StreamingResponse(dumps.encoded(_dump(service.journal.db)))


@router.post("/load")
async def load(service: Service, token: PresentedToken, request: Request) -> Done:
    """Replaces the store with a dump. Federation is closed during a restore, so no event arrives meanwhile."""
    async with dumps.alone(_restoring):
        await restore_under_way(service.federation, token)
        await mongo_dumps.load(service.journal.db, dumps.decoded(uploaded(request), FORMAT_VERSION), {})
    return Done(status="loaded")


async def _dump(db: Database) -> dumps.Dump:
    async with db.snapshot() as snapshot:
        head, records = await Journal(snapshot).head(), await mongo_dumps.so_far(snapshot, "records")
        yield dumps.Opening(FORMAT_VERSION, head["seq"])
        async for piece in mongo_dumps.pieces(db, snapshot, {"records": None}, {"records": records}):
            yield piece
