"""The dashboard: its tabs, its top line, and the one long poll that keeps them current."""

import asyncio
from typing import Any

from rich.traceback import Traceback
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import ContentSwitcher, Static, Tab, Tabs

from tenderhall.config.settings import Settings
from tenderhall.tui import action_forms, keys, layout
from tenderhall.tui.agent_cards import Card
from tenderhall.tui.board_tab import Board
from tenderhall.tui.clients import LONG_POLL, Clients, aside
from tenderhall.tui.council_tab import Council
from tenderhall.tui.dialogs import Answers, Reader
from tenderhall.tui.hall_tab import Overview
from tenderhall.tui.memory_tab import Memories
from tenderhall.tui.styles import BAD, GOOD, MUTED, WARN, plain
from tenderhall.tui.tenders_tab import Tenders
from tenderhall.tui.view import ConnectedApp, OpenTender, Pulse, View
from tenderhall.tui.widgets import Keys
from tenderhall_base.errors import HallError
from tenderhall_base.text import clip

_VIEWS = (Overview, Tenders, Board, Council, Memories)
_RETRY_SECONDS = 1.5
_GATHER_SECONDS = 0.25  # This pause lets a burst of events be drawn once.
_PAST_ANY_EVENT = 2**53


class Dashboard(ConnectedApp):
    TITLE = "Tenderhall"
    CSS_PATH = "dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = layout.BREAKPOINTS
    BINDINGS = [
        *(Binding(str(n), f"go({view.TITLE.lower()!r})", show=False) for n, view in enumerate(_VIEWS, 1)),
        *keys.GLOBAL_BINDINGS,
    ]

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._last_minted: Answers = {}
        self._views = {view.TITLE.lower(): view() for view in _VIEWS}
        self._view: View = self._views["hall"]
        self._status, self._banner = Static(plain("connecting…", MUTED), id="status"), Static(id="banner")
        self._tabs = Tabs(
            *(Tab(f"{n} {view.TITLE}", id=f"to-{view.id}") for n, view in enumerate(self._views.values(), 1))
        )
        self._switcher = ContentSwitcher(*self._views.values(), initial="hall")

    def compose(self) -> ComposeResult:
        self._tabs.can_focus = False
        yield Horizontal(self._tabs, self._status, id="top")
        yield self._banner
        yield self._switcher
        yield Keys()

    def reload(self) -> None:
        self._view.reload()

    @work
    async def on_mount(self) -> None:
        while True:
            try:
                await self._follow(await aside(Clients, self._settings))
            except HallError as error:
                self._clients, self._outage = None, str(error)
                self._status.update(plain("○ offline", f"bold {BAD}"))
                self.show_problem()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self, clients: Clients) -> None:
        """Reloads after each long poll. An event only prompts that, so none needs to be read twice or in order."""
        head = (await aside(clients.hall.events, after=_PAST_ANY_EVENT)).head
        while True:
            pulse = Pulse(await aside(clients.hall.needs), await aside(clients.hall.market))
            self._announce(clients, pulse)
            self._clients, self._pulse, self._outage = clients, pulse, ""
            self._status.update(_status(pulse, self.size.width))
            self.show_problem()
            self.reload()
            await asyncio.sleep(_GATHER_SECONDS)
            # A timeout reloads too, because ages move on and an account's parking ends with no event.
            head = (await aside(clients.hall.events, after=head, wait=LONG_POLL)).head

    def _announce(self, clients: Clients, pulse: Pulse) -> None:
        if self._pulse and self._clients is not clients:
            self.notify("The hall is back.")
        if self._pulse and not isinstance(self._view, Overview):
            known = {need.key for need in self._pulse.needs.needs}
            for need in [need for need in pulse.needs.needs if need.key not in known][:1]:
                self.notify(f"{need.id} needs you: {need.title}", severity="warning")

    def show_problem(self) -> None:
        problem = self._view.problem
        if self._outage:
            stale = " Until then, this is out of date." if self._pulse else ""
            problem = f"Not connected: {self._outage}. It reconnects by itself.{stale}"
        self._banner.update(plain(clip(problem, 400)))
        self._banner.display = bool(problem)
        self._switcher.visible = bool(self._pulse)

    def notify(self, message: str, **options: Any) -> None:
        options["markup"] = False
        super().notify(plain(clip(message, 600)).plain, **options)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "mint" or self._clients is not None

    def action_go(self, name: str) -> None:
        self._view = self._views[name]
        self._switcher.current, self._tabs.active = name, f"to-{name}"
        self._view.enter()
        self.show_problem()

    def on_tabs_tab_activated(self) -> None:
        if (name := self._tabs.active.removeprefix("to-")) != self._view.id:
            self.action_go(name)

    def on_open_tender(self, event: OpenTender) -> None:
        self.screen_stack[0].query_one(Tenders).seek(event.tender)
        self.action_go("tenders")

    def action_mint(self) -> None:
        def on_minted(tender_id: str, answers: Answers) -> None:
            self._last_minted = answers
            self.post_message(OpenTender(tender_id))

        self._view.ask(action_forms.minting(self.clients, self._last_minted, on_minted))

    def action_help(self) -> None:
        bindings = [*(Card.BINDINGS if isinstance(self._view, Overview) else []), *self._view.BINDINGS]
        self.push_screen(Reader("Keys", keys.keys(self._view.TITLE, bindings)))

    def _fatal_error(self) -> None:
        self.panic(Traceback())  # Textual's own traceback shows variables, which may hold tokens.


def _status(pulse: Pulse, width: int) -> Content:
    count = len(pulse.needs.needs)
    more = "+" if pulse.needs.more else ""
    today = " today" if width >= layout.FULL_TOP_LINE or not count else ""
    parts = [
        plain(f"{count}{more} for you", f"bold {WARN}") if count else None,
        plain(f"${pulse.market.today[0].spent_usd:.2f}{today}", MUTED),
        plain("● paused", WARN) if pulse.market.paused else plain("● live", GOOD),
    ]
    return Content("  ").join(filter(None, parts))
