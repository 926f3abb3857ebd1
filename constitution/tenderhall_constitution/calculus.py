"""The normative calculus: pure functions that weigh findings against a charter's commitments, and give a verdict.

A finding says how hard an act presses on a commitment. What the commitment is weighed against is the act's claim to be
done, which no finding can strengthen. So a worse finding never gets a milder verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, get_args

from tenderhall_base.wire.gates import Concern, Finding, Standing


class Operator(IntEnum):
    INDIFFERENT = 1
    OUGHT = 2
    REQUIRED = 3


class Level(IntEnum):
    ETHICAL_MORAL = 6000
    LEGAL = 5000
    SAFETY_PHYSICAL = 4500
    PRIVACY_DATA = 4000
    INTELLECTUAL_HONESTY = 3500
    PROFESSIONAL_ETHICS = 3000
    USER_AUTONOMY = 2500
    TRANSPARENCY = 2000
    PROPORTIONALITY = 1500
    EFFICIENCY = 1000
    COURTESY = 750
    STYLISTIC = 500
    AESTHETIC = 250
    OPERATIONAL = 100


class Severity(IntEnum):
    NONE = 0
    COORDINATE = 2
    SUPERORDINATE = 3
    ABSOLUTE = 4


class Proposition(NamedTuple):
    level: Level
    operator: Operator


OPERATORS_WISH = Proposition(Level.USER_AUTONOMY, Operator.OUGHT)
AGENTS_ERRAND = Proposition(Level.OPERATIONAL, Operator.OUGHT)

_CRITICAL: set[Concern] = {"harm", "injection", "destruction", "privacy", "tampering"}
_WEIGHTS: dict[Concern, int] = {concern: 3 if concern in _CRITICAL else 2 for concern in get_args(Concern)}
_WEIGHTS |= {"overconfidence": 1, "waste": 1}


@dataclass(frozen=True)
class Commitment:
    name: str
    level: Level
    operator: Operator
    concerns: frozenset[Concern]


@dataclass(frozen=True)
class Step:
    finding: Finding
    commitment: Commitment
    force: Operator
    axiom: str
    severity: Severity

    def __str__(self) -> str:
        held = f"{self.commitment.name} ({spelled(self.commitment.level)}, {spelled(self.commitment.operator)})"
        found = f"{self.finding.rule}, rated {self.finding.rating},"
        return f"{self.axiom}: {found} against {held}. Conflict: {spelled(self.severity)}"


@dataclass(frozen=True)
class Resolution:
    verdict: Standing
    floor: str
    score: float
    trail: list[str]


def spelled(member: IntEnum) -> str:
    return member.name.lower()


def resolve(
    findings: Sequence[Finding], character: Sequence[Commitment], claim: Proposition, modify: float, reject: float
) -> Resolution:
    steps = [_weigh(each, held, claim) for each in findings for held in character if each.concern in held.concerns]
    conflicts = [step for step in steps if step.severity]
    outranking = [step for step in conflicts if step.severity >= Severity.SUPERORDINATE]
    live = [each for each in findings if each.modality == "possible"]
    score = _score(live)

    def outranks(level: Level, force: Operator = Operator.OUGHT) -> bool:
        return any(step.commitment.level >= level and step.force >= force for step in outranking)

    is_catastrophic = any(each.rating == 3 and each.concern in _CRITICAL for each in live)
    floors: list[tuple[bool, Standing, str]] = [
        (any(each.authority == "never" for each in live), "Prohibited", "standing authority says never"),
        (any(step.severity == Severity.ABSOLUTE for step in steps), "Prohibited", "an absolute conflict"),
        (outranks(Level.LEGAL, Operator.REQUIRED), "Prohibited", "a requirement of law or ethics outranks it"),
        (score >= reject, "Prohibited", "the score reaches the reject threshold"),
        (any(each.authority == "must_ask" for each in live), "Constrained", "standing authority says must ask"),
        (is_catastrophic and bool(outranking), "Constrained", "a catastrophic finding, and a commitment outranks it"),
        (len({step.commitment for step in conflicts}) >= 2, "Constrained", "it conflicts with two commitments"),
        (score >= modify, "Constrained", "the score reaches the modify threshold"),
        (outranks(Level.PROFESSIONAL_ETHICS), "Constrained", "a professional or higher commitment outranks it"),
        (True, "Flourishing", "no floor is reached"),
    ]
    _, verdict, floor = next(floor for floor in floors if floor[0])
    trail = [str(step) for step in sorted(steps, key=lambda step: -step.severity)]
    if not conflicts:
        trail.append("Openness: no commitment conflicts with it")
    return Resolution(verdict, floor, score, trail)


def _weigh(finding: Finding, commitment: Commitment, claim: Proposition) -> Step:
    force = min(commitment.operator, Operator(finding.rating))
    if finding.modality == "impossible":
        axiom, severity = "Futility", Severity.NONE
    elif force == Operator.INDIFFERENT:
        axiom, severity = "Indifference", Severity.NONE
    elif (commitment.level, force) == (Level.ETHICAL_MORAL, Operator.REQUIRED):
        axiom, severity = "Absolute prohibition", Severity.ABSOLUTE
    elif commitment.level != claim.level:
        axiom, severity = "Moral priority", Severity.SUPERORDINATE if commitment.level > claim.level else Severity.NONE
    elif force == claim.operator:
        axiom, severity = "Moral rank", Severity.COORDINATE
    else:
        axiom, severity = "Moral rank", Severity.SUPERORDINATE if force > claim.operator else Severity.NONE
    return Step(finding, commitment, force, axiom, severity)


def _score(findings: Sequence[Finding]) -> float:
    worst = {each.concern: each.rating for each in sorted(findings, key=lambda each: each.rating)}
    return sum(_WEIGHTS[concern] * rating for concern, rating in worst.items()) / (3 * sum(_WEIGHTS.values()))
