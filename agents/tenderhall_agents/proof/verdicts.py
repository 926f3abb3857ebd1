"""The verdict on a run. The runner decides it here and nowhere else, from evidence and with no side effect.

    baseline  work    old tests  new tests
    any       fails                           check_failed
    fails     passes  pass                    passed: it made the check pass
    fails     passes  fail                    tampered
    passes    passes  pass       fail         passed: its tests fail without it
    passes    passes  pass       pass, none   review: nothing shows that it does the job
    passes    passes  fail                    review: it changes what the tests expect

The agent's word can make a verdict worse, never better.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from tenderhall_agents import report_markers
from tenderhall_agents.proof import before_and_after, hook_runs
from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.workspaces.collected_work import Split, Work
from tenderhall_agents.workspaces.merging.resolutions import Resolution
from tenderhall_base.wire.gates import Hold
from tenderhall_base.wire.verdicts import BY_CHECK, Listed, Proof, Verdict

# A stored baseline may be out of date, so it is run again before an agent is credited or blamed by it.
Trial = Literal["baseline", "baseline again", "work", "old tests", "new tests"]
Trials = Callable[[Trial], Outcome]

_MOST_REFUSALS_TOLD = 5
_COULD_BE_THE_DISK = (Verdict.ERROR, Verdict.CRASHED, Verdict.TIMEOUT, Verdict.NO_CHANGE, Verdict.CHECK_FAILED)


@dataclass(frozen=True)
class Terms:
    check: str
    # With `exit` there is no baseline: the work has no repository, or is only a part of a team's.
    proof: Literal["tests", "check", "exit"]
    has_repo: bool = True
    is_own_check: bool = False  # The poster chose it for this tender, which is therefore about all that it runs.
    is_guessed: bool = False  # Nobody has asked for it.
    frees_tests: bool = False  # The poster has said what is protected, so the tests may be meant to change.
    wording: str = ""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    check_output: str = ""
    checked: bool | None = None
    hold: Hold = ""
    proof: Proof | None = None


UNCHANGED_SINCE_IT_LANDED = Judgement(Verdict.REVIEW, "Nothing was changed in the work that has landed.")


@dataclass(frozen=True)
class Circumstances:
    """The facts about a run, beside its work, that can change its verdict."""

    report: str = ""
    is_structured: bool = True
    unanswered: str = ""  # An approval that it waited for in vain.
    doubts: list[str] = field(default_factory=list)  # These come from the output gate.
    was_disk_full: bool = False


class _Row(NamedTuple):
    verdict: Verdict
    reason: str
    shown: Outcome | None = None  # The run whose output explains it, if not the work's.


def on_work(terms: Terms, work: Work, report: str, trials: Trials) -> Judgement:
    notes = [
        work.undone and f"Changes to protected files were undone: {Listed.of(work.undone)}.",
        work.left_out and f"Left out, as ignored files, secrets or build products: {Listed.of(work.left_out)}.",
    ]
    found = _by_evidence(terms, work, report, trials)
    return replace(found, reason="\n".join(note for note in (found.reason, *notes) if note))


def with_hooks(found: Judgement, hooks: hook_runs.Found) -> Judgement:
    """Work that its check does not fail must also get past the project's pre-commit hooks."""
    if hooks.is_unclear and found.verdict == Verdict.PASSED:
        proof = found.proof and found.proof.model_copy(update={"summary": hooks.said})
        reason = f"{hooks.said}\n{found.reason}"
        return replace(found, verdict=Verdict.REVIEW, reason=reason, check_output=hooks.output, proof=proof)
    if not hooks.fails:
        return replace(found, reason=f"{found.reason}\n{hooks.said}".strip())
    proof = found.proof and found.proof.model_copy(update={"summary": hooks.said, "fails_as_base": False})
    return Judgement(Verdict.CHECK_FAILED, hooks.said, hooks.output, checked=False, proof=proof)


def at_a_limit(stop: Judgement, found: Judgement) -> Judgement:
    """Work that ran out of time or budget is judged like any other. If it fails, the limit is named as the cause."""
    if found.verdict == Verdict.CHECK_FAILED:
        return replace(found, verdict=stop.verdict, reason=f"{stop.reason} {found.reason}")
    return replace(found, reason=f"{found.reason}\n{stop.reason} So its work may be unfinished.")


