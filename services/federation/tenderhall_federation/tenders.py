"""The commands that people and agents give about tenders."""

from tenderhall_base.errors import Conflict, Forbidden
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.runs import Findings, Verdict
from tenderhall_base.wire.tenders import (
    DEFAULT_LANE,
    Award,
    Claim,
    Close,
    Dispatch,
    DispatchTender,
    NewTender,
    Remark,
    Status,
    TenderSummary,
    title_and_body,
)
from tenderhall_federation import assignment, records, roster, settlement
from tenderhall_federation.lifecycle import move, require
from tenderhall_federation.store import Tx


async def mint(tx: Tx, new: NewTender) -> Receipt:
    if (new.repo or new.check) and not tx.caller.is_operator:
        raise Forbidden("only the operator may name a repository or a check command")
    fields = new.model_dump(exclude={"by"}) | {
        "created_by": await roster.speaker(tx, new.by),
        "lane": new.lane or DEFAULT_LANE,
        "agent": new.agent and await roster.known(tx.db, new.agent),
        "after": [(await records.summary(tx.db, earlier)).id for earlier in dict.fromkeys(new.after)],
    }
    number, now = await tx.next_number("tenders"), timestamp()
    tender = TenderSummary(**fields, id=f"TENDER-{number}", status=Status.MINTED, created=now, updated=now)
    await tx.db["tenders"].insert({"_id": tender.id, "number": number, **tender.model_dump()})
    tx.emit("tender.minted", tender=tender.id, **tender.model_dump(exclude={"id"}))
    await assignment.assign(tx, tender)
    return Receipt(status="minted", id=tender.id)


async def claim(tx: Tx, tender_id: str, request: Claim) -> Receipt:
    tender = await records.summary(tx.db, tender_id)
    agent = tx.caller.speaking_as(request.agent)
    await _require_takeable(tx, tender, agent)
    await move(tx, tender, "claimed", claimed_by=agent)
    return Receipt(status="claimed", id=tender.id)


async def award(tx: Tx, tender_id: str, request: Award) -> Receipt:
    tender = await records.summary(tx.db, tender_id)
    tx.caller.must_be(tender.created_by, f"award {tender.id}")
    by = await roster.speaker(tx, request.by)
    require(tender, "awarded")
    await _require_idle(tx, tender)
    await _require_takeable(tx, tender, request.agent)
    if tender.auto and (offer := (await roster.working_offers(tx.db)).get(request.agent)):
        await assignment.award_run(tx, tender, offer, by, reason="")
    else:
        await move(tx, tender, "awarded", awarded_to=request.agent, awarded_by=by)
    return Receipt(status="awarded", id=tender.id)


async def close(tx: Tx, tender_id: str, request: Close) -> Receipt:
    """The operator's word closes. The holder's only submits. Either way, the holder is the one paid."""
    tender = await records.summary(tx.db, tender_id)
    tx.caller.speaking_as(request.agent)
    require(tender, "closed")
    tx.caller.must_be(tender.holder, f"close {tender.id}")
    if tx.caller.is_operator:
        await _stop_work(tx, tender, "the operator closed the tender")
        await settlement.close(tx, tender, request.evidence, await _judge_last_run(tx, tender, Verdict.ACCEPTED))
        return Receipt(status="closed", id=tender.id)
    require(tender, "submitted")
    await _require_idle(tx, tender)
    if tender.check and (request.branch or not tender.repo):
        submitted = Findings(report=request.evidence, branch=request.branch)
        await records.queue_run(tx, tender.id, tender.holder, "check", [], submitted)
        # Writing the tender makes a command that races with this one collide with it.
        await tx.db["tenders"].update({"_id": tender.id}, {"$set": {"updated": timestamp()}})
        return Receipt(status="checking", id=tender.id)
    evidence = request.evidence + (f"\n\nBranch {request.branch}" if request.branch else "")
    await move(tx, tender, "submitted", evidence=evidence)
    return Receipt(status="review", id=tender.id)


async def accept(tx: Tx, tender_id: str, remark: Remark) -> Receipt:
    tender = await _for_review(tx, tender_id)
    heading = f"Accepted by {tx.caller.name}" + (f": {remark.reason}" if remark.reason else ".")
    run = await _judge_last_run(tx, tender, Verdict.ACCEPTED, heading)
    await settlement.close(tx, tender, f"{heading}\n\n{tender.evidence}", run)
    return Receipt(status="closed", id=tender.id)


