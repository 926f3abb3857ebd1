"""The page that lists the schedules, with a switch for each."""

from fastapi import Response

from tenderhall_federation.market.lanes_and_runners import is_paused
from tenderhall_federation.schedules import commands
from tenderhall_federation.web.layout import Private, new_router

router = new_router()


@router.get("/ui/schedules")
async def read_schedules(view: Private) -> Response:
    listed = await commands.listing(view.db)
    return await view.page("schedules.html", schedules=listed.schedules, is_paused=await is_paused(view.db))
