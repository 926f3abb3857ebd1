"""What federation can say of itself and of provenance."""

import logging

import httpx
from pymongo.errors import PyMongoError

from tenderhall_base.connection import parsed
from tenderhall_base.errors import HallError
from tenderhall_base.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.events import FederationHealth, ProvenanceHealth
from tenderhall_federation import roster

log = logging.getLogger(__name__)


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
        health.runners = list(await roster.live_runners(db))
        health.tenders = await db["tenders"].count({})
        health.posts = await db["posts"].count({})
    except PyMongoError as error:
        log.error("MongoDB is not answering: %s", error)
    else:
        health.ok = health.mongodb = True
    return health
