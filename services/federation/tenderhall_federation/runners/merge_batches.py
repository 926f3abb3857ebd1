"""The batches that runners take from the merge queues. They use no run slot, and each queue has one at a time."""

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.roster import LeaseReply, Session
from tenderhall_base.wire.merges import Move, Withdrawn
from tenderhall_base.wire.runs import MAX_BATCH
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation.commands import run_results
from tenderhall_federation.market import merge_queue
from tenderhall_federation.market.lanes_and_runners import is_paused
from tenderhall_federation.runners import leases
from tenderhall_federation.state import landings, lifecycle, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx


async def is_any_waiting(db: Database) -> bool:
    return bool(await db["runs"].count({"state": "queued", "kind": "merge"}, 1))


async def next_for(db: Database, runner: str, request: Session) -> list[StoredRun]:
    present = await leases.presence(db, runner, request)
    live = await queries.runs_where(db, {"state": {"$in": ["queued", "running"]}, "kind": "merge"})
    if not live or present.get("is_draining") or await is_paused(db):
        return []
    hosts = [runner] if present.get("is_guest") else [runner, ""]
    busy = {run.queue for run in live if run.state == "running"}
    runs = {run.tender: run for run in live if run.state == "queued"}
    for name, queue in (await landings.queues(db)).items():
        if name in busy or any(map(_holds_the_queue, queue)):
            continue
        batch = await _first_batch(db, [(tender, runs[tender.id]) for tender in queue if tender.id in runs])
        if batch and batch[0].host in hosts:
            return batch
    return []


def _holds_the_queue(tender: TenderSummary) -> bool:
    """Other work lands during a resolution. Once that has outdated one, the queue waits for the next."""
    is_at_work = tender.is_resolving and (tender.status == "awarded" or tender.waiting == "turn")
    return is_at_work and landings.of(tender).resolutions > 1


async def _first_batch(db: Database, queued: list[tuple[TenderSummary, StoredRun]]) -> list[StoredRun]:
    """Returns the first merge that can start, and those behind it that have the same set-up, check and runner."""
    batch, shared = dict[str, StoredRun](), None
    for tender, run in queued:
        terms = tender.project, tender.check, run.host
        if len(batch) < MAX_BATCH and shared in (None, terms):
            before = await merge_queue.earlier(db, tender)
            if not before.stopped and all(each.id in batch for each in before.coming):
                batch[tender.id], shared = run, terms
    return list(batch.values())


async def take(tx: Tx, runner: str, request: Session, lease_seconds: float) -> LeaseReply:
    """Leases the first run of a batch. The others stay queued until its result has theirs."""
    if not (batch := await next_for(tx.db, runner, request)):
        return LeaseReply(lease=None)
    first, *others = batch
    await tx.db["market"].update({"_id": "merges"}, {"$inc": {"batches": 1}}, upsert=True)  # Two takers collide here.
    lease = await leases.grant(tx, first, runner, lease_seconds, batch={run.tender: run.id for run in others})
    lease.batch = [await queries.tender(tx.db, run.tender) for run in others]
    return LeaseReply(lease=lease)


async def allow_move(tx: Tx, run_id: str, move: Move) -> Withdrawn:
    """From a yes until the result, these tenders cannot be taken back. So none is both rejected and landed."""
    first = await run_results.held(tx.db, run_id, move)
    batch, withdrawn = {first.tender: first.id, **first.batch}, []
    tenders = [await queries.summary(tx.db, name) for name in move.tenders]
    for tender in tenders:
        run = await queries.live_run(tx.db, tender.id)
        if not (run and run.id == batch.get(tender.id) and tender.check == move.check):
            withdrawn.append(tender.id)
    for tender in [] if withdrawn else tenders:
        await lifecycle.change(tx, tender, **{"landing.is_moving": True})
    return Withdrawn(tenders=withdrawn)
