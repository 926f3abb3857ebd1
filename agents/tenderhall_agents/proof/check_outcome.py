"""The outcome of one run of a check."""

import re
from functools import cached_property
from typing import Literal

from pydantic import BaseModel

from tenderhall_base.wire.verdicts import Listed

# A file or package that could not be loaded is `unloaded`. Nothing is known of the tests in it.
Status = Literal["passed", "failed", "skipped", "unloaded"]

_NO_TESTS_FOUND = 5  # The exit code of pytest and of unittest.
_VARIES = re.compile(r"0x[0-9a-f]+|[\d.]+ ?m?s\b|(?<=line )\d+|(?<=:)\d+")
_LACKS_A_DEPENDENCY = re.compile(r"No module named|Cannot find (module|package)|: (command )?not found")


class CaseResult(BaseModel):
    name: str
    status: Status
    file: str = ""
    message: str = ""


class Outcome(BaseModel):
    code: int
    output: str = ""
    stopped_after: float = 0
    has_no_setup: bool = False  # The set-up failed, so the check did not start.
    runner: str = ""  # Empty if the results could not be read.
    cases: list[CaseResult] = []
    flaky: list[str] = []
    refusals: dict[str, str] = {}  # The sandbox refused these hosts, with these messages.

    def _named(self, *statuses: Status) -> dict[str, CaseResult]:
        return {case.name: case for case in self.cases if case.status in statuses}

    @cached_property
    def passed(self) -> dict[str, CaseResult]:
        return self._named("passed")

    @cached_property
    def failed(self) -> dict[str, CaseResult]:
        return self._named("failed", "unloaded")

    @cached_property
    def ran(self) -> dict[str, CaseResult]:
        return self._named("passed", "failed")

    @cached_property
    def unloaded(self) -> dict[str, CaseResult]:
        return self._named("unloaded")

    @property
    def passes(self) -> bool:
        return not (self.code or self.stopped_after or self.failed or self.is_empty)

    @property
    def is_empty(self) -> bool:
        """Returns whether the test runner's only complaint was that no test ran."""
        return bool(self.runner) and not (self.passed or self.failed) and self.code in (0, _NO_TESTS_FOUND)

    @property
    def is_broken(self) -> bool:
        """Returns whether the check seems to have failed before it could judge the code."""
        lacks = _LACKS_A_DEPENDENCY.search(self.output)
        return not self.passes and bool(self.has_no_setup or self.is_empty or self.unloaded or lacks)

    def failure(self, where: str = "") -> str:
        if self.has_no_setup:
            return f"The set-up failed{where}."
        if self.stopped_after:
            return f"The check was stopped after {self.stopped_after:g} s{where}."
        if self.is_empty:
            return f"The check ran no test{where}: none was found, all were skipped, or it ended early."
        named = f" These fail: {Listed.of(self.failed)}." if self.failed else ""
        return f"The check exited with {self.code}{where}.{named}"

    def fails_like(self, other: "Outcome") -> bool:
        if self.passes or other.passes or not other.failed.keys() <= self.failed.keys():
            return False
        return (self.code, self._complaints) == (other.code, other._complaints)

    @property
    def _complaints(self) -> set[str]:
        last_lines = "" if self.is_empty else "\n".join(self.output.strip().splitlines()[-2:])
        return {_VARIES.sub("", text) for text in [case.message for case in self.failed.values()] or [last_lines]}
