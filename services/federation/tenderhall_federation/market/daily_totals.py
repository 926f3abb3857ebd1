"""Verified results and spending, by UTC day."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tenderhall_base.stores.mongo import Database
from tenderhall_federation.market import budgets


@dataclass(frozen=True)
class Day:
    date: str
    usd: float
    tries: int
    wins: int


async def book(db: Database, agent: str, ended: str, tries: int, wins: int) -> None:
    if tries or wins:
        await db["days"].update({"_id": f"{ended[:10]}:{agent}"}, {"$inc": {"tries": tries, "wins": wins}}, upsert=True)


async def last(db: Database, count: int, agent: str = "") -> list[Day]:
    """Returns the last `count` days of one agent or of the hall, ending with today."""
    dates = [f"{datetime.now(UTC) - timedelta(days=back):%Y-%m-%d}" for back in reversed(range(count))]
    spent = await budgets.spent_from(db, (budgets.day_key(date, agent) for date in dates))
    keys = {"$in": [f"{date}:{agent}" for date in dates]} if agent else {"$gte": dates[0]}
    tries, wins = dict.fromkeys(dates, 0), dict.fromkeys(dates, 0)
    for doc in await db["days"].find({"_id": keys}):
        if (date := doc["_id"][:10]) in tries:
            tries[date] += doc["tries"]
            wins[date] += doc["wins"]
    return [Day(date, spent[budgets.day_key(date, agent)].usd, tries[date], wins[date]) for date in dates]
