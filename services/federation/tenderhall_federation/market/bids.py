"""The bids on a tender. An agent's comes from its record, with no model call. Nothing here writes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.market import OpenBid
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import LOSSES
from tenderhall_federation.config import Rules
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import budgets, continuations, model_families, track_record
from tenderhall_federation.market.budgets import Amount, Shortfall
from tenderhall_federation.market.estimates import Estimate, Record, estimates
from tenderhall_federation.market.lanes_and_runners import Market
from tenderhall_federation.market.order_and_deadlines import NO_SLOT, Obstacle, before_any_award
from tenderhall_federation.state import goals, queries

_FIRM_PRICE = 1e6  # A bid's price is as certain as the mean of this many runs.
_USUAL_RUNS_IN_A_SHARE = 2  # With less, too many runs would be cut short.


@dataclass(frozen=True)
class Entrant:
    offer: Offer
    host: str  # empty for an external agent
    plan: str
    estimate: Estimate
    tries: int
    wins: int
    failures: int
    pots: list[str]
    allowance: Amount
    is_rationed: bool
    obstacle: Obstacle | None

    @property
    def name(self) -> str:
        return self.offer.name


async def on_work(db: Database, rules: Rules, market: Market, tender: TenderSummary) -> list[Entrant] | Obstacle:
    """Returns the entrants if at least one can start now, or else what is in the way."""
    if obstacle := await before_any_award(db, market, tender):
        return obstacle
    if tender.bids_close and tender.bids_close > timestamp():
        return Obstacle("bids", f"for bids until {tender.bids_close[:19]}Z")
    if obstacle := await continuations.absent_runner(db, rules, market, tender):
        return obstacle
    if bar := market.bar_on(tender.agent, tender):
        return Obstacle("", bar, "blocked")
    market = market.for_work_on(tender)
    if agent := tender.agent or continuations.own_agent(market, tender):
        offers = [offer for offer in market.offers.values() if offer.name == agent]
        wanted = f"a runner that has {agent} switched on"
    else:
        offers, wanted = market.workers(tender.lane), f"a runner with an agent for lane {tender.lane}"
    bids = [bid for bid in tender.bids if agent in ("", bid.agent) and bid.agent not in market.hosts]
    if not (offers or bids):
        return Obstacle("agent", f"for {wanted}")
    found = await entrants(db, rules, market, tender, offers, bids)
    if tender.plan:
        found = _planners(found)
    if obstacle := lacking_approval(rules, tender, found):
        return obstacle
    if tender.team and not tender.team.brief:
        return Obstacle("team", f"for its team, {tender.team.session}")
    return in_the_way(found, tender.deadline) or found


def _planners(found: list[Entrant]) -> list[Entrant]:
    """No check catches a poor plan, so the weakest model makes one only if no other agent can."""
    stronger = [entrant for entrant in found if not model_families.is_weakest(entrant.offer)]
    return stronger if any(entrant.host and _can_start_soon(entrant, None) for entrant in stronger) else found


def lacking_approval(rules: Rules, tender: TenderSummary, found: Sequence[Entrant]) -> Obstacle | None:
    most = tender.budget_usd or tender.attempts * max(entrant.offer.max_cost_usd for entrant in found)
    if rules.approval_usd is None or tender.approved or most <= rules.approval_usd:
        return None
    reason = f"it may spend ${most:g}, and more than ${rules.approval_usd:g} needs the operator's approval"
    return Obstacle("approval", reason, "blocked")


def _can_start_soon(entrant: Entrant, deadline: str | None) -> bool:
    obstacle = entrant.obstacle
    if obstacle and obstacle.waiting == "quota":
        return not deadline or obstacle.until < deadline
    return not obstacle or obstacle.waiting == "turn"


def in_the_way(found: Sequence[Entrant], deadline: str | None = None) -> Obstacle | None:
    """A failed tender waits for another agent's turn or quota. It does not wait for one that may never be back."""
    soon = [entrant for entrant in found if _can_start_soon(entrant, deadline)]
    fewest = min((entrant.failures for entrant in soon), default=0)
    obstacles = [entrant.obstacle for entrant in [each for each in soon if each.failures == fewest] or found]
    if None in obstacles:
        return None
    return min(filter(None, obstacles), key=lambda obstacle: (obstacle.ending is not None, obstacle.until))


