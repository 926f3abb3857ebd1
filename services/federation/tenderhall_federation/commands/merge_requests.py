"""The operator's requests to land work, and the list of work that has not landed."""

from tenderhall_base.errors import Conflict, Forbidden
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.merges import LandingState, Merge, Merges
from tenderhall_base.wire.tenders import MergeQueue, Status, TenderSummary
from tenderhall_federation.market import merge_queue, runs
from tenderhall_federation.market.lanes_and_runners import is_paused, survey
from tenderhall_federation.state import landings, projects, pull_requests, queries, tender_actions, versions
from tenderhall_federation.storage.transaction import Tx


async def unlanded(db: Database, project: str = "") -> MergeQueue:
    own = {"project": (await projects.read(db, project)).name} if project else {}
    docs = await db["tenders"].find({"landing.state": {"$in": landings.UNLANDED}, **own}, landings.IN_TURN)
    tenders = sorted(map(TenderSummary.model_validate, docs), key=lambda tender: not landings.of(tender).turn)
    await landings.show_places(db, tenders)
    return MergeQueue(tenders=tenders)


async def request_one(tx: Tx, tender_id: str, merge: Merge) -> Receipt:
    queued = await request(tx, Merges(tenders=[tender_id], **merge.model_dump()))
    return Receipt(status="merging", id=queued.tenders[-1].id)


async def request(tx: Tx, merges: Merges) -> MergeQueue:
    """Queues all of the tenders or none. The reply also has the earlier tenders that they bring along."""
    await versions.require_tenders(tx.db, merges.seen)
    names = merges.tenders
    if merges.all:
        busy = {run.tender for run in await queries.runs_where(tx.db, {"live": True, "kind": "recheck"})}
        waiting = (await unlanded(tx.db, merges.project)).tenders
        able = [each for each in waiting if each.status == Status.CLOSED or landings.is_under_way(each)]
        names = [each.id for each in able if each.id not in busy]
    market, queued = await survey(tx.db, tx.rules), dict[str, TenderSummary]()
    for name in names:
        await _queue(tx, name.upper(), merges, merges.into, queued)
    if queued and market.is_paused:
        raise Conflict("the hall is paused")
    is_the_halls = {"tender": {"$in": list(queued)}, "state": "queued", "host": ""}
    if queued and market.at_home is None and (not market.free_slots or await tx.db["runs"].count(is_the_halls, 1)):
        raise Conflict("no runner is present to do the merge; `tenderhall up` starts the hall's own")
    await landings.show_places(tx.db, queued.values())
    return MergeQueue(tenders=list(queued.values()))


async def withdraw(tx: Tx, tender: TenderSummary) -> Receipt:
    """Takes a closed tender out of its queue, and leaves it closed."""
    if not tx.caller.is_operator:
        raise Forbidden("only the operator may take work out of the merge queue")
    await _take_out(tx, tender, "ready")
    return Receipt(status="withdrawn", id=tender.id)


async def skip(tx: Tx, tender_id: str) -> Receipt:
    """Leaves closed work unmerged, with no blame for its agent. It lands only if a merge names it."""
    tender = await queries.tender(tx.db, tender_id)
    tender_actions.require(tender, "skip")
    await leave_unmerged(tx, tender, f"{tender.id} was skipped.")
    return Receipt(status="skipped", id=tender.id)


async def leave_unmerged(tx: Tx, tender: TenderSummary, reason: str) -> None:
    await pull_requests.withdraw(tx, tender, reason)
    await _take_out(tx, tender, "skipped")
    await merge_queue.bring_back_those_behind(tx, tender.id)


async def propose(tx: Tx, tender_id: str) -> Receipt:
    """Has the work land through a pull request."""
    tender = await pull_requests.without_an_outlived_one(tx, await queries.tender(tx.db, tender_id))
    tender_actions.require(tender, "pr")
    if await is_paused(tx.db):
        raise Conflict("the hall is paused")
    await pull_requests.request(tx, tender)
    return Receipt(status="proposing", id=tender.id)


async def _take_out(tx: Tx, tender: TenderSummary, state: LandingState) -> None:
    await runs.stop(tx, tender.id, "its merge was cancelled")
    await landings.change(tx, tender, "landed" if tender.merged else state, resolve=False, branch=tender.base)


async def _queue(tx: Tx, name: str, merges: Merges, into: str, queued: dict[str, TenderSummary]) -> None:
    if name in queued:
        return
    tender = await queries.tender(tx.db, name)
    if not (is_in := landings.is_under_way(tender)):
        tender_actions.require(tender, "merge")
        await pull_requests.withdraw(tx, tender, f"{name} lands through the hall's merge queue.")
        tender.landing = tender.landing or landings.ready(tender)
    landing = landings.of(tender)
    branch = into or (tender.base if landing.state == "landed" else landing.branch)
    if not branch and (project := await projects.find(tx.db, tender.project)):  # A stored tender may have no base.
        branch = projects.base_of(project)
    if is_in and landing.branch not in ("", branch):
        raise Conflict(f"{name} is on its way into {landing.branch} already")
    for before in await merge_queue.unlanded_before(tx.db, tender, branch):
        is_elsewhere = landings.is_under_way(before) and landings.of(before).branch != branch
        if before.status == Status.CLOSED and not is_elsewhere:
            await _queue(tx, before.id, merges, branch, queued)
    if not is_in:
        turn = await tx.next_number("landings")
        queued[name] = await merge_queue.enter(tx, tender, branch=branch, resolve=merges.resolve, turn=turn)
    elif merges.resolve and landing.state == "queued":
        queued[name] = await landings.change(tx, tender, "queued", resolve=True, is_moving=landing.is_moving)
    else:
        queued[name] = await queries.summary(tx.db, name)
