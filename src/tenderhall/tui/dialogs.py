"""The dialogs that open over a view: a form to confirm, a list to choose from, and a text to read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Label, OptionList, Static

from tenderhall.tui.clients import written
from tenderhall.tui.styles import BAD, MUTED, Line, cell, plain
from tenderhall.tui.widgets import Pager, Rows, Writing
from tenderhall_base.errors import HallError

Answers = Mapping[str, str]


@dataclass(frozen=True)
class Field:
    label: str
    hint: str = ""
    value: str = ""
    is_required: bool = False


@dataclass(frozen=True)
class Question:
    """The content of a form. `perform` gets the answers by their labels, and returns what to tell the operator."""

    title: str
    verb: str
    perform: Callable[[Answers], str]
    text: list[Line] = field(default_factory=list)
    fields: Sequence[Field] = ()


class Form(ModalScreen[str]):
    """A dialog that stays open until the hall has agreed, so that a refusal loses nothing that was typed."""

    AUTO_FOCUS = "Writing, #confirm"
    BINDINGS = [
        Binding("escape", "leave"),
        Binding("ctrl+s", "submit"),
        Binding("pagedown", "page(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
    ]

    def __init__(self, question: Question) -> None:
        super().__init__()
        self._question, self._is_busy = question, False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = cell(self._question.title)
            if self._question.text:
                yield Pager()
            with VerticalScroll(id="fields", can_focus=False):
                for each in self._question.fields:
                    with Horizontal(classes="field"):
                        yield Label(each.label)
                        yield Writing(each.hint, each.value)
            with Vertical(id="ending"):
                yield Static(id="problem")
                with Horizontal(id="buttons"):
                    yield Static(id="hint")
                    yield Button("Back", id="back", compact=True)
                    yield Button(self._question.verb, "primary", id="confirm", compact=True)

    def on_mount(self) -> None:
        for pager in self.query(Pager):
            pager.show(self._question.text)
            self.watch(pager, "virtual_size", self._hint)
            self.watch(pager, "scroll_y", self._hint)
        for writing in self.query(Writing):
            writing.move_cursor(writing.document.end)
        self._hint()

    def _hint(self) -> None:
        self.call_after_refresh(self._show_hint)

    def _show_hint(self) -> None:
        keys = "Enter next · Ctrl+S confirm" if len(self._question.fields) > 1 else "Enter confirm"
        unseen = sum(int(pager.max_scroll_y - pager.scroll_y) for pager in self.query(Pager))
        hint = plain(f"PgDn: {unseen} more line(s)", "bold $text-warning") if unseen else plain(keys, MUTED)
        for each in self.query("#hint").results(Static):
            each.update(hint + plain(" · Esc back", MUTED))

    def action_page(self, pages: int) -> None:
        for pager in self.query(Pager):
            pager.scroll_relative(y=pages * pager.size.height, animate=False)

    @on(Writing.Submitted)
    def _go_on(self, event: Writing.Submitted) -> None:
        if event.writing is self.query(Writing).last():
            self.action_submit()
        else:
            self.focus_next(Writing)

    @on(Button.Pressed, "#back")
    def action_leave(self) -> None:
        if not self._is_busy:
            self.dismiss("")

    @on(Button.Pressed, "#confirm")
    def action_submit(self) -> None:
        for each, box in self._boxes:
            if each.is_required and not box.text.strip():
                self.query_one("#problem", Static).update(plain(f"{each.label} must not be empty.", BAD))
                box.focus()
                return
        if not self._is_busy:
            self._is_busy = True
            self._perform()

    @property
    def _boxes(self) -> list[tuple[Field, Writing]]:
        return list(zip(self._question.fields, self.query(Writing), strict=True))

    @work
    async def _perform(self) -> None:
        answers = {each.label: box.text.strip() for each, box in self._boxes}
        problem = self.query_one("#problem", Static)
        problem.update(plain("Asking the hall…", MUTED))
        try:
            self.dismiss(await written(lambda: self._question.perform(answers)))
        except (HallError, OSError) as error:
            problem.update(plain(str(error), BAD))
            self._is_busy = False


class Choice(ModalScreen[str]):
    AUTO_FOCUS = "Rows"
    BINDINGS = [Binding("escape,q", "dismiss('')")]

    def __init__(self, title: str, options: Sequence[str], current: str) -> None:
        super().__init__()
        self._heading, self._options, self._current = title, options, current

    def compose(self) -> ComposeResult:
        yield Rows(classes="dialog")

    def on_mount(self) -> None:
        rows = self.query_one(Rows)
        rows.border_title = Content(self._heading)
        rows.show({each: cell(each) for each in self._options}, "", choose=self._current)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)


class Reader(ModalScreen[None]):
    AUTO_FOCUS = "Pager"
    BINDINGS = [Binding("escape,q,enter,question_mark", "dismiss")]

    def __init__(self, title: str, text: list[Line]) -> None:
        super().__init__()
        self._heading, self._text = title, text

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = cell(self._heading), "Esc back"
            yield Pager()

    def on_mount(self) -> None:
        self.query_one(Pager).show(self._text)
