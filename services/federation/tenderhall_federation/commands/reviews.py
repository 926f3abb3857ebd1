"""Reviews of work that no check settles, by the lane's reviewer agent, the tender's poster or the operator."""

from tenderhall_base.errors import Forbidden
from tenderhall_base.redaction import scrub
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import clip
from tenderhall_base.wire.common import HALL, MAX_TEXT, Receipt
from tenderhall_base.wire.events.payloads import RunRejudged, TenderHeld
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.tenders import Rejection, Remark, Status, TenderSummary
from tenderhall_base.wire.verdicts import RETRIED, Verdict
from tenderhall_constitution import roles
from tenderhall_federation.commands import closing_and_retries, plans
from tenderhall_federation.governance import text_gates
from tenderhall_federation.market import awards, behaviour_observer, bids, breaker, continuations, merge_queue, runs
from tenderhall_federation.market.lanes_and_runners import Market, survey
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import ledger, lifecycle, pull_requests, queries, tender_actions
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx


async def submit(tx: Tx, tender: TenderSummary, evidence: str, run: str = "", why: str = "") -> None:
    market = await survey(tx.db, tx.rules)
    has_reviewer = bool(market.reviewers(tender))
    submitted = await lifecycle.move(tx, tender, "submitted", run, evidence=evidence, reviewing=has_reviewer, note=why)
    if has_reviewer:
        await _give_out(tx, submitted, market)
    elif roles.needs_three(tx.rules.charter, tender.lane):
        await hand_to_a_person(tx, submitted, "the trio mandate needs a reviewer who neither posted nor did it")
    elif _goes_to_its_peer(submitted):
        await _hand_to_its_peer(tx, submitted, why)
    elif tender.project:
        await pull_requests.take_in(tx, tender.id)


def if_required(tx: Tx, tender: TenderSummary, verdict: Verdict, findings: Findings) -> Verdict:
    """A pass still waits for a review where the poster, a gate or the charter wants one, or if a part was lost."""
    is_wanted = tender.review or findings.hold or findings.lost or roles.needs_three(tx.rules.charter, tender.lane)
    return Verdict.REVIEW if verdict == Verdict.PASSED and is_wanted else verdict


async def submit_run(tx: Tx, tender: TenderSummary, findings: Findings, run: str) -> None:
    """Only the operator may pass what the output gate doubts, or work of which a part is missing."""
    evidence = closing_and_retries.evidence_of(findings)
    if not (findings.hold or findings.unstored or findings.lost):
        return await submit(tx, tender, evidence, run, findings.proof.summary if findings.proof else "")
    waiting = "clearance" if findings.hold else ""
    submitted = await lifecycle.move(tx, tender, "submitted", run, evidence=evidence, waiting=waiting)
    return await hand_to_a_person(tx, submitted, findings.reason)


async def submit_unchecked(tx: Tx, tender: TenderSummary, evidence: str, run: str) -> None:
    """No reviewer agent may stand in for a check that the poster asked for."""
    submitted = await lifecycle.move(tx, tender, "submitted", run, evidence=evidence)
    await hand_to_a_person(tx, submitted, "it was handed in with no branch, so its check has not run")


async def assign(tx: Tx, tender: TenderSummary) -> None:
    if tender.reviewing and not await queries.live_run(tx.db, tender.id):
        await _give_out(tx, tender, await survey(tx.db, tx.rules))


async def _give_out(tx: Tx, tender: TenderSummary, market: Market) -> None:
    """A review is paid from the tender's budget, like the work."""
    market = market.for_work_on(tender)
    reviewers = market.reviewers(tender)
    if market.is_paused or (market.at_home is None and not reviewers):  # with no runner, the hall is restarting
        return None
    if not reviewers:
        return await hand_to_a_person(tx, tender, f"lane {tender.lane} has no reviewer other than the worker")
    found = await bids.entrants(tx.db, tx.rules, market, tender, reviewers, [])
    if reviewer := next((entrant for entrant in found if not entrant.obstacle), None):
        await awards.reserve(tx, tender, reviewer, "review", continuation=await _interrupted_review(tx, tender))
        await lifecycle.change(tx, tender, note=f"{reviewer.name} is reviewing it")
    elif (obstacle := bids.in_the_way(found)) and obstacle.ending:
        await hand_to_a_person(tx, tender, f"no review can be paid for: {obstacle.reason}")
    elif obstacle and (note := f"its review is {obstacle.note}") != tender.note:
        await lifecycle.change(tx, tender, note=note)
    return None


