"""Stored outcomes, one for each closed tender."""

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import clip, timestamp
from tenderhall_base.wire.ledger import Outcome, Outcomes, OutcomeStats
from tenderhall_federation.storage import totals
from tenderhall_federation.storage.pagination import page
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx

_EVIDENCE_SHOWN = 2_000


async def record(tx: Tx, tender: str, agent: str, evidence: str, **as_imported: object) -> None:
    outcome = Outcome(tender=tender, agent=agent, evidence=clip(evidence, _EVIDENCE_SHOWN), ts=timestamp())
    await tx.db["outcomes"].insert({"_id": tender, **outcome.model_dump(), "stamp": NEW_STAMP, **as_imported})
    totals.count(tx, totals.OUTCOMES, agent)


async def withdraw(tx: Tx, tender: str) -> None:
    if doc := await tx.db["outcomes"].one({"_id": tender}):
        await tx.db["outcomes"].delete({"_id": tender})
        totals.count(tx, totals.OUTCOMES, doc["agent"], -1)


async def latest(db: Database, limit: int, cursor: str | None) -> Outcomes:
    docs, following = await page(db["outcomes"], {}, limit, cursor)
    outcomes = [Outcome.model_validate(doc) for doc in docs]
    return Outcomes(count=await totals.total(db, totals.OUTCOMES), outcomes=outcomes, next=following)


async def stats(db: Database) -> OutcomeStats:
    by_agent = await totals.of(db, totals.OUTCOMES)
    return OutcomeStats(total=by_agent.total(), by_agent=by_agent)
