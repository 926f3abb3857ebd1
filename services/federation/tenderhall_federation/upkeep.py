"""The hall's timer: it expires leases and awards waiting tenders. Each step is safe to run in several copies."""

import asyncio
import logging
import time
from collections import Counter
from functools import partial

from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_federation import accounts, assignment, records, results, roster, settlement
from tenderhall_federation.callers import THE_HALL
from tenderhall_federation.signals import RECHECK_SECONDS, doze
from tenderhall_federation.store import Store, Tx, past

# A burst of closes makes one round, not one each.
_SHORTEST_GAP = 0.05

log = logging.getLogger(__name__)


async def keep_up(store: Store, lease_seconds: float) -> None:
    reachable_since = time.monotonic()
    with store.signals.listening(accounts.MARKET_TOPIC) as listener:
        while True:
            try:
                # Nobody could renew while we or the database were down, so all get one lease period to do so.
                if time.monotonic() - reachable_since > lease_seconds:
                    await _take_back_runs(store)
                await _award_waiting(store)
            except Exception:
                log.exception("upkeep failed; trying again")
                reachable_since = time.monotonic()
            await asyncio.sleep(_SHORTEST_GAP)
            await doze(listener, RECHECK_SECONDS)


async def _take_back_runs(store: Store) -> None:
    expired = {"state": "running", **past("lease_until")}
    offered = list(await roster.working_offers(store.db))
    stranded = {"state": "queued", "kind": "work", "agent": {"$nin": offered}}

    async def take_back(run_id: str, tx: Tx) -> None:
        for run in await records.runs_where(tx.db, {"_id": run_id, "$or": [expired, stranded]}):
            if run.state == "running":
                await results.lose(tx, run, "its runner stopped answering")
            else:
                await settlement.withdraw(tx, run, f"no runner offers {run.agent} any more")

    for run in await records.runs_where(store.db, {"$or": [expired, stranded]}):
        await store.command(THE_HALL, partial(take_back, run.id))


async def _award_waiting(store: Store) -> None:
    docs = await store.db["tenders"].find({"status": Status.MINTED, "auto": True}, [("number", 1)])
    if not docs:
        return
    market = await assignment.survey(store.db)
    for tender in map(TenderSummary.model_validate, docs):
        earlier = await records.predecessors(store.db, tender)
        choice = assignment.choose(tender, market, earlier, Counter())
        if choice.offer or choice.reason != tender.note or _dead_end(earlier):
            await store.command(THE_HALL, partial(_reconsider, tender.id))


def _dead_end(earlier: list[TenderSummary]) -> TenderSummary | None:
    return next((before for before in earlier if before.status in (Status.FAILED, Status.CANCELLED)), None)


async def _reconsider(tender_id: str, tx: Tx) -> None:
    tender = await records.summary(tx.db, tender_id)
    if tender.status == Status.MINTED and (before := _dead_end(await records.predecessors(tx.db, tender))):
        await settlement.block(tx, tender, f"it comes after {before.id}, which is {before.status}")
    else:
        await assignment.assign(tx, tender)