async def reject(tx: Tx, tender_id: str, remark: Remark) -> Receipt:
    tender = await _for_review(tx, tender_id)
    reason = f"Rejected by {tx.caller.name}" + (f": {remark.reason}" if remark.reason else ".")
    await settlement.count_failure(tx, tender, reason, await _judge_last_run(tx, tender, Verdict.REJECTED, reason))
    return Receipt(status="rejected", id=tender.id)


async def cancel(tx: Tx, tender_id: str, remark: Remark) -> Receipt:
    tender = await records.summary(tx.db, tender_id)
    tx.caller.must_be(tender.created_by, f"cancel {tender.id}")
    await move(tx, tender, "cancelled", note=remark.reason)
    await _stop_work(tx, tender, "the tender was cancelled")
    return Receipt(status="cancelled", id=tender.id)


async def dispatch(tx: Tx, tender_id: str, request: DispatchTender) -> Receipt:
    """Have a runner do it now. A blocked or failed tender gets at least one more attempt."""
    tender = await records.summary(tx.db, tender_id)
    tx.caller.must_be(tender.created_by, f"dispatch {tender.id}")
    require(tender, "reopened")
    await _require_idle(tx, tender)
    budget = request.budget_usd or tender.budget_usd
    if budget is not None and (await records.with_runs(tx.db, tender)).cost_usd >= budget:
        raise Conflict(f"the budget of {tender.id}, ${budget:g}, is spent; dispatch it with a higher one")
    held_by = tender.holder if not tender.settled else ""
    agent = request.agent or held_by or tender.agent
    reopened = await move(
        tx,
        tender,
        "reopened",
        auto=True,
        agent=agent and await _runnable(tx, agent),
        attempts=max(tender.attempts, tender.failures + 1),
        budget_usd=budget,
        guidance=[*tender.guidance, request.note] if request.note else tender.guidance,
    )
    await assignment.assign(tx, reopened, by=tender.awarded_by if agent == tender.awarded_to else "")
    return Receipt(status="dispatched", id=tender.id)


async def mint_for_prompt(tx: Tx, request: Dispatch) -> Receipt:
    title, body = title_and_body(request.prompt)
    return await mint(
        tx, NewTender(title=title, body=body, agent=await _runnable(tx, request.agent), auto=True, attempts=1)
    )


async def _runnable(tx: Tx, agent: str) -> str:
    return roster.match(agent, await roster.working_offers(tx.db), "no runner has a switched-on agent")


async def _require_takeable(tx: Tx, tender: TenderSummary, agent: str) -> None:
    await roster.enrol_agent(tx, agent)
    if tender.agent not in ("", agent):
        raise Conflict(f"{tender.id} is only for {tender.agent}")
    for earlier in await records.predecessors(tx.db, tender):
        if earlier.status != Status.CLOSED:
            raise Conflict(f"{tender.id} comes after {earlier.id}, which is {earlier.status}")


async def _require_idle(tx: Tx, tender: TenderSummary) -> None:
    if run := await records.live_run(tx.db, tender.id):
        raise Conflict(f"tender already {tender.status}, and {run.agent}'s run {run.id} is {run.state}")


async def _stop_work(tx: Tx, tender: TenderSummary, reason: str) -> None:
    if run := await records.live_run(tx.db, tender.id):
        await records.end_run(tx, run, Verdict.CANCELLED, Findings(reason=reason))


async def _for_review(tx: Tx, tender_id: str) -> TenderSummary:
    tender = await records.summary(tx.db, tender_id)
    tx.caller.must_be(tender.created_by, f"review {tender.id}")
    if tender.status != Status.REVIEW:
        raise Conflict(f"{tender.id} is {tender.status}, not in review")
    if not tx.caller.is_operator and tx.caller.name == tender.holder:
        raise Forbidden("nobody may review their own work")
    return tender


async def _judge_last_run(tx: Tx, tender: TenderSummary, verdict: Verdict, reason: str = "") -> str:
    """The id of the run that was waiting for this review, if the work was done in one."""
    judged = {"verdict": verdict, **({"reason": reason} if reason else {})}
    doc = await tx.db["runs"].update({"tender": tender.id, "verdict": Verdict.REVIEW}, {"$set": judged})
    if doc is None:
        return ""
    tx.emit("run.reviewed", id=doc["_id"], tender=tender.id, verdict=verdict, reason=reason)
    return str(doc["_id"])
