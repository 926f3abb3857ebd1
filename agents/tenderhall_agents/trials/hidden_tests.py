"""A past fix's own tests, which are laid over other code to judge it."""

import hashlib
from collections.abc import Iterable

from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.proof.runs_and_reruns import WHOLE_CHECK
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


def why_unusable(after: Outcome, proving: set[str]) -> str:
    """What fails even with the fix, be it a test or a linter, does no harm if some other test shows the difference."""
    if after.passes or (proving and not (after.unloaded or after.stopped_after) and len(after.failed) <= MAX_TESTS):
        return ""
    return f"The check does not pass with it. {after.failure()} {'' if after.failed else after.output[-150:]}".strip()


def failures(outcome: Outcome) -> list[str]:
    return [] if outcome.passes else digests(outcome.failed or [WHOLE_CHECK])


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
    if outcome.stopped_after or outcome.has_no_setup or set(failures(outcome)) - set(fix.failing):
        return outcome.failure()
    if (fix.is_readable and not outcome.passed) or set(fix.proving) - set(digests(outcome.passed)):
        return "Tests that the real fix passes did not run."
    return ""
