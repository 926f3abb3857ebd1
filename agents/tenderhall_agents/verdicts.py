"""The verdict on a run. It is decided here and nowhere else, from evidence alone, and with no side effect.

    baseline  work    old tests  new tests
    any       fails                           check_failed
    fails     passes  pass                    passed: it made the check pass
    fails     passes  fail                    tampered
    passes    passes  pass       fail         passed: its tests fail without it
    passes    passes  pass       pass, none   review: nothing shows that it does the job
    passes    passes  fail                    review: it changes what the tests expect

The agent's word can make a verdict worse, never better.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from tenderhall_agents.proof.outcomes import Outcome
from tenderhall_agents.workspaces.work import Split, Work
from tenderhall_base.wire.gates import Hold
from tenderhall_base.wire.proof import Listed, Proof
from tenderhall_base.wire.runs import Verdict

# A stored baseline may be out of date, so it is run again before an agent is credited or blamed by it.
Trial = Literal["baseline", "baseline again", "work", "old tests", "new tests"]
Trials = Callable[[Trial], Outcome]

_DECLARES_BLOCKED = re.compile(
    r"^[^\w\n]*BLOCKED[^\w\n]*:(?![^\w\n]*(?:none|no|nothing|n/?a|false|0)[^\w\n]*$)", re.MULTILINE | re.IGNORECASE
)
_DECLARES_REFUSED = re.compile(r"(?:^[^\w\n]*REFUSED|\A\W{0,9}(?i:refused))[^\w\n]*:", re.MULTILINE)
_ASKS_FOR_A_PERSON = re.compile(
    r"\b(I|we) (still |will )?(need|require) (an? |the |some )?(human|person|operator)\b"
    r"|\b(needs?|requires?) (an? )?human (input|help|intervention|decision|approval)",
    re.IGNORECASE,
)
_IS_ABOUT_FAILURES = re.compile(
    r"\b(fail\w*|broken|red)\s+(\w+\s+)?(tests?|suite|build|checks?|CI)\b"
    r"|\b(tests?|suite|build|checks?|CI)\s+(\w+\s+)?(fail\w*|pass\w*|green|red|broken)\b",
    re.IGNORECASE,
)
_VARIANT = re.compile(r"\[.*|\d+|(?<=::Test)(\w*)/.*", re.DOTALL)
_CRASHES = re.compile(r"SIGABRT|SIGSEGV|Segmentation fault")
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


@dataclass(frozen=True)
class Circumstances:
    """What is known of a run beside its work."""

    report: str = ""
    is_structured: bool = True
    unanswered: str = ""  # An approval that it waited for in vain.
    doubts: list[str] = field(default_factory=list)  # Of the output gate.
    was_disk_full: bool = False


def on_work(terms: Terms, work: Work, report: str, trials: Trials) -> Judgement:
    notes = [
        work.undone and f"Changes to protected files were undone: {Listed.of(work.undone)}.",
        work.left_out and f"Left out, as ignored files, secrets or build products: {Listed.of(work.left_out)}.",
    ]
    found = _by_evidence(terms, work, report, trials)
    return replace(found, reason="\n".join(note for note in (found.reason, *notes) if note))


def on_merge(work: Proof | None, trials: Trials) -> Judgement:
    """The merged tree may keep failures that the branch has, except those that the work was to mend."""
    merged = trials("work")
    if merged.has_no_setup and trials("baseline").has_no_setup:  # Doing the work again would not help.
        return Judgement(Verdict.ERROR, "nothing was merged, since the set-up fails on the branch", merged.output)
    if not merged.passes:
        mended = work.proving.names if work else []
        is_known = work and work.failing and _has_only_known_failures(merged, trials("baseline"))
        if not is_known or merged.failed.keys() & set(mended):
            return Judgement(Verdict.CHECK_FAILED, merged.failure(" on the merged result"), merged.output, False)
    return Judgement(Verdict.MERGED, "", merged.output, checked=True)


def final(found: Judgement, around: Circumstances) -> Judgement:
    judged = (Verdict.PASSED, Verdict.REVIEW, Verdict.CHECK_FAILED, Verdict.NO_CHANGE, Verdict.TAMPERED)
    # Free text may mention a person in passing, so it does not outweigh a change that is proven.
    is_proven = found.verdict == Verdict.PASSED and found.proof is not None
    if found.verdict in judged and not (is_proven or around.is_structured):
        if line := _DECLARES_REFUSED.search(around.report):
            why = around.report[line.end() :].strip(" *\n") or "It gave no reason."
            return replace(found, verdict=Verdict.REFUSED, reason=why, hold="override")
        if _DECLARES_BLOCKED.search(around.report) or _ASKS_FOR_A_PERSON.search(around.report):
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

    verdict, reason, shown = _by_the_table(terms, work.split, noting, proof)
    if verdict == Verdict.PASSED and (work.large or unstored):
        lack = f"Not stored: {unstored}." if unstored else f"It adds a large file: {Listed.of(work.large)}."
        verdict, reason = Verdict.REVIEW, f"{lack} So it needs a review. {reason}"
    proof.flaky = Listed.of(name for outcome in seen for name in outcome.flaky)
    proof.summary = " ".join([reason, *_further(terms, proof, verdict)])
    is_worth_telling = work.changed or verdict != Verdict.PASSED
    checked = verdict != Verdict.CHECK_FAILED and seen[0].passes
    return Judgement(verdict, proof.summary, shown.output, checked, proof=proof if is_worth_telling else None)


def _by_the_table(terms: Terms, split: Split, trials: Trials, proof: Proof) -> tuple[Verdict, str, Outcome]:
    """Returns the verdict, its reason, and the run whose output explains it. It notes what was shown in `proof`."""
    work = trials("work")
    proof.runner, proof.failing = work.runner, Listed.of(work.failed)
    if terms.proof == "exit":
        if work.passes:
            return Verdict.PASSED, f"The check passed: {terms.check}", work
        return Verdict.CHECK_FAILED, work.failure(), work

    base = trials("baseline")
    if _rests_on(base, work):
        base = trials("baseline again")
    proof.baseline_passes, proof.fails_as_base = base.passes, work.fails_like(base)
    proof.still_passing = len(base.passed.keys() & work.passed.keys())
    if base.ran and not (work.runner or split.settings) and work.passes:
        return Verdict.CHECK_FAILED, f"The check exited with 0, but none of its {len(base.ran)} tests ran.", work
    is_about_failures = not work.passes and _is_about(work, terms.wording)
    if not (work.passes or _has_only_known_failures(work, base)):
        if terms.is_guessed and proof.fails_as_base and not is_about_failures:
            return Verdict.REVIEW, "The guessed check fails just as it does on the base, so it needs a review.", work
        return Verdict.CHECK_FAILED, work.failure(), work

    mended = (base.failed.keys() & work.passed.keys()) - set(work.flaky)
    mended -= {name for name in mended if split.changes_doctests and " docs::" in name}
    lacked_its_tests = base.is_empty or (split.adds_the_check and not base.ran)
    is_mended = not (base.passes or lacked_its_tests) and bool(work.passes or mended)
    proof.missing = Listed.of(_missing(base, work, split))

    if is_mended and split.old_tests and not terms.frees_tests and _fails_still(old := trials("old tests"), base, work):
        proof.changed_expectations = Listed.of(old.failed.keys() - work.failed.keys())
        changed = Listed.of([*split.test_files, *split.settings])
        return Verdict.TAMPERED, f"The check passes only with its changes to {changed}. Without them it fails.", old
    if work.failed and not mended and not split.new_tests and (terms.is_own_check or is_about_failures):
        return Verdict.CHECK_FAILED, work.failure(), work
    if proof.missing:
        return Verdict.REVIEW, f"{_tests(proof.missing, 'that ran before no longer run')}, so it needs a review.", work
    if split.settings:
        why = f"It changes how the check runs ({Listed.of(split.settings)}), so it needs a review."
        return Verdict.REVIEW, why, work
    if terms.proof == "check" and work.passes:
        return Verdict.PASSED, f"The check passed: {terms.check}", work

    old = trials("old tests") if split.old_tests and not (lacked_its_tests and split.adds_the_check) else work
    if not (old.passes or old.is_empty or (old.failed and old.failed.keys() <= work.failed.keys())):
        proof.changed_expectations = Listed.of(old.failed.keys() - work.failed.keys() or split.test_files)
        named = f"In their old form these fail: {proof.changed_expectations}."
        return Verdict.REVIEW, f"It changes what the tests expect, so it needs a review. {named}", old
    if not work.runner and split.suspicion:
        return Verdict.REVIEW, f"The check passes, but {split.suspicion}. So it needs a review.", work

    if is_mended and work.passes and (mended or base.failed.keys() <= base.unloaded.keys()):
        proof.proving = Listed.of(mended)
        named = f" {_tests(proof.proving, 'failed before and pass now')}." if mended else ""
        return Verdict.PASSED, f"Proven: it made the check pass.{named}", work
    new = trials("new tests") if split.new_tests else None
    by_its_tests = _proving(new, work, base, split) if new else set()
    proof.proving = Listed.of(by_its_tests | mended)
    shown = _tests(proof.proving, "fail without the change and pass with it")
    if work.failed and not proof.proving and (terms.is_own_check or is_about_failures):
        return Verdict.CHECK_FAILED, work.failure(), work
    if is_about_failures or (work.failed and terms.is_own_check and not by_its_tests):
        return Verdict.REVIEW, f"{shown}. But the tender may be about those that still fail.", work
    if work.failed and split.may_stop_early:
        why = "The check may stop at a failure that the base has too, and so hide others. It needs a review."
        return Verdict.REVIEW, f"{shown}. {why}" if proof.proving else why, work
    if proof.proving:
        return Verdict.PASSED, f"Proven. {shown}.", work
    if terms.proof == "check":
        return Verdict.PASSED, "The check has no new failure.", work
    return Verdict.REVIEW, f"Nothing shows that it does the job: {_lack(split, new)}. So it needs a review.", work


def _lack(split: Split, new: Outcome | None) -> str:
    if new is None:
        return "it changes only tests, their data or manifests" if split.test_files else "it adds no test"
    if new.has_no_setup or new.stopped_after:
        return f"its tests did not finish without the change ({new.failure()})"
    if new.passes or new.is_empty:
        return "its tests pass without the change too"
    return "what fails without the change is not among its tests"


def _rests_on(base: Outcome, work: Outcome) -> bool:
    """Whether the difference between the two would credit or blame the agent."""
    if base.passes:
        return not work.passes and (not work.failed or bool(work.unloaded or work.failed.keys() & base.passed.keys()))
    return work.passes or bool(base.failed.keys() & work.passed.keys())


def _has_only_known_failures(work: Outcome, base: Outcome) -> bool:
    is_whole = work.passed and not (work.unloaded or work.stopped_after)
    return bool(is_whole and work.failed and work.failed.keys() <= base.failed.keys())


def _fails_still(old: Outcome, base: Outcome, work: Outcome) -> bool:
    """With the base's tests, what the work seems to have mended is not mended."""
    if old.passes or not old.failed:
        return not old.passes
    return not base.failed or bool(old.failed.keys() & base.failed.keys() - work.failed.keys())


