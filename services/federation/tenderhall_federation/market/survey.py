"""The state of the market at one moment: who is on offer, what is running, and what is paused."""

from collections import Counter
from dataclasses import dataclass

from tenderhall_base.mongo import Database
from tenderhall_base.wire.roster import Offer, Parked
from tenderhall_base.wire.tenders import DEFAULT_LANE, TenderSummary
from tenderhall_constitution import offices
from tenderhall_constitution.charter import Charter
from tenderhall_federation import accounts, records
from tenderhall_federation.config import Rules
from tenderhall_federation.market import breaker, budgets
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.store import not_yet

# Every award writes this document. So awards happen one after another, and none can miss another's reservation.
DESK = {"_id": "desk"}


@dataclass(frozen=True)
class Market:
    offers: dict[str, Offer]
    hosts: dict[str, str]  # by agent
    free_slots: dict[str, int]  # by runner
    reserved: dict[str, Amount]
    parked: dict[str, Parked]
    paused_agents: list[str]
    is_paused: bool
    charter: Charter

    @property
    def has_a_free_slot(self) -> bool:
        return any(free > 0 for free in self.free_slots.values())

    def workers(self, lane: str) -> list[Offer]:
        """The lane's lead bids too, but does not keep the others out."""
        found = self._naming("lanes", lane) or self._naming("lanes", DEFAULT_LANE)
        lead = self.offers.get(offices.lead_of(self.charter, lane))
        return [*found, lead] if lead and lead not in found else found

    def reviewers(self, tender: TenderSummary) -> list[Offer]:
        """The charter's reviewer first. Under the trio mandate, the poster is out, and the trio stands in."""
        names = self._reviewing(tender.lane) or self._reviewing(DEFAULT_LANE)
        parties = {tender.holder}
        if offices.needs_three(self.charter, tender.lane):
            names, parties = names + offices.trio(self.charter), {tender.holder, tender.created_by}
        return [self.offers[name] for name in dict.fromkeys(names) if name in self.offers and name not in parties]

    def _reviewing(self, lane: str) -> list[str]:
        named = offices.reviewer_of(self.charter, lane)
        return [named] * bool(named) + [offer.name for offer in self._naming("reviews", lane)]

    def _naming(self, duty: str, lane: str) -> list[Offer]:
        return [offer for offer in self.offers.values() if lane.casefold() in map(str.casefold, getattr(offer, duty))]


async def is_paused(db: Database) -> bool:
    return await db["market"].one({**DESK, "paused": True}) is not None


async def survey(db: Database, rules: Rules) -> Market:
    live = await records.runs_where(db, {"state": {"$in": ["queued", "running"]}})
    busy = Counter(run.runner or run.host for run in live)
    free_slots, offers, hosts = {}, {}, {}
    runners = await db["runners"].find(not_yet("alive_until"), [("_id", 1)])
    for runner in sorted(runners, key=lambda runner: runner["slots"] - busy[runner["_id"]]):
        free_slots[runner["_id"]] = runner["slots"] - busy[runner["_id"]]
        for offer in map(Offer.model_validate, runner["agents"]):
            if offer.enabled:
                offer.max_cost_usd = min(offer.max_cost_usd, rules.charter.budgets.run_usd or offer.max_cost_usd)
                offers[offer.name], hosts[offer.name] = offices.with_its_model(offer, rules.charter), runner["_id"]
    return Market(
        offers=offers,
        hosts=hosts,
        free_slots=free_slots,
        reserved=budgets.reserved_by(live),
        parked=await accounts.parked_now(db),
        paused_agents=await breaker.paused_agents(db),
        is_paused=await is_paused(db),
        charter=rules.charter,
    )
