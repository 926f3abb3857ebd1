"""Reading tenders and runs, and the writes that start and end a run's record."""

import secrets
from typing import Literal

from tenderhall_base.errors import NotFound
from tenderhall_base.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.runs import Findings, Run, Verdict
from tenderhall_base.wire.tenders import Tender, Tenders, TenderSummary
from tenderhall_federation.paging import page
from tenderhall_federation.schema import NEW_STAMP
from tenderhall_federation.store import Tx

QUEUE_TOPIC = "queue"


class StoredRun(Run):
    account_keys: list[str] = []


def run_topic(run_id: str) -> str:
    return f"run:{run_id}"


async def summary(db: Database, tender_id: str) -> TenderSummary:
    doc = await db["tenders"].one({"_id": tender_id.upper()})
    if doc is None:
        raise NotFound(f"there is no tender {tender_id[:100]}")
    return TenderSummary.model_validate(doc)


async def with_runs(db: Database, tender: TenderSummary) -> Tender:
    runs = [Run.model_validate(doc) for doc in await db["runs"].find({"tender": tender.id}, [("stamp", 1)])]
    return Tender(**dict(tender), runs=runs, cost_usd=round(sum(run.cost_usd for run in runs), 6))


async def tender(db: Database, tender_id: str) -> Tender:
    return await with_runs(db, await summary(db, tender_id))


async def predecessors(db: Database, tender: TenderSummary) -> list[TenderSummary]:
    return [await summary(db, earlier) for earlier in tender.after]


async def listing(db: Database, status: str, limit: int, cursor: str | None) -> Tenders:
    query = {"status": status} if status else {}
    docs, following = await page(db["tenders"], query, limit, cursor, key="number")
    tenders = [TenderSummary.model_validate(doc) for doc in docs]
    return Tenders(count=await db["tenders"].count(query), tenders=tenders, next=following)


async def run(db: Database, run_id: str) -> StoredRun:
    doc = await db["runs"].one({"_id": run_id})
    if doc is None:
        raise NotFound(f"there is no run {run_id[:100]}")
    return StoredRun.model_validate(doc)


async def runs_where(db: Database, query: Doc) -> list[StoredRun]:
    return [StoredRun.model_validate(doc) for doc in await db["runs"].find(query, [("stamp", 1)])]


async def live_run(db: Database, tender_id: str) -> StoredRun | None:
    doc = await db["runs"].one({"tender": tender_id, "live": True})
    return StoredRun.model_validate(doc) if doc else None


async def queue_run(
    tx: Tx, tender_id: str, agent: str, kind: Literal["work", "check"], account_keys: list[str], given: Findings
) -> str:
    new = StoredRun(
        **dict(given),
        id=secrets.token_hex(6),
        tender=tender_id,
        agent=agent,
        kind=kind,
        state="queued",
        account_keys=account_keys,
    )
    await tx.db["runs"].insert({"_id": new.id, **new.model_dump(), "live": True, "stamp": NEW_STAMP})
    tx.notify(QUEUE_TOPIC)
    return new.id


async def end_run(tx: Tx, run: Run, verdict: Verdict, findings: Findings) -> None:
    """A run that never started leaves no record."""
    if run.state == "queued":
        await tx.db["runs"].delete({"_id": run.id})
        return
    ending = {**findings.model_dump(), "verdict": verdict, "state": "ended", "live": False, "ended": timestamp()}
    doc = await tx.db["runs"].update({"_id": run.id}, {"$set": ending})
    tx.emit("run.ended", **Run.model_validate(doc).model_dump())
    tx.notify(run_topic(run.id))
