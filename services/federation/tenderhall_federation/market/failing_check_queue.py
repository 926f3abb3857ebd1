"""Turns on a check that fails on the base. That may be the job or a broken check, so one tender tries first."""

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_federation.storage.transaction import Tx

# A baseline is `tried` by one tender at a time, until it is `cleared` by a pass or seems `broken`.
TRIED, CLEARED, BROKEN = "tried", "cleared", "broken"

_AT_IT: Doc = {"$or": [{"status": Status.AWARDED}, {"status": Status.MINTED, "waiting": {"$in": ["", "turn"]}}]}


async def prober_ahead_of(db: Database, tender: TenderSummary) -> str:
    """Returns the tender that this one must wait for. That is never an ancestor, which may be waiting for it."""
    doc = await db["baselines"].one({"_id": tender.baseline, "state": TRIED}) if tender.baseline else None
    if doc is None or doc["tender"] in (tender.id, *tender.ancestors):
        return ""
    return doc["tender"] if await db["tenders"].one({"_id": doc["tender"], **_AT_IT}) else ""


def waiting_for(prober: str) -> str:
    return f"for {prober}, which goes first since the check fails on the base"


async def take_turn(tx: Tx, tender: TenderSummary) -> None:
    if tender.baseline:
        others = {"_id": tender.baseline, "state": TRIED, "tender": {"$nin": tender.ancestors}}
        await tx.db["baselines"].update(others, {"$set": {"tender": tender.id}})


async def try_anew(tx: Tx, tender: TenderSummary) -> None:
    """Whoever dispatches a tender knows of the failure, and wants another try."""
    if tender.baseline:
        broken = {"_id": tender.baseline, "state": BROKEN}
        await tx.db["baselines"].update(broken, {"$set": {"state": TRIED, "tender": tender.id}})
