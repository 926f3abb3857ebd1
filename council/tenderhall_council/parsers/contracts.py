"""The contracts: the forms that a step may ask of an answer. What breaks the form is a flaw, and never a result."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from tenderhall_base.text import headline
from tenderhall_base.wire.council import Consensus, Finding, Stance
from tenderhall_council.format_schema import ON_FINDINGS, Contract
from tenderhall_council.parsers import claims, grades, synthesis
from tenderhall_council.parsers.labels import BULLET, bare, is_nothing, items, one_line, sections, spoken

_CONSENSUS = ("AGREEMENTS", "DISAGREEMENTS", "POSITION", "OBJECTIONS HELD", "OBJECTIONS FAILED")
_SYNONYMS = {
    "AGREED": "AGREEMENTS",
    "OPEN DISAGREEMENTS": "DISAGREEMENTS",
    "STILL OPEN": "DISAGREEMENTS",
    "PROPOSED POSITION": "POSITION",
    "OBJECTIONS THAT HELD": "OBJECTIONS HELD",
    "OBJECTIONS THAT FAILED": "OBJECTIONS FAILED",
    "OBJECTIONS THAT DID NOT": "OBJECTIONS FAILED",
}


@dataclass
class Reading:
    """A parsed answer. It may be usable despite flaws, since one bad finding does not spoil the others."""

    text: str
    flaws: list[str] = field(default_factory=list)
    is_usable: bool = True
    agrees: bool = False
    stance: Stance | None = None
    consensus: Consensus | None = None
    findings: list[Finding] = field(default_factory=list)
    rulings: dict[int, dict[str, Any]] = field(default_factory=dict)  # They map a claim's number to its changes.
    remarks: list[str] = field(default_factory=list)


def read(contract: Contract, answer: str, shown: int, *, is_cut: bool = False) -> Reading:
    """Parses an answer. `shown` counts the claims that the speaker was to judge."""
    text = spoken(answer)
    if is_cut and contract in ("consensus", *ON_FINDINGS):
        text = text.rpartition("\n")[0]  # Half a line must not pass for a whole one.
    reading = Reading(text)
    match contract:
        case "text" | "agreement":
            reading.agrees = contract == "agreement" and _word_after(text, "AGREE", ("yes", "no")) == "yes"
            reading.flaws = [] if text else ["it is empty"]
        case "advice":
            reading.stance = _word_after(text, "STANCE", get_args(Stance))
            if not reading.stance:
                reading.flaws.append("it has no line STANCE with just one word: for, against or unsure")
        case "consensus":
            _consensus(reading)
        case "findings" | "claims":
            reading.findings, reading.flaws = claims.in_answer(text, with_image=contract == "findings", is_cut=is_cut)
        case "synthesis":
            reading.rulings, reading.flaws = synthesis.synthesis_in(text, shown)
        case "grades":
            reading.rulings, reading.remarks = grades.grades_in(text, shown), grades.remarks_in(text)
            reading.flaws = grades.flaws_in(reading.rulings, shown)
    reading.is_usable = bool(reading.findings or reading.rulings or not reading.flaws)
    if reading.flaws and is_cut:
        reading.flaws.append("it ran out of room")
    return reading


def repaired(contract: Contract, first: Reading, repair: Reading, shown: int) -> Reading:
    """Merges an answer with its repair, since a model may repeat only the parts that were wrong."""
    if contract == "grades":
        rulings = first.rulings | repair.rulings
        flaws = grades.flaws_in(rulings, shown)
        return replace(repair, rulings=rulings, flaws=flaws, remarks=repair.remarks or first.remarks)
    if contract == "synthesis":
        kept = {n: each for n, each in first.rulings.items() if each.get("into") not in repair.rulings}
        return replace(repair, rulings=kept | repair.rulings)
    could_be_whole = len(repair.findings) >= len(first.findings) + len(first.flaws)

    def is_repeated(old: Finding) -> bool:
        return any(
            bare(old.plain) == bare(new.plain) or (could_be_whole and synthesis.are_alike(old, new))
            for new in repair.findings
        )

    left_out = [each for each in first.findings if not is_repeated(each)]
    return replace(repair, findings=[*left_out[: claims.MOST - len(repair.findings)], *repair.findings])


def complaint(reading: Reading) -> str:
    said = f' (it said "{headline(one_line(reading.text), 80)}")' if reading.text and not reading.is_usable else ""
    return "; ".join(reading.flaws[:6]) + said


def _word_after(text: str, label: str, words: tuple[str, ...]) -> Any:
    """Returns the one word that stands alone after the label. One in a copied list or a sentence does not count."""
    choice = "|".join(words)
    alone = r"[*_`\"'\])>]* ?(?:$|[.,;:!(\u2013\u2014\u2600-\u27bf\U0001f300-\U0001faff]|- |because)"
    listed = rf"\W{{1,3}}(?:or )?(?:{choice})\W{{0,3}}(?:$|or\b|[|/>])"
    opening = r"[\s*_`\"'\[(<]*(?:(?:strongly|firmly|cautiously|leaning) )?"
    shape = re.compile(rf"{opening}({choice})(?={alone})(?!(?! *\n){listed})", re.IGNORECASE | re.MULTILINE)
    said = {found[1].lower() for name, value in sections(text, [label]) if name and (found := shape.match(value))}
    return said.pop() if len(said) == 1 else None


def _consensus(reading: Reading) -> None:
    found = {_SYNONYMS.get(name, name): value for name, value in sections(reading.text, [*_CONSENSUS, *_SYNONYMS])}
    position = one_line(BULLET.sub("", found.get("POSITION", "")))
    if missing := [name for name in _CONSENSUS[:4] if name not in found]:
        reading.flaws.append(f"it lacks {', '.join(missing)}")
    elif is_nothing(position):
        reading.flaws.append("its POSITION is empty")
    else:
        agreed, still_open, _, held, failed = (items(found.get(name, "")) for name in _CONSENSUS)
        reading.consensus = Consensus(
            agreements=agreed,
            disagreements=still_open,
            position=position,
            objections_held=held,
            objections_failed=failed,
        )
