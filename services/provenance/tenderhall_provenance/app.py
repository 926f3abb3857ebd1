"""The provenance service's routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import Annotated

import httpx
from fastapi import APIRouter, Depends, FastAPI, Request, Response

from tenderhall_base.calls import client_for, identify
from tenderhall_base.following import Follower
from tenderhall_base.mongo import Database
from tenderhall_base.service import PresentedToken, in_background, new_app
from tenderhall_base.wire.events import Export, ProvenanceHealth
from tenderhall_provenance import export
from tenderhall_provenance.config import Config
from tenderhall_provenance.journal import COLLECTIONS, FORMAT_VERSION, Journal
from tenderhall_provenance.prov import Mapping

router = APIRouter()


@dataclass(frozen=True)
class Parts:
    config: Config
    federation: httpx.AsyncClient
    mapping: Mapping
    journal: Journal
    follower: Follower


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


Service = Annotated[Parts, Depends(_parts)]


async def _open_read(service: Service, token: PresentedToken) -> None:
    if not service.config.open_reads:
        await identify(service.federation, token)


@router.get("/health")
async def read_health(service: Service, catch_up: bool = False) -> ProvenanceHealth:
    if catch_up:
        await service.follower.catch_up()
    chain, parked = await service.journal.chain(), await service.journal.parked()
    problem = (
        service.follower.problem
        or ("" if chain.valid else f"the hash chain is broken at record {chain.broken_links[0]}")
        or (f"event {parked[0]} could not be described; the log has the cause" if parked else "")
    )
    return ProvenanceHealth(
        status="degraded" if problem else "ok",
        hall=service.config.hall,
        problem=problem,
        lag=max(0, service.follower.head - await service.journal.position()),
        parked=parked,
        provenance=chain,
    )


@router.post("/export", dependencies=[Depends(_open_read)], response_class=Response)
async def export_all(service: Service, body: Export | None = None, format: str | None = None) -> Response:
    """Everything as PROV-O. `X-Tenderhall-Stale` says why, if the newest events could not be fetched first."""
    syntax, media_type = export.syntax_for(format or (body or Export()).format)
    await service.follower.catch_up()
    stale = {"X-Tenderhall-Stale": ascii(service.follower.problem)} if service.follower.problem else None
    document = await asyncio.to_thread(export.render, service.mapping, await service.journal.events(), syntax)
    return Response(document, media_type=media_type, headers=stale)


def create_app(config: Config) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(Database.connect(config.mongo_url, config.database)) as db:
            await db.prepare(FORMAT_VERSION, COLLECTIONS)
            mapping = Mapping(config.hall)
            journal = Journal(db, mapping)
            async with client_for(config.federation_url, config.token) as federation:
                follower = Follower(federation, journal.position, journal.append)
                app.state.parts = Parts(config, federation, mapping, journal, follower)
                async with in_background(follower.follow()):
                    yield

    app = new_app("Tenderhall provenance", lifespan)
    app.include_router(router)
    return app
