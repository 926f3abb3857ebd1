"""Verified results and spending, by UTC day."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tenderhall_base.stores.mongo import Database
from tenderhall_federation.market import budgets

_COUNTED = {"_id": "days"}


@dataclass(frozen=True)
class Day:
    date: str
    usd: float
    tries: int
    wins: int


async def book(db: Database, agent: str, ended: str, tries: int, wins: int) -> None:
    if tries or wins:
        await db["days"].update({"_id": f"{ended[:10]}:{agent}"}, {"$inc": {"tries": tries, "wins": wins}}, upsert=True)


async def count_earlier_runs(db: Database) -> None:
    """Once, for a hall that an earlier release has filled."""
    if await db["meta"].one(_COUNTED):
        return
    day = {"$concat": [{"$substrBytes": ["$ended", 0, 10]}, ":", "$agent"]}
    sums = {name: {"$sum": {"$arrayElemAt": ["$tallied", place]}} for place, name in enumerate(("tries", "wins"))}
    rows = await db["runs"].aggregate([{"$match": {"state": "ended"}}, {"$group": {"_id": day, **sums}}])
    await db["days"].update_each([({"_id": row.pop("_id")}, {"$set": row}) for row in rows], upsert=True)
    await db["meta"].insert_new(_COUNTED["_id"], {})


async def last(db: Database, count: int, agent: str = "") -> list[Day]:
    """Of one agent, or of the hall. Today is the last."""
    dates = [f"{datetime.now(UTC) - timedelta(days=back):%Y-%m-%d}" for back in reversed(range(count))]
    spent = await budgets.spent_from(db, (budgets.day_key(date, agent) for date in dates))
    keys = {"$in": [f"{date}:{agent}" for date in dates]} if agent else {"$gte": dates[0]}
    tries, wins = dict.fromkeys(dates, 0), dict.fromkeys(dates, 0)
    for doc in await db["days"].find({"_id": keys}):
        if (date := doc["_id"][:10]) in tries:
            tries[date] += doc["tries"]
            wins[date] += doc["wins"]
    return [Day(date, spent[budgets.day_key(date, agent)].usd, tries[date], wins[date]) for date in dates]
