"""Budgets. Every run draws on several pots: the day's, its agent's for the day, its tender's, each ancestor's, and
its peer's.

A pot stores what ended runs have spent. What live runs have reserved is read from the runs, so it cannot leak.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.common import PEER
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation.config import Rules
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx

EVER = "ever"
TRIALS = "trials"


class Amount(NamedTuple):
    usd: float = 0
    tokens: float = 0

    def plus(self, other: "Amount") -> "Amount":
        return Amount(round(self.usd + other.usd, 6), self.tokens + other.tokens)

    def minus(self, other: "Amount") -> "Amount":
        return self.plus(Amount(-other.usd, -other.tokens))


def limit_of(usd: float | None, tokens: int | None) -> Amount:
    return Amount(math.inf if usd is None else usd, math.inf if tokens is None else tokens)


@dataclass(frozen=True)
class Pot:
    key: str
    label: str
    limit: Amount
    is_daily: bool = False


@dataclass(frozen=True)
class Shortfall:
    pot: Pot
    reason: str
    is_only_reserved: bool = False

    @property
    def is_final(self) -> bool:
        return not (self.is_only_reserved or self.pot.is_daily)


def today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"


def day_key(day: str, agent: str = "") -> str:
    return f"day:{day}:{agent}" if agent else f"day:{day}"


def peer_key(name: str) -> str:
    return PEER + name


def hall_pot(rules: Rules) -> Pot:
    return Pot(day_key(today()), "today's budget", limit_of(rules.daily_usd, rules.daily_tokens), is_daily=True)


def agent_pot(offer: Offer) -> Pot:
    limit = limit_of(offer.daily_budget_usd, offer.daily_budget_tokens)
    return Pot(day_key(today(), offer.name), f"{offer.name}'s budget for today", limit, is_daily=True)


def _own_pot(tender: TenderSummary) -> Pot:
    return Pot(f"tender:{tender.id}", f"the budget of {tender.id}", limit_of(tender.budget_usd, tender.budget_tokens))


async def inherited_pots(db: Database, rules: Rules, ancestors: Sequence[str]) -> list[Pot]:
    """Returns the ancestors' pots. Where the operator set no budget, agents can still delegate only so much."""
    line = [await queries.summary(db, ancestor) for ancestor in ancestors]
    pots = [_own_pot(ancestor) for ancestor in line]
    if line:
        limit = limit_of(rules.delegation_usd if line[0].budget_usd is None else None, None)
        pots.append(Pot(f"below:{line[0].id}", f"the budget for sub-tenders of {line[0].id}", limit))
    return pots


async def tender_pots(db: Database, rules: Rules, tender: TenderSummary) -> list[Pot]:
    pots = [_own_pot(tender), *await inherited_pots(db, rules, tender.ancestors)]
    if tender.peer and (peer := await db["peers"].one({"_id": tender.peer})):  # The operator has no such limit.
        pots.append(
            Pot(peer_key(tender.peer), f"the budget of the peer {tender.peer}", limit_of(peer["budget_usd"], None))
        )
    return pots


async def spent_from(db: Database, keys: Iterable[str]) -> dict[str, Amount]:
    spent = dict.fromkeys(keys, Amount())
    for doc in await db["spending"].find({"_id": {"$in": list(spent)}}):
        spent[doc["_id"]] = Amount(round(doc["usd"], 6), doc["tokens"])
    return spent


async def room_in(db: Database, pots: Sequence[Pot]) -> Amount:
    spent = await spent_from(db, (pot.key for pot in pots))
    left = [pot.limit.minus(spent[pot.key]) for pot in pots]
    return Amount(min(each.usd for each in left), min(each.tokens for each in left))


async def room_for(db: Database, rules: Rules, tender: TenderSummary) -> Amount:
    return await room_in(db, await tender_pots(db, rules, tender))


