"""The list of keys, made from the views' own bindings."""

from collections.abc import Iterable

from textual.binding import Binding, BindingType

from tenderhall.tui.styles import BUSY, Line, heading, plain

_EVERYWHERE = {
    "1-5": "Go to a tab",
    "tab": "Go to the next pane",
    "↑↓ j k": "Move or scroll; also PgUp, PgDn, g and G",
    "enter": "Open what is chosen",
    "n": "Post a tender",
    "q": "Quit; the hall goes on",
}
_KEY_NAMES = {"slash": "/", "escape": "esc"}


def keys(title: str, bindings: Iterable[BindingType]) -> list[Line]:
    told = [heading(title)]
    for each in bindings:
        if isinstance(each, Binding) and each.tooltip:
            told.append(_key(each.key_display or _KEY_NAMES.get(each.key, each.key), each.tooltip))
    return [*told, Line(), heading("Everywhere"), *(_key(key, meaning) for key, meaning in _EVERYWHERE.items())]


def _key(key: str, meaning: str) -> Line:
    return Line(plain(meaning), plain(f"{key:<8}", BUSY))
