"""Chat's process and its loops. It needs no orderly shutdown, since the journal is consistent at every moment."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from functools import partial

from filelock import FileLock, Timeout

from tenderhall.chat import health
from tenderhall.chat.clients import Clients
from tenderhall.chat.config import Config
from tenderhall.chat.journal import Journal
from tenderhall.chat.message_queue import Dispatcher
from tenderhall.chat.notifications import targets
from tenderhall.chat.notifications.announcer import Announcer
from tenderhall.chat.transports.local_files import Local
from tenderhall.chat.transports.protocol import Transport
from tenderhall.config.home import Home
from tenderhall_base.background import Background
from tenderhall_base.errors import Conflict
from tenderhall_base.text import clean

_BRISK, _STEADY = 0.2, 1.0

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log addresses that hold secrets.
    home = Home(config.home)
    home.make()
    home.chat.mkdir(mode=0o700, exist_ok=True)
    try:
        with FileLock(home.chat / "lock", timeout=0):
            asyncio.run(_Chat(config, home).run())
    except Timeout:
        raise Conflict(f"chat is running already for {home.path}") from None


class _Chat:
    def __init__(self, config: Config, home: Home) -> None:
        self._config, self._home = config, home
        self._journal, self._background = Journal(home.journal), Background()
        self._secrets = config.secrets
        self._reported: list[str] | None = None

    def _transports(self) -> list[Transport]:
        """Imports a transport only if it is used, since its library is an extra."""
        found: list[Transport] = [Local(self._home, self._journal)] if self._config.local else []
        if self._config.discord:
            from tenderhall.chat.transports.discord import Discord

            found.append(Discord(self._config.discord, self._journal))
        if self._config.telegram:
            from tenderhall.chat.transports.telegram import Telegram

            found.append(Telegram(self._config.telegram, self._journal))
        if self._config.email:
            from tenderhall.chat.transports.email.transport import Email

            found.append(Email(self._config.email, self._journal))
        return found

    async def run(self) -> None:
        hall, transports = Clients(self._config.hall), self._transports()
        self._journal.keep_only([place for each in transports for place in each.places])
        dispatcher = Dispatcher(hall, self._journal, [each.places[0] for each in transports if each.places])
        steps: dict[str, tuple[Callable[[], Awaitable[object]], float]] = {}
        for transport in transports:
            steps[transport.name] = transport.listen, transport.seconds_between_looks
            steps |= {f"replies to {at}": (partial(self._deliver, transport, at), _BRISK) for at in transport.places}
        if transports:
            steps |= {"commands": (dispatcher.answer, _BRISK), "search": (dispatcher.answer_slow, _BRISK)}
            steps["results"] = dispatcher.look, _STEADY
        names = [each.name for each in transports]
        for target in targets.of(self._config):
            names.append(target.name)
            announcer = Announcer(target, hall, self._journal, self._config.pages, self._config.digest_at)
            steps[target.name] = announcer.announce, _STEADY
        self._background.problems |= dict.fromkeys(steps, health.STARTING)
        steps["health"] = self._report, _BRISK
        log.info("chat has started: %s", ", ".join(names))
        await asyncio.gather(*(self._background.repeat(name, step, every) for name, (step, every) in steps.items()))

    async def _deliver(self, transport: Transport, place: str) -> bool:
        """Sends a place's oldest reply. Each place has its own queue, so one that fails holds up no other."""
        reply = self._journal.next_reply(place)
        if reply:
            reply.text = clean(reply.text, self._secrets)
            await transport.send(reply)
            self._journal.state.unsent.remove(reply)
            self._journal.save()
        return reply is not None

    async def _report(self) -> None:
        problems = list(dict.fromkeys(clean(each, self._secrets) for each in self._background.problems.values()))
        problems = [each for each in problems if each != health.STARTING] or problems  # a real problem says more
        if problems != self._reported:
            health.write(self._home, os.getpid(), problems)
            self._reported = problems
