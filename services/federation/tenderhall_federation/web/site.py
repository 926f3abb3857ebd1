"""The site's routers. Its pages only read; its forms call the same routes as any other client."""

from fastapi import FastAPI

from tenderhall_federation.config import Config
from tenderhall_federation.web import assets, form_errors, live_updates
from tenderhall_federation.web.pages import (
    agents,
    board,
    constitution,
    council,
    home,
    inbox,
    memory,
    merges,
    peers,
    projects,
    provenance,
    review,
    schedules,
    sign_in,
    tenders,
    trials,
)


def add_to(app: FastAPI, config: Config) -> None:
    of_the_work = home, board, inbox, tenders, review, merges, projects, trials, agents, peers, schedules
    for part in (assets, live_updates, *of_the_work, memory, provenance, council, constitution, sign_in):
        app.include_router(part.router, include_in_schema=False)
    form_errors.add_to(app)
    if config.explorer_port:
        app.add_middleware(sign_in.ExplorerDoor, config=config)