def on_merge(work: list[Proof], merged: Outcome, branch: Callable[[], Outcome], flaky: set[str]) -> Judgement:
    """The merged tree may keep failures that the work was proven with, except those that it was to mend.

    It gets CHECK_FAILED only for a failure that is not the branch's own, nor known to be flaky. Any other is an ERROR.
    """
    if merged.passes:
        return Judgement(Verdict.MERGED, "", merged.output, checked=True)
    alone, failure = branch(), merged.failure(" on the merged result")
    unmended = merged.failed.keys() & {name for proof in work for name in proof.proving.names}
    is_known = work and all(proof.failing for proof in work) and before_and_after.has_only_known_failures(merged, alone)
    if is_known and not unmended:
        return Judgement(Verdict.MERGED, "", merged.output, checked=True)
    was_failing = {name for proof in work for name in (*proof.proving.names, *proof.failing.names)}
    is_as_proven = alone.passes or (alone.failed and alone.failed.keys() <= was_failing)
    if not (is_as_proven or merged.failed.keys() & alone.passed.keys()):
        reason = f"Nothing was merged, since the branch fails its check by itself. {alone.failure()} Mend that first."
        return Judgement(Verdict.ERROR, reason, merged.output, False)
    if flaky and merged.failed.keys() <= flaky:
        reason = f"Nothing was merged, since the check is flaky: {Listed.of(flaky)}. {failure}"
        return Judgement(Verdict.ERROR, reason, merged.output, False)
    return Judgement(Verdict.CHECK_FAILED, failure, merged.output, False)


def on_resolution(found: Judgement, resolution: Resolution) -> Judgement:
    """Markers fail a resolution whatever the check says. One that drops a part of either side needs a person."""
    if found.verdict not in (Verdict.PASSED, Verdict.REVIEW):
        return found
    if resolution.marked:
        reason = f"Conflict markers are left in {Listed.of(resolution.marked)}."
        return replace(found, verdict=Verdict.CHECK_FAILED, reason=reason)
    if resolution.lost:
        reason = f"Its resolution differs from what was accepted, so it needs a review:\n{resolution.lost}"
        return replace(found, verdict=Verdict.REVIEW, reason=f"{reason}\n{found.reason}")
    return found


def on_an_unknown_base(found: Judgement, conflicts: list[str]) -> Judgement:
    """A guest's work proves nothing on a base of its own choice. `conflicts` kept it off the tender's base."""
    if not conflicts or found.verdict not in (Verdict.PASSED, Verdict.REVIEW):
        return found
    doubt = f"It did not start from the tender's base, and conflicts with that in {Listed.of(conflicts)}."
    return replace(found, verdict=Verdict.REVIEW, reason=f"{doubt} So it needs a review.\n{found.reason}")


def final(found: Judgement, around: Circumstances) -> Judgement:
    # Free text may mention a person in passing, so it does not outweigh a change that is proven.
    is_proven = found.verdict == Verdict.PASSED and found.proof is not None
    if found.verdict in BY_CHECK and not (is_proven or around.is_structured):
        if why := report_markers.refusal_in(around.report):
            return replace(found, verdict=Verdict.REFUSED, reason=why, hold="override")
        if report_markers.is_blocked(around.report):
            return replace(found, verdict=Verdict.BLOCKED, reason=around.report.strip())
    if found.verdict == Verdict.REFUSED:
        return replace(found, hold="override")
    if around.unanswered and found.verdict in (Verdict.CHECK_FAILED, Verdict.NO_CHANGE):
        return replace(found, verdict=Verdict.BLOCKED, reason=f"{around.unanswered} {found.reason}")
    if around.was_disk_full and found.verdict in _COULD_BE_THE_DISK:
        return Judgement(Verdict.LOST, f"the disk of its runner was full. {found.reason}", found.check_output)
    if around.doubts and found.verdict in (Verdict.CHECK_FAILED, Verdict.TAMPERED):
        return replace(found, hold="clearance")  # A recheck must not close it.
    if around.doubts and found.verdict in (Verdict.PASSED, Verdict.REVIEW):
        reason = f"{found.reason}\nIt is held, since {'; and '.join(around.doubts)}."
        return replace(found, reason=reason, hold="clearance")
    return found


