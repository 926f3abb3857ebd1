"""One outcome for each closed tender."""

from tenderhall_base.mongo import Database
from tenderhall_base.text import clip, timestamp
from tenderhall_base.wire.ledger import Outcome, Outcomes, OutcomeStats
from tenderhall_federation.paging import page
from tenderhall_federation.schema import NEW_STAMP
from tenderhall_federation.store import Tx

EVIDENCE_SHOWN = 2_000


async def record(tx: Tx, tender: str, agent: str, evidence: str) -> None:
    outcome = Outcome(tender=tender, agent=agent, evidence=clip(evidence, EVIDENCE_SHOWN), ts=timestamp())
    await tx.db["outcomes"].insert({"_id": tender, **outcome.model_dump(), "stamp": NEW_STAMP})


async def withdraw(tx: Tx, tender: str) -> None:
    await tx.db["outcomes"].delete({"_id": tender})


async def latest(db: Database, limit: int, cursor: str | None) -> Outcomes:
    docs, following = await page(db["outcomes"], {}, limit, cursor)
    outcomes = [Outcome.model_validate(doc) for doc in docs]
    return Outcomes(count=await db["outcomes"].count({}), outcomes=outcomes, next=following)


async def stats(db: Database) -> OutcomeStats:
    groups = await db["outcomes"].aggregate([{"$sort": {"agent": 1}}, {"$group": {"_id": "$agent", "n": {"$sum": 1}}}])
    by_agent = {group["_id"]: group["n"] for group in groups}
    return OutcomeStats(total=sum(by_agent.values()), by_agent=by_agent)
