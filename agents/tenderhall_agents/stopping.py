"""Waiting, in a run's thread, for a call that a cancel must be able to end."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from tenderhall_agents.shell import Stopped

T = TypeVar("T")

_TICK = 0.1


def unless_stopped(work: Coroutine[Any, Any, T], stop: threading.Event) -> T:
    """Raises Stopped once `stop` is set."""

    async def watched() -> T:
        call = asyncio.create_task(work)
        while not (await asyncio.wait([call], timeout=_TICK))[0]:
            if stop.is_set():
                raise Stopped
        return call.result()

    return asyncio.run(watched())
