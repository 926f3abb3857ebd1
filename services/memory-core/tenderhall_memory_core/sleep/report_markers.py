"""The parser of a run's report: its claims, the memories that it names, and the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tenderhall_base.search_terms import terms
from tenderhall_base.text import headline
from tenderhall_memory_core.language.sameness import repeats

MAX_CLAIMS, MAX_CLAIM_CHARS = 10, 1_000

_CLAIM = re.compile(
    r"[\s>*_#-]{0,12}(?:\d{1,2}[.)] )?[*_]{0,2}(?P<kind>lesson|fact|(?-i:THREAD|GOAL))s?(?: learne?[dt])?"
    r"(?: ?\((?P<subject>[^)]{1,200})\))?[*_]{0,2} ?:[*_]{0,2}(?P<text>.+)",
    re.IGNORECASE,
)
_LIST = re.compile(
    r"^[ #*_]{0,8}(lesson|fact)s?(?: learne?[dt])?[*_:]{0,5}\s{0,4}\n((?: {0,4}(?:[-*]|\d{1,2}[.)]) .+(?:\n|\Z))+)",
    re.IGNORECASE | re.MULTILINE,
)
_NAMED = re.compile(r"\bMEM-(\d{1,18})\b")
_QUOTED_LINE = re.compile(r"\W*\[MEM-\d+\]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


@dataclass(frozen=True)
class Claim:
    kind: str
    text: str
    subject: str = ""


@dataclass(frozen=True)
class Report:
    account: str
    claims: list[Claim]
    wishes: list[str]


def named_in(report: str) -> list[int]:
    return list(dict.fromkeys(map(int, _NAMED.findall(report))))[:50]


def is_echo(text: str, woken: Sequence[str]) -> bool:
    return any(repeats(text, memory) for memory in woken)


def _as_lines(listed: re.Match[str]) -> str:
    return "".join(f"{listed[1]}: {item.strip().partition(' ')[2]}\n" for item in listed[2].splitlines())


def read(report: str, woken: Sequence[str]) -> Report:
    """Parses a report. What only repeats a memory from the prompt is left out, or each run would store it anew."""
    account, claims = [], []
    for line in _LIST.sub(_as_lines, report).splitlines():
        if found := _CLAIM.fullmatch(line):
            text = headline(found["text"].strip(), MAX_CLAIM_CHARS)
            if len(terms(text)) > 1 and not (_QUOTED_LINE.match(text) or is_echo(text, woken)):
                claims.append(Claim(found["kind"].lower(), text, found["subject"] or ""))
        elif not (_QUOTED_LINE.match(line) or is_echo(line, woken)):
            account.append(" ".join(part for part in _SENTENCE_END.split(line) if not is_echo(part, woken)))
    wishes = [headline(claim.text, 200) for claim in claims if claim.kind == "goal"]
    return Report("\n".join(account).strip(), [claim for claim in claims if claim.kind != "goal"][:MAX_CLAIMS], wishes)
