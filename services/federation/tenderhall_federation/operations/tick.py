"""The hall's timer: it expires what is overdue, and awards waiting tenders in order of priority.

Each step is safe to run in several copies.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Coroutine, Iterator
from functools import partial
from typing import Any

from pymongo.errors import ConnectionFailure

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_federation.commands import mail_requests, merge_conflicts, merge_results, plans, reviews
from tenderhall_federation.council import tick as council
from tenderhall_federation.governance.charter import CharterFile
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import awards, bids, continuations, merge_queue, runs
from tenderhall_federation.market.award_queue import IN_ORDER, AwardQueue
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.market.order_and_deadlines import MAY_EXPIRE, Obstacle
from tenderhall_federation.operations.sleep_watch import SleepWatch
from tenderhall_federation.runners import leases
from tenderhall_federation.state import approvals, landings, lifecycle, queries
from tenderhall_federation.storage import event_log
from tenderhall_federation.storage.caller_permissions import THE_HALL
from tenderhall_federation.storage.long_poll import PULSE_SECONDS
from tenderhall_federation.storage.transaction import Store, Tx, Work
from tenderhall_federation.trials import next_step, stored

# A burst of closes makes one round, not one each. The gap grows while rounds follow each other.
_SHORTEST_GAP, _LONGEST_GAP = 0.05, 0.8

log = logging.getLogger(__name__)


def duties(store: Store, charter: CharterFile, lease_seconds: float) -> list[Coroutine[Any, Any, None]]:
    watch = SleepWatch(lease_seconds)
    rounds = _keep_going(store, charter, watch, lease_seconds)
    return [watch.keep_looking(), _watch(charter), _keep_up(store, charter), rounds]


async def _watch(charter: CharterFile) -> None:
    while True:
        await asyncio.sleep(PULSE_SECONDS)
        with contextlib.suppress(ConnectionFailure), _isolated():  # The rounds log an outage.
            await charter.look()


async def _keep_up(store: Store, charter: CharterFile) -> None:
    async for _ in store.signals.pulses():
        with contextlib.suppress(ConnectionFailure), _isolated():  # The rounds log an outage.
            if not store.is_closed:
                await charter.follow_other_copies()
                await event_log.number(store)  # With no reader, totals would grow slow.


async def _keep_going(store: Store, charter: CharterFile, watch: SleepWatch, lease_seconds: float) -> None:
    queue, rested, gap = AwardQueue(), 0.0, _SHORTEST_GAP
    async for _ in store.signals.pulses(parked_accounts.MARKET_TOPIC):
        if store.is_closed:
            continue
        gap = min(2 * gap, _LONGEST_GAP) if time.monotonic() - rested < gap / 2 else _SHORTEST_GAP
        try:
            await charter.refresh()
            overdue = [*await overdue_runs(store), *await council.overdue(store.db, lease_seconds)]
            # Nobody could renew while we slept or the database was down, so all get one lease period to do so.
            for work in overdue if watch.has_settled() else []:
                await _command(store, work)
            await one_round(store, queue)
        except Exception:
            log.exception("the hall's timer failed; trying again")
            watch.note_a_gap()
        await asyncio.sleep(gap)
        rested = time.monotonic()


@contextlib.contextmanager
def _isolated() -> Iterator[None]:
    """One tender that cannot be handled must not hold up those behind it."""
    try:
        yield
    except ConnectionFailure:
        raise
    except Exception:
        log.exception("the hall's timer passed over an item")


async def _command(store: Store, work: Work[None]) -> None:
    with _isolated():
        await store.command(THE_HALL, work)


async def one_round(store: Store, queue: AwardQueue) -> None:
    for doc in await store.db["tenders"].find(_overdue()):
        await _command(store, partial(_expire, doc["_id"]))
    if await store.db["approvals"].one(approvals.overdue()):
        await _command(store, approvals.expire)
    for doc in await store.db["mail"].find(mail_requests.overdue(store.rules.request_seconds), [("ts", 1)], 100):
        await _command(store, partial(mail_requests.escalate, mail_id=doc["_id"]))
    for doc in await store.db["tenders"].find({"status": Status.REVIEW, "reviewing": True}, IN_ORDER):
        await _command(store, partial(_seek_review, doc["_id"]))
    for work in await council.due(store.db):
        await _command(store, work)
    for goal in await plans.outdated(store.db):
        await _command(store, partial(plans.keep_up, goal_id=goal))
    await _tend_merge_queues(store)
    await _award_waiting(store, await queue.to_look_at(store.db))
    await _advance_trials(store)


async def _advance_trials(store: Store) -> None:
    """This comes after the awards, so that a trial gets only the slots that no tender wants."""
    for trial in await stored.live(store.db):
        with _isolated():
            while await next_step.is_due(store.db, store.rules, trial.id):
                await store.command(THE_HALL, partial(next_step.take, trial_id=trial.id))


async def _tend_merge_queues(store: Store) -> None:
    for name, queue in (await landings.queues(store.db)).items():
        for tender in queue:
            if landings.of(tender).state == "queued" and (await merge_queue.earlier(store.db, tender)).stopped:
                await _command(store, partial(merge_results.stop_behind_its_predecessor, tender_id=tender.id))
        if await merge_conflicts.whose_turn(store.db, queue):
            await _command(store, partial(merge_conflicts.resolve_next, queue=name))


async def overdue_runs(store: Store) -> list[Work[None]]:
    async def take_back(run_id: str, tx: Tx) -> None:
        for run in await queries.runs_where(tx.db, {"_id": run_id, **await leases.overdue(tx.db)}):
            await leases.take_back(tx, run)

    return [partial(take_back, run.id) for run in await queries.runs_where(store.db, await leases.overdue(store.db))]


def _overdue() -> Doc:
    return {**MAY_EXPIRE, "due": {"$lte": timestamp()}}


async def _expire(tender_id: str, tx: Tx) -> None:
    if doc := await tx.db["tenders"].one({"_id": tender_id, **_overdue()}):
        if (run := await queries.live_run(tx.db, tender_id)) and run.kind == "work":
            await continuations.suspend(tx, run, "the tender's deadline passed")
        await runs.stop(tx, tender_id, "the tender's deadline passed")
        await lifecycle.fail(tx, TenderSummary.model_validate(doc), "its deadline has passed")


async def _seek_review(tender_id: str, tx: Tx) -> None:
    await reviews.assign(tx, await queries.summary(tx.db, tender_id))


async def _award_waiting(store: Store, docs: list[Doc]) -> None:
    market = None
    for doc in docs:
        market = market or await survey(store.db, store.rules)
        is_full = market.offers and not (market.has_a_free_slot or market.is_paused)
        if is_full and doc["waiting"] == "turn" and not doc["bids"]:
            continue
        with _isolated():
            tender = TenderSummary.model_validate(doc)
            found = await bids.on_work(store.db, store.rules, market, tender)
            if not isinstance(found, Obstacle) or found.note != tender.note or found.ending:
                await store.command(THE_HALL, partial(_reconsider, tender.id))
                market = None


async def _reconsider(tender_id: str, tx: Tx) -> None:
    await awards.assign(tx, await queries.summary(tx.db, tender_id), is_next=True)
