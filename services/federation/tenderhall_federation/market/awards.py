"""Awards of tenders. The winner, the bids, the reason and the reservation are written together."""

import secrets
from typing import Any

from tenderhall_base.errors import Conflict
from tenderhall_base.money import dollars
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.events.payloads import TenderAuctioned
from tenderhall_base.wire.market import AwardRecord, Bid, OpenBid, Policy
from tenderhall_base.wire.runs import RunKind
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import bids, budgets, failing_check_queue, order_and_deadlines, runs
from tenderhall_federation.market.bids import Entrant
from tenderhall_federation.market.lanes_and_runners import AWARD_LOCK, survey
from tenderhall_federation.market.order_and_deadlines import NO_SLOT, Obstacle
from tenderhall_federation.market.policy import Bidder, Choice, choose
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import lifecycle
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage import balances
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx


async def assign(tx: Tx, tender: TenderSummary, by: str = "", *, is_next: bool = False) -> None:
    """Awards the tender if a bidder can start now. If not, notes why it waits, or ends it if waiting cannot help."""
    if not (tender.auto and tender.status == Status.MINTED):
        return
    found = await bids.on_work(tx.db, tx.rules, await survey(tx.db, tx.rules), tender)
    if isinstance(found, Obstacle):
        await _meet(tx, tender, found)
    elif not is_next and await tx.db["tenders"].one({"waiting": "turn", "_id": {"$ne": tender.id}}):
        await _meet(tx, tender, Obstacle("turn", "for its turn"))
        tx.notify(parked_accounts.MARKET_TOPIC)  # The timer awards them in order of priority.
    else:
        await _auction(tx, tender, found, by)


async def _meet(tx: Tx, tender: TenderSummary, obstacle: Obstacle) -> None:
    if obstacle.ending == "failed":
        await lifecycle.fail(tx, tender, obstacle.note)
    elif obstacle.ending == "blocked":
        await lifecycle.block(tx, tender, obstacle.note, waiting=obstacle.waiting)
    elif (obstacle.waiting, obstacle.note) != (tender.waiting, tender.note):
        await lifecycle.change(tx, tender, waiting=obstacle.waiting, note=obstacle.note)
        if obstacle.pot:
            message = f"{tender.id} is {obstacle.note}. Other tenders may wait too."
            await budgets.alert_once(tx, obstacle.pot, message, tender.id)


def _policy_for(tx: Tx, tender: TenderSummary) -> Policy:
    return tender.policy or tx.rules.lane_policies.get(tender.lane.casefold(), tx.rules.policy)


async def _auction(tx: Tx, tender: TenderSummary, found: list[Entrant], by: str) -> None:
    able = {entrant.name: entrant for entrant in found if not entrant.obstacle}
    altruism = {doc["_id"]: doc["altruism"] for doc in await balances.of(tx.db, list(able))}
    bidders = [Bidder(name, each.estimate, each.failures, altruism.get(name, 0)) for name, each in able.items()]
    seed = secrets.randbits(32)
    choice = choose(bidders, _policy_for(tx, tender), tender.failures, tender.attempts, seed)
    winner = able[choice.winner.name]
    reason = f"{_why(tx, tender, choice, len(found))}. {_quote(winner, is_retry=tender.failures > 0)}"
    all_bids = [_bid(each, choice.scores.get(each.name)) for each in found]
    await _award(tx, tender, winner, all_bids, reason, by, seed, HALL)


def _why(tx: Tx, tender: TenderSummary, choice: Choice, bidders: int) -> str:
    name = choice.winner.name
    if (link := tender.continuation) and link.agent == name and bidders == 1:
        return f"{name} goes on from its own work"
    if tender.agent:
        return f"The tender names {name}"
    if bidders == 1:
        return f"{name} was the only bidder"
    if len(choice.scores) == 1:
        return f"{name} was the only bidder left, since the others could not start or had failed it"
    when = f"After {tender.failures} of {tender.attempts} allowed failures" if tender.failures else "On a first try"
    aim = f"{when}, `{_policy_for(tx, tender)}` seeks {choice.aim}"
    how = "gets a try: its record is thin, and it may be the best" if choice.explores else "scored highest"
    tie = f"; a tie was broken by {choice.tie_broken_by}" if choice.tie_broken_by else ""
    return f"{aim}. Of {bidders} bidders, {name} {how}{tie}"


def _quote(entrant: Entrant, *, is_retry: bool) -> str:
    usd = entrant.estimate.usd
    cost = "an unknown cost" if usd is None else f"{'about' if entrant.host else 'most'} {dollars(usd)}"
    record = (
        f"It has passed {entrant.wins} of {entrant.tries} verified run(s)"
        if entrant.tries
        else "It has no verified run yet"
    )
    harder = " Retries are estimated apart, since their work has failed once already." if is_retry else ""
    return f"{record}, and its chance is estimated as {entrant.estimate.chance:.0%} at {cost}.{harder}"


