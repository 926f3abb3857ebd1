"""What the hall's own runs of a check have shown of a piece of work."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field

from tenderhall_base.text import clean, headline
from tenderhall_base.wire.common import Count, Line, Model, Text

ProofKind = Literal["tests", "check"]

_MOST_KEPT = 50
_MOST_TOLD = 5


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
    summary: Text = Field(default="", description="All of it in plain words.")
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
    without_setup: bool = Field(default=False, description="The guessed set-up did not work, and was left out.")
