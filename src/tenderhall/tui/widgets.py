"""A list, a pager, a text box and the line of keys, which all views share."""

from collections.abc import Mapping
from dataclasses import dataclass

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Footer, OptionList, TextArea
from textual.widgets.option_list import Option

from tenderhall.tui.styles import MUTED, Line, plain


class Rows(OptionList):
    """A list whose cursor stays on its item while the items change."""

    BINDINGS = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("g", "first", show=False),
        Binding("G", "last", show=False),
    ]

    is_ruled = False
    _shown: list[tuple[str | None, Content]] = []

    @property
    def chosen(self) -> str:
        return (self.highlighted_option and self.highlighted_option.id) or ""

    def show(self, rows: Mapping[str, Content], empty: str, *, choose: str = "") -> None:
        shown: list[tuple[str | None, Content]] = [*rows.items()] or [(None, plain(empty, MUTED))]
        keys, wanted, place, offset = list(rows), choose or self.chosen, self.highlighted or 0, self.scroll_y
        if shown != self._shown:
            self._shown = shown
            self.set_class(not rows, "-empty")
            options = [Option(prompt, key, disabled=key is None) for key, prompt in shown]
            self.set_options([each for option in options for each in (option, None)] if self.is_ruled else options)
            self.scroll_y = offset
        if rows:
            self.highlighted = keys.index(wanted) if wanted in rows else min(place, len(keys) - 1)

    def action_cursor_down(self) -> None:
        if self.chosen and self.highlighted != self.option_count - 1:  # OptionList would wrap around.
            super().action_cursor_down()

    def action_cursor_up(self) -> None:
        if self.highlighted:
            super().action_cursor_up()


class Pager(ScrollView, can_focus=True):
    """A pane of wrapped text of any length, which draws only the rows in sight."""

    BINDINGS = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self._rows: list[Content] = []
        self.subject, self._width, self._follows = "", 0, False

    def show(self, lines: list[Line], subject: str = "", *, follow: bool = False) -> None:
        """Shows lines. A new subject starts at the top, or with `follow` stays at the end until it is scrolled."""
        is_new, had = subject != self.subject, len(self.lines)
        kept = had if lines[:had] == self.lines else 0
        if is_new or kept != len(lines) or not kept:
            stays_at_end = follow and (is_new or self.is_vertical_scroll_end)
            self.lines, self.subject, self._follows = list(lines), subject, follow
            self._wrap(kept, stays_at_end)
            if is_new and not follow:
                self.scroll_home(animate=False, immediate=True)

    def on_resize(self) -> None:
        self._wrap(len(self.lines), self._follows and (not self._rows or self.is_vertical_scroll_end))

    def _wrap(self, start: int, to_end: bool) -> None:
        width = self.scrollable_content_region.width
        if start == 0 or width != self._width:
            start, self._rows, self._width = 0, [], width
        for body, gutter in self.lines[start:] if width else []:
            room = max(width - gutter.cell_length, 8)
            first, *rest = [body] if body.cell_length <= room else body.wrap(room)
            self._rows += [gutter + first if gutter else first, *(row.pad_left(gutter.cell_length) for row in rest)]
        self.virtual_size = Size(width, len(self._rows))
        if to_end:
            self.scroll_to(y=len(self._rows), animate=False, immediate=True, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        row, style = self._rows[y] if y < len(self._rows) else Content(), self.visual_style
        segments = (row + " " * self._width).stylize_before(style).render_segments(style)
        return Strip(segments).crop_extend(0, self.size.width, style.rich_style)


class Writing(TextArea):
    """A text box in which Enter submits and Ctrl+J starts a line. Unlike an Input, it keeps every line of a paste."""

    @dataclass
    class Submitted(Message):
        writing: "Writing"

    def __init__(self, placeholder: str = "", text: str = "") -> None:
        super().__init__(text, placeholder=placeholder, highlight_cursor_line=False)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self.post_message(self.Submitted(self))
        elif event.key in ("ctrl+j", "shift+enter"):
            self.insert("\n")
        else:
            return
        event.prevent_default()
        event.stop()


class Keys(Footer):
    """A footer that is rebuilt only when its keys change. A plain Footer would be rebuilt after every load."""

    _shown: object = None

    def bindings_changed(self, screen: Screen[object]) -> None:
        keys = [each.binding for each in screen.active_bindings.values() if each.binding.show]
        if (state := (keys, screen.app.app_focus)) != self._shown:  # Footer puts off its work while unfocused.
            self._shown = state
            super().bindings_changed(screen)
