"""The federation service, assembled."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from tenderhall_base.calls import client_for
from tenderhall_base.mongo import Database
from tenderhall_base.service import MAX_BODY_BYTES, in_background, new_app
from tenderhall_base.wire.runs import MAX_FILE_BYTES
from tenderhall_constitution import loading
from tenderhall_federation import backups, derived, doorbell, retention, schema, searching, upkeep
from tenderhall_federation.chartering import CharterFile
from tenderhall_federation.config import Config, Rules
from tenderhall_federation.routes import (
    board,
    constitution,
    council,
    fleet,
    hall,
    imports,
    ledger,
    market,
    mcp,
    metrics,
    projects,
    relay,
    runners,
    runs,
    schedules,
    tenders,
    turns,
)
from tenderhall_federation.routes.access import Hall
from tenderhall_federation.routes.backups import router as backup_router
from tenderhall_federation.schedules.keeping import hire_librarian
from tenderhall_federation.store import Store
from tenderhall_federation.web import site
from tenderhall_federation.web.lookout import Lookout


def create_app(config: Config) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(Database.connect(config.mongo_url, config.database)) as db:
            await db.prepare(schema.FORMAT_VERSION, schema.COLLECTIONS)
            await derived.fill_in(db)
            await hire_librarian(db)
            store, app.state.mcp = Store(db, Rules.under(config.limits, loading.load(loading.SHIPPED))), mcp.Sdk()
            store.is_closed = bool(await backups.unfinished(db))
            charter = CharterFile(config.charter_file, config.limits, store)
            await charter.refresh()
            async with (
                client_for(config.provenance_url) as provenance,
                client_for(config.memory_url) if config.memory_url else nullcontext() as memory,
                client_for(config.search_url) if config.search_url else nullcontext() as search,
                in_background(upkeep.keep_up(store, charter, config.lease_seconds)),
                in_background(doorbell.keep_ringing(store)),
                in_background(retention.Sweep(store, config.transcript_days).keep_up()),
                in_background(searching.keep_indexed(db)),
                in_background(app.state.mcp.run()),
            ):
                app.state.hall = Hall(config, store, charter, provenance, memory, search)
                app.state.lookout = Lookout(app.state.hall, search)
                app.state.end_waits = store.signals.close
                app.state.timekeeper = schedules.timekeeper_of(app.state.hall, app.state.lookout.fresh_vitals)
                async with in_background(app.state.timekeeper.keep_time()):
                    yield

    limits = {f"{runners.router.prefix}/": MAX_FILE_BYTES, council.router.prefix: 3 * MAX_BODY_BYTES}
    limits |= {imports.router.prefix: 8 * MAX_BODY_BYTES}
    app = new_app("Tenderhall federation", lifespan, body_limits=limits)
    if config.cors_origins:
        app.add_middleware(CORSMiddleware, allow_origins=config.cors_origins, allow_methods=["*"], allow_headers=["*"])
    for routes in (board, tenders, market, runs, ledger, constitution, council, hall, runners, turns, imports, mcp):
        app.include_router(routes.router)
    for router in (backup_router, fleet.router, projects.router, relay.router, schedules.router, metrics.router):
        app.include_router(router)
    site.add_to(app, config)
    return app
