"""The merge of a changelog to which both sides have added entries at the same place."""

import re
from codecs import BOM_UTF8
from difflib import SequenceMatcher
from typing import NamedTuple

_NAME = re.compile(
    r"(.*/)?(change[-_]?log|changes|history|news|release[-_ ]?notes|releases|whats[-_]?new)"
    r"([-_.]v?\d[\d.x]*|[-_.][a-z]{2}([-_][a-z]{2})?(?=\.)|[-_.]unreleased|/(v?\d+\.[\dx][^/]*|unreleased|index)(?=\.))?"
    r"(\.(md|mdx|markdown|rst|txt|text|adoc|asciidoc|org|rdoc|textile))?",
    re.IGNORECASE,
)
_MARKED_HEADING = re.compile(rb"(#+|=+|\*{2,}|\*(?= Noteworthy)) +\S")
_BOLD_HEADING = re.compile(rb"\*\*[^*]+\*\*:?\s*$")
_PLAIN_HEADING = re.compile(rb"[\[*_(]*(unreleased[\]*_):]*\s*$|(version |v)?\d+\.\d+)", re.IGNORECASE)
_UNDERLINES = b"=-+~^\"'*#"
_UNDERLINE = re.compile(rb"([%s])\1{2,}\s*$" % re.escape(_UNDERLINES))
_BULLET = re.compile(rb"\s*[-*+] ")
_DEEPEST = 99

Lines = list[bytes]


class _Edit(NamedTuple):
    """The base's lines from `start` up to `end` become these lines."""

    start: int
    end: int
    lines: Lines


class _Section(NamedTuple):
    level: int
    heading: Lines
    body: Lines


def is_one(path: str) -> bool:
    return bool(_NAME.fullmatch(path))


