"""Running totals of posts, tenders, outcomes and landed tenders, so that no request has to count them.

Writers would collide on a counter. So a command's last event carries its changes, and they are added up when that
event gets its number. The sums are derived data: a backup leaves them out, and a restore counts afresh.
"""

from collections import Counter

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_federation.storage.transaction import UNNUMBERED, Tx

POSTS, TENDERS, OUTCOMES, LANDED = "posts", "tenders", "outcomes", "landed"
_COUNTED_BY = {POSTS: "", TENDERS: "status", OUTCOMES: "agent"}
_NOT_ADDED_YET: list[Doc] = [{"$match": {"seq": UNNUMBERED}}, {"$unwind": "$tallies"}, {"$replaceWith": "$tallies"}]


def count(tx: Tx, what: str, by: str = "", change: int = 1) -> None:
    """Changes a total. The command must also emit an event, which carries the change."""
    tx.tallies[f"{what}:{by}"] += change


async def of(db: Database, what: str) -> Counter[str]:
    """Returns the number of tenders by status, or of outcomes by agent."""
    rows = await db["tallies"].aggregate(
        [
            wanted := {"$match": {"_id": {"$gte": f"{what}:", "$lt": f"{what};"}}},
            {"$unionWith": {"coll": "events", "pipeline": [*_NOT_ADDED_YET, wanted]}},
            {"$group": {"_id": "$_id", "n": {"$sum": "$n"}}},
            {"$sort": {"_id": 1}},
        ]
    )
    return Counter({row["_id"].partition(":")[2]: row["n"] for row in rows if row["n"]})


async def total(db: Database, what: str) -> int:
    return (await of(db, what)).total()


async def add_up(db: Database, events: list[Doc]) -> None:
    """Adds these events' changes to the totals. It must run in the transaction that numbers them."""
    sums = Counter[str]()
    for event in events:
        sums.update({change["_id"]: change["n"] for change in event.get("tallies", ())})
    await db["tallies"].update_each([({"_id": name}, {"$inc": {"n": n}}) for name, n in sums.items()], upsert=True)


async def count_afresh(db: Database) -> None:
    """Recounts every total. It must run in a transaction."""
    sums = Counter({doc["_id"]: 0 for doc in await db["tallies"].find({})})
    for what, field in _COUNTED_BY.items():
        grouping: list[Doc] = [{"$sort": {field or "_id": 1}}]  # With this sort, only the index is read.
        grouping.append({"$group": {"_id": field and f"${field}", "n": {"$sum": 1}}})
        sums.update({f"{what}:{row['_id']}": row["n"] for row in await db[what].aggregate(grouping)})
    sums[f"{LANDED}:"] = await db["tenders"].count({"counts_as_landed": True})
    for change in await db["events"].aggregate(_NOT_ADDED_YET):
        sums[change["_id"]] -= change["n"]
    await db["tallies"].update_each([({"_id": name}, {"$set": {"n": n}}) for name, n in sums.items()], upsert=True)
