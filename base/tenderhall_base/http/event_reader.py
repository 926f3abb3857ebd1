"""Following federation's event log."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

import httpx
from pymongo.errors import PyMongoError

from tenderhall_base.errors import HallError
from tenderhall_base.http.client import call
from tenderhall_base.wire.events.log import Event, Events

_LONG_POLL = 20
# Events that arrive during this pause are fetched together. A read that needs the newest calls `catch_up` itself.
_PAUSE = 0.5

log = logging.getLogger(__name__)


class Follower:
    """Feeds new events to `append`, which must commit them with the new position and skip those that it has had."""

    def __init__(
        self,
        federation: httpx.AsyncClient,
        position: Callable[[], Awaitable[int]],
        append: Callable[[list[Event]], Awaitable[None]],
    ) -> None:
        self._federation, self._position, self._append = federation, position, append
        self.head = 0
        self.is_ahead = False
        self.problem = "it has not reached federation yet"

    async def follow(self) -> None:
        while True:
            await self.catch_up(wait=0 if self.problem else _LONG_POLL)
            await asyncio.sleep(_PAUSE)

    async def catch_up(self, wait: float = 0) -> None:
        """Records every event that federation has now. A failure is left in `problem`."""
        try:
            position = await self._fetch(wait)
            goal = self.head
            while position < goal:
                position = await self._fetch(0)
        except Exception as error:
            is_known = isinstance(error, HallError | PyMongoError)
            problem = f"it cannot follow the event log: {str(error) or type(error).__name__}"
            if problem != self.problem:
                log.warning("%s", problem, exc_info=None if is_known else error)
            self.problem = problem
        else:
            self.problem = ""

    async def _fetch(self, wait: float) -> int:
        position = await self._position()
        page = await call(self._federation, "/events", Events, after=position, wait=wait)
        self.is_ahead = page.head < position
        if self.is_ahead:
            raise HallError(f"the log ends at {page.head}, before the {position} events that are already recorded")
        self.head = page.head
        if page.events:
            await self._append(page.events)
        return page.events[-1].seq if page.events else position
