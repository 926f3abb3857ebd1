"""What the hall's timer does for the council."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_federation.council import conclusions, outcomes, sessions, teams, turns
from tenderhall_federation.storage.transaction import Tx, past

Chore = Callable[[Tx], Awaitable[None]]


async def due(db: Database) -> list[Chore]:
    running = await db["councils"].find(teams.RUNNING, only=["_id"])
    background: list[Chore] = [partial(teams.advance, session_id=doc["_id"]) for doc in running]
    return background + [outcomes.remind] * bool(await db["councils"].count(outcomes.to_remind_of()))


async def overdue(db: Database, lease_seconds: float) -> list[Chore]:
    expired, background = past("lease_until"), list[Chore]()
    if await db["turns"].count({"state": "running", "tender": "", **expired}):
        background.append(partial(turns.lose, query=expired, reason="its host stopped answering"))
    since = timestamp(datetime.now(UTC) - timedelta(seconds=lease_seconds))
    idle = {"state": "running", "has_own_models": True, "updated": {"$lt": since}}
    return background + [
        partial(_give_up, idle | {"_id": doc["_id"]}) for doc in await db["councils"].find(idle, only=["_id"])
    ]


async def _give_up(idle: Doc, tx: Tx) -> None:
    """No runner may go on with a session that was meant for other models."""
    if await tx.db["councils"].count(idle):
        sitting = await sessions.sitting(tx.db, idle["_id"])
        if all(turn.state == "queued" for turn in sitting.live):
            await tx.db["turns"].delete({"session": idle["_id"], "state": "queued"})
            await conclusions.stop(tx, idle["_id"], "failed", "the command that made its calls has gone")
