"""Telling federation which memories a run taught, for provenance. It gets their ids, and never their text."""

import httpx

from tenderhall_base.calls import call
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.events import Learned, LearnedMemory
from tenderhall_memory_core.kinds import id_of
from tenderhall_memory_core.postgres import Postgres


async def report_next(postgres: Postgres, federation: httpx.AsyncClient) -> bool:
    """Returns whether a run was due."""
    async with postgres.read() as db:
        if (run := await db.row("runs.next_unreported")) is None:
            return False
        rows = await db.rows("runs.taught", run=run["id"])
    memories = [LearnedMemory(id=id_of(row["id"]), kind=row["kind"], is_new=row["is_new"]) for row in rows]
    learned = Learned(run=run["id"], tender=run["tender"], agent=run["agent"], memories=memories)
    await call(federation, "/memory/learned", Done, learned)
    async with postgres.write() as db:
        await db.rows("runs.reported", id=run["id"], unreported=run["unreported"])
    return True