def _by_evidence(terms: Terms, work: Work, report: str, trials: Trials) -> Judgement:
    if unstored := work.findings.unstored:
        if terms.has_repo:  # The check would judge something other than what the agent made.
            return Judgement(Verdict.REVIEW, f"The branch lacks {unstored}, so the work was not checked.")
    elif work.undone and not work.changed:
        return Judgement(Verdict.TAMPERED, "Only protected files were changed.")
    elif not work.changed and not report.strip() and not terms.check:
        return Judgement(Verdict.NO_CHANGE, "The agent left no file and no report.")
    elif not work.changed and terms.has_repo and terms.check:
        if terms.is_guessed and report.strip():
            return Judgement(Verdict.REVIEW, "No file was made or changed, so its report needs a review.")
        return Judgement(Verdict.NO_CHANGE, "The agent changed nothing.")
    if not terms.check:
        unchanged = "" if work.changed else " No file was made or changed."
        return Judgement(Verdict.REVIEW, f"There is no check, so the work needs a review.{unchanged}")

    proof, seen = Proof(test_files=Listed.of(work.split.test_files)), list[Outcome]()

    def noting(trial: Trial) -> Outcome:
        seen.append(trials(trial))
        return seen[-1]

    table = _Table(terms, work.split, noting, proof)
    verdict, reason, shown = table.row()
    if verdict == Verdict.PASSED and (work.large or unstored):
        lack = f"Not stored: {unstored}." if unstored else f"It adds a large file: {Listed.of(work.large)}."
        verdict, reason = Verdict.REVIEW, f"{lack} So it needs a review. {reason}"
    proof.flaky = Listed.of(name for outcome in seen for name in outcome.flaky)
    proof.summary = " ".join([reason, *_further(terms, proof, verdict)])
    checked = verdict != Verdict.CHECK_FAILED and table.work.passes
    is_proof = work.changed or verdict != Verdict.PASSED  # A report alone that passes its check has proven no work.
    refusals = [told for host, told in table.work.refusals.items() if host in proof.refused_hosts.names]
    reason = "\n".join([proof.summary, *refusals[:_MOST_REFUSALS_TOLD]])
    return Judgement(verdict, reason, (shown or table.work).output, checked, proof=proof if is_proof else None)


class _Table:
    """The table at the top of this file. Each `_on_` step returns a row or None, and notes its evidence in `proof`."""

    def __init__(self, terms: Terms, split: Split, trials: Trials, proof: Proof) -> None:
        self._terms, self._split, self._trials, self._proof = terms, split, trials, proof
        self.work, self._base = trials("work"), Outcome(code=0)
        proof.runner, proof.failing = self.work.runner, Listed.of(self.work.failed)

    def row(self) -> _Row:
        if self._terms.proof == "exit":
            return self._check_passed() if self.work.passes else self._check_failed()
        self._compare_with_the_base()
        return (
            self._on_the_work() or self._on_what_it_changes() or self._on_the_old_tests() or self._on_what_it_proves()
        )

    def _compare_with_the_base(self) -> None:
        work, split, proof = self.work, self._split, self._proof
        base = self._trials("baseline")
        base = self._base = self._trials("baseline again") if before_and_after.rests_on(base, work) else base
        proof.baseline_passes, proof.fails_as_base = base.passes, work.fails_like(base)
        proof.still_passing = len(base.passed.keys() & work.passed.keys())
        mended = (base.failed.keys() & work.passed.keys()) - set(work.flaky)
        self._mended = {name for name in mended if not (split.changes_doctests and " docs::" in name)}
        self._base_lacks_tests = base.is_empty or (split.adds_the_check and not base.ran)
        self._is_mended = not (base.passes or self._base_lacks_tests) and bool(work.passes or self._mended)
        self._is_about_failures = not work.passes and before_and_after.is_about(work, self._terms.wording)
        self._must_mend_all = bool(work.failed) and (self._terms.is_own_check or self._is_about_failures)

    def _on_the_work(self) -> _Row | None:
        base, work = self._base, self.work
        if base.ran and work.passes and not (work.runner or self._split.settings):
            return _Row(Verdict.CHECK_FAILED, f"The check exited with 0, but none of its {len(base.ran)} tests ran.")
        if work.passes or before_and_after.has_only_known_failures(work, base):
            return None
        if self._terms.is_guessed and self._proof.fails_as_base and not self._is_about_failures:
            return _review("The guessed check fails just as it does on the base")
        return self._check_failed()

    def _on_what_it_changes(self) -> _Row | None:
        split, proof = self._split, self._proof
        proof.missing = Listed.of(before_and_after.missing(self._base, self.work, split))
        if self._is_mended and split.old_tests and not self._terms.frees_tests:
            old = self._trials("old tests")
            if before_and_after.fails_still(old, self._base, self.work):
                proof.changed_expectations = Listed.of(old.failed.keys() - self.work.failed.keys())
                changed = Listed.of([*split.test_files, *split.settings])
                if split.has_peoples_tests:
                    return _review(f"The check passes only with the pull request's changes to {changed}", old)
                return _Row(Verdict.TAMPERED, f"The check passes only with its changes to {changed}.", old)
        if self._must_mend_all and not (self._mended or split.new_tests):
            return self._check_failed()
        if proof.missing:
            return _review(_tests(proof.missing, "that ran before no longer run"))
        if split.settings:
            return _review(f"It changes how the check runs ({Listed.of(split.settings)})")
        return self._check_passed() if self._terms.proof == "check" and self.work.passes else None

    def _on_the_old_tests(self) -> _Row | None:
        split, work = self._split, self.work
        are_there = split.old_tests and not (self._base_lacks_tests and split.adds_the_check)
        old = self._trials("old tests") if are_there else work
        if not (old.passes or old.is_empty or (old.failed and old.failed.keys() <= work.failed.keys())):
            changed = Listed.of(old.failed.keys() - work.failed.keys() or split.test_files)
            self._proof.changed_expectations = changed
            return _review(f"It changes what the tests expect. In their old form these fail: {changed}", old)
        return _review(f"The check passes, but {split.suspicion}") if split.suspicion and not work.runner else None

    def _on_what_it_proves(self) -> _Row:
        base, work, split, proof = self._base, self.work, self._split, self._proof
        if self._is_mended and work.passes and (self._mended or base.failed.keys() <= base.unloaded.keys()):
            proof.proving = Listed.of(self._mended)
            named = f" {_tests(proof.proving, 'failed before and pass now')}." if self._mended else ""
            return _Row(Verdict.PASSED, f"Proven: it made the check pass.{named}")
        new = self._trials("new tests") if split.new_tests else None
        by_its_tests = before_and_after.proving(new, work, base, split) if new else set()
        proof.proving = Listed.of(by_its_tests | self._mended)
        shown = f"{_tests(proof.proving, 'fail without the change and pass with it')}. " if proof.proving else ""
        if self._must_mend_all and not proof.proving:
            return self._check_failed()
        if self._is_about_failures or (self._must_mend_all and not by_its_tests):
            return _review(f"{shown}The tender may be about those that still fail")
        if work.failed and split.may_stop_early:
            return _review(f"{shown}The check may stop at a failure that the base has too, and so hide others")
        if proof.proving:
            return _Row(Verdict.PASSED, f"Proven. {shown}".rstrip())
        if self._terms.proof == "check":
            return _Row(Verdict.PASSED, "The check has no new failure.")
        return _review(f"Nothing shows that it does the job: {_lack(split, new)}")

    def _check_passed(self) -> _Row:
        return _Row(Verdict.PASSED, f"The check passed: {self._terms.check}")

    def _check_failed(self) -> _Row:
        hosts = [] if self._proof.fails_as_base else before_and_after.newly_refused(self.work, self._base)
        self._proof.refused_hosts = Listed.of(hosts)
        return _Row(Verdict.CHECK_FAILED, self.work.failure())


