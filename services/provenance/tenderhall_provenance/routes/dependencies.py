"""What routes depend on: the service, and who may use it."""

import time
from dataclasses import dataclass, field
from typing import Annotated, Any

import httpx
from fastapi import Depends, Request, Response

from tenderhall_base.errors import Forbidden
from tenderhall_base.http.client import identify
from tenderhall_base.http.event_reader import Follower
from tenderhall_base.http.server import PresentedToken, app_parts, is_open_to
from tenderhall_base.wire.agents.roster import Role
from tenderhall_provenance.audit import Auditor
from tenderhall_provenance.config import Config
from tenderhall_provenance.hash_chain import Journal


@dataclass(frozen=True)
class Parts:
    config: Config
    federation: httpx.AsyncClient
    memory: httpx.AsyncClient | None
    journal: Journal
    follower: Follower
    auditor: Auditor
    started: float = field(default_factory=time.monotonic)

    @property
    def uptime(self) -> int:
        return int(time.monotonic() - self.started)

    @property
    def staleness(self) -> dict[str, str]:
        return {"X-Tenderhall-Stale": ascii(self.follower.problem)} if self.follower.problem else {}


Service = Annotated[Parts, Depends(app_parts)]


async def _fresh_read(request: Request, service: Service, token: PresentedToken, response: Response) -> None:
    """Admits a read and catches up with the event log first. If that fails, `X-Tenderhall-Stale` says why."""
    if not is_open_to(request, token, open_reads=service.config.open_reads, host_names=service.config.host_names):
        await identify(service.federation, token)
    await service.follower.catch_up()
    response.headers.update(service.staleness)


def _only(role: Role) -> list[Any]:
    async def require(service: Service, token: PresentedToken) -> None:
        if (await identify(service.federation, token)).role != role:
            raise Forbidden(f"this needs the token of the {role}")

    return [Depends(require)]


READ = [Depends(_fresh_read)]
BY_OPERATOR, BY_SERVICE = _only("operator"), _only("reader")
