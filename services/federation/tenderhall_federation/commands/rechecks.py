"""Rechecks, which judge a tender's stored work again and correct the records of the earlier verdicts."""

from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.wire.common import HALL, Receipt
from tenderhall_base.wire.events.payloads import RunRejudged
from tenderhall_base.wire.runs import Findings, Rejudged
from tenderhall_base.wire.tenders import Status, Tender, TenderSummary
from tenderhall_base.wire.verdicts import BY_CHECK, LOSSES, Verdict
from tenderhall_federation.commands import closing_and_retries, failing_checks, reviews, second_proofs
from tenderhall_federation.market import breaker, runs, track_record
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.state import ledger, lifecycle, projects, queries, tender_actions
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx

_JUDGED_ANEW = {"reason", "check_output", "checked", "proof", "base", "commit", "branch", "diff_summary", "patch"}
_JUDGED_ANEW |= {"exact_patch"}


async def request(tx: Tx, tender_id: str) -> Receipt:
    tender = await queries.tender(tx.db, tender_id)
    tender_actions.require(tender, "recheck")
    market, unproven = await survey(tx.db, tx.rules), tender_actions.unproven(tender)
    work = unproven or tender.recheckable[-1]
    # The runner that made the work is known to reach its repository.
    host = work.runner if work.runner in market.free_slots and not await projects.doubts(tx.db, tender, work) else ""
    if market.is_paused or not (host or market.at_home is not None):
        absent = "no runner is present to do the recheck; `tenderhall up` starts the hall's own"
        raise Conflict("the hall is paused" if market.is_paused else absent)
    if unproven:
        await second_proofs.ask_again(tx, tender, unproven, host)
    else:
        await runs.queue(tx, tender.id, HALL, "recheck", host=host)
        await lifecycle.change(tx, tender)
    return Receipt(status="checking", id=tender.id)


async def conclude(tx: Tx, summary: TenderSummary, run: StoredRun, rejudged: list[Rejudged]) -> None:
    """Applies the new verdicts. If several attempts are now good, the tender takes the latest that is proven."""
    tender = await queries.with_runs(tx.db, summary)
    if [each.run for each in rejudged] != [each.id for each in tender.recheckable]:
        raise Invalid(f"a recheck must judge all the stored work of {tender.id}")
    if any(each.verdict not in (*BY_CHECK, Verdict.PROHIBITED) for each in rejudged):
        raise Invalid("a recheck can only give a verdict of the check")
    are_excused = all(each.findings.proof and each.findings.proof.fails_as_base for each in rejudged)
    revised = [await _revise(tx, tender, each, run, is_excused=are_excused) for each in rejudged]
    told = "\n".join(f"Attempt {each.attempt}, by {each.agent}, is {each.verdict}. {each.reason}" for each in revised)
    await runs.end(tx, run, Verdict.REVIEWED, Findings(reason=told[:20_000]))
    ranked = sorted(revised, key=lambda each: (each.verdict == Verdict.PASSED, each.verdict == Verdict.REVIEW))
    best = ranked[-1]
    is_proven = {each.run: each.verdict == Verdict.PASSED for each in rejudged}
    if best.verdict == Verdict.REVIEW:  # The poster or a gate may want a review of work that is proven.
        best = max((each for each in reversed(revised) if each.verdict == best.verdict), key=lambda r: is_proven[r.id])
    attempts = await queries.runs_where(tx.db, {"tender": tender.id, "verdict": {"$in": LOSSES}})
    failures = sum(each.is_attempt and not failing_checks.lacks_a_host(each.verdict, each) for each in attempts)
    await _settle(tx, tender, best, run.id, failures=failures)
    if best.checked:
        await failing_checks.release(tx, {"project": tender.project})


async def _revise(tx: Tx, tender: Tender, found: Rejudged, recheck: StoredRun, *, is_excused: bool) -> StoredRun:
    before = await queries.run(tx.db, found.run)
    if before.telemetry.constrained and not before.proof:  # Older runs do not say whether it was the output gate.
        before.hold = "clearance"
    before.hold = before.hold or found.findings.hold
    verdict = reviews.if_required(tx, tender, found.verdict, before)
    changes = found.findings.model_dump(include=_JUDGED_ANEW) | {"verdict": verdict, "hold": before.hold}
    if before.hold and verdict == Verdict.REVIEW:
        changes["reason"] += f"\nIt is held, since a gate doubted it; `tenderhall why {tender.id}` says why."
    changes["proven_by"] = recheck.runner if before.is_on_a_guest and not recheck.is_on_a_guest else ""
    if before.rests_on_a_guest and changes["proven_by"]:  # Nobody is to read a diff that only the guest has seen.
        changes["own_patch"] = None
    is_excused = is_excused or failing_checks.lacks_a_host(verdict, found.findings)
    changes["is_excused"] = is_excused and verdict == Verdict.CHECK_FAILED
    after = await runs.revise(tx, before.id, {"$set": changes})
    if track_record.is_failure(before) and not track_record.is_failure(after):
        await breaker.forgive(tx, before)
    told = after.model_dump(include={"id", "tender", "agent", "attempt", "verdict", "is_excused", *_JUDGED_ANEW})
    tx.emit(
        RunRejudged(type="run.rechecked", was=before.verdict, recheck=recheck.id, proven_by=after.proven_by, **told)
    )
    return after


async def _settle(tx: Tx, tender: Tender, best: StoredRun, recheck: str, failures: int) -> None:
    taken_up = {"rechecked": best.id, "awarded_to": best.agent, "claimed_by": "", "failures": failures}
    taken_up["recheck"] = recheck  # With this, provenance derives the outcome from the new verdict.
    is_good = best.verdict in (Verdict.PASSED, Verdict.REVIEW)
    if tender.status == Status.CLOSED and best.verdict == Verdict.PASSED and best.agent == tender.holder:
        work = {"landing.work": best.id} if tender.landing else {}
        await lifecycle.change(tx, tender, evidence=closing_and_retries.evidence_of(best), **taken_up, **work)
        return
    if tender.status == Status.CLOSED:
        await ledger.reverse(tx, tender)
        why = f"A recheck took its verdict back. {best.reason}"
        held = await closing_and_retries.revive(tx, tender, why, reversals=tender.reversals + 1, **taken_up)
    elif is_good or tender.status == Status.REVIEW or tender.waiting == "host":
        held = await lifecycle.move(tx, await queries.summary(tx.db, tender.id), "rechecked", best.id, **taken_up)
    else:
        await lifecycle.change(tx, tender, failures=failures)
        return
    if best.verdict == Verdict.PASSED:
        await closing_and_retries.close(tx, held, closing_and_retries.evidence_of(best), best.id)
    elif is_good:
        await reviews.submit_run(tx, held, best, best.id)
    elif failing_checks.lacks_a_host(best.verdict, best):
        await failing_checks.await_the_host(tx, held, best.reason, best.id)
    else:  # A recheck spends nothing, so another attempt waits for a dispatch.
        await lifecycle.fail(tx, held, f"its work failed a recheck: {best.reason}", best.id)
