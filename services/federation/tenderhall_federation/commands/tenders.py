"""The commands with which people and agents take, hand in, cancel and dispatch tenders."""

import contextlib

from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.redaction import scrub, without_keys
from tenderhall_base.text import clip, timestamp
from tenderhall_base.wire import tenders as wire
from tenderhall_base.wire.common import MAX_TEXT, Receipt
from tenderhall_base.wire.events.payloads import TenderBid
from tenderhall_base.wire.market import NewBid, OpenBid
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.tenders import Status, Tender, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.commands import amendments, new_tenders, reviews, settlement
from tenderhall_federation.governance import text_gates
from tenderhall_federation.identity import roster
from tenderhall_federation.identity.model_accounts import MARKET_TOPIC
from tenderhall_federation.market import awards, baseline_turns, breaker, budgets, runs
from tenderhall_federation.market.snapshot import is_paused
from tenderhall_federation.state import lifecycle, queries, tender_actions
from tenderhall_federation.state.lifecycle import move, require
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.caller import THE_HALL
from tenderhall_federation.storage.schema import NO_DEADLINE
from tenderhall_federation.storage.transaction import Store, Tx

MAX_BIDS = 50
OUTPUT_SHOWN = 4_000
STDERR_SHOWN = 1_000


async def bid(tx: Tx, tender_id: str, new: NewBid) -> Receipt:
    """A later bid replaces the agent's earlier one."""
    tender = await queries.summary(tx.db, tender_id)
    agent = tx.caller.speaking_as(new.agent)
    require(tender, "claimed")
    await _require_eligible(tx, tender, agent)
    if agent in await roster.working_offers(tx.db):
        raise Conflict(f"a runner offers {agent}, so the hall bids for it from its record")
    room = await budgets.room_in(tx.db, await budgets.tender_pots(tx.db, tx.rules, tender))
    if new.price_usd > max(room.usd, 0):
        raise Conflict(f"{tender.id} has only ${max(room.usd, 0):g} left to spend")
    bids = [each for each in tender.bids if each.agent != agent]
    if len(bids) >= MAX_BIDS:
        raise Conflict(f"{tender.id} has {MAX_BIDS} bids, which is the most")
    bids.append(OpenBid(agent=agent, price_usd=new.price_usd, plan=scrub(new.plan)))
    await lifecycle.change(tx, tender, bids=[each.model_dump() for each in bids])
    tx.emit(TenderBid(tender=tender.id, **bids[-1].model_dump()))
    tx.notify(MARKET_TOPIC)
    return Receipt(status="bid", id=tender.id)


async def claim(tx: Tx, tender_id: str, request: wire.Claim) -> Receipt:
    """A claim takes an `auto` tender off the market, so there it lasts only so long."""
    tender = await queries.summary(tx.db, tender_id)
    agent = tx.caller.speaking_as(request.agent)
    require(tender, "claimed")
    await _require_takeable(tx, tender, agent)
    run = ""
    if tender.auto:
        if tender.bids_close and tender.bids_close > timestamp():
            raise Conflict(f"{tender.id} is open for bids until {tender.bids_close[:19]}Z")
        if agent in await breaker.paused_agents(tx.db):
            raise Conflict(f"{agent} is paused after failing too often; the operator can resume it")
        queued = await runs.queue(tx, tender.id, agent, "external", **runs.as_attempt_at(tender, agent))
        run = (await runs.start(tx, queued, tx.rules.claim_seconds)).id
    await move(tx, tender, "claimed", run, claimed_by=agent)
    return Receipt(status="claimed", id=tender.id)


async def award(tx: Tx, tender_id: str, request: wire.Award) -> Receipt:
    tender = await queries.summary(tx.db, tender_id)
    tx.caller.must_manage(tender, "award")
    by = await roster.speaker(tx, request.by)
    require(tender, "awarded")
    await _take_from_its_holder(tx, tender)
    await _require_takeable(tx, tender, request.agent)
    if tender.auto or any(each.agent == request.agent for each in tender.bids):
        await awards.award_by_hand(tx, tender, request.agent, by)
    else:
        await move(tx, tender, "awarded", awarded_to=request.agent, awarded_by=by)
    return Receipt(status="awarded", id=tender.id)


async def close(tx: Tx, tender_id: str, request: wire.Close) -> Receipt:
    """Closes the tender for the operator, or submits it for its holder. Either way, the holder is the one paid."""
    tender = await queries.summary(tx.db, tender_id)
    tx.caller.speaking_as(request.agent)
    require(tender, "closed")
    tx.caller.must_be(tender.holder, f"close {tender.id}")
    request = request.model_copy(update={"evidence": clip(scrub(request.evidence), MAX_TEXT)})
    if not text_gates.lets_through(tx, "output", "evidence", request.evidence, tender.id):
        return Receipt(status="refused", id=tender.id)
    if tx.caller.is_operator:
        has_runs = await tx.db["runs"].find({"tender": tender.id}, limit=1, only=["_id"])
        run = await _accept_as_it_is(tx, tender, request) if has_runs else ""
        await settlement.close(tx, tender, request.evidence, run)
        return Receipt(status="closed", id=tender.id)
    external = await _delivered(tx, tender, request)
    require(tender, "submitted")
    if not external:
        await queries.require_idle(tx.db, tender)
    if request.branch if tender.repo else tender.check:
        await _queue_check(tx, tender, request, external)
        return Receipt(status="checking", id=tender.id)
    evidence = request.evidence + (f"\n\nBranch {request.branch}" if request.branch else "")
    submit = reviews.submit_unchecked if tender.check else reviews.submit
    if external:
        await runs.end(tx, external, Verdict.REVIEW, Findings(report=request.evidence))
    await submit(tx, tender, evidence, external.id if external else "")
    return Receipt(status="review", id=tender.id)


