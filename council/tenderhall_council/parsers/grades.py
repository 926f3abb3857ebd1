"""The parser of claims' grades. Where it is unsure which claim has which grade, the claim has none."""

import re
from collections import defaultdict

from tenderhall_council.parsers.labels import bare, cells, is_nothing, one_line, sections
from tenderhall_council.parsers.synthesis import Rulings, numbers_in, reason_in

_GRADES = "DIAMOND|QUARTZ|INFLATED|GLASS|MIRROR"
_NUMBERS = r"#?\d{1,3}\b(?:(?:-|, ?| and )#?\d{1,2}\b){0,40}"
_NAMED = re.compile(rf"\W{{0,8}}(?:\d+[.)]\W{{0,4}})?(?:(?:claim|finding)s? ?|F)({_NUMBERS})(.*)", re.IGNORECASE)
_NUMBERED = re.compile(rf"\W{{0,8}}({_NUMBERS})(.*)")
_ENDS = r"(?= ?(?:[-:,.;()\]>|\"\u2013\u2014]|$| because| since))"
_NO_CHOICE = rf"(?!\W{{0,4}}(?:or )?(?:{_GRADES})\b)"
# A model may list all the grades. This matches the line of one that does not apply.
_UNTICKED = re.compile(
    rf"\W{{0,8}}(?:(?:\d+[.)]\W{{0,4}})?(?:{_GRADES})\W{{1,4}}(?:no|none|n/a|false)\W*$"
    rf"|(?:{_GRADES}): ?no(?:[.,;]| [-(\u2013\u2014]))",
    re.IGNORECASE,
)
_ONLY_A_GRADE = re.compile(rf"\W{{0,8}}({_GRADES})\W{{0,4}}", re.IGNORECASE)
_CLAIMS = re.compile(rf"\W{{0,6}}((?:(?:claim|finding)s? ?{_NUMBERS}(?:,? ?and |, ?)?){{1,40}})(.*)", re.IGNORECASE)
# After a claim's number, a grade and its definition are an answer, and not a copy of the list of grades.
_WITH_ITS_MEANING = re.compile(rf"(\d: ?(?:{_GRADES}))(?= (?:passes|says nothing|is (?:plausible|real|circular))\b)")
# The first shape that matches is used.
_SHAPES = [
    re.compile(rf"\bgrade\W{{1,6}}({_GRADES})\b{_NO_CHOICE}(.*)", re.IGNORECASE),
    re.compile(rf"^\W{{0,8}}({_GRADES}){_ENDS}{_NO_CHOICE}(.*)", re.IGNORECASE),
]
_SHAPES_AFTER_A_NUMBER = [
    *_SHAPES,
    re.compile(rf"^(?:(?!{_GRADES}).)*?(?:[^\w\s]|\bis) ?({_GRADES}){_ENDS}{_NO_CHOICE}(.*)"),
]


def grades_in(text: str, shown: int) -> Rulings:
    given: dict[int, dict[str, str]] = defaultdict(dict)
    waiting = [1] if shown == 1 else []  # These claims have had their heading, but no grade yet.
    is_named = False
    graded_last: list[int] = []
    lines = _WITH_ITS_MEANING.sub(r"\1:", re.sub(r"[*`]|\b_{1,3}|_{1,3}\b", "", text)).split("\n")
    for line in _by_claim([line for line in lines if not _UNTICKED.match(line)], shown):
        if row := cells(line):
            graded = [n for n, cell in enumerate(row) if re.fullmatch(_GRADES, cell, re.IGNORECASE)]
            line = f"{row[0]}: {' - '.join(row[graded[0] :])}" if len(graded) == 1 else ""
        is_an_item = bool(re.match(r"\W{0,8}\d+[.)]", line))
        # Below "Claim 2", a numbered line is one of its checks.
        heading = (named := _NAMED.match(line)) or (None if is_named and waiting else _NUMBERED.match(line))
        if heading and (named or not is_named or _SHAPES[1].search(heading[2])):
            waiting, line, is_named = numbers_in(heading[1]), heading[2], is_named or bool(named)
        shapes = _SHAPES_AFTER_A_NUMBER if heading else _SHAPES
        if found := next(filter(None, (shape.search(line) for shape in shapes)), None):
            is_revised = not waiting and re.search(r"(?<!overall )\bgrade\b", line[: found.start(1)], re.IGNORECASE)
            meant = graded_last if is_revised else waiting
            is_sure = named or (heading and not is_an_item)
            graded_last, waiting = (meant if is_sure else _meant(meant, found[2], is_an_item)), []
            for n in graded_last:
                given[n].setdefault(found[1].upper(), found[2])
    return {
        n: {"grade": grade, "reason": reason_in(reason)}
        for n, grades in given.items()
        if 1 <= n <= shown and len(grades) == 1
        for grade, reason in grades.items()
    }


def _by_claim(lines: list[str], shown: int) -> list[str]:
    """Where grades are the headings, gives each named claim the grade above it. A list's numbers name no claim."""
    headings = (line for line in lines if _ONLY_A_GRADE.fullmatch(line) or _NAMED.match(line) or _NUMBERED.match(line))
    if shown == 1 or not _ONLY_A_GRADE.fullmatch(next(headings, "")):
        return lines
    found, grade = [], ""
    for line in lines:
        if heading := _ONLY_A_GRADE.fullmatch(line):
            grade = heading[1]
        elif named := _NAMED.match(line):
            has_its_own = any(shape.search(named[2]) for shape in _SHAPES_AFTER_A_NUMBER)
            found.append(line if has_its_own else f"Claim {named[1]}: {grade} - {reason_in(named[2])}")
        elif _NUMBERED.match(line):
            found.append(line)
    return found


def _meant(numbers: list[int], reason: str, is_an_item: bool) -> list[int]:
    """Returns the claims that a grade is for. In a list by grade they follow it, and the item's number is no claim."""
    if not (listed := _CLAIMS.match(reason)):
        return numbers
    if not bare(listed[2]) and "(" not in reason:
        return numbers_in(listed[1])
    return [] if is_an_item and not set(numbers) & set(numbers_in(listed[1])) else numbers


def flaws_in(rulings: Rulings, shown: int) -> list[str]:
    missing = [str(n) for n in range(1, shown + 1) if n not in rulings]
    return [f"it does not give claim {', '.join(missing)} exactly one grade"] if missing else []


def remarks_in(text: str) -> list[str]:
    found = sections(text, ["KEY ASSUMPTION", "VERDICT"])
    said = {name: one_line(value.strip().partition("\n")[0]) for name, value in found if name}
    return [f"{name.capitalize()}: {value[:1_000]}" for name, value in said.items() if not is_nothing(value)]
