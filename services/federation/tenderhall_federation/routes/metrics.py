import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from tenderhall_base.service import metrics_reply
from tenderhall_federation import figures
from tenderhall_federation.routes.access import OPEN_READ, TheHall

router = APIRouter(tags=["hall"])


@router.get("/metrics", dependencies=OPEN_READ, response_class=PlainTextResponse)
async def read_metrics(request: Request, hall: TheHall) -> Response:
    """For Prometheus."""
    own, others = await asyncio.gather(
        figures.of_the_hall(hall.store), figures.of_consumers(hall.provenance, hall.memory, hall.search)
    )
    return metrics_reply(request, [*own, *others])
