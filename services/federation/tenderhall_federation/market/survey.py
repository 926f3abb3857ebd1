"""The state of the market at one moment: who is on offer, what is running, and what is paused."""

from collections import Counter
from dataclasses import dataclass

from tenderhall_base.mongo import Database
from tenderhall_base.wire.roster import Offer, Parked
from tenderhall_base.wire.tenders import DEFAULT_LANE
from tenderhall_federation import accounts, records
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

    @property
    def has_a_free_slot(self) -> bool:
        return any(free > 0 for free in self.free_slots.values())

    def workers(self, lane: str) -> list[Offer]:
        return self._naming("lanes", lane) or self._naming("lanes", DEFAULT_LANE)

    def reviewers(self, lane: str, worker: str) -> list[Offer]:
        found = self._naming("reviews", lane) or self._naming("reviews", DEFAULT_LANE)
        return [offer for offer in found if offer.name != worker]

    def _naming(self, duty: str, lane: str) -> list[Offer]:
        return [offer for offer in self.offers.values() if lane.casefold() in map(str.casefold, getattr(offer, duty))]


async def is_paused(db: Database) -> bool:
    return await db["market"].one({**DESK, "paused": True}) is not None


async def survey(db: Database) -> Market:
    live = await records.runs_where(db, {"state": {"$in": ["queued", "running"]}})
    busy = Counter(run.runner or run.host for run in live)
    free_slots, offers, hosts = {}, {}, {}
    runners = await db["runners"].find(not_yet("alive_until"), [("_id", 1)])
    for runner in sorted(runners, key=lambda runner: runner["slots"] - busy[runner["_id"]]):
        free_slots[runner["_id"]] = runner["slots"] - busy[runner["_id"]]
        for offer in map(Offer.model_validate, runner["agents"]):
            if offer.enabled:
                offers[offer.name], hosts[offer.name] = offer, runner["_id"]
    return Market(
        offers=offers,
        hosts=hosts,
        free_slots=free_slots,
        reserved=budgets.reserved_by(live),
        parked=await accounts.parked_now(db),
        paused_agents=await breaker.paused_agents(db),
        is_paused=await is_paused(db),
    )