async def _accept_as_it_is(tx: Tx, tender: TenderSummary, request: wire.Close) -> str:
    """Accepts the work without a check. Returns the id of the run that did it, if one did."""
    if external := await _delivered(tx, tender, request):
        await runs.end(tx, external, Verdict.REVIEW, Findings(report=request.evidence))
    await runs.stop(tx, tender.id, "the operator closed the tender")
    return await reviews.judge_work(tx, tender, Verdict.ACCEPTED, tx.caller.name, "The operator closed the tender.")


async def _delivered(tx: Tx, tender: TenderSummary, request: wire.Close) -> StoredRun | None:
    """Returns the live external run, if there is one, after storing the cost that the request gives."""
    run = await queries.live_run(tx.db, tender.id)
    if run is None or run.kind != "external":
        return None
    if request.cost_usd and request.cost_usd > run.limit_usd:
        raise Invalid(f"cost_usd is above the price that was bid, ${run.limit_usd:g}")
    cost = run.limit_usd if request.cost_usd is None else request.cost_usd
    return await runs.revise(tx, run.id, {"$set": {"cost_usd": cost}})


async def _queue_check(tx: Tx, tender: TenderSummary, request: wire.Close, external: StoredRun | None) -> None:
    submitted = {"report": request.evidence, "branch": request.branch}
    if external:  # it stays one run, so that one verdict goes with one cost
        await runs.revise(tx, external.id, {"$set": {**submitted, "kind": "check", "state": "queued"}})
        tx.notify(queries.QUEUE_TOPIC)
    else:
        attempt = runs.as_attempt_at(tender, tender.holder)
        await runs.queue(tx, tender.id, tender.holder, "check", **submitted, **attempt)
    await lifecycle.change(tx, tender)


async def cancel(tx: Tx, tender_id: str, remark: wire.Remark) -> Receipt:
    tender = await queries.tender(tx.db, tender_id)
    tx.caller.must_manage(tender, "cancel")
    tender_actions.require(tender, "cancel")
    below = await tx.db["tenders"].find({"ancestors": tender.id, "status": {"$in": lifecycle.OPEN}})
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
    await _take_from_its_holder(tx, tender)
    await baseline_turns.try_anew(tx, tender)
    held_by = tender.holder if not tender.settled and tender.holder in await roster.working_offers(tx.db) else ""
    agent = request.agent or held_by or tender.agent
    deadline = tender.deadline if tender.deadline and tender.deadline > timestamp() else None
    reopened = await move(
        tx,
        tender,
        "reopened",
        auto=True,
        agent=agent and await _runnable(tx, agent),
        attempts=max(tender.attempts, tender.failures + 1),
        budget_usd=request.budget_usd or tender.budget_usd,
        approved=tx.caller.is_operator or amendments.stays_approved(tx, tender, request.budget_usd),
        cleared=tender.cleared and (tx.caller.is_operator or not request.note),
        guidance=[*tender.guidance, without_keys(request.note)] if request.note else tender.guidance,
        bids_close=None,
        baseline="",
        deadline=deadline,
        due=deadline or NO_DEADLINE,
    )
    await awards.assign(tx, reopened, by=tender.awarded_by if agent == tender.awarded_to else "")
    if (now := await queries.summary(tx.db, tender.id)).status == Status.FAILED:
        raise Conflict(f"{now.note}; dispatch it with a higher one")
    return Receipt(status="dispatched", id=tender.id)


async def mint_for_prompt(tx: Tx, request: wire.Dispatch) -> Receipt:
    title, body = wire.title_and_body(request.prompt)
    agent = await _runnable(tx, request.agent)
    return await new_tenders.mint(tx, wire.NewTender(title=title, body=body, agent=agent, auto=True, attempts=1))


async def _runnable(tx: Tx, agent: str) -> str:
    return roster.match(agent, await roster.working_offers(tx.db), "no runner has a switched-on agent")


async def _require_eligible(tx: Tx, tender: TenderSummary, agent: str) -> None:
    await roster.enrol_agent(tx, agent)
    if tender.agent not in ("", agent):
        raise Conflict(f"{tender.id} is only for {tender.agent}")
    if tender.team and not tender.team.brief:
        raise Conflict(f"{tender.id} waits for its team, {tender.team.session}")


async def _require_takeable(tx: Tx, tender: TenderSummary, agent: str) -> None:
    await _require_eligible(tx, tender, agent)
    if await is_paused(tx.db):
        raise Conflict("the hall is paused; `tenderhall resume` ends that")
    for earlier in await queries.predecessors(tx.db, tender):
        if earlier.status != Status.CLOSED:
            raise Conflict(f"{tender.id} comes after {earlier.id}, which is {earlier.status}")


async def _take_from_its_holder(tx: Tx, tender: TenderSummary) -> None:
    """Stops an external agent's run. A runner's run must be cancelled first."""
    run = await queries.live_run(tx.db, tender.id)
    if run and run.kind == "external":
        await runs.stop(tx, tender.id, "the tender was given to another")
    elif run:
        await queries.require_idle(tx.db, tender)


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
