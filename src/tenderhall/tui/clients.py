"""The dashboard's clients of the hall, and a way to call them without blocking the screen."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

from tenderhall.api.council import CouncilClient
from tenderhall.api.memory import MemoryClient
from tenderhall.api.operator import OperatorClient
from tenderhall.config.location import locate
from tenderhall.config.settings import Settings
from tenderhall_base.text import blanking_notice, noting_blanks

LONG_POLL = 20.0

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Clients:
    """The clients are made anew after an outage, since a hall may come back on other ports."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.location = settings, locate(settings)
        self.hall = OperatorClient(self.location.federation_url, self.location.token)
        self.council = CouncilClient(self.location)
        self.memory = MemoryClient(self.location)


async def aside(call: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    """Runs a call in a daemon thread. With `asyncio.to_thread`, quitting would wait for a long poll to end."""
    future: Future[Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call(*args, **kwargs))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def written(action: Callable[[], str]) -> str:
    """Runs an action that writes, and returns its outcome. That also says so if a secret was blanked out."""

    def run() -> str:
        with noting_blanks():
            return "\n".join(filter(None, (action(), blanking_notice())))

    return await aside(run)
