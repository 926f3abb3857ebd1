"""The commands that dispatch and cancel tenders, and the wait for the outcome of a dispatch."""

import contextlib

from tenderhall_base.errors import Conflict, about
from tenderhall_base.redaction import scrub, without_keys
from tenderhall_base.text import timestamp
from tenderhall_base.wire import tenders as wire
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.tenders import Status, Tender, TenderSummary
from tenderhall_federation.commands import closing_and_retries, merge_requests, new_tenders, tender_approvals
from tenderhall_federation.commands.bids_and_claims import take_from_its_holder
from tenderhall_federation.governance import text_gates
from tenderhall_federation.identity import roster
from tenderhall_federation.market import awards, failing_check_queue, runs
from tenderhall_federation.state import goals, lifecycle, queries, tender_actions
from tenderhall_federation.state.lifecycle import move
from tenderhall_federation.storage.caller_permissions import THE_HALL
from tenderhall_federation.storage.schema import NO_DEADLINE
from tenderhall_federation.storage.transaction import Store, Tx

OUTPUT_SHOWN, STDERR_SHOWN = 4_000, 1_000


async def cancel(tx: Tx, tender_id: str, remark: wire.Remark) -> Receipt:
    tender = await queries.tender(tx.db, tender_id)
    tx.caller.must_manage(tender, "cancel")
    tender_actions.require(tender, "cancel")
    if tender.status == Status.CLOSED:
        return await merge_requests.withdraw(tx, tender)
    if tender.is_resolving:
        await runs.stop(tx, tender.id, "its resolution was cancelled")
        await closing_and_retries.drop_resolution(tx, tender, "Its resolution was cancelled.")
        return Receipt(status="withdrawn", id=tender.id)
    unfinished = [{"status": {"$in": lifecycle.OPEN}}, {"status": Status.FAILED, "goal": tender.id}]
    below = await tx.db["tenders"].find({"ancestors": tender.id, "$or": unfinished})
    reasons: list[tuple[TenderSummary, str]] = [(tender, scrub(remark.reason))]
    reasons += [(TenderSummary.model_validate(doc), f"{tender.id} was cancelled") for doc in below]
    for each, reason in reasons:
        await runs.stop(tx, each.id, "the tender was cancelled")
        last = (await queries.with_runs(tx.db, each)).last_attempt
        await move(tx, each, "cancelled", last.id if last else "", note=reason)
    return Receipt(status="cancelled", id=tender.id)


async def dispatch(tx: Tx, tender_id: str, request: wire.DispatchTender) -> Receipt:
    """Has a runner do the tender now. A blocked or failed tender gets at least one more attempt."""
    tender = await queries.tender(tx.db, tender_id)
    tx.caller.must_manage(tender, "dispatch")
    tender_actions.require(tender, "dispatch")
    if not text_gates.lets_through(tx, "input", "note", request.note, tender.id):
        return Receipt(status="refused", id=tender.id)
    await go_on(tx, tender, request)
    if (now := await queries.summary(tx.db, tender.id)).status == Status.FAILED:
        with about("budget_usd"):
            raise Conflict(f"{now.note}; {goals.way_to_more(now) or 'dispatch it with a higher one'}")
    return Receipt(status="dispatched", id=tender.id)


async def go_on(tx: Tx, tender: Tender, request: wire.DispatchTender) -> None:
    """Puts the tender back on the market, with a note that has passed the input gate."""
    await take_from_its_holder(tx, tender)
    await failing_check_queue.try_anew(tx, tender)
    held_by = tender.holder if not tender.settled and tender.holder in await roster.working_offers(tx.db) else ""
    agent = request.agent or held_by or tender.agent
    deadline = tender.deadline if tender.deadline and tender.deadline > timestamp() else None
    if tender.continuation and tender.continuation.cause == "answer":
        tender.continuation.text = without_keys(request.note)
    reopened = await move(
        tx,
        tender,
        "reopened",
        auto=True,
        agent=agent and await _runnable(tx, agent),
        attempts=max(tender.attempts, tender.failures + 1),
        budget_usd=request.budget_usd or tender.budget_usd,
        approved=tx.caller.is_operator or tender_approvals.stays_approved(tx, tender, request.budget_usd),
        cleared=tender.cleared and (tx.caller.is_operator or not request.note),
        guidance=[*tender.guidance, without_keys(request.note)] if request.note else tender.guidance,
        bids_close=None,
        baseline="",
        continuation=tender.continuation and tender.continuation.model_dump(),
        deadline=deadline,
        due=deadline or NO_DEADLINE,
    )
    await awards.assign(tx, reopened, by=tender.awarded_by if agent == tender.awarded_to else "")


async def mint_for_prompt(tx: Tx, request: wire.Dispatch) -> Receipt:
    title, body = wire.title_and_body(request.prompt)
    agent = await _runnable(tx, request.agent)
    return await new_tenders.mint(tx, wire.NewTender(title=title, body=body, agent=agent, auto=True, attempts=1))


async def _runnable(tx: Tx, agent: str) -> str:
    return roster.match(agent, await roster.working_offers(tx.db), "no runner has a switched-on agent")


async def outcome(store: Store, tender_id: str, patience: float) -> wire.Dispatched:
    tender = await store.signals.until(
        lifecycle.topic(tender_id), lambda: queries.tender(store.db, tender_id), _has_an_answer, patience
    )
    reply = wire.Dispatched(agent=tender.agent, tender=tender.id, ok=tender.status in (Status.REVIEW, Status.CLOSED))
    if not _has_an_answer(tender):
        if store.signals.closed:
            reply.error = f"the hall is stopping; {tender.id} is kept"
            return reply
        reply.error = f"timeout after {patience:g} s"
        with contextlib.suppress(Conflict):  # it ended just now
            await store.command(THE_HALL, lambda tx: cancel(tx, tender_id, wire.Remark(reason=reply.error)))
    elif not reply.ok:
        reply.error = tender.note or f"{tender.id} is {tender.status}"
    if run := tender.last_attempt:
        reply.returncode = run.returncode
        reply.output = run.report[-OUTPUT_SHOWN:]
        reply.stderr = run.stderr[-STDERR_SHOWN:]
    return reply


def _has_an_answer(tender: Tender) -> bool:
    """A wait on the market counts as an answer: a parked account may take days, and the tender is kept for it."""
    return tender.settled or (tender.status == Status.MINTED and tender.waiting != "turn")