async def reserved_now(db: Database, live: Iterable[StoredRun]) -> dict[str, Amount]:
    """Returns how much of each pot these runs and the council's running calls have reserved."""
    holds = [(run.pots, Amount(max(run.limit_usd, run.cost_usd), max(run.limit_tokens, run.tokens))) for run in live]
    for turn in await db["turns"].find({"state": "running"}, only=["pots", "limit_usd", "limit_tokens"]):
        holds.append((turn["pots"], Amount(turn["limit_usd"], turn["limit_tokens"])))
    reserved: dict[str, Amount] = {}
    for pots, held in holds:
        for key in pots:
            reserved[key] = reserved.get(key, Amount()).plus(held)
    return reserved


def allowance(
    cap: Amount,
    usual: Amount,
    pots: Sequence[Pot],
    spent: Mapping[str, Amount],
    reserved: Mapping[str, Amount],
    *,
    is_firm: bool = False,
) -> Amount | Shortfall:
    """Returns what a run may spend: its cap, or what is left. A firm cap, like a bid's price, must fit whole.

    A remnant that is less than the agent usually needs is not handed out, since it would only be wasted.
    """
    granted = list(cap)
    for pot in pots:
        left = pot.limit.minus(spent[pot.key])
        for unit, words in enumerate((_dollars, _tokens)):
            needed = cap[unit] if is_firm else min(usual[unit], cap[unit]) if spent[pot.key][unit] else 0
            name = f"{pot.label}, {words(pot.limit[unit])},"
            if cap[unit] and left[unit] <= 0:
                return Shortfall(pot, f"{name} is spent")
            if cap[unit] and left[unit] < needed:
                return Shortfall(pot, f"{name} has {words(left[unit])} left, and a run needs about {words(needed)}")
            granted[unit] = min(granted[unit], max(left[unit], 0))
    for pot in pots:
        free = pot.limit.minus(spent[pot.key]).minus(reserved.get(pot.key, Amount()))
        if any(wanted > max(available, 0) for wanted, available in zip(granted, free, strict=True)):
            return Shortfall(pot, f"other runs have reserved {pot.label}", is_only_reserved=True)
    return Amount(*granted)


def _dollars(usd: float) -> str:
    return f"${usd:.4g}" if usd < 1 else f"${usd:,.2f}"


def _tokens(tokens: float) -> str:
    return f"{tokens:,.0f} tokens"


async def charge(tx: Tx, run: StoredRun) -> Amount:
    owed = Amount(run.cost_usd, run.tokens)
    await draw(tx, run.pots, owed.minus(Amount(*run.charged)))
    return owed


async def draw(tx: Tx, pots: Sequence[str], amount: Amount) -> None:
    if any(amount):
        change = {"$inc": amount._asdict()}
        await tx.db["spending"].update_each([({"_id": key}, change) for key in (*pots, EVER)], upsert=True)
        await _alert_if_spent(tx, hall_pot(tx.rules))


async def _alert_if_spent(tx: Tx, day: Pot) -> None:
    spent = (await spent_from(tx.db, [day.key]))[day.key]
    for limit, used, words in zip(day.limit, spent, (_dollars, _tokens), strict=True):
        if used >= limit > 0:
            await alert_once(tx, day, f"Runs wait for the next UTC day, since {day.label}, {words(limit)}, is spent.")


async def alert_once(tx: Tx, pot: Pot, message: str, tender: str = "") -> None:
    """Tells the operator that a daily budget is used up. That is said again only on another day or at another limit."""
    if await tx.db["market"].insert_new(f"alerted:{pot.key}:{pot.limit.usd}:{pot.limit.tokens}", {"ts": timestamp()}):
        await inbox.alert_operator(tx, f"{message} {_how_to_raise(pot)}", tender)


def _how_to_raise(pot: Pot) -> str:
    if pot.key != day_key(today()):
        return "The agent's `agent.toml` sets that budget."
    return (
        "To go on today, raise `DAILY_BUDGET_USD` or `DAILY_BUDGET_TOKENS` in the hall's `.env`, or set it to `none`,"
        " and restart the hall. A lower budget in the charter still holds."
    )
