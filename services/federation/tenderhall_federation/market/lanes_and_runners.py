"""The state of the market at one moment: who is on offer, what is running, and what is paused."""

from collections import Counter
from dataclasses import dataclass, replace

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.roster import Offer, Parked
from tenderhall_base.wire.tenders import DEFAULT_LANE, TenderSummary
from tenderhall_constitution import roles
from tenderhall_constitution.charter_schema import Charter
from tenderhall_federation.config import Rules
from tenderhall_federation.identity import parked_accounts, quota, roster
from tenderhall_federation.identity.quota import Quotas
from tenderhall_federation.market import breaker, budgets, model_families, remote_agents
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.state import queries

# Every award writes this document. So awards happen one after another, and none can miss another's reservation.
AWARD_LOCK = {"_id": "desk"}
PAUSED = {**AWARD_LOCK, "paused": True}


@dataclass(frozen=True)
class Market:
    offers: dict[str, Offer]
    hosts: dict[str, str]  # by agent
    free_slots: dict[str, int]  # by runner
    reserved: dict[str, Amount]
    parked: dict[str, Parked]
    quotas: Quotas
    paused_agents: list[str]
    is_paused: bool
    charter: Charter
    at_home: dict[str, tuple[str, Offer]] | None  # what the hall's own runners offer; None while none is present
    placed: list[tuple[str, Offer]]  # each runner with each of its agents
    needs_home: bool = False

    def for_work_on(self, tender: TenderSummary) -> "Market":
        """Places each agent where it reaches the tender's repository, and the run that the tender goes on from."""
        market = self._at_home() if tender.repo.startswith("/") else self
        market = market._preferring(tender.continuation.runner) if tender.continuation else market
        offers = {name: offer for name, offer in market.offers.items() if not remote_agents.why_not(offer, tender)}
        return replace(market, offers=offers)

    def without_remote(self) -> "Market":
        return replace(self, offers={name: offer for name, offer in self.offers.items() if not offer.is_remote})

    def bar_on(self, agent: str, tender: TenderSummary) -> str:
        """Returns why an agent that is on offer may never get this tender, or "" if it may."""
        return remote_agents.why_not(self.offers[agent], tender) if agent in self.offers else ""

    def _at_home(self) -> "Market":
        """A repository that is named by its path is taken to be on the hall's own host."""
        placed = (self.at_home or {}).items()
        offers, hosts = {name: offer for name, (_, offer) in placed}, {name: host for name, (host, _) in placed}
        return replace(self, offers=self.offers | offers, hosts=self.hosts | hosts, needs_home=True)

    def _preferring(self, runner: str) -> "Market":
        offers = {offer.name: offer for host, offer in self.placed if host == runner}
        return replace(self, offers=self.offers | offers, hosts=self.hosts | dict.fromkeys(offers, runner))

    def _in_reach(self, offers: list[Offer]) -> list[Offer]:
        """Prefers the hall's own agents for a local path. Guests never get one because its runner is restarting."""
        if not self.needs_home:
            return offers
        return [] if self.at_home is None else [offer for offer in offers if offer.name in self.at_home] or offers

    @property
    def has_a_free_slot(self) -> bool:
        return any(free > 0 for free in self.free_slots.values())

    def workers(self, lane: str) -> list[Offer]:
        """The lane's lead bids too, but does not keep the others out."""
        found = self._naming("lanes", lane) or self._naming("lanes", DEFAULT_LANE)
        lead = self.offers.get(roles.lead_of(self.charter, lane))
        return self._in_reach([*found, lead] if lead and lead not in found else found)

    def reviewers(self, tender: TenderSummary) -> list[Offer]:
        """Lists the charter's reviewer first. Under the trio mandate, the poster is out and the trio stands in."""
        names = self._reviewing(tender.lane) or self._reviewing(DEFAULT_LANE)
        parties = {tender.holder, *(tender.team.helpers if tender.team else [])}
        if roles.needs_three(self.charter, tender.lane):
            names, parties = names + self._weakest_last(roles.trio(self.charter)), parties | {tender.created_by}
        able = [name for name in dict.fromkeys(names) if name in self.offers and name not in parties]
        return self._in_reach([self.offers[name] for name in able if not self.offers[name].is_remote])

    def _reviewing(self, lane: str) -> list[str]:
        named = roles.reviewer_of(self.charter, lane)
        offering = self._weakest_last([offer.name for offer in self._naming("reviews", lane)])
        return [named, *offering] if named else offering

    def _weakest_last(self, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: name in self.offers and model_families.is_weakest(self.offers[name]))

    def _naming(self, duty: str, lane: str) -> list[Offer]:
        return [offer for offer in self.offers.values() if lane.casefold() in map(str.casefold, getattr(offer, duty))]


async def is_paused(db: Database) -> bool:
    return await db["market"].one(PAUSED) is not None


async def survey(db: Database, rules: Rules) -> Market:
    live = await queries.runs_where(db, {"state": {"$in": ["queued", "running"]}, "kind": {"$ne": "merge"}})
    busy = Counter(run.runner or run.host for run in live)
    runners = await db["runners"].find(roster.RUNNERS_TAKING_WORK, [("_id", 1)], only=["slots", "is_guest", "agents"])
    free_slots = {runner["_id"]: runner["slots"] - busy[runner["_id"]] for runner in runners}
    own = {runner["_id"] for runner in runners if not runner.get("is_guest")}
    parked = await parked_accounts.parked_now(db)
    placed = [
        (runner["_id"], _as_ruled(doc, rules)) for runner in runners for doc in runner["agents"] if doc["enabled"]
    ]
    offers = [offer for _, offer in placed]
    model_families.give_priors(offers)
    at_work = [run.account_keys[0] for run in live if run.account_keys]
    quotas = await quota.for_awards(db, rules.quota_reserve, offers, at_work)

    def readiness(each: tuple[str, Offer]) -> tuple[bool, bool, int]:
        host, offer = each
        return not parked_accounts.blocking(offer, parked), not quotas.hold_on(offer, 0), free_slots[host]

    placed.sort(key=readiness)  # Of several runners that offer one agent, the last gets its work.
    return Market(
        offers={offer.name: offer for _, offer in placed},
        hosts={offer.name: host for host, offer in placed},
        at_home={offer.name: (host, offer) for host, offer in placed if host in own} if own else None,
        free_slots=free_slots,
        reserved=await budgets.reserved_now(db, live),
        parked=parked,
        quotas=quotas,
        paused_agents=await breaker.paused_agents(db),
        is_paused=await is_paused(db),
        charter=rules.charter,
        placed=placed,
    )


def _as_ruled(doc: Doc, rules: Rules) -> Offer:
    offer = Offer.model_validate(doc)
    offer.max_cost_usd = min(offer.max_cost_usd, rules.charter.budgets.run_usd or offer.max_cost_usd)
    return roles.with_its_model(offer, rules.charter)