async def _interrupted_review(tx: Tx, tender: TenderSummary) -> Doc | None:
    last = (await queries.runs_where(tx.db, {"tender": tender.id}))[-1:]
    is_interrupted = last and last[0].kind == "review" and last[0].verdict in RETRIED
    return continuations.from_run(last[0], "suspension") if is_interrupted else None


async def conclude(tx: Tx, tender: TenderSummary, run: StoredRun, findings: Findings) -> None:
    """Only a clear verdict counts. Silence, doubt or a crash never accepts work."""
    if findings.decision == "accept":
        await _accept(tx, tender, run.agent, findings.report.strip(), run.id)
    elif findings.decision == "reject":
        await _reject(tx, tender, run.agent, Rejection(reason=findings.report.strip()), run.id)
    else:
        await hand_to_a_person(tx, tender, f"{run.agent} did not decide. {findings.reason} {findings.report}".strip())


def _goes_to_its_peer(tender: TenderSummary) -> bool:
    """Work after the first close is what the operator has asked for, so the operator reviews it."""
    return bool(tender.peer) and not (tender.wait.is_doubt or tender.ancestors or tender.closings)


async def _hand_to_its_peer(tx: Tx, tender: TenderSummary, reason: str) -> None:
    """Nobody here will judge this work. So it closes with no outcome and no credit."""
    work, note = (await queries.with_runs(tx.db, tender)).work, f"it went to its peer unproven. {reason}".strip()
    closed = await lifecycle.move(tx, tender, "closed", work.id if work else "", note=note, closings=1)
    if closed.repo:
        await merge_queue.take_in_closed(tx, closed)


async def hand_to_a_person(tx: Tx, tender: TenderSummary, reason: str) -> None:
    if _goes_to_its_peer(tender):
        await _hand_to_its_peer(tx, tender, reason)
        return
    await lifecycle.change(tx, tender, reviewing=False, note=reason)
    tx.emit(TenderHeld(type="review.escalated", tender=tender.id, reason=reason))
    advice = f"See `tenderhall tender show {tender.id}`, then accept or reject it."
    message = f"{tender.id} needs your review: {tender.title}\n\n{reason}\n\n{advice}"
    await inbox.ask_operator(tx, message, tender.id)
    if tender.project:
        await pull_requests.take_in(tx, tender.id)


async def accept(tx: Tx, tender_id: str, remark: Remark) -> Receipt:
    tender = await queries.tender(tx.db, tender_id)
    tx.caller.must_manage(tender, "review")
    tender_actions.require(tender, "accept")
    if tender.plan:
        await judge_work(
            tx, tender, Verdict.ACCEPTED, tx.caller.name, _heading("Accepted", tx.caller.name, remark.reason)
        )
        return await plans.approve(tx, tender)
    if await _takes_over_review(tx, tender, remark):
        await _accept(tx, tender, tx.caller.name, remark.reason, tx.caller.run)
    return Receipt(status="closed", id=tender.id)


async def reject(tx: Tx, tender_id: str, rejection: Rejection) -> Receipt:
    """The operator may also reject closed work. Its credit is taken back, and it counts against the agent."""
    found = await queries.tender(tx.db, tender_id)
    tx.caller.must_manage(found, "review")
    tender_actions.require(found, "reject" if tx.caller.is_operator else "accept")
    tender: TenderSummary = found
    if tender.status == Status.CLOSED:
        await ledger.reverse(tx, tender)
        reason = _heading("Rejected", tx.caller.name, rejection.reason)
        tender = await closing_and_retries.revive(tx, tender, reason, reversals=tender.reversals + 1)
    elif not await _takes_over_review(tx, tender, rejection):
        return Receipt(status="refused", id=tender.id)
    await _reject(tx, tender, tx.caller.name, rejection, tx.caller.run)
    return Receipt(status="rejected", id=tender.id)


