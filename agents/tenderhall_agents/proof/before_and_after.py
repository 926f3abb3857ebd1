"""Comparisons of two outcomes of a check, test by test."""

import posixpath
import re
from collections import Counter

from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.workspaces.collected_work import Split

_IS_ABOUT_FAILURES = re.compile(
    r"\b(fail\w*|broken|red)\s+(\w+\s+)?(tests?|suite|build|checks?|CI)\b"
    r"|\b(tests?|suite|build|checks?|CI)\s+(\w+\s+)?(fail\w*|pass\w*|green|red|broken)\b",
    re.IGNORECASE,
)
_VARIANT = re.compile(r"\[.*|\d+|(?<=::Test)(\w*)/.*", re.DOTALL)
_CRASHES = re.compile(r"SIGABRT|SIGSEGV|Segmentation fault")


def rests_on(base: Outcome, work: Outcome) -> bool:
    """Returns whether the difference between the two outcomes would credit or blame the agent."""
    if base.passes:
        return not work.passes and (not work.failed or bool(work.unloaded or work.failed.keys() & base.passed.keys()))
    return work.passes or bool(base.failed.keys() & work.passed.keys())


def has_only_known_failures(work: Outcome, base: Outcome) -> bool:
    is_whole = work.passed and not (work.unloaded or work.stopped_after)
    return bool(is_whole and work.failed and work.failed.keys() <= base.failed.keys())


def fails_still(old: Outcome, base: Outcome, work: Outcome) -> bool:
    """Returns whether what the work seems to have mended still fails with the base's tests."""
    if base.ran and not base.failed:  # No test was at fault. A linter or a bar for coverage may want other tests.
        return False
    if old.passes or not old.failed:
        return not old.passes
    return not base.failed or bool(old.failed.keys() & base.failed.keys() - work.failed.keys())


def newly_refused(work: Outcome, base: Outcome) -> list[str]:
    """Returns the refused hosts that may be why the work fails. One that the base asks for too is seldom the cause."""
    complaints = "\n".join(case.message for name, case in work.failed.items() if name not in base.failed)
    return [host for host in work.refusals if host not in base.refusals or host in complaints]


def is_about(work: Outcome, wording: str) -> bool:
    """Returns whether a tender's words suggest that it is meant to mend these failures."""
    words = set(re.findall(r"[\w.-]*\w", wording))
    names = {re.split(r"::|\.| > ", name.partition("[")[0])[-1] for name in work.failed}
    files = {posixpath.basename(case.file) for case in work.failed.values()}
    return bool(words & (names | files) or _IS_ABOUT_FAILURES.search(wording))


def missing(base: Outcome, work: Outcome, split: Split) -> set[str]:
    """Returns the tests that no longer run. A case that was only renumbered is still there if its test has no fewer."""
    gone = base.ran.keys() - work.ran.keys()
    before, now = (Counter(_VARIANT.sub(r"\1", name) for name in each.ran) for each in (base, work))
    skipped = {case.name for case in work.cases if case.status == "skipped"}
    return {
        name
        for name in gone
        if split.loses_test_lines or name in skipped or now[test := _VARIANT.sub(r"\1", name)] < before[test]
    }


def proving(new: Outcome, work: Outcome, base: Outcome, split: Split) -> set[str]:
    """Returns the agent's tests that fail on the base's code. A failure anywhere else shows nothing."""
    if new.passes or new.is_empty or new.has_no_setup or new.stopped_after:
        return set()
    if not work.runner:
        return set(split.test_files)

    def is_the_agents(name: str, file: str) -> bool:
        is_in_its_file = any(f"/{path}".endswith(f"/{file}") for path in split.test_files)
        return name not in base.ran or not file or is_in_its_file or split.has_test_data

    steady = work.passed.keys() - base.failed.keys() - {*work.flaky, *base.flaky}
    if failed := {name for name in steady & new.failed.keys() if is_the_agents(name, new.failed[name].file)}:
        return failed
    if new.failed.keys() - new.unloaded.keys() - base.failed.keys():
        return set()
    # Tests of a new function do not even load or compile without it. The error then has a place in their file.
    unloadable = {
        path
        for path in split.test_files
        if re.search(rf"""\b{re.escape(posixpath.basename(path))}(:\d|\(\d|", line )""", new.output)
        or any(case.file and path.endswith(case.file) for case in new.unloaded.values())
    }
    added = steady - base.ran.keys() - new.passed.keys()
    if _CRASHES.search(new.output):  # A crash ends the runner before it can name the test.
        return added
    return (added or unloadable - set(split.added_test_files)) if unloadable else set()
