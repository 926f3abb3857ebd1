"""Second proofs. Work that a guest calls good gets its verdict from the hall's own runner, in a recheck of that run."""

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import clip
from tenderhall_base.wire.common import HALL, MAX_TEXT
from tenderhall_base.wire.events.payloads import RunRejudged
from tenderhall_base.wire.runs import MAX_DENIALS, Findings, Run
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_base.wire.verdicts import RETRIED, Verdict
from tenderhall_base.wire.waiting_reasons import next_command
from tenderhall_federation.market import continuations, runs
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import lifecycle, projects, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.schema import NO_DEADLINE
from tenderhall_federation.storage.transaction import Tx

_GOOD = (Verdict.PASSED, Verdict.REVIEW)
# People and the merge queue rely on these, so they stay empty until the hall has seen the work.
_CLAIMS = {"reason", "check_output", "checked", "proof", "diff_summary", "patch", "own_patch", "lost", "only_resolves"}
_CLAIMS |= {"exact_patch"}  # A peer must get the change that was proven.
_JUDGED = {*_CLAIMS, "base", "commit", "branch", "files", "unstored", "report", "commit_message"}


async def is_due(db: Database, tender: TenderSummary, run: Run, verdict: Verdict) -> bool:
    """An answer to mail, a team's part and a plan have no proof, and neither earn nor land by themselves."""
    has_no_proof = tender.answers or tender.is_team_part or tender.plan
    return run.is_attempt and verdict in _GOOD and not has_no_proof and await projects.doubts(db, tender, run)


async def vouches_for_itself(db: Database, tender: TenderSummary, review: Run) -> bool:
    """A guest that reviews its own work could close whatever the hall's runner has sent to review."""
    if not await projects.doubts(db, tender, review):
        return False
    work = (await queries.with_runs(db, tender)).work
    return bool(work and work.runner == review.runner)


async def hand_on(tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings) -> None:
    """Ends the guest's run with its work and its cost, but with a verdict from which nothing learns."""
    reason = f"The guest {run.runner} gives it the verdict {verdict}. The hall's own runner has yet to judge it."
    work = Findings(**findings.model_dump(exclude=_CLAIMS), reason=reason)
    await runs.end(tx, run, Verdict.HANDED_ON, work, guest_verdict=verdict, guest_reason=findings.reason)
    # If the tender is dispatched before the hall has judged it, the next attempt starts from this work.
    link = continuations.from_run(run.model_copy(update={"commit": work.commit}), "retry")
    await _queue(tx, await lifecycle.change(tx, tender, continuation=link if work.has_made_something else None), run.id)


async def ask_again(tx: Tx, tender: TenderSummary, work: Run, host: str) -> None:
    await runs.stop(tx, tender.id, "a recheck was asked for")
    if tender.status in (Status.BLOCKED, Status.FAILED, Status.CANCELLED):
        taken_up = {"awarded_to": work.agent, "claimed_by": "", "deadline": None, "due": NO_DEADLINE}
        tender = await lifecycle.move(tx, tender, "rechecked", work.id, **taken_up)
    await _queue(tx, tender, work.id, host)


async def _queue(tx: Tx, tender: TenderSummary, work: str, host: str = "") -> None:
    """Only the hall's own runners take a run that has no host."""
    await runs.queue(tx, tender.id, HALL, "recheck", proves=work, host=host)
    judge = f"the runner {host}" if host else "the hall's own runner"
    await lifecycle.change(tx, tender, note=f"waiting for {judge} to judge its work")


async def after_a_fault(tx: Tx, tender: TenderSummary, proof: Run, verdict: Verdict, reason: str) -> None:
    if verdict in RETRIED:
        await _queue(tx, tender, proof.proves)
        return
    work = await queries.run(tx.db, proof.proves)
    why = f"the work from the guest {work.runner} is kept, but {proof.runner} could not judge it: {reason}"
    mend = f"Once that is mended, `{next_command(tender.id, 'recheck')}` judges it at no cost."
    await lifecycle.block(tx, tender, f"{clip(why, 1_500)}\n{mend} {way_around(tender)}", work.id, "proof")


def way_around(tender: TenderSummary) -> str:
    if tender.project:
        trust = f"tenderhall project edit {tender.project} --trust-guests"
        return f"If only the guest can judge it, run `{trust}` and then recheck it."
    review = f"tenderhall tender edit {tender.id} --check ''"
    return f"If only the guest can run its check, `{review}` and a recheck send it to review."


def joined(work: Run, found: Findings) -> Findings:
    """Returns the guest's account of its run, with the hall's of the work. A guest's doubt still holds the work."""
    told = Findings(**work.model_dump(include=set(Findings.model_fields)) | found.model_dump(include=_JUDGED))
    told.denials, told.hold = [*found.denials, *work.denials][:MAX_DENIALS], found.hold or work.hold
    if work.hold and not found.hold:
        doubt = f"It is held, since a gate doubted it; `tenderhall why {work.tender}` says why."
        told.reason = clip(f"{told.reason}\n{doubt}", MAX_TEXT)
    return told


async def conclude(
    tx: Tx, tender: TenderSummary, proof: StoredRun, verdict: Verdict, findings: Findings, *, is_excused: bool
) -> None:
    """Gives the guest's run its verdict. The caller acts on it as on any run's."""
    proven_by = "" if proof.is_on_a_guest else proof.runner
    work = await runs.judge(tx, proof.proves, verdict, findings, is_excused=is_excused, proven_by=proven_by)
    told = work.model_dump(include={"id", "tender", "agent", "attempt", "verdict", "is_excused", "proven_by", *_JUDGED})
    guest = {"guest": work.runner, "was": work.guest_verdict}
    tx.emit(RunRejudged(type="run.rechecked", recheck=proof.id, **guest, **told))
    summary = f"Attempt {work.attempt}, by {work.agent}, is {verdict}. {work.reason}"
    await runs.end(tx, proof, Verdict.REVIEWED, Findings(reason=clip(summary, MAX_TEXT)))
    await lifecycle.change(tx, tender, recheck=proof.id)  # With this, provenance derives the outcome from the proof.
    if verdict not in _GOOD:
        said = f"The guest {work.runner} gave {tender.id} the verdict {work.guest_verdict}"
        found = f"but {proof.runner} found {verdict}, and that stands: {clip(work.reason, 1_000)}"
        await inbox.alert_operator(tx, f"{said}, {found}\n\n{way_around(tender)}", tender.id)
