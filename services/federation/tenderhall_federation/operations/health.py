"""Health checks of federation and of the other services."""

import logging
from dataclasses import dataclass
from typing import Literal

import httpx
from pymongo.errors import PyMongoError

from tenderhall_base.errors import HallError
from tenderhall_base.http.client import Reply, parsed
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.operations.status import FederationHealth
from tenderhall_base.wire.provenance import ProvenanceHealth
from tenderhall_federation.identity import roster
from tenderhall_federation.storage import totals

State = Literal["ok", "degraded", "down", "off"]

RUNNER = "Runner"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Vital:
    part: str
    state: State
    remark: str = ""


async def of_peer(peer: httpx.AsyncClient | None, reply: type[Reply]) -> Reply | None:
    try:
        return parsed(await peer.get("/health", timeout=2), reply) if peer else None
    except (httpx.HTTPError, HallError):
        return None


async def of_provenance(provenance: httpx.AsyncClient, *, catch_up: bool = False) -> ProvenanceHealth | None:
    try:
        return parsed(await provenance.get("/health", params={"catch_up": catch_up}, timeout=2), ProvenanceHealth)
    except (httpx.HTTPError, HallError) as error:
        log.info("provenance is not answering: %r", error)
        return None


async def of_federation(db: Database, hall: str, provenance: httpx.AsyncClient) -> FederationHealth:
    peer = await of_provenance(provenance)
    health = FederationHealth(hall=hall, semantica=peer is not None and peer.status == "ok", ts=timestamp())
    try:
        health.agents = await roster.names(db)
        health.runners = await roster.live_runner_names(db)
        health.tenders = await totals.total(db, totals.TENDERS)
        health.posts = await totals.total(db, totals.POSTS)
    except PyMongoError as error:
        log.error("MongoDB is not answering: %s", error)
    else:
        health.ok = health.mongodb = True
    return health
