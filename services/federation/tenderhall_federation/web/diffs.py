"""A git patch as files, hunks and numbered, coloured lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from tenderhall_base.text import visible
from tenderhall_base.wire.runs import PATCH_IS_CUT

_MOST_LINES, _MOST_OF_A_FILE, _MOST_FILES, _LONGEST_LINE = 5_000, 1_500, 300, 2_000
# Some lexers take quadratic time on long input.
_COLOURED_CHARS, _COLOURED_OF_A_HUNK, _COLOURED_LINE = 150_000, 30_000, 400
_HUNK = re.compile(r"@@ -([0-9]{1,18})(?:,[0-9]+)? \+([0-9]{1,18})(?:,[0-9]+)? @@")
_KINDS = {"+": "added", "-": "removed", " ": "same", "\\": "remark"}
_REMARKS = {
    "new file mode 120000": "new symbolic link",
    "new file mode 100755": "new, executable",
    "new file mode": "new",
    "deleted file mode": "deleted",
    "new mode 100755": "now executable",
    "new mode 100644": "no longer executable",
    "Binary files": "binary",
}


@dataclass
class Line:
    kind: str
    text: str | Markup
    old: int | None = None
    new: int | None = None
    has_carriage_return: bool = False


@dataclass
class File:
    path: str
    remarks: list[str] = field(default_factory=list)
    hunks: list[list[Line]] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    left_out: int = 0


@dataclass(frozen=True)
class Diff:
    files: list[File]
    is_cut: bool


def of(patch: str) -> Diff:
    sections = re.split(r"(?m)^diff --git ", patch)[1:]
    files, room = [], _MOST_LINES
    for section in sections[:_MOST_FILES]:
        files.append(_file(section.split("\n"), min(room, _MOST_OF_A_FILE)))
        room = max(0, room - sum(map(len, files[-1].hunks)))
    _colour(files)
    is_cut = patch.rstrip().endswith(f"\n{PATCH_IS_CUT}") or len(sections) > _MOST_FILES
    return Diff(files, is_cut or any(file.left_out for file in files))


def _file(lines: list[str], room: int) -> File:
    names, start = lines[0], next((n for n, line in enumerate(lines) if _HUNK.match(line)), len(lines))
    file = File(_unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/"))  # `a/x b/x`, unless it was renamed
    for line in lines[1:start]:
        if line.startswith("rename from "):
            file.remarks.append(f"was {_unquoted(line.removeprefix('rename from '))}")
        elif line.startswith("rename to "):
            file.path = _unquoted(line.removeprefix("rename to "))
        elif remark := next((said for mark, said in _REMARKS.items() if line.startswith(mark)), ""):
            file.remarks.append(remark)
    for count, each in enumerate(_numbered(lines[start:])):
        file.added += each.kind == "added"
        file.removed += each.kind == "removed"
        if count >= room:
            file.left_out += 1
        elif each.kind == "hunk":
            file.hunks.append([each])
        else:
            file.hunks[-1].append(each)
    return file


def _numbered(lines: list[str]) -> Iterator[Line]:
    old = new = 0
    for text in lines:
        if found := _HUNK.match(text):
            old, new = int(found[1]), int(found[2])
            yield Line("hunk", _shown(text.removesuffix("\r")))
        elif kind := _KINDS.get(text[:1]):
            line = Line(kind, _shown(text[1:].removesuffix("\r")), has_carriage_return=text.endswith("\r"))
            if kind in ("removed", "same"):
                line.old, old = old, old + 1
            if kind in ("added", "same"):
                line.new, new = new, new + 1
            yield line


def _shown(text: str) -> str:
    hidden = len(text) - _LONGEST_LINE
    return visible(text[:_LONGEST_LINE]) + (f" [and {hidden:,} more characters]" if hidden > 0 else "")


def _unquoted(name: str) -> str:
    if len(name) > 1 and name[0] == name[-1] == '"':  # as in C, with a byte of UTF-8 in each octal escape
        raw = name[1:-1].encode().decode("unicode_escape", "replace").encode("latin-1", "replace")
        name = raw.decode(errors="replace")
    return visible(name)


def _colour(files: list[File]) -> None:
    room = _COLOURED_CHARS
    for file in files:
        if not file.hunks:
            continue
        try:
            lexer = get_lexer_for_filename(file.path, stripnl=False)
        except ClassNotFound:
            continue
        for hunk in file.hunks:
            sizes = [len(line.text) for line in hunk]
            if max(sizes) <= _COLOURED_LINE and sum(sizes) <= min(room, _COLOURED_OF_A_HUNK):
                room -= sum(sizes)
                sides = [line for line in hunk if line.old], [line for line in hunk if line.new]
                for line, coloured in [pair for side in sides for pair in _lexed(side, lexer)]:
                    line.text = coloured


def _lexed(lines: list[Line], lexer: Lexer) -> list[tuple[Line, Markup]]:
    """Returns the coloured lines, or none if the lexer alters the text: colour must not change what is reviewed."""
    source = "".join(f"{line.text}\n" for line in lines)
    if not lines or "".join(text for _, text in lexer.get_tokens(source)) != source:
        return []
    coloured = highlight(source, lexer, HtmlFormatter(nowrap=True)).split("\n")
    return [(line, Markup(html)) for line, html in zip(lines, coloured, strict=False)]
