"""Helpers that find `LABEL: value` in a model's answer, whatever Markdown surrounds it."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

_THOUGHTS = re.compile(
    r"\A\s*+(?:<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)"
    r"|<\|channel\|>analysis.*?(?:final<\|message\|>|\Z)"
    # A chat template may supply the opening tag. One that is only spoken of has a space or a quote before it.
    r"|(?:(?!<think>).)*?(?:(?<![ `'\"(])</think>|</think>$))",
    re.DOTALL | re.MULTILINE,
)
_DRESS = r"[*_`\"']{0,4}"
_NOTHING = re.compile(
    r"|n a|not applicable|tbd"
    r"|(?:none|nothing|no (?:open )?(?:tests?|issues?|findings?|objections?|(?:dis)?agreements?))"
    r"(?: (?:is|are|was|were))?"
    r"(?: (?:needed|required|possible|found|raised|identified|noted|held|failed|left|here|to report))?"
)

BULLET = re.compile(r"^[ \t]*(?:[-*+\u2022]|\d{1,2}[.)])[ \t]+", re.MULTILINE)


def spoken(text: str) -> str:
    """Removes the thoughts with which a reasoning model begins, and the spaces with which Markdown ends a line."""
    lines = text.replace("\u2011", "-").split("\n")
    return _THOUGHTS.sub("", "\n".join(map(str.rstrip, lines))).strip()


def bare(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text).strip().casefold()


@cache
def _pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    """Returns the pattern for the labels. In the middle of a line, a label counts only in capitals."""
    names = "|".join(sorted(labels, key=len, reverse=True))
    opening = r"^[^\w\n]{0,12}(?:\d{1,2}[.)][^\w\n]{0,8})?_{0,2}"
    colon = rf"{_DRESS}(?: ?\([^()\n]{{0,40}}\))?{_DRESS} ?[:\uff1a]"
    ending = rf"(?:{colon}|{_DRESS} [-\u2013\u2014](?: |$)|{_DRESS}$)"
    return re.compile(rf"(?:{opening}(?i:({names})){ending}|{_DRESS}\b({names}){colon})[*_]{{0,2}}", re.MULTILINE)


def sections(text: str, labels: Sequence[str]) -> list[tuple[str, str]]:
    """Returns each label, in capitals, with the text up to the next one. The text before the first has the label "".

    Where a label is written in capitals, the same in small letters is only a word of the text.
    """
    matches = [(match[1] or match[2], match) for match in _pattern(tuple(labels)).finditer(text)]
    spellings = {spelling for spelling, _ in matches}
    found, label, start = [], "", 0
    for spelling, match in matches:
        if spelling.isupper() or spelling.upper() not in spellings:
            found.append((label, text[start : match.start()]))
            label, start = spelling.upper(), match.end()
    return [*found, (label, text[start:])]


def one_line(value: str) -> str:
    line = " ".join(value.split()).strip(" |,").removeprefix("> ")
    for opening, closing in ("**", "__", '""', "<>"):
        inner = line.lstrip(opening).rstrip(closing)
        if line.startswith(opening) and line.endswith(closing) and not {opening, closing} & set(inner):
            line = inner.strip()
    return line


@cache
def _placeholders() -> set[str]:
    asked = (Path(__file__).parents[1] / "prompts" / "contract.md.j2").read_text(encoding="utf-8")
    return set(map(bare, re.findall(r"<([^<>]+)>", asked)))


def is_nothing(value: str) -> bool:
    """Returns whether a value says "none", or is a placeholder that was copied from the instructions."""
    return bool(_NOTHING.fullmatch(bare(value))) or bare(value) in _placeholders()


def items(value: str) -> list[str]:
    """Returns the items of a list, without what a model says after it."""
    parts = BULLET.split(value) if BULLET.search(value) else value.strip().partition("\n\n")[0].split("\n")
    lines = (one_line(part.strip().partition("\n\n")[0].replace("```", "")) for part in parts)
    return [line for line in lines if not is_nothing(line)]


def cells(line: str) -> list[str]:
    """Returns the cells of a table's row, or none if the line is not a row."""
    return [one_line(cell) for cell in line.strip().strip("|").split("|")] if line.lstrip().startswith("|") else []
