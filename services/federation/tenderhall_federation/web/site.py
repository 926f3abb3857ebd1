"""The site's routers. Its pages only read; its forms call the same routes as any other client."""

from fastapi import FastAPI

from tenderhall_federation.config import Config
from tenderhall_federation.web import assets, live_updates
from tenderhall_federation.web.pages import (
    agents,
    board_and_inbox,
    constitution,
    council,
    home,
    memory,
    merges,
    projects,
    provenance,
    schedules,
    sign_in,
    tenders,
)


def add_to(app: FastAPI, config: Config) -> None:
    of_the_work = home, board_and_inbox, tenders, merges, projects, agents, schedules
    for part in (assets, live_updates, *of_the_work, memory, provenance, council, constitution, sign_in):
        app.include_router(part.router, include_in_schema=False)
    if config.explorer_port:
        app.add_middleware(sign_in.ExplorerDoor, config=config)
