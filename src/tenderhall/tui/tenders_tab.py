"""The Tenders tab: the list of tenders, beside the details of the chosen one."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from tenderhall.present.terminal import full_id
from tenderhall.tui import action_forms, keys
from tenderhall.tui.clients import aside
from tenderhall.tui.dialogs import Answers, Choice, Field, Question
from tenderhall.tui.styles import MUTED, age, cell, short_id, tone
from tenderhall.tui.tender_pane import Detail
from tenderhall.tui.tender_text import state_of
from tenderhall.tui.view import PAGE, OpenTender, View, pages
from tenderhall.tui.widgets import Rows
from tenderhall_base.errors import NotFound
from tenderhall_base.wire.operations.status import Need
from tenderhall_base.wire.tenders import Status, TenderSummary

_ALL = "all"


class Tenders(View):
    TITLE = "Tenders"
    FIRST_FOCUS = "Rows"
    BINDINGS = [
        *keys.action_bindings(without=("Resume", "Record", "Sync")),
        Binding(
            "right,l",
            "turn(1)",
            "Page",
            key_display="←→",
            tooltip="Summary, transcript, diff, check output",
            priority=True,
        ),
        Binding("left,h", "turn(-1)", show=False, priority=True),
        Binding("left_square_bracket", "step_run(-1)", "Run", key_display="[]", tooltip="An earlier or later run"),
        Binding("right_square_bracket", "step_run(1)", show=False),
        Binding("v", "in_full", "Verbose", tooltip="Whole prompts and tool calls in the transcript", show=False),
        Binding("escape", "unzoom", "Back", tooltip="Leave the full screen, which Enter opens"),
        Binding("f", "filter", "Filter", tooltip="Only tenders in one state"),
        Binding("slash", "find", "Go to", tooltip="Open a tender by its number", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._status, self._pages, self._has_more = _ALL, 1, False
        self._sought = ""  # This tender is listed even if the filter or the pages would leave it out.
        self._must_seek = self._must_list = False
        self._asked: dict[str, Need] = {}
        self._rows, self._detail = Rows(id="tender-rows"), Detail()

    def compose(self) -> ComposeResult:
        yield self._rows
        yield self._detail

    def seek(self, tender_id: str) -> None:
        self._sought, self._must_seek = tender_id, True
        self.reload()

    def enter(self) -> None:
        self.action_unzoom()
        super().enter()

    def reload(self) -> None:
        self._must_list = True
        super().reload()

    async def load(self) -> None:
        clients, needs = self.clients, self.dashboard.pulse().needs.needs
        self._asked = {need.tender: need for need in needs if need.kind == "approval"}
        if self._must_list:
            self._must_list = False
            await self._list()
        tender = await aside(clients.hall.tender, self._rows.chosen) if self._rows.chosen else None
        self._detail.open(clients, tender)

    async def _list(self) -> None:
        hall, status = self.clients.hall, self._status.replace(_ALL, "")
        found = await aside(pages, lambda cursor: hall.tenders(status=status, limit=PAGE, cursor=cursor), self._pages)
        tenders, self._has_more = {each.id: each for page in found for each in page.tenders}, bool(found[-1].next)
        if self._sought and self._sought not in tenders:
            tenders = await self._unlisted(self._sought) | tenders
        choose = ""
        if self._must_seek and (sought := tenders.get(self._sought)):
            self._must_seek, choose = False, sought.id
            self._detail.page = "Summary" if sought.settled or sought.status == Status.MINTED else "Transcript"
        self._rows.border_title = f"{self._status.capitalize()} · {found[0].count}"
        empty = f"No tender is {status}. Press f for another state." if status else "No tenders yet. Press n for one."
        self._rows.show(_rows(tenders), empty, choose=choose)
        self._detail.display = bool(tenders)

    async def _unlisted(self, tender_id: str) -> dict[str, TenderSummary]:
        try:
            return {tender_id: await aside(self.clients.hall.tender, tender_id)}
        except NotFound as error:  # A post may name a tender that does not exist.
            self.notify(str(error), severity="error")
            self._sought = ""
            return {}

    def on_option_list_option_highlighted(self) -> None:
        if self._has_more and self._rows.highlighted == self._rows.option_count - 1:
            self._pages, self._has_more, self._must_list = self._pages + 1, False, True
        if self._must_list or not self._detail.tender or self._detail.tender.id != self._rows.chosen:
            super().reload()

    def on_option_list_option_selected(self) -> None:
        self.add_class("-zoomed")
        self._detail.focus()

    @property
    def _questions(self) -> dict[str, Question]:
        tender = self._detail.tender
        if not tender or tender.id != self._rows.chosen:
            return {}
        asked = self._asked.get(tender.id)
        of_its_run = (
            action_forms.on_need(self.dashboard.clients, asked) if asked and tender.status == Status.AWARDED else {}
        )
        return action_forms.on_tender(self.dashboard.clients, tender) | of_its_run

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "decide":
            return parameters[0] in self._questions
        is_zoomed = self.has_class("-zoomed")
        return {
            "turn": bool(self._detail.tender),
            "step_run": len(self._detail.runs) > 1,
            "in_full": self._detail.page == "Transcript",
            "unzoom": is_zoomed,
            "filter": not is_zoomed,
        }.get(action, True)

    def action_decide(self, verb: str) -> None:
        self.ask(self._questions[verb])

    def action_turn(self, step: int) -> None:
        self._detail.turn(step)

    def action_step_run(self, step: int) -> None:
        self._detail.step_run(step)

    def action_in_full(self) -> None:
        self._detail.toggle_full()

    def action_unzoom(self) -> None:
        self.remove_class("-zoomed")
        self._rows.focus()

    def action_filter(self) -> None:
        def choose(status: str | None) -> None:
            if status:
                self._status, self._pages, self._sought = status, 1, ""
                self.reload()

        self.app.push_screen(Choice("Show tenders", [_ALL, *map(str, Status)], self._status), choose)

    def action_find(self) -> None:
        def find(answers: Answers) -> str:
            self.post_message(OpenTender(self.clients.hall.tender(full_id(answers["Number"].lstrip("#"))).id))
            return ""

        self.ask(Question("Go to a tender", "Open", find, fields=[Field("Number", "such as 12", is_required=True)]))


def _rows(tenders: dict[str, TenderSummary]) -> dict[str, Content]:
    id_width = max(map(len, map(short_id, tenders)), default=0)
    holder_width = min(max((len(each.holder) for each in tenders.values()), default=0), 14)
    return {
        name: cell(short_id(name), id_width)
        + cell(state_of(each), 9, tone(state_of(each)))
        + cell(each.holder, holder_width, MUTED)
        + cell(age(each.updated), 3, MUTED)
        + cell(each.title)
        for name, each in tenders.items()
    }
