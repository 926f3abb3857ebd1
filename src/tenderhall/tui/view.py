"""The base classes of the dashboard and its tabs. A tab loads while it is in sight, and acts on the hall."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeVar, cast

from textual import work
from textual.app import App
from textual.containers import Vertical
from textual.message import Message

from tenderhall.tui.clients import Clients, written
from tenderhall.tui.dialogs import Form, Question
from tenderhall.tui.widgets import Writing
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.wire.common import Page
from tenderhall_base.wire.market import MarketReport
from tenderhall_base.wire.operations.status import Needs

PAGE = 100

Listed = TypeVar("Listed", bound=Page)


@dataclass
class OpenTender(Message):
    tender: str


@dataclass(frozen=True)
class Pulse:
    """The needs and the spending, which the top line shows on every tab."""

    needs: Needs
    market: MarketReport


class ConnectedApp(App[None]):
    """The part of the dashboard that its views use."""

    _clients: Clients | None = None
    _pulse: Pulse | None = None
    _outage = ""

    def clients(self) -> Clients:
        if self._clients is None:
            raise Unavailable(self._outage or "the hall has not answered yet")
        return self._clients

    def pulse(self) -> Pulse:
        self.clients()
        assert self._pulse
        return self._pulse

    def reload(self) -> None:
        raise NotImplementedError

    def show_problem(self) -> None:
        raise NotImplementedError


class View(Vertical):
    TITLE: ClassVar[str]
    FIRST_FOCUS: ClassVar[str]

    def __init__(self) -> None:
        super().__init__(id=self.TITLE.lower())
        self.problem = ""
        self._is_stale = asyncio.Event()

    @property
    def dashboard(self) -> ConnectedApp:
        return cast(ConnectedApp, self.app)

    @property
    def clients(self) -> Clients:
        return self.dashboard.clients()

    async def load(self) -> None:
        raise NotImplementedError

    def reload(self) -> None:
        self._is_stale.set()

    def enter(self) -> None:
        self.take_focus()
        self.reload()

    def take_focus(self) -> None:
        for first in self.query(self.FIRST_FOCUS)[:1]:
            first.focus()

    @work
    async def on_mount(self) -> None:
        """Runs one load at a time, so that an older answer never replaces a newer one."""
        while await self._is_stale.wait():
            self._is_stale.clear()
            try:
                await self.load()
                self.problem = ""
            except HallError as error:
                self.problem = str(error)
            self.dashboard.show_problem()
            self.refresh_bindings()

    def ask(self, question: Question) -> None:
        self.app.push_screen(Form(question), self._report)

    async def perform(self, action: Callable[[], str]) -> bool:
        """Runs an action without asking for confirmation. Returns whether it succeeded."""
        try:
            self._report(await written(action))
        except HallError as error:
            self.notify(str(error), severity="error")
            return False
        return True

    async def send(self, writing: Writing, action: Callable[[str], str]) -> None:
        """Passes the box's text to an action, and clears the box only once the hall has taken the text."""
        if writing.text.strip() and not writing.read_only:
            writing.read_only = True
            is_sent = await self.perform(partial(action, writing.text.strip()))
            writing.read_only = False
            if is_sent:
                writing.clear()

    def _report(self, outcome: str | None) -> None:
        if outcome:
            self.notify(outcome)
        self.dashboard.reload()


def pages(fetch: Callable[[str | None], Listed], count: int) -> list[Listed]:
    found = [fetch(None)]
    while len(found) < count and found[-1].next:
        found.append(fetch(found[-1].next))
    return found
