"""What routes depend on: the service, and who may use it."""

import time
from dataclasses import dataclass, field
from typing import Annotated

import httpx
from fastapi import Depends, Response

from tenderhall_base.calls import identify
from tenderhall_base.errors import Forbidden
from tenderhall_base.following import Follower
from tenderhall_base.service import PresentedToken, app_parts
from tenderhall_provenance.audit import Auditor
from tenderhall_provenance.config import Config
from tenderhall_provenance.journal import Journal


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


async def _fresh_read(service: Service, token: PresentedToken, response: Response) -> None:
    """A read sees every command that has been answered. If it cannot, `X-Tenderhall-Stale` says why."""
    if not service.config.open_reads:
        await identify(service.federation, token)
    await service.follower.catch_up()
    response.headers.update(service.staleness)


async def _operator(service: Service, token: PresentedToken) -> None:
    if (await identify(service.federation, token)).role != "operator":
        raise Forbidden("this needs the token of the operator")


READ = [Depends(_fresh_read)]
BY_OPERATOR = [Depends(_operator)]
