"""The deletion of old transcripts. A run keeps its report, verdict, cost and diff."""

from datetime import UTC, datetime, timedelta
from functools import partial

from tenderhall_base.background import Background
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_federation.runners.transcripts import EXPIRED
from tenderhall_federation.state import lifecycle
from tenderhall_federation.storage.transaction import Store

_BATCH = 100
_SECONDS_BETWEEN_SWEEPS = 3_600


class Sweep:
    def __init__(self, store: Store, days: float) -> None:
        self._store, self._days = store, days
        self._place = "", ""  # it moves on past open tenders, so that they hold up nothing

    async def keep_up(self) -> None:
        await Background().repeat("deleting old transcripts", self.next_batch, _SECONDS_BETWEEN_SWEEPS)

    async def next_batch(self) -> bool:
        """Deletes one batch of old transcripts. Returns whether there may be more."""
        if not self._days or self._store.is_closed:
            return False
        runs = await self._store.db["runs"].find(self.query(), [("ended", 1), ("_id", 1)], _BATCH, ["tender", "ended"])
        for run in runs:
            await self._store.write(partial(_expire, run))
        self._place = (runs[-1]["ended"], runs[-1]["_id"]) if runs else ("", "")
        return bool(runs)

    def query(self) -> Doc:
        (ended, run_id), oldest_kept = self._place, timestamp(datetime.now(UTC) - timedelta(days=self._days))
        return {
            EXPIRED: None,
            "state": "ended",
            "ended": {"$gte": ended, "$lt": oldest_kept},
            "$nor": [{"ended": ended, "_id": {"$lte": run_id}}],
        }


async def _expire(run: Doc, db: Database) -> None:
    if not await db["tenders"].one({"_id": run["tender"], "status": {"$in": lifecycle.OPEN}}):
        await db["runs"].update({"_id": run["_id"]}, {"$set": {EXPIRED: True}})
        await db["transcripts"].delete({"run": run["_id"]})
