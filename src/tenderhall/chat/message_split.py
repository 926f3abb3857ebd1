"""The splitting of Markdown into pieces that each keep their code fences whole."""

import re

_FENCE = re.compile(r" {0,3}(`{3,10})([^`]*)")
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}")
_HEADING = re.compile(r"^(- )?\*\*(\S.*?)\*\*")
_GAPS = ("\n\n", "\n", " ")


def fence_after(text: str) -> str:
    """Returns the line that would reopen a code block that `text` leaves open."""
    ticks = language = ""
    for line in text.split("\n"):
        if not (fence := _FENCE.fullmatch(line)):
            continue
        info = fence[2].strip()
        if not ticks:
            ticks, language = fence[1], info if _LANGUAGE.fullmatch(info) else ""
        elif not info and len(fence[1]) >= len(ticks):
            ticks = language = ""
    return ticks + language


def closed(text: str) -> str:
    """Closes a code block that was left open, so that it does not swallow what follows."""
    fence = fence_after(text)
    return f"{text}\n{'`' * fence.count('`')}" if fence else text


def without_bold(text: str) -> str:
    """Drops the stars around a line's heading, for a place that shows no Markdown. Code blocks stay as they are."""
    lines, fence = [], ""
    for line in text.split("\n"):
        lines.append(line if fence else _HEADING.sub(r"\1\2", line))
        fence = fence_after(f"{fence}\n{line}")
    return "\n".join(lines)


def size(text: str) -> int:
    """Returns the length in UTF-16 units, which is the stricter way to count an emoji."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(text: str, limit: int) -> list[str]:
    pieces = []
    while size(text) > limit:
        head, text = _cut(text, limit - 11)  # room for a closing fence
        fence = fence_after(head)
        pieces.append(closed(head))
        text = f"{fence}\n{text}" if fence else text
    return [piece for piece in (*pieces, text) if piece.strip()]


def _cut(text: str, room: int) -> tuple[str, str]:
    """Cuts before a code block, or else at a paragraph, line or word, unless that leaves the head very short."""
    fitting = text[:room]
    while (excess := size(fitting) - room) > 0:
        fitting = fitting[: -max(1, excess // 2)]
    ends = {gap: [found.start() for found in re.finditer(gap, fitting) if found.start() > room // 4] for gap in _GAPS}
    outside = ((end, gap) for gap in _GAPS[:2] for end in reversed(ends[gap]) if not fence_after(fitting[:end]))
    anywhere = ((ends[gap][-1], gap) for gap in _GAPS[1:] if ends[gap])
    end, gap = next(outside, None) or next(anywhere, None) or (len(fitting), "")
    return text[:end], text[end + len(gap) :]