async def _takes_over_review(tx: Tx, tender: TenderSummary, remark: Remark) -> bool:
    if not tx.caller.is_operator and tx.caller.name == tender.holder:
        raise Forbidden("nobody may review their own work")
    if not tx.caller.is_operator and tender.wait.is_doubt:
        raise Forbidden(f"the output gate holds {tender.id} for the operator")
    if not tx.caller.is_operator and roles.needs_three(tx.rules.charter, tender.lane):
        raise Forbidden("under the trio mandate, the poster of a tender does not review it")
    if not text_gates.lets_through(tx, "input", "review", remark.reason, tender.id):
        return False
    await runs.stop(tx, tender.id, f"{tx.caller.name} reviewed it first")
    return True


def _heading(verdict: str, by: str, reason: str) -> str:
    return f"{verdict} by {by}" + (f": {scrub(reason)}" if reason else ".")


async def _accept(tx: Tx, tender: TenderSummary, by: str, reason: str, in_run: str) -> None:
    heading = _heading("Accepted", by, reason)
    run = await judge_work(tx, tender, Verdict.ACCEPTED, by, heading, in_run)
    await closing_and_retries.close(tx, tender, clip(f"{heading}\n\n{tender.evidence}", MAX_TEXT), run)


async def _reject(tx: Tx, tender: TenderSummary, by: str, rejection: Rejection, in_run: str) -> None:
    heading = _heading("Rejected", by, rejection.reason)
    if tender.is_resolving:  # The work was accepted, and only this way of fitting it in is refused.
        resolution = (await queries.with_runs(tx.db, tender)).work
        await closing_and_retries.drop_resolution(tx, tender, f"Its resolution was not taken. {heading}")
        if resolution:
            await rejudge(tx, tender, resolution.id, Verdict.REJECTED, by, heading, in_run)
        return
    run = await judge_work(tx, tender, Verdict.REJECTED, by, heading, in_run)
    await closing_and_retries.count_failure(tx, tender, heading, run, retry=rejection.retry)


async def judge_work(tx: Tx, tender: TenderSummary, verdict: Verdict, by: str, reason: str, in_run: str = "") -> str:
    """Rejudges the run that did the work, and returns its id if there is one. `in_run` is the reviewer's run."""
    work = (await queries.with_runs(tx.db, tender)).work
    if work is None or work.agent != tender.holder:
        return ""
    judged = await rejudge(tx, tender, work.id, verdict, by, reason, in_run)
    if tx.caller.role != "agent":
        await breaker.observe(tx, judged)
    if verdict == Verdict.REJECTED:
        await behaviour_observer.observe(tx, work.agent, tender.id)
    return work.id


async def rejudge(
    tx: Tx, tender: TenderSummary, run: str, verdict: Verdict, by: str, reason: str, in_run: str = ""
) -> StoredRun:
    # An agent's judgement stays out of the record, or it could make or ruin another's name with tenders of its own.
    is_partial = tx.caller.role == "agent"
    judgement = {"verdict": verdict, "reason": clip(reason, MAX_TEXT), **({"lane": ""} if is_partial else {})}
    judged = await runs.revise(tx, run, {"$set": judgement})
    # Reverts can take the same work back and restore it many times, so the hall's judgements are numbered.
    repeat = {"reversals": tender.reversals} if by == HALL and tender.reversals else {}
    tx.reviews[run] = "/".join(map(str, [verdict, *repeat.values()]))
    review = {"verdict": verdict, "reason": reason, "by": by, "in_run": in_run}
    tx.emit(RunRejudged(type="run.reviewed", id=run, tender=tender.id, **review, **repeat))
    return judged