def _review(why: str, shown: Outcome | None = None) -> _Row:
    return _Row(Verdict.REVIEW, f"{why}. So it needs a review.", shown)


def _lack(split: Split, new: Outcome | None) -> str:
    if new is None:
        return "it changes only tests, their data or manifests" if split.test_files else "it adds no test"
    if new.has_no_setup or new.stopped_after:
        return f"its tests did not finish without the change ({new.failure()})"
    if new.passes or new.is_empty:
        return "its tests pass without the change too"
    return "what fails without the change is not among its tests"


def _further(terms: Terms, proof: Proof, verdict: Verdict) -> list[str]:
    sentences = []
    if verdict == Verdict.CHECK_FAILED:
        sentences += ["It fails in the same way on the base."] if proof.fails_as_base else []
    elif verdict != Verdict.TAMPERED and terms.proof != "exit":
        if proof.still_passing:
            sentences.append(f"{_counted(proof.still_passing, 'that passed before still pass')}.")
        if proof.failing:
            sentences.append(f"{_tests(proof.failing, 'fail on the base too')}.")
        if not proof.runner and terms.proof == "tests":
            sentences.append("Results could not be read test by test, so this rests on exit codes.")
    if proof.flaky:
        sentences.append(f"Flaky, since a failure did not repeat: {proof.flaky}.")
    return sentences


def _tests(names: Listed, predicate: str) -> str:
    return f"{_counted(names.count, predicate)}: {names}"


def _counted(count: int, predicate: str) -> str:
    if count != 1:
        return f"{count:,} tests {predicate}"
    singular = {"fail": "fails", "run": "runs", "pass": "passes"}
    return "1 test " + re.sub(r"\b(fail|run|pass)\b", lambda verb: singular[verb[0]], predicate)
