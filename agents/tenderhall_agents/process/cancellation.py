"""Waits for a call or a lock, which end early if the run is cancelled."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from tenderhall_agents.process.spawner import Stopped

T = TypeVar("T")

_TICK = 0.1


def unless_stopped(work: Coroutine[Any, Any, T], stop: threading.Event) -> T:
    """Runs a coroutine and returns its result. Raises Stopped once `stop` is set."""

    async def watched() -> T:
        call = asyncio.create_task(work)
        while not (await asyncio.wait([call], timeout=_TICK))[0]:
            if stop.is_set():
                raise Stopped
        return call.result()

    return asyncio.run(watched())


@contextlib.contextmanager
def holding(path: Path, stop: threading.Event) -> Iterator[None]:
    lock = FileLock(path)
    while not lock.is_locked:
        if stop.is_set():
            raise Stopped
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=_TICK, poll_interval=0.01)
    try:
        yield
    finally:
        lock.release()
