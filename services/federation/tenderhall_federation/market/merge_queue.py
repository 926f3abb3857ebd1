"""The way into a merge queue, and the order in it. Each queued tender has a queued run, which gets its result."""

from typing import Any, NamedTuple

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.identity import roster
from tenderhall_federation.market import runs
from tenderhall_federation.state import goals, landings, lifecycle, projects, pull_requests, queries
from tenderhall_federation.storage.transaction import Tx


class Earlier(NamedTuple):
    """The tenders that must land before a queued one."""

    coming: list[TenderSummary]
    stopped: list[TenderSummary]  # These will not land until a person acts.


async def enter(tx: Tx, tender: TenderSummary, **changes: Any) -> TenderSummary:
    """Queues a closed tender's work. One that comes back keeps its turn, so that nothing is starved."""
    turn = landings.of(tender).turn or await tx.next_number("landings")
    queued = await landings.change(tx, tender, "queued", **{"turn": turn} | changes)
    # The runner that made the work is known to reach its repository. But a merge has a check, which must be believed.
    work = await queries.run(tx.db, landings.of(queued).work)
    maker = "" if await projects.doubts(tx.db, tender, work) else work.runner
    host = maker if await tx.db["runners"].count({"_id": maker, **roster.RUNNERS_TAKING_WORK}) else ""
    place = {"host": host, "branch": landings.of(queued).branch, "queue": landings.queue_of(queued)}
    await runs.queue(tx, tender.id, HALL, "merge", **place)
    return queued


async def bring_back_those_behind(tx: Tx, name: str) -> None:
    for doc in await tx.db["tenders"].find({"landing.state": "stuck", "landing.behind": name}, landings.IN_TURN):
        if not await queries.live_run(tx.db, doc["_id"]):
            await enter(tx, TenderSummary.model_validate(doc))
            await bring_back_those_behind(tx, doc["_id"])


async def take_in_closed(tx: Tx, summary: TenderSummary) -> None:
    """Notes that a tender's work is ready to land, and queues it if that has been asked for already."""
    tender = await queries.with_runs(tx.db, summary)
    if tender.landing and tender.landing.state == "conflict":  # Its resolution failed, and its accepted work is back.
        return
    if tender.merged:  # A revert of its work has been undone.
        return
    landing = landings.ready(tender)
    if landing and tender.is_resolving:
        await enter(tx, tender, work=landing.work)
        return
    if landing and tender.peer:  # The work is the peer's, and lands here only if the operator asks for that.
        landing.state = "skipped"
    closed = await lifecycle.change(tx, tender, landing=landing and landing.model_dump())
    if landing and await pull_requests.take_in(tx, tender.id):
        return
    # A reviewer agent's word is no proof, and an agent must not land work by posting a sub-tender.
    is_vouched_for = tender.work and (tender.work.verdict == Verdict.PASSED or tx.caller.is_operator)
    is_the_operators = not (goals.is_a_sub_tender(tender) or tender.peer)
    if landing and is_vouched_for and is_the_operators and await lands_by_itself(tx.db, tender):
        await enter(tx, closed)


async def lands_by_itself(db: Database, tender: TenderSummary) -> bool:
    project = await projects.find(db, tender.project)
    return bool(project and project.auto_merge)


async def unlanded_before(db: Database, tender: TenderSummary, branch: str) -> list[TenderSummary]:
    """Returns the tenders that this one comes after, as far as the branch still lacks their work."""
    found = []
    for before in await queries.predecessors(db, tender):
        is_left_out = before.status == Status.CLOSED and (not before.landing or before.landing.state == "skipped")
        if before.repo != tender.repo or is_left_out:
            continue
        landed = {"tender": before.id, "verdict": Verdict.MERGED, **({"branch": branch} if branch else {})}
        has_more = before.landing and not before.merged  # It has been revised since.
        if has_more or not await db["runs"].count(landed, 1):
            found.append(before)
    return found


async def earlier(db: Database, tender: TenderSummary) -> Earlier:
    found, branch = Earlier([], []), landings.of(tender).branch
    for before in await unlanded_before(db, tender, branch):
        is_coming = landings.is_under_way(before) and landings.of(before).branch == branch
        (found.coming if is_coming else found.stopped).append(before)
    return found
