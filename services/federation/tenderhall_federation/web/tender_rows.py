"""Tenders as lists show them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation.state import landings
from tenderhall_federation.storage import pagination

_OF_A_TRIAL = {"mining": "The search for a trial's tasks", "trial": "A past fix, in a trial"}


@dataclass(frozen=True)
class Row:
    tender: TenderSummary
    cost_usd: float


@dataclass(frozen=True)
class Rows:
    rows: list[Row]
    next: str | None


async def page(db: Database, query: Doc, limit: int, cursor: str | None) -> Rows:
    docs, following = await pagination.page(db["tenders"], query, limit, cursor, key="number")
    tenders = [TenderSummary.model_validate(doc) for doc in docs]
    await landings.show_places(db, tenders)
    return Rows(await of(db, tenders), following)


async def of(db: Database, tenders: list[TenderSummary]) -> list[Row]:
    costs = await _costs(db, [tender.id for tender in tenders])
    return [Row(tender, costs.get(tender.id, 0)) for tender in tenders]


async def cost_below(db: Database, tender: TenderSummary) -> float:
    """Returns the cost of the tender's sub-tenders at any depth, which draw on its budget."""
    below = await db["tenders"].find({"ancestors": tender.id}, only=["_id"]) if tender.children else []
    return sum((await _costs(db, [doc["_id"] for doc in below])).values())


async def _costs(db: Database, tenders: list[str]) -> dict[str, float]:
    of_these = {"$match": {"tender": {"$in": tenders}}}
    summed = {"$group": {"_id": "$tender", "usd": {"$sum": "$cost_usd"}}}
    return {row["_id"]: row["usd"] for row in await db["runs"].aggregate([of_these, summed])} if tenders else {}


async def titles(db: Database, runs: Sequence[Run]) -> dict[str, str]:
    docs = await db["tenders"].find({"_id": {"$in": [run.tender for run in runs]}}, only=["title"])
    return {run.tender: _OF_A_TRIAL.get(run.kind, "") for run in runs} | {doc["_id"]: doc["title"] for doc in docs}
