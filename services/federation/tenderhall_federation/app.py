"""The federation service, assembled."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from tenderhall_base.calls import client_for
from tenderhall_base.mongo import Database
from tenderhall_base.service import in_background, new_app
from tenderhall_base.wire.runs import MAX_FILE_BYTES
from tenderhall_constitution import loading
from tenderhall_federation import schema, upkeep
from tenderhall_federation.chartering import CharterFile
from tenderhall_federation.config import Config, Rules
from tenderhall_federation.routes import board, constitution, hall, ledger, market, mcp, runners, runs, tenders
from tenderhall_federation.routes.access import Hall
from tenderhall_federation.store import Store
from tenderhall_federation.web import pages


def create_app(config: Config) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(Database.connect(config.mongo_url, config.database)) as db:
            await db.prepare(schema.FORMAT_VERSION, schema.COLLECTIONS)
            store, app.state.mcp = Store(db, Rules.under(config.limits, loading.load(loading.SHIPPED))), mcp.Sdk()
            charter = CharterFile(config.charter_file, config.limits, store)
            await charter.refresh()
            async with (
                client_for(config.provenance_url) as provenance,
                client_for(config.memory_url) if config.memory_url else nullcontext() as memory,
                in_background(upkeep.keep_up(store, charter, config.lease_seconds)),
                in_background(app.state.mcp.run()),
            ):
                app.state.hall = Hall(config, store, charter, provenance, memory)
                app.state.end_waits = store.signals.close
                yield

    app = new_app("Tenderhall federation", lifespan, body_limits={runners.router.prefix: MAX_FILE_BYTES})
    if config.cors_origins:
        app.add_middleware(CORSMiddleware, allow_origins=config.cors_origins, allow_methods=["*"], allow_headers=["*"])
    for routes in (board, tenders, market, runs, ledger, constitution, hall, runners, mcp, pages):
        app.include_router(routes.router)
    return app
