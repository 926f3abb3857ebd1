"""The pane that shows one tender in four pages: its summary, transcript, diff and check."""

from textual import work
from textual.content import Content
from textual.style import Style

from tenderhall.present.tenders import ending, opening
from tenderhall.tui import tender_text
from tenderhall.tui.clients import LONG_POLL, Clients, aside
from tenderhall.tui.styles import BAD, MUTED, Line, cell, lines, tone
from tenderhall.tui.widgets import Pager
from tenderhall_base.errors import HallError
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Tender

PAGES = ("Summary", "Transcript", "Diff", "Check")


class Detail(Pager):
    def __init__(self) -> None:
        super().__init__("detail")
        self.tender: Tender | None = None
        self.page, self.in_full = PAGES[0], False
        self._clients: Clients | None = None
        self._pinned = ""  # This is the run that the operator chose. With none, the latest is shown.
        self._fetched: object = None

    @property
    def runs(self) -> list[Run]:
        """Returns the runs that have something to show on the open page."""
        runs = [run for run in (self.tender.runs if self.tender else []) if run.state != "queued"]
        if self.page == "Diff":
            return [run for run in runs if run.patch]
        if self.page == "Check":
            return [run for run in runs if run.checked is not None or run.check_output]
        return runs if self.page == "Transcript" else []

    @property
    def run(self) -> Run | None:
        runs = self.runs
        return next((run for run in runs if run.id == self._pinned), runs[-1] if runs else None)

    def open(self, clients: Clients, tender: Tender | None) -> None:
        self._clients, self.tender = clients, tender
        self._draw()

    def action_turn_to(self, page: str) -> None:
        self.page = page
        self._draw()

    def turn(self, step: int) -> None:
        self.action_turn_to(PAGES[(PAGES.index(self.page) + step) % len(PAGES)])

    def step_run(self, step: int) -> None:
        if run := self.run:
            place = max(self.runs.index(run) + step, 0)
            self._pinned = self.runs[place].id if place < len(self.runs) - 1 else ""
            self._draw()

    def toggle_full(self) -> None:
        self.in_full = not self.in_full
        self._draw()

    def _draw(self) -> None:
        tender, run, clients = self.tender, self.run, self._clients
        self._draw_frame()
        subject = f"{tender and tender.id}/{self.page}/{run and run.id}"
        if clients and run and self.page in ("Transcript", "Diff"):
            if (wanted := (subject, clients, self.in_full, run.verdict)) != self._fetched:
                self._fetched = wanted
                self._fetch(clients, run, subject)
            return
        self._fetched = None
        self.workers.cancel_node(self)
        if tender and self.page == "Summary":
            self.show(tender_text.summary(tender), subject)
        elif tender and run:
            self.show(tender_text.check(tender, run), subject, follow=True)
        else:
            self.show(lines(self._why_empty(tender), MUTED) if tender else [], subject)

    def _draw_frame(self) -> None:
        self.border_title = Content("").join(_tab(page, page == self.page) for page in PAGES)
        notes = [self.tender.id] if self.tender else []
        if self.tender and (run := self.run):
            notes += [opening(self.tender, run)[0], "live" if run.state == "running" else ""]
            if len(self.runs) > 1:
                notes.append(f"{self.runs.index(run) + 1}/{len(self.runs)}")
        self.border_subtitle = cell(" · ".join(filter(None, notes)))
        self.refresh_bindings()

    def _why_empty(self, tender: Tender) -> str:
        if self.page == "Diff":
            return "No run has stored a diff." if tender.repo else "It has no repository, and so no diff."
        if self.page == "Check":
            return "Its check has not run." if tender.check else "It has no check."
        return "No run has started."

    @work(exclusive=True)
    async def _fetch(self, clients: Clients, run: Run, subject: str) -> None:
        if subject != self.subject:
            self.show(lines("Loading…", MUTED))
        try:
            if self.page == "Diff":
                self.show(await aside(lambda: tender_text.diff(clients.hall.diff(run))), subject)
            else:
                await self._follow(clients, run, subject)
        except HallError as error:
            self._fetched = None  # The next load tries again.
            if subject != self.subject:
                self.show(lines(str(error), BAD))

    async def _follow(self, clients: Clients, run: Run, subject: str) -> None:
        told: list[Line] = []
        after, shown = 0, len(self.lines) if subject == self.subject else 0
        while (
            found := await aside(clients.hall.transcript, run.id, after=after, wait=LONG_POLL)
        ).entries or found.running:
            for each in found.entries:
                told += tender_text.entry(each, in_full=self.in_full)
                after = each.n
            if len(told) >= shown or run.state != "ended":  # A second reading must not lose the reader's place.
                self.show(told, subject, follow=True)
        if found.expired:
            told += lines(found.expired, MUTED)
        if run.verdict:
            told += [Line(), *lines("\n".join(ending(run)), tone(run.verdict))]
        self.show(told, subject, follow=True)


def _tab(page: str, is_open: bool) -> Content:
    tab = Content.styled(f" {page} ", "bold reverse" if is_open else f"not bold {MUTED}")
    return tab.stylize(Style.from_meta({"@click": f"turn_to({page!r})"}))
