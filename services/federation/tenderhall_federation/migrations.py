"""Numbered migrations of federation's data. Each runs once, at a start or after a restore, and may be interrupted."""

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_federation.state import landings, queries
from tenderhall_federation.storage import totals

_DONE = {"_id": "migrations"}


async def _001_fill_in_derived_data(db: Database) -> None:
    """The first release kept no daily results, no index of unread mail and no totals."""
    day = {"$concat": [{"$substrBytes": ["$ended", 0, 10]}, ":", "$agent"]}
    sums = {name: {"$sum": {"$arrayElemAt": ["$tallied", place]}} for place, name in enumerate(("tries", "wins"))}
    rows = await db["runs"].aggregate([{"$match": {"state": "ended"}}, {"$group": {"_id": day, **sums}}])
    await db["days"].update_each([({"_id": row.pop("_id")}, {"$max": row}) for row in rows], upsert=True)

    unread = [{"$set": {"unread_by": {"$setDifference": ["$audience", "$read_by"]}}}]
    while some := await db["mail"].find({"unread_by": {"$exists": False}}, limit=10_000, only=["_id"]):
        await db["mail"].update_all({"_id": {"$in": [doc["_id"] for doc in some]}}, unread)

    await db.transaction(totals.count_afresh)


async def _002_note_what_is_ready_to_land(db: Database) -> None:
    """A merge that had not started is in no queue, so it is dropped and its work is listed as ready."""
    await db["runs"].delete_in_batches({"state": "queued", "kind": "merge", "queue": {"$exists": False}})
    unlanded = {"status": "closed", "repo": {"$gt": ""}, "merged": {"$in": ["", None]}, "landing": None}
    for doc in await db["tenders"].find(unlanded | {"team.is_part": {"$ne": True}}, only=["_id"]):
        if landing := landings.ready(await queries.tender(db, doc["_id"])):
            await db["tenders"].update({"_id": doc["_id"]}, {"$set": {"landing": landing.model_dump()}})


async def _003_have_old_branches_tidied(db: Database) -> None:
    untidied = {"repo": {"$gt": ""}, "upkeep_at": {"$exists": False}}
    while some := await db["tenders"].find(untidied, limit=10_000, only=["_id"]):
        which = {"_id": {"$in": [doc["_id"] for doc in some]}}
        await db["tenders"].update_all(which, {"$set": {"upkeep_at": timestamp()}})


MIGRATIONS = (_001_fill_in_derived_data, _002_note_what_is_ready_to_land, _003_have_old_branches_tidied)


async def migrate(db: Database) -> None:
    done = (await db["meta"].one(_DONE) or {}).get("number", 0)
    for number, migration in enumerate(MIGRATIONS[done:], done + 1):
        await migration(db)
        await db["meta"].update(_DONE, {"$max": {"number": number}}, upsert=True)
