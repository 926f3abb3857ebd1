"""Giving an `auto` tender to an agent of its lane."""

from collections import Counter
from dataclasses import dataclass

from tenderhall_base.mongo import Database
from tenderhall_base.wire.roster import Offer, Parked
from tenderhall_base.wire.runs import Findings, Verdict
from tenderhall_base.wire.tenders import DEFAULT_LANE, Status, TenderSummary
from tenderhall_federation import accounts, records, roster
from tenderhall_federation.lifecycle import move
from tenderhall_federation.store import Tx


@dataclass(frozen=True)
class Market:
    offers: dict[str, Offer]
    parked: dict[str, Parked]
    busy: Counter[str]


@dataclass(frozen=True)
class Choice:
    offer: Offer | None
    reason: str


async def survey(db: Database) -> Market:
    live = {"$match": {"state": {"$in": ["queued", "running"]}}}
    groups = await db["runs"].aggregate([live, {"$group": {"_id": "$agent", "n": {"$sum": 1}}}])
    busy = Counter({group["_id"]: group["n"] for group in groups})
    return Market(await roster.working_offers(db), await accounts.parked_now(db), busy)


def choose(tender: TenderSummary, market: Market, earlier: list[TenderSummary], tried: Counter[str]) -> Choice:
    """Of the lane's agents, the one that has tried this tender least, then the least busy, then the first by name."""
    if unfinished := [before.id for before in earlier if before.status != Status.CLOSED]:
        return Choice(None, f"waiting for {', '.join(unfinished)} to close")
    if tender.agent:
        eligible = [offer for offer in market.offers.values() if offer.name == tender.agent]
        why, nobody = "named by the tender", f"waiting for a runner that has {tender.agent} switched on"
    else:
        eligible = _in_lane(market, tender.lane) or _in_lane(market, DEFAULT_LANE)
        why, nobody = f"next in lane {tender.lane}", f"waiting for a runner with an agent for lane {tender.lane}"
    if free := [offer for offer in eligible if not accounts.blocking(offer, market.parked)]:
        return Choice(min(free, key=lambda offer: (tried[offer.name], market.busy[offer.name], offer.name)), why)
    if eligible and (parked := accounts.blocking(eligible[0], market.parked)):
        return Choice(None, f"waiting until {parked.until[:19]}Z, since {parked.account} is parked: {parked.detail}")
    return Choice(None, nobody)


def _in_lane(market: Market, lane: str) -> list[Offer]:
    return [offer for offer in market.offers.values() if lane.casefold() in map(str.casefold, offer.lanes)]


async def assign(tx: Tx, tender: TenderSummary, by: str = "") -> None:
    """Award it if an agent is free; if not, note what it waits for."""
    if not (tender.auto and tender.status == Status.MINTED):
        return
    runs = await records.runs_where(tx.db, {"tender": tender.id})
    tried = Counter(run.agent for run in runs if run.verdict not in (Verdict.PARKED, Verdict.LOST, Verdict.ERROR))
    choice = choose(tender, await survey(tx.db), await records.predecessors(tx.db, tender), tried)
    if choice.offer:
        await accounts.start_trial(tx, choice.offer)
        await award_run(tx, tender, choice.offer, by, choice.reason)
    elif choice.reason != tender.note:
        await tx.db["tenders"].update({"_id": tender.id}, {"$set": {"note": choice.reason}})


async def award_run(tx: Tx, tender: TenderSummary, offer: Offer, by: str, reason: str) -> None:
    run = await records.queue_run(tx, tender.id, offer.name, "work", accounts.keys_of(offer), Findings())
    await move(tx, tender, "awarded", run, awarded_to=offer.name, awarded_by=by, note=reason)
