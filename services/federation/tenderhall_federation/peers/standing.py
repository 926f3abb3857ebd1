"""How a peer's tender stands, in the states of A2A and in words that may leave the hall.

A tender's notes are for the operator, and may name paths and commands. So the words here are our own, or the
agent's report, which has passed the output gate.
"""

from typing import Literal

from pydantic import BaseModel

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.runs import MAX_FILE_BYTES, ProducedFile, Run
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.verdicts import LOSSES, Verdict

State = Literal["submitted", "working", "input_required", "completed", "failed", "canceled", "rejected"]

NO_AGENT = "no agent of this hall takes work in the lane"
_ENDED: tuple[State, ...] = ("completed", "failed", "canceled", "rejected")
_FOR_THE_OPERATOR = "It waits for this hall's operator."
_NOTES_THAT_MAY_LEAVE = (NO_AGENT, "the budget of ", "its deadline ")


class Standing(BaseModel):
    state: State
    since: str
    text: str = ""
    verdict: str = ""
    report: str = ""
    base: str = ""
    patch: str = ""  # It names a stored file.
    files: list[ProducedFile] = []

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def is_at_rest(self) -> bool:
        return self.has_ended or self.state == "input_required"

    @property
    def is_only_a_report(self) -> bool:
        return self.state == "completed" and bool(self.report.strip()) and not (self.patch or self.files)


async def of(db: Database, tender: Tender) -> Standing:
    last, since = tender.last_attempt, tender.moved or tender.created
    match tender.status:
        case Status.CLOSED:
            return _handed_over(tender, since)
        case Status.CANCELLED:
            return Standing(state="canceled", since=since)
        case Status.FAILED:
            return _failed(tender, since)
        case Status.BLOCKED if last and last.verdict == Verdict.REFUSED and tender.waiting == "override":
            return Standing(state="rejected", since=since, text=last.report, verdict="refused")
        case Status.BLOCKED if last and await _is_a_question(db, tender, last):
            return Standing(state="input_required", since=since, text=last.report)
    needs_the_operator = tender.settled or tender.waiting == "pause"
    text = _FOR_THE_OPERATOR if needs_the_operator else f"It waits for {tender.wait.what}." if tender.waiting else ""
    return Standing(state="working" if tender.runs else "submitted", since=since, text=text)


async def _is_a_question(db: Database, tender: Tender, last: Run) -> bool:
    """A run that got no answer to its request for an approval also ends as blocked, and that is the operator's."""
    if tender.waiting or last.verdict != Verdict.BLOCKED or tender.note != last.reason or not last.report.strip():
        return False
    return not await db["approvals"].count({"run": last.id, "state": {"$in": ["expired", "withdrawn"]}}, 1)


def _handed_over(tender: Tender, since: str) -> Standing:
    work = tender.work
    if work is None:  # An external agent or the operator has done it, with no run.
        return Standing(state="completed", since=since, text="The work is unproven.", report=tender.evidence)
    told = {"since": since, "verdict": work.verdict, "report": work.report}
    if work.commit and not work.exact_patch:
        text = f"The change is too large for a patch of {MAX_FILE_BYTES // 2**20} MB. This hall's operator has it."
        return Standing(state="failed", text=text, **told)
    sentences = [] if work.verdict == Verdict.PASSED else ["The work is unproven."]
    if work.verdict == Verdict.ACCEPTED:
        sentences.append("A review has accepted it.")
    if work.proof:
        sentences.append(work.proof.summary)
    if work.unstored:
        sentences.append(f"It lacks {work.unstored}, which could not be stored.")
    made = {"base": work.base, "patch": work.exact_patch or "", "files": [each for each in work.files if each.kept]}
    return Standing(state="completed", text=" ".join(sentences).strip(), **told, **made)


def _failed(tender: Tender, since: str) -> Standing:
    last = tender.last_attempt
    cause = f"It cannot go on, since {tender.note}." if tender.note.startswith(_NOTES_THAT_MAY_LEAVE) else ""
    if last is None:
        return Standing(state="rejected", since=since, text=cause)
    may_leave = last.verdict in LOSSES and last.verdict != Verdict.PROHIBITED and not last.hold
    text = f"{cause} Its last attempt ended as {last.verdict}.".strip()
    report = last.report if may_leave else ""
    return Standing(state="failed", since=since, text=text, verdict=last.verdict or "", report=report)