async def entrants(
    db: Database, rules: Rules, market: Market, tender: TenderSummary, offers: Sequence[Offer], bids: Sequence[OpenBid]
) -> list[Entrant]:
    outside = {bid.agent: bid for bid in bids if bid.agent not in market.hosts}
    offers = [*offers, *(Offer(name=bid.agent, max_cost_usd=bid.price_usd) for bid in outside.values())]
    known = await track_record.of(db, offers)
    estimated = estimates(known, tender.lane.casefold(), tender.project, is_retry=tender.failures > 0)
    runs = await queries.runs_where(db, {"tender": tender.id, "verdict": {"$in": LOSSES}})
    failures = Counter(run.agent for run in runs if run.is_attempt)
    shared = [*await budgets.tender_pots(db, rules, tender), budgets.hall_pot(rules)]
    own = {offer.name: budgets.agent_pot(offer) for offer in offers}
    spent = await budgets.spent_from(db, (pot.key for pot in (*shared, *own.values())))

    # A guess at a model's cost ranks the bids, but must not keep an agent from a small budget.
    unguessed = {offer.name: replace(known[offer.name], prior_usd=None) for offer in offers if offer.is_cost_guessed}
    costed = estimated | estimates(unguessed, tender.lane.casefold(), tender.project, is_retry=False)
    needs = {name: _usual_need(known[name], estimate) for name, estimate in costed.items()}
    known_needs = [needs[name] for name, estimate in costed.items() if estimate.usd is not None]

    link, share = tender.continuation, await _share_of_its_goal(db, rules, tender)
    used = {offer.name: await continuations.spent_before(db, link, offer.name) for offer in offers}

    def enter(offer: Offer) -> Entrant:
        bid, estimate, pots = outside.get(offer.name), estimated[offer.name], [*shared, own[offer.name]]
        if bid:
            estimate = Estimate(estimate.chance, estimate.weight, bid.price_usd, _FIRM_PRICE)
        left = Amount(offer.max_cost_usd, offer.max_tokens).minus(used[offer.name])
        cap = Amount(max(left.usd, 0), max(left.tokens, 0))
        usual = Amount() if link and link.cause != "retry" else needs[offer.name]  # Most of the work is done.
        most = cap if bid else cap._replace(usd=min(cap.usd, max(share, _USUAL_RUNS_IN_A_SHARE * usual.usd)))
        allowance = budgets.allowance(most, usual, pots, spent, market.reserved, is_firm=bid is not None)
        if isinstance(allowance, Shortfall) and allowance.is_final and any(used[offer.name]):
            allowance = Amount()  # No agent starts with this, but what the interrupted one has made is judged.
        short = allowance if isinstance(allowance, Shortfall) else None
        granted = allowance if isinstance(allowance, Amount) else Amount()
        return Entrant(
            offer=offer,
            host=market.hosts.get(offer.name, ""),
            plan=bid.plan if bid else "",
            estimate=estimate,
            tries=known[offer.name].overall.total.tries,
            wins=known[offer.name].overall.total.wins,
            failures=failures[offer.name],
            pots=[pot.key for pot in pots],
            allowance=granted,
            is_rationed=granted != cap and all(min(granted.minus(need)) < 0 for need in known_needs),
            obstacle=obstacle_for(market, offer, short, tender.priority),
        )

    return [enter(offer) for offer in offers]


async def _share_of_its_goal(db: Database, rules: Rules, tender: TenderSummary) -> float:
    """A run that reserved all that is left of a goal's budget would keep the plan's other tenders waiting."""
    if not tender.goal:
        return math.inf
    room = await budgets.room_in(db, await budgets.inherited_pots(db, rules, [tender.goal]))
    return math.floor(1e6 * room.usd / await goals.side_by_side(db, tender.goal)) / 1e6 if room.usd > 0 else math.inf


def _usual_need(record: Record, estimate: Estimate) -> Amount:
    total = record.overall.total
    return Amount(round(estimate.usd or 0, 6), total.tokens // max(total.priced, 1))


def obstacle_for(market: Market, offer: Offer, short: Shortfall | None, priority: int) -> Obstacle | None:
    host = market.hosts.get(offer.name)
    if short and not short.is_only_reserved:
        if short.pot.is_daily:
            return Obstacle("budget", f"for the next UTC day, since {short.reason}", pot=short.pot)
        if host is None:  # An external agent can bid again.
            return Obstacle("agent", f"for a lower bid, since {short.reason}")
        return Obstacle("", short.reason, "failed")
    if offer.name in market.paused_agents:
        return Obstacle("agent", f"for `tenderhall resume {offer.name}`, since its breaker has paused it")
    if parked := parked_accounts.blocking(offer, market.parked):
        return Obstacle("agent", f"until {parked.until[:19]}Z, since {parked.account} is parked: {parked.detail}")
    if hold := market.quotas.hold_on(offer, priority):
        return Obstacle("quota", hold.reason, until=hold.until)
    if short:
        return Obstacle("turn", f"for its turn, since {short.reason}")
    return NO_SLOT if host and market.free_slots[host] <= 0 else None
