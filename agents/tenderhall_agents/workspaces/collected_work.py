"""The work that both kinds of workspace yield, and the removal of a workspace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tenderhall_base.wire.runs import Findings

# Given the new lines of each file that changed, it says whether the change may be stored.
Screen = Callable[[Mapping[str, str]], bool]


@dataclass(frozen=True)
class Split:
    """A change, taken apart into its code and its tests."""

    old_tests: str = ""  # The commit with the agent's code and the base's tests, if the tests differ.
    new_tests: str = ""  # The commit with the base's code and the agent's tests, if both differ.
    test_files: list[str] = field(default_factory=list)
    added_test_files: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)  # Test settings, and scripts that the check runs.
    has_test_data: bool = False  # It changes a file that any test may read.
    adds_the_check: bool = False  # The check names a test file that the base lacks.
    has_peoples_tests: bool = False  # People have changed tests on its pull request, and this run has changed none.
    loses_test_lines: bool = False
    changes_doctests: bool = False  # This is a guess. Doctests cannot be split off from the code.
    may_stop_early: bool = False  # A failing test may keep the rest of the check from running.
    suspicion: str = ""  # What the diff suggests that an exit code would hide.


@dataclass(frozen=True)
class Work:
    findings: Findings
    changed: bool
    split: Split = field(default_factory=Split)
    undone: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Ignored files, secrets and build products.
    large: list[str] = field(default_factory=list)
