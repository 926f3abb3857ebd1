"""The work that the hall's timer does for the council."""

from functools import partial

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp_in
from tenderhall_federation.council import check_ins_and_outcomes, conclusions, sessions, teams, turns
from tenderhall_federation.storage.transaction import Tx, Work, past


async def due(db: Database) -> list[Work[None]]:
    running = await db["councils"].find(teams.RUNNING, only=["_id"])
    work: list[Work[None]] = [partial(teams.advance, session_id=doc["_id"]) for doc in running]
    if await db["councils"].count(check_ins_and_outcomes.to_remind_of()):
        work.append(check_ins_and_outcomes.remind)
    return work


async def overdue(db: Database, lease_seconds: float) -> list[Work[None]]:
    work: list[Work[None]] = []
    expired = past("lease_until")
    if await db["turns"].count({"state": "running", "tender": "", **expired}):
        work.append(partial(turns.lose, query=expired, reason="its host stopped answering"))
    since = timestamp_in(-lease_seconds)
    idle = {"state": "running", "has_own_models": True, "updated": {"$lt": since}}
    for doc in await db["councils"].find(idle, only=["_id"]):
        work.append(partial(_give_up, idle | {"_id": doc["_id"]}))
    return work


async def _give_up(idle: Doc, tx: Tx) -> None:
    """No runner may go on with a session that was meant for other models."""
    if await tx.db["councils"].count(idle):
        sitting = await sessions.sitting(tx.db, idle["_id"])
        if all(turn.state == "queued" for turn in sitting.live):
            await tx.db["turns"].delete({"session": idle["_id"], "state": "queued"})
            await conclusions.stop(tx, idle["_id"], "failed", "the command that made its calls has gone")
