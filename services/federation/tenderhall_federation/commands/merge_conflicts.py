"""Work that no longer fits its branch. Its agent gets one run to resolve that, which is nobody's failure."""

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import LOSSES, Verdict
from tenderhall_federation.commands import closing_and_retries, reviews, revisions_and_steers
from tenderhall_federation.market import awards, bids, continuations, merge_queue, runs
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.market.order_and_deadlines import Obstacle
from tenderhall_federation.state import landings, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx

# A branch that keeps outdating a resolution must not spend money without end.
_MOST_UNASKED = 3
_PASSING_WAITS = ("turn", "pause", "baseline", "approval", "quota")


async def note(tx: Tx, tender: TenderSummary, findings: Findings) -> None:
    landing = landings.of(tender)
    work = await queries.run(tx.db, landing.work)
    is_unasked = landing.resolutions < _MOST_UNASKED and await merge_queue.lands_by_itself(tx.db, tender)
    terms = {"resolve": landing.resolve or is_unasked, "estimate_usd": round(work.cost_usd + work.carried[0], 6)}
    await landings.change(tx, tender, "conflict", reason=findings.reason, **terms)


async def whose_turn(db: Database, queue: list[TenderSummary]) -> TenderSummary | None:
    """Each landing may outdate a resolution. So they are made one at a time, after the work that was queued before."""
    first = next((each for each in queue if landings.of(each).state == "conflict" and landings.of(each).resolve), None)
    if first is None:
        return None
    for other in queue:
        landing = landings.of(other)
        if other.is_resolving and not other.settled:
            return None
        is_ahead = landing.state == "queued" and (landing.resolutions or landing.since <= landings.of(first).since)
        if is_ahead and not any(await merge_queue.earlier(db, other)):
            return None
    return first


async def resolve_next(tx: Tx, queue: str) -> None:
    """Reopens the tender whose turn it is. If its agent cannot start, it stays closed and says why."""
    if not (found := await whose_turn(tx.db, (await landings.queues(tx.db)).get(queue, []))):
        return
    tender, landing = await queries.with_runs(tx.db, found), landings.of(found)
    assert tender.work
    link = continuations.from_run(tender.work, "conflict")
    reopened = TenderSummary.model_validate(dict(found) | {"deadline": None, "continuation": link})
    entrants = await bids.on_work(tx.db, tx.rules, await survey(tx.db, tx.rules), reopened)
    if isinstance(entrants, Obstacle) and entrants.waiting not in _PASSING_WAITS:
        reason = f"{landing.reason} No run could start to resolve that: {entrants.note}."
        await landings.change(tx, found, "conflict", reason=reason, resolve=False)
        return
    merge = next(run for run in reversed(tender.runs) if run.kind == "merge")
    text = f"{merge.reason}\n\n{merge.check_output}".strip()
    tender.merged = ""  # It may have landed in another branch, but not in this one.
    taken_up = await revisions_and_steers.take_up(tx, tender, "conflict", text, base=landing.branch)
    taken_up.landing, counted = landing, {"resolve": False, "resolutions": landing.resolutions + 1}
    await awards.assign(tx, await landings.change(tx, taken_up, "resolving", reason=landing.reason, **counted))


def has_failed(tender: TenderSummary, verdict: Verdict) -> bool:
    """A gate's prohibition is the agent's own doing, whatever the run was for."""
    return tender.is_resolving and verdict in LOSSES and verdict != Verdict.PROHIBITED


async def conclude(tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings) -> None:
    """Takes a resolution that passes its check. The review of the work still holds if only conflicts were resolved."""
    work = await queries.run(tx.db, landings.of(tender).work)
    if work.agent == run.agent:  # The two runs are one try in the agent's record.
        spent = (work.carried[0] + work.cost_usd, work.carried[1] + work.tokens)
        await runs.revise(tx, work.id, {"$set": {"lane": ""}})
        place = work.model_dump(include={"lane", "project", "is_retry"})
        await runs.revise(tx, run.id, {"$set": {**place, "carried": spent}})
    evidence = closing_and_retries.evidence_of(findings)
    if verdict == Verdict.PASSED:
        await closing_and_retries.close(tx, tender, evidence, run.id)
    elif work.verdict == Verdict.ACCEPTED and findings.only_resolves and not (findings.hold or findings.unstored):
        reason = f"The review of attempt {work.attempt} holds, since this only resolves its conflicts."
        await reviews.judge_work(tx, tender, Verdict.ACCEPTED, HALL, reason)
        await closing_and_retries.close(tx, tender, evidence, run.id)
    else:
        await reviews.submit_run(tx, tender, findings, run.id)
