"""The rulings of synthesis and grading. Both name claims by number, so neither can reword one or add its own."""

import re
from collections.abc import Sequence
from typing import Any

from tenderhall_base.wire.council import Finding
from tenderhall_council.parsers.labels import bare, one_line

Rulings = dict[int, dict[str, Any]]

KEPT = ("DIAMOND", "QUARTZ", "INFLATED")

_NUMBERS = r"(?>(?:[ ,+&]|and){0,5}(?:(?:finding|claim)s?|f)? ?#?\d{1,3}\b(?:-\d{1,2}\b)?){1,80}+"
_VERB = r"(?P<verb>keep|merge|drop)\b"
# After a number, a verb that goes on as a sentence is the claim's own first word, as in "1. Drop in traffic".
_ALONE = r"(?![- ](?!because|since|high|medium|low|into|with\b)[a-z])"
_ORDERS = [
    re.compile(rf"\W{{0,8}}(?:\d+[.)]\W{{0,4}})?{_VERB}[\s:*_|<\[(]{{0,6}}(?P<numbers>{_NUMBERS})(?P<rest>.*)", re.I),
    re.compile(rf"\W{{0,8}}(?P<numbers>{_NUMBERS})\W{{1,8}}{_VERB}{_ALONE}(?P<rest>.*)", re.I),
]
_SINGULAR = re.compile(r" (?:already|is|[a-z]{2,}s)\b")
_WEIGHTS = {"high": 3, "medium": 2, "low": 1, "speculative": 1}
_LOWER = {"high": "medium", "medium": "low", "low": "low"}
_LEAST_SHARED = 0.25


def numbers_in(text: str) -> list[int]:
    spans = re.findall(r"(\d+)(?:-#?(\d+))?", text)
    numbers = (n for first, last in spans for n in range(int(first), max(int(first), int(last or 0)) + 1))
    return list(dict.fromkeys(numbers))


def reason_in(rest: str) -> str:
    return one_line(rest.lstrip(" *_|:.,)]>-\u2013\u2014"))[:1_000]


def synthesis_in(text: str, shown: int) -> tuple[Rulings, list[str]]:
    """Returns the rulings and the flaws. A claim that is not mentioned, or is both kept and dropped, stays."""
    rulings: Rulings = {}
    flaws = []
    for order in filter(None, (_ORDERS[0].match(line) or _ORDERS[1].match(line) for line in text.split("\n"))):
        numbers, rest = numbers_in(order["numbers"]), order["rest"]
        is_a_drop = order["verb"].lower() == "drop"
        if is_a_drop and re.search(r", ?\d+$", order["numbers"]) and numbers[1:] and _SINGULAR.match(rest):
            rest = f"{numbers.pop()}{rest}"  # The last number starts the reason, as in "DROP 2, 1 covers it".
        if wrong := [n for n in numbers if not 1 <= n <= shown or n in rulings]:
            flaws.append(f"claim {wrong[0]} {'is ruled on twice' if wrong[0] in rulings else 'does not exist'}")
            rulings |= {n: {} for n in wrong if not is_a_drop and "grade" in rulings.get(n, {})}
        elif is_a_drop:
            rulings |= {n: {"grade": "DROPPED", "reason": reason_in(rest)} for n in numbers}
        else:
            words = {"impact": "high|medium|low", "urgency": "now|soon|later"}
            found = {name: re.search(rf"\b({each})\b", rest.lower()) for name, each in words.items()}
            marks: dict[str, Any] = {name: word[1] for name, word in found.items() if word}
            marks["is_obvious"] = bool(re.search(r"(?<!no[nt]\W)\bobvious(?!: ?no)", rest.lower()))
            rulings |= {numbers[0]: marks} | {n: marks | {"into": numbers[0]} for n in numbers[1:]}
    return rulings, flaws if flaws or rulings else ["it has no KEEP or DROP line"]


def are_alike(one: Finding, other: Finding) -> bool:
    ours, theirs = ({word[:5] for word in bare(each.plain).split() if len(word) > 3} for each in (one, other))
    return len(ours & theirs) >= _LEAST_SHARED * max(min(len(ours), len(theirs)), 1)


def applied(findings: Sequence[Finding], rulings: Rulings) -> list[Finding]:
    """Returns the findings merged, marked and graded, with the greatest impact times confidence first.

    Small models list all that they would keep on one line, so claims that share hardly a word stay apart.
    """
    result, merged = {}, []
    for n, finding in enumerate(findings, 1):
        change = dict(rulings.get(n, {}))
        if (into := change.pop("into", 0)) and are_alike(finding, findings[into - 1]):
            merged.append((finding, into))
        else:
            lowered = {"impact": _LOWER[finding.impact]} if change.get("grade") == "INFLATED" else {}
            result[n] = finding.model_copy(update=change | lowered)
    for finding, into in merged:
        kept = result[into]
        kept.frames = list(dict.fromkeys([*kept.frames, *finding.frames]))
        reworded = [finding.plain] if finding.plain != kept.plain else []
        kept.also = [*kept.also, *reworded, *finding.also]
        kept.confidence = max(kept.confidence, finding.confidence, key=_WEIGHTS.__getitem__)
    return sorted(result.values(), key=lambda each: -_WEIGHTS[each.impact] * _WEIGHTS[each.confidence])