def _bid(entrant: Entrant, score: float | None) -> Bid:
    passed_over = ""
    if score is None and (entrant.obstacle or entrant.failures):
        passed_over = entrant.obstacle.note if entrant.obstacle else "it has failed this tender"
    return Bid(
        agent=entrant.name,
        chance=entrant.estimate.chance,
        cost_usd=entrant.estimate.usd,
        tries=entrant.tries,
        wins=entrant.wins,
        plan=entrant.plan,
        score=score,
        passed_over=passed_over,
    )


async def award_by_hand(tx: Tx, tender: TenderSummary, agent: str, by: str) -> None:
    """Awards the tender to the agent that the caller chose. The budgets still hold."""
    winner, found = await _admitted(tx, tender, agent)
    reason = f"{by or tx.caller.name} chose {agent}. {_quote(winner, is_retry=tender.failures > 0)}"
    await _award(tx, tender, winner, [_bid(each, None) for each in found], reason, by, 0, tx.caller.name)


async def _admitted(tx: Tx, tender: TenderSummary, agent: str) -> tuple[Entrant, list[Entrant]]:
    market = await survey(tx.db, tx.rules)
    chosen = tender.model_copy(update={"agent": agent}) if tx.caller.is_operator else tender
    if bar := market.bar_on(agent, chosen):
        raise Conflict(f"{tender.id} cannot go to {agent}: {bar}")
    market = market.for_work_on(chosen)
    offers = [market.offers[agent]] if agent in market.offers else []
    open_bids = [OpenBid(agent=agent, price_usd=0, plan=""), *tender.bids]  # its own bid, if it has one, replaces this
    found = await bids.entrants(tx.db, tx.rules, market, tender, offers, open_bids)
    winner = next(entrant for entrant in found if entrant.name == agent)
    obstacle = await order_and_deadlines.before_any_award(tx.db, market, tender) or winner.obstacle
    if obstacle in (None, NO_SLOT):
        obstacle = None if tx.caller.is_operator else bids.lacking_approval(tx.rules, tender, [winner])
    if obstacle:
        raise Conflict(f"{tender.id} cannot go to {agent} now: {obstacle.note}")
    return winner, found


async def _award(
    tx: Tx, tender: TenderSummary, winner: Entrant, all_bids: list[Bid], reason: str, by: str, seed: int, decider: str
) -> None:
    kind: RunKind = "work" if winner.host else "external"
    link = tender.continuation if winner.host else None
    run = await reserve(tx, tender, winner, kind, continuation=link, **runs.as_attempt_at(tender, winner.name))
    await failing_check_queue.take_turn(tx, tender)
    policy = _policy_for(tx, tender)
    award = AwardRecord(
        agent=winner.name, run=run.id, reason=reason, policy=policy, seed=seed, bids=all_bids, ts=timestamp()
    )
    await tx.db["awards"].insert({**award.model_dump(), "tender": tender.id, "stamp": NEW_STAMP})
    tx.emit(TenderAuctioned(tender=tender.id, **award.model_dump()))
    others = [bid.model_dump() for bid in tender.bids if bid.agent != winner.name]
    parties = {"awarded_to": winner.name, "awarded_by": by, "decided_by": decider}
    await lifecycle.move(tx, tender, "awarded", run.id, **parties, note=reason, bids=others)
    if not winner.host:
        await runs.start(tx, run, tx.rules.claim_seconds)
        due = f"Submit the work within {tx.rules.claim_seconds:g} s, or it returns to the market."
        await inbox.notify(tx, winner.name, f"You were awarded {tender.id}: {tender.title}\n\n{due}", tender.id)


async def reserve(tx: Tx, tender: TenderSummary, entrant: Entrant, kind: RunKind, **fields: Any) -> StoredRun:
    """Queues a run that holds the entrant's allowance until it ends."""
    offer, allowance = entrant.offer, entrant.allowance
    await tx.db["market"].update(AWARD_LOCK, {"$inc": {"awards": 1}}, upsert=True)
    if entrant.host:
        await parked_accounts.start_trial(tx, offer)
    return await runs.queue(
        tx,
        tender.id,
        entrant.name,
        kind,
        account_keys=parked_accounts.keys_of(offer) if entrant.host else [],
        host=entrant.host,
        model=offer.model,
        pots=entrant.pots,
        limit_usd=allowance.usd,
        limit_tokens=int(allowance.tokens),
        is_rationed=entrant.is_rationed,
        **fields,
    )