def with_both(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Returns the file with the entries of both sides, or None if they collide in any other way."""
    if b"\0" in base + ours + theirs or ours.startswith(b"#!"):
        return None
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    old, our_lines, their_lines = (_lines(text.removeprefix(BOM_UTF8), newline) for text in (base, ours, theirs))
    edits: list[_Edit] = []
    for edit in sorted([*_edits(old, our_lines), *_edits(old, their_lines)], key=lambda edit: edit[:2]):
        # If a release has renamed a heading, only a reader can tell where an entry belongs.
        if any(_heading_at(old, n) for n in range(edit.start, edit.end)):
            return None
        if edits and _may_be_misfiled(edits[-1], edit, old):
            return None
        if not edits or edits[-1].end < edit.start:
            edits.append(edit)
        elif edits[-1].start == edit.end:
            edits[-1] = edit._replace(lines=_joined(edits[-1].lines, edit.lines))
        elif edits[-1] != edit:
            return None
    for start, end, lines in reversed(edits):
        old[start:end] = lines
    return b"".join([BOM_UTF8 if ours.startswith(BOM_UTF8) else b"", *old])


def _may_be_misfiled(above: _Edit, below: _Edit, old: Lines) -> bool:
    """Only blank lines part a new heading from the other side's entry, which was written for the heading before."""
    between = old[above.end : below.start]
    has_a_heading = any(_heading_at(above.lines, n) for n in range(len(above.lines)))
    return has_a_heading and bool(between) and not b"".join(between).strip()


def _lines(text: bytes, newline: bytes) -> Lines:
    """The last line gets an ending, or adding an entry after it would count as changing it."""
    return (text if text.endswith(b"\n") or not text else text + newline).splitlines(keepends=True)


def _edits(old: Lines, new: Lines) -> list[_Edit]:
    if single := _only_insertions(old, new):
        return single
    # The quick comparison passes over frequent lines, such as blank ones and "Fixed", so an exact one refines it.
    rough = _differences(old, _Edit(0, len(old), new), is_quick=True)
    edits = [edit for each in rough for edit in _differences(old, each, is_quick=False)]
    # An insertion fits in several places, and both sides must choose the same one.
    for n, (start, end, lines) in enumerate(edits):
        if start == end:
            low, high = edits[n - 1].end if n else 0, edits[n + 1].start if edits[n + 1 :] else len(old)
            [placed] = _only_insertions(old[low:high], [*old[low:start], *lines, *old[start:high]])
            edits[n] = _Edit(low + placed.start, low + placed.start, placed.lines)
    return edits


def _differences(old: Lines, within: _Edit, *, is_quick: bool) -> list[_Edit]:
    at, new = within.start, within.lines
    opcodes = SequenceMatcher(None, old[at : within.end], new, autojunk=is_quick).get_opcodes()
    return [
        _Edit(at + start, at + end, new[first:last]) for kind, start, end, first, last in opcodes if kind != "equal"
    ]


def _only_insertions(old: Lines, new: Lines) -> list[_Edit]:
    """Finds the usual single insertion, as far up as it can be, so that a new entry stays out of an older release."""
    size, start = len(new) - len(old), len(old)
    while size > 0 and start and old[start - 1] == new[start - 1 + size]:
        start -= 1
    if size <= 0 or old[:start] != new[:start]:
        return []
    # An entry may end with the same lines as the one above it, and must not be cut there.
    for place in range(start, len(old) + 1):
        if old[start:place] != new[start:place]:
            break
        if _BULLET.match(new[place]) or _heading_at(new, place):
            return [_Edit(place, place, new[place : place + size])]
    return [_Edit(start, start, new[start : start + size])]


def _heading_at(lines: Lines, n: int) -> _Section | None:
    line, below = lines[n], b"".join(lines[n + 1 : n + 2])
    if marked := _MARKED_HEADING.match(line):
        return _Section(len(marked[1]), [line], [])
    if line.strip() and not _BULLET.match(line) and (underlined := _UNDERLINE.match(below)):
        return _Section(_UNDERLINES.index(underlined[1]) + 1, [line, below], [])
    if _PLAIN_HEADING.match(line):
        return _Section(1, [line], [])
    return _Section(_DEEPEST - 1, [line], []) if _BOLD_HEADING.match(line) else None


def _sections(lines: Lines) -> list[_Section]:
    found, n = [_Section(_DEEPEST, [], [])], 0
    while n < len(lines):
        if section := _heading_at(lines, n):
            found.append(section)
            n += len(section.heading)
        else:
            found[-1].body.append(lines[n])
            n += 1
    return found


def _joined(ours: Lines, theirs: Lines) -> Lines:
    """A heading that both sides add is kept once, with the entries of both below it."""
    sections, (first, *others) = _sections(ours), _sections(theirs)
    sections[0].body[:] = top = _entries(sections[0].body, first.body, is_whole=bool(sections[1:] or others))
    if top and top[-1].strip() and sections[1:]:
        sections[0].body.extend(_without_blanks(sections[1].body)[0][:1])  # The heading keeps its distance.
    at = 0
    for section in others:
        if same := _same_heading(sections, at, section):
            at = same
            sections[at].body[:] = _entries(sections[at].body, section.body, is_whole=True)
        else:
            at += 1
            while sections[at:] and sections[at].level > section.level:
                at += 1
            sections.insert(at, section)
    return [line for section in sections for line in (*section.heading, *section.body)]


def _same_heading(sections: list[_Section], after: int, wanted: _Section) -> int:
    """Returns where the heading is among those that follow, without leaving their release. It is 0 if it is not."""
    for n in range(after + 1, len(sections)):
        if sections[n].level < wanted.level:
            break
        if sections[n].heading[0].strip().lower() == wanted.heading[0].strip().lower():
            return n
    return 0


def _entries(ours: Lines, theirs: Lines, *, is_whole: bool) -> Lines:
    """With `is_whole`, the blank lines around the entries belong to the headings, and are kept once."""
    (above, own, below), (_, new, _) = _without_blanks(ours), _without_blanks(theirs)
    if not new or any(own[n : n + len(new)] == new for n in range(len(own))):
        return ours
    if not own:
        return theirs
    if not is_whole:
        return ours + theirs
    gap = [] if _BULLET.match(new[0]) else (below or above)[:1]
    return [*above, *own, *gap, *new, *below]


def _without_blanks(lines: Lines) -> tuple[Lines, Lines, Lines]:
    filled = [n for n, line in enumerate(lines) if line.strip()]
    start, end = (filled[0], filled[-1] + 1) if filled else (len(lines), len(lines))
    return lines[:start], lines[start:end], lines[end:]
