"""The FastAPI app of federation, with its routes and background tasks."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from functools import partial

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from tenderhall_base.http import mongo_errors
from tenderhall_base.http.client import client_for
from tenderhall_base.http.request_limits import MAX_BODY_BYTES
from tenderhall_base.http.server import in_background, new_app
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.runs import MAX_FILE_BYTES
from tenderhall_constitution import charter_file
from tenderhall_federation import backups, migrations
from tenderhall_federation.config import Config, Rules
from tenderhall_federation.council.start_and_stop import library
from tenderhall_federation.governance.charter import CharterFile
from tenderhall_federation.operations import pulse, tick, transcript_retention
from tenderhall_federation.routes import (
    agents,
    board_and_mail,
    charter_and_approvals,
    council,
    fleet,
    imports,
    ledger,
    market,
    merges,
    peers,
    projects,
    runs,
    schedules,
    status,
    syncs,
    tenders,
    trials,
)
from tenderhall_federation.routes.a2a import endpoint as a2a
from tenderhall_federation.routes.backups import router as backup_router
from tenderhall_federation.routes.dependencies import AppState
from tenderhall_federation.routes.mcp import endpoint
from tenderhall_federation.routes.runner import council_turns, forge, memory_relay, protocol, upkeep
from tenderhall_federation.runners import work_signal
from tenderhall_federation.schedules.commands import hire_librarian
from tenderhall_federation.schedules.timer import Timer
from tenderhall_federation.storage import schema, search_index
from tenderhall_federation.storage.transaction import Store
from tenderhall_federation.web import health, site
from tenderhall_federation.web.event_feed import EventFeed

# A request is matched against these in turn, so the busiest come first.
_ROUTERS = (
    tenders.router, protocol.router, status.router, board_and_mail.router, market.router, runs.router, ledger.router,
    charter_and_approvals.router, council.router, council_turns.router, imports.router, endpoint.router,
    backup_router, fleet.router, projects.router, merges.router, memory_relay.router, schedules.router, upkeep.router,
    syncs.router, forge.router, agents.router, trials.router, peers.router, a2a.router,
)  # fmt: skip


def create_app(config: Config) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(Database.connect(config.mongo_url, config.database)) as db:
            await db.prepare(schema.FORMAT_VERSION, schema.COLLECTIONS)
            await migrations.migrate(db)
            await hire_librarian(db)
            store = Store(db, Rules.under(config.limits, charter_file.load(charter_file.SHIPPED)))
            app.state.mcp = endpoint.Sdk()
            store.is_closed = bool(await backups.unfinished(db))
            charter = CharterFile(config.charter_file, config.limits, store)
            await charter.refresh()
            async with (
                client_for(config.provenance_url) as provenance,
                client_for(config.memory_url) if config.memory_url else nullcontext() as memory,
                client_for(config.search_url) if config.search_url else nullcontext() as search,
                in_background(*tick.duties(store, charter, config.lease_seconds)),
                in_background(pulse.keep_beating(store)),
                in_background(work_signal.keep_signalling(store)),
                in_background(transcript_retention.Sweep(store, config.transcript_days).keep_up()),
                in_background(search_index.keep_indexed(store)),
                in_background(app.state.mcp.run()),
            ):
                app.state.hall = AppState(config, store, charter, provenance, memory, search)
                app.state.event_feed = EventFeed(app.state.hall)
                app.state.end_waits = store.signals.close
                vitals = partial(health.of, app.state.hall)
                app.state.timer = Timer(store, partial(library, config), vitals, memory, config.tokens["operator"])
                async with in_background(app.state.timer.keep_time()):
                    yield

    limits = {f"{protocol.router.prefix}/": MAX_FILE_BYTES, council.router.prefix: 3 * MAX_BODY_BYTES}
    limits |= dict.fromkeys([imports.router.prefix, "/memory/learned"], 8 * MAX_BODY_BYTES)
    limits[a2a.PATH] = 4 * MAX_BODY_BYTES
    app = new_app("Tenderhall federation", lifespan, body_limits=limits)
    mongo_errors.handle_in(app)
    if config.cors_origins:
        app.add_middleware(CORSMiddleware, allow_origins=config.cors_origins, allow_methods=["*"], allow_headers=["*"])
    for router in _ROUTERS:
        app.include_router(router)
    site.add_to(app, config)
    return app
