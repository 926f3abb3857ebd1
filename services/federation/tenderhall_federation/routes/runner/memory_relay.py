"""The internal relay of a run's calls to memory-core, so that other hosts need to reach only federation."""

from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from tenderhall_base.errors import Conflict, Forbidden
from tenderhall_base.wire.agents.roster import MEMORY_RELAY
from tenderhall_federation.routes.dependencies import Known, TheHall
from tenderhall_federation.routes.other_services import asking

router = APIRouter(prefix=MEMORY_RELAY, include_in_schema=False)

_PASSED_ON = (b"authorization", b"x-syndicate-token", b"content-type", b"idempotency-key")
_PASSED_BACK = ("content-type", "retry-after")


@router.api_route("/{path:path}", methods=["GET", "POST"])
async def relay(request: Request, hall: TheHall, caller: Known, path: str) -> Response:
    """Forwards the call with the run's own token, so that memory-core decides what it may do."""
    if not caller.run:
        raise Forbidden("this needs the token of a run")
    if hall.memory is None:
        raise Conflict("memory is switched off in this hall")
    headers = [header for header in request.headers.raw if header[0] in _PASSED_ON]
    with asking("memory-core"):
        reply = await hall.memory.request(
            request.method,
            hall.memory.base_url.copy_with(path=f"/{quote(path)}"),  # so that nothing in it can name another host
            params=tuple(request.query_params.multi_items()),
            content=await request.body(),
            headers=headers,
        )
    passed_back = {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}
    return Response(reply.content, reply.status_code, passed_back)
