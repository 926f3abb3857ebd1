"""The verdicts that a run can get, what each one means, and the proof behind it."""

from collections.abc import Iterable
from enum import Flag, StrEnum, auto
from typing import Annotated, Literal, Self

from pydantic import Field

from tenderhall_base.text import clean, headline
from tenderhall_base.wire.common import Count, Line, Model, Text

ProofKind = Literal["tests", "check"]

_MOST_KEPT = 50
_MOST_TOLD = 5


class Verdict(StrEnum):
    PASSED = "passed"
    ACCEPTED = "accepted"
    REVIEW = "review"
    BLOCKED = "blocked"
    REFUSED = "refused"
    HANDED_ON = "handed_on"  # The work goes to its team, a person or a second proof, and is judged later.
    CHECK_FAILED = "check_failed"
    NO_CHANGE = "no_change"
    TAMPERED = "tampered"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    OVER_LIMIT = "over_limit"
    REJECTED = "rejected"
    PROHIBITED = "prohibited"
    PARKED = "parked"
    SUSPENDED = "suspended"
    LOST = "lost"
    ERROR = "error"
    CANCELLED = "cancelled"
    # Only reviews, rechecks and merges get these.
    REVIEWED = "reviewed"
    MERGED = "merged"
    CONFLICT = "conflict"


class _Is(Flag):
    WIN = auto()  # It counts for the agent.
    LOSS = auto()  # It counts against the agent, and uses up one of the tender's attempts.
    FAULT = auto()  # The host or the account failed, or the run was stopped. It blames no agent.
    HALT = auto()  # The agent stopped to ask for a person.
    RETRIED = auto()  # Another run goes on from it, without a person.
    BY_CHECK = auto()  # It comes from holding the work to its check.
    NO_PROGRESS = auto()  # The agent brought nothing to an end.
    AT_A_LIMIT = auto()  # The agent was stopped for its time or its budget.


# fmt: off
_MEANINGS = {
    Verdict.PASSED:       _Is.WIN   | _Is.BY_CHECK,
    Verdict.ACCEPTED:     _Is.WIN,
    Verdict.REVIEW:                   _Is.BY_CHECK,
    Verdict.BLOCKED:      _Is.HALT,
    Verdict.REFUSED:      _Is.HALT,
    Verdict.CHECK_FAILED: _Is.LOSS  | _Is.BY_CHECK,
    Verdict.NO_CHANGE:    _Is.LOSS  | _Is.BY_CHECK | _Is.NO_PROGRESS,
    Verdict.TAMPERED:     _Is.LOSS  | _Is.BY_CHECK | _Is.NO_PROGRESS,
    Verdict.CRASHED:      _Is.LOSS                 | _Is.NO_PROGRESS,
    Verdict.TIMEOUT:      _Is.LOSS  | _Is.AT_A_LIMIT | _Is.NO_PROGRESS,
    Verdict.OVER_LIMIT:   _Is.LOSS  | _Is.AT_A_LIMIT | _Is.NO_PROGRESS,
    Verdict.REJECTED:     _Is.LOSS,
    Verdict.PROHIBITED:   _Is.LOSS,
    Verdict.PARKED:       _Is.FAULT                | _Is.RETRIED,
    Verdict.SUSPENDED:    _Is.FAULT                | _Is.RETRIED,
    Verdict.LOST:         _Is.FAULT                | _Is.RETRIED,
    Verdict.ERROR:        _Is.FAULT,
    Verdict.CANCELLED:    _Is.FAULT,
}
# fmt: on


def _having(meaning: _Is) -> tuple[Verdict, ...]:
    return tuple(verdict for verdict, meanings in _MEANINGS.items() if meaning in meanings)


WINS, LOSSES, FAULTS, HALTS = map(_having, (_Is.WIN, _Is.LOSS, _Is.FAULT, _Is.HALT))
RETRIED, BY_CHECK, NO_PROGRESS, AT_A_LIMIT = map(_having, (_Is.RETRIED, _Is.BY_CHECK, _Is.NO_PROGRESS, _Is.AT_A_LIMIT))


class Listed(Model):
    """The first names of a list, and how long the whole list is."""

    count: Count = 0
    names: Annotated[list[Line], Field(max_length=_MOST_KEPT)] = []

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        unique = sorted(set(names))
        return cls(count=len(unique), names=[headline(clean(name), 300) for name in unique[:_MOST_KEPT]])

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        told = self.names[:_MOST_TOLD]
        more = f" and {self.count - len(told):,} more" if self.count > len(told) else ""
        return ", ".join(told) + more


class Proof(Model):
    summary: Text = Field(default="", description="The proof in plain words.")
    baseline_passes: bool | None = Field(default=None, description="Null if the check was not run on the base.")
    runner: Line = Field(default="", description="Whose results were read test by test. Empty for exit codes alone.")
    proving: Listed = Field(default=Listed(), description="Tests that fail without the change and pass with it.")
    still_passing: Count = Field(default=0, description="Tests that pass both on the base and on the work.")
    changed_expectations: Listed = Field(default=Listed(), description="The base's tests that fail on the new code.")
    missing: Listed = Field(default=Listed(), description="Tests that ran on the base, and are gone or skipped.")
    failing: Listed = Field(default=Listed(), description="Tests that fail on the work.")
    flaky: Listed = Field(default=Listed(), description="Failures that did not repeat on the same tree.")
    test_files: Listed = Field(default=Listed(), description="The test files that the work changes.")
    fails_as_base: bool = Field(default=False, description="The check fails on the work just as it does on the base.")
    refused_hosts: Listed = Field(default=Listed(), description="The check may fail because the sandbox refused these.")
    without_setup: bool = Field(default=False, description="The guessed set-up did not work, and was left out.")
