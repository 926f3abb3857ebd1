"""Text as the dashboard shows it. All that comes from the hall passes through here, and is never read as markup."""

from datetime import UTC, datetime
from typing import NamedTuple

from textual.content import Content

from tenderhall.present.terminal import inert
from tenderhall_base.text import headline, visible

GOOD, WARN, BAD = "$text-success", "$text-warning", "$text-error"
BUSY, NAME, MUTED = "$text-primary", "bold $text-primary", "$foreground 60%"

_TONES = {
    GOOD: "closed unmerged merged passed accepted reviewed idle",
    BUSY: "awarded claimed working reviewing running queued checking handed_on",
    WARN: "review blocked refused parked paused suspended asking conflict stuck",
    BAD: "failed check_failed no_change tampered crashed timeout over_limit rejected prohibited error lost broken",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}


class Line(NamedTuple):
    """A line of text with a label in its left margin, the gutter. When `body` wraps, it stays clear of that."""

    body: Content = Content()
    gutter: Content = Content()


def tone(state: str) -> str:
    return _TONE_OF.get(state, MUTED)


def exact(text: str, style: str = "") -> Content:
    """Styles a text that the operator judges. Unprintable characters are made visible, and none is dropped."""
    return Content.styled((text if text.isprintable() else visible(text)).expandtabs(4), style)


def plain(text: str, style: str = "") -> Content:
    return exact(inert(text), style)


def cell(text: str, width: int = 0, style: str = "") -> Content:
    """Returns the text as one line. With a width, it is cut or padded to that, and followed by a gap."""
    content = plain(headline(text, 300), style)
    return content.truncate(width, ellipsis=True, pad=True) + "  " if width else content


def lines(text: str, style: str = "", gutter: str = "", *, is_exact: bool = False) -> list[Line]:
    """Splits a text into lines. `gutter` labels the first line, and indents the rest."""
    label, indent, safe = plain(gutter, MUTED), Content(" " * len(gutter)), exact if is_exact else plain
    rows = (text if is_exact else text.rstrip()).split("\n")
    return [Line(safe(row, style), indent if n else label) for n, row in enumerate(rows)]


def heading(title: str, note: str = "", style: str = "bold") -> Line:
    return Line(cell(title, style=style) + cell(note, style=MUTED).pad_left(2))


def short_id(tender_id: str) -> str:
    return tender_id.replace("TENDER-", "#")


def age(ts: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(ts)).total_seconds() if ts else 0
    units = (("d", 86_400), ("h", 3_600), ("m", 60))
    return next((f"{seconds // size:.0f}{unit}" for unit, size in units if seconds >= size), "now" if ts else "")


def clock(ts: str) -> str:
    """Returns the local time, with the day unless it is today."""
    moment = datetime.fromisoformat(ts).astimezone()
    return f"{moment:%H:%M}" if moment.date() == datetime.now(UTC).astimezone().date() else f"{moment:%b %d %H:%M}"
