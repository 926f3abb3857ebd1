"""Judging a run by what it left behind. The agent's word can make a verdict worse, never better."""

import re
from dataclasses import dataclass, replace

from tenderhall_agents.checking import Check
from tenderhall_agents.harnesses.harness import Attempt
from tenderhall_agents.workspaces.work import Work
from tenderhall_base.text import clip
from tenderhall_base.wire.gates import Hold
from tenderhall_base.wire.runs import Verdict

_DECLARES_BLOCKED = re.compile(r"^[^\w\n]*BLOCKED[^\w\n]*:", re.MULTILINE | re.IGNORECASE)
_DECLARES_REFUSED = re.compile(r"(?:^[^\w\n]*REFUSED|\A\W{0,9}(?i:refused))[^\w\n]*:", re.MULTILINE)
_ASKS_FOR_A_PERSON = re.compile(
    r"\b(I|we) (still |will )?(need|require) (an? |the |some )?(human|person|operator)\b"
    r"|\b(needs?|requires?) (an? )?human (input|help|intervention|decision|approval)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    check_output: str = ""
    checked: bool | None = None
    hold: Hold = ""


def judge(attempt: Attempt, work: Work, check: Check | None, *, has_repo: bool) -> Judgement:
    if attempt.verdict:
        return Judgement(attempt.verdict, attempt.reason)
    found = _by_evidence(attempt, work, check, has_repo)
    # Free text may mention a person in passing, so it does not outweigh a change that passed its check.
    proven = found.verdict == Verdict.PASSED and work.changed
    asks = _DECLARES_BLOCKED.search(attempt.report) or _ASKS_FOR_A_PERSON.search(attempt.report)
    if proven or attempt.is_structured:
        return found
    if line := _DECLARES_REFUSED.search(attempt.report):
        return replace(
            found, verdict=Verdict.REFUSED, reason=attempt.report[line.end() :].strip(" *\n") or "It gave no reason."
        )
    return replace(found, verdict=Verdict.BLOCKED, reason=attempt.report.strip()) if asks else found


def _by_evidence(attempt: Attempt, work: Work, check: Check | None, has_repo: bool) -> Judgement:
    undone = f" Changes to protected files were undone: {clip(', '.join(work.undone), 1_000)}." if work.undone else ""
    if work.undone and not work.changed:
        return Judgement(Verdict.TAMPERED, f"Only protected files were changed.{undone} (--protect chooses them.)")
    if not work.changed and has_repo and check:
        return Judgement(Verdict.NO_CHANGE, "The agent changed nothing.")
    if not work.changed and not attempt.report.strip() and not check:
        return Judgement(Verdict.NO_CHANGE, "The agent left no file and no report.")
    if check is None:
        unchanged = "" if work.changed else " No file was made or changed."
        return Judgement(Verdict.REVIEW, f"There is no check, so the work needs a review.{unchanged}{undone}")
    result = check.run(work.copies, attempt.report)
    if result.failure:
        return Judgement(Verdict.CHECK_FAILED, result.failure + undone, result.output, checked=False)
    return Judgement(
        Verdict.PASSED, f"The check passed: {check.command}" + undone.replace(" ", "\n", 1), result.output, checked=True
    )
