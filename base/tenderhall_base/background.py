"""Background jobs that repeat, survive their errors and report what is failing."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

from tenderhall_base.errors import HallError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_SHORTEST_GAP = 0.25  # This gap makes a burst of nudges cause one round, not one each.

log = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}
        self._wakeups: list[asyncio.Event] = []

    def nudge(self) -> None:
        for wakeup in self._wakeups:
            wakeup.set()

    async def repeat(
        self, name: str, step: Callable[[], Awaitable[object]], every: float, *, on_nudge: bool = True
    ) -> None:
        """Repeats `step`: soon if it returned something true, otherwise after `every` seconds or a nudge."""
        wakeup, pause = asyncio.Event(), _FIRST_PAUSE
        if on_nudge:
            self._wakeups.append(wakeup)
        while True:
            wakeup.clear()
            started = time.monotonic()
            try:
                has_more = await step()
            except Exception as error:
                self._report(name, error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            pause = _FIRST_PAUSE
            self.problems.pop(name, None)
            if has_more:
                await asyncio.sleep(min(time.monotonic() - started, 1))  # This leaves half of the time to requests.
            else:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(wakeup.wait(), every)
                await asyncio.sleep(started + _SHORTEST_GAP - time.monotonic())

    def _report(self, name: str, error: Exception) -> None:
        is_known = isinstance(error, HallError)
        problem = str(error) if is_known else f"{name} broke with {type(error).__name__}; the log has the cause"
        if problem != self.problems.get(name):
            log.warning("%s: %s", name, problem, exc_info=None if is_known else error)
        self.problems[name] = problem
