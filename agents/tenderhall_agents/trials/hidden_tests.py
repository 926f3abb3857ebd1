"""A past fix's own tests, which are laid over other code to judge it."""

import hashlib
from collections.abc import Iterable

from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.trials.history import Candidate
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.change_split import with_rust_tests_of
from tenderhall_agents.workspaces.collected_work import Work
from tenderhall_base.wire.past_fixes import MAX_TESTS, PastFix


def laid_over(clone: BareClone, fix: Candidate, commit: str, settings: Iterable[str] = ()) -> str:
    """Returns a commit with the code of `commit` and the tests of the fix. The `settings` become the fix's too."""
    files = clone.files(commit)
    untouched = [path for path in fix.needed if files.get(path) == fix.before.get(path)]
    entries = {
        path: clone.stored(fix.now(path), fix.after[path].split()[0]) if path in fix.after else None
        for path in (*fix.tests, *untouched, *settings)
    }
    for path in fix.inline_tests:
        entries[path] = clone.stored(with_rust_tests_of(clone.content(commit, path), fix.now(path)))
    return clone.commit_with(commit, entries, "The tests of the real fix")


def laid_over_work(clone: BareClone, fix: Candidate, made: Work) -> str:
    """A file that a hook runs counts as a setting. If the fix changes it, it is the task, and stays the agent's."""
    files, settings = clone.files(made.findings.commit), set(made.split.settings)
    commit = made.split.old_tests or made.findings.commit
    if own := {path: files.get(path) for path in fix.sources if path in settings}:
        commit = clone.commit_with(commit, own, "The agent's code")
    return laid_over(clone, fix, commit, sorted(settings - own.keys()))


def why_unusable(before: Outcome, after: Outcome) -> str:
    """Tests that fail even with the fix do no harm, as long as some other test shows the difference."""
    if after.passes:
        return ""
    is_whole = after.passed and not (after.unloaded or after.stopped_after) and 0 < len(after.failed) <= MAX_TESTS
    if is_whole and (before.unloaded or before.failed.keys() & after.passed.keys()):
        return ""
    return f"The check does not pass with it. {after.failure()}"


def proving(fix: Candidate, before: Outcome, after: Outcome) -> set[str]:
    """Only its own test files count beside the tests seen to fail, since a doctest's name depends on the code."""
    own = {
        name
        for name, case in after.passed.items()
        if case.file and any(f"/{path}".endswith(f"/{case.file}") for path in fix.tests)
    }
    steady = after.passed.keys() - before.passed.keys() - {*before.flaky, *after.flaky}
    return steady & (own | before.failed.keys())


def digests(names: Iterable[str]) -> list[str]:
    return sorted(hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16] for name in names)


def shortfall(fix: PastFix, outcome: Outcome) -> str:
    """Returns how the outcome is worse than the real fix's, or "" if the task is resolved."""
    fails_as_the_fix = outcome.failed and set(digests(outcome.failed)) <= set(fix.failing) and not outcome.stopped_after
    if not (outcome.passes or fails_as_the_fix):
        return outcome.failure()
    if (fix.is_readable and not outcome.passed) or set(fix.proving) - set(digests(outcome.passed)):
        return "Tests that the real fix passes did not run."
    return ""
