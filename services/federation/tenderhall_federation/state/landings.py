"""The stored merge queues. A queue is the tenders of one repository whose `landing` names one branch."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tenderhall_base import repository_addresses
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.events.payloads import TenderQueued
from tenderhall_base.wire.merges import IN_THE_QUEUE, Landing, LandingState
from tenderhall_base.wire.tenders import Tender, TenderSummary
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.state import lifecycle
from tenderhall_federation.storage import totals
from tenderhall_federation.storage.transaction import Tx

TOPIC = "merges"
UNLANDED: list[LandingState] = [*IN_THE_QUEUE, "stuck", "ready"]
# These wait for the operator.
WAITING: list[Doc] = [
    {"landing.state": "conflict", "landing.resolve": False},
    {"landing.state": "stuck"},
    {"landing.state": "ready"},
]
IN_TURN = [("landing.turn", 1), ("number", 1)]


def of(tender: TenderSummary) -> Landing:
    assert tender.landing
    return tender.landing


def ready(tender: Tender) -> Landing | None:
    """Returns the landing that a closed tender starts with, or None if it has no commit."""
    if not (tender.work and tender.work.commit):
        return None
    return Landing(state="ready", branch=tender.base, work=tender.work.id, since=timestamp())


def queue_of(tender: TenderSummary) -> str:
    return f"{of(tender).branch} {repository_addresses.location(tender.repo)}"


async def queues(db: Database) -> dict[str, list[TenderSummary]]:
    """Returns each queue that is not empty, in the order of its turns."""
    found: dict[str, list[TenderSummary]] = {}
    for doc in await db["tenders"].find({"landing.state": {"$in": IN_THE_QUEUE}}, IN_TURN):
        tender = TenderSummary.model_validate(doc)
        found.setdefault(queue_of(tender), []).append(tender)
    return found


def is_under_way(tender: TenderSummary) -> bool:
    return tender.landing is not None and (tender.landing.goes_on or (tender.is_resolving and not tender.settled))


async def show_places(db: Database, tenders: Iterable[TenderSummary]) -> None:
    """Fills in `place` and `batch`. They are not stored, since each landing would have to rewrite the whole queue."""
    if not (wanted := {tender.id: of(tender) for tender in tenders if is_under_way(tender)}):
        return
    running = await db["runs"].find({"state": "running", "kind": "merge"}, only=["tender", "batch"])
    batches = {name: run["_id"] for run in running for name in (run["tender"], *run.get("batch", {}))}
    counts = Counter[str]()
    for queue, members in (await queues(db)).items():
        for member in filter(is_under_way, members):
            counts[queue] += 1
            if landing := wanted.get(member.id):
                landing.place, landing.batch = counts[queue], batches.get(member.id, "")


async def change(tx: Tx, tender: TenderSummary, state: LandingState, **changes: Any) -> TenderSummary:
    afresh = {"state": state, "since": timestamp(), "reason": "", "behind": "", "is_moving": False}
    landing = of(tender).model_copy(update=afresh | changes)
    if state != "landed":  # `tender.merged` tells of that.
        tx.emit(TenderQueued(tender=tender.id, state=state, branch=landing.branch, reason=landing.reason))
    tx.notify(TOPIC, MARKET_TOPIC)
    return await lifecycle.change(tx, tender, landing=landing.model_dump(exclude={"place", "batch"}))


async def count(tx: Tx, tender_id: str, *, is_landed: bool) -> None:
    """Keeps the total of landed tenders. The mark makes one count once, even if it is revised and lands again."""
    unmarked = {"_id": tender_id, "counts_as_landed": {"$ne": True} if is_landed else True}
    if await tx.db["tenders"].update(unmarked, {"$set": {"counts_as_landed": is_landed}}):
        totals.count(tx, totals.LANDED, change=1 if is_landed else -1)