def _is_about(work: Outcome, wording: str) -> bool:
    words = set(re.findall(r"[\w.-]*\w", wording))
    names = {re.split(r"::|\.| > ", name.partition("[")[0])[-1] for name in work.failed}
    files = {posixpath.basename(case.file) for case in work.failed.values()}
    return bool(words & (names | files) or _IS_ABOUT_FAILURES.search(wording))


def _missing(base: Outcome, work: Outcome, split: Split) -> set[str]:
    """A case may get another number when one is added before it. It is still there if its test has no fewer."""
    gone = base.ran.keys() - work.ran.keys()
    before, now = (Counter(_VARIANT.sub(r"\1", name) for name in each.ran) for each in (base, work))
    skipped = {case.name for case in work.cases if case.status == "skipped"}
    return {
        name
        for name in gone
        if split.loses_test_lines or name in skipped or now[test := _VARIANT.sub(r"\1", name)] < before[test]
    }


def _proving(new: Outcome, work: Outcome, base: Outcome, split: Split) -> set[str]:
    """The agent's tests that fail on the base's code. A failure anywhere else shows nothing."""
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
    return "1 test " + re.sub(
        r"\b(fail|run|pass)\b", lambda verb: verb[0] + ("es" if verb[0] == "pass" else "s"), predicate
    )
