"""Merges of accepted work. A runner does them, since only runners reach repositories."""

from tenderhall_base.errors import Conflict
from tenderhall_base.wire.common import HALL, Receipt
from tenderhall_base.wire.events.payloads import TenderMerged
from tenderhall_base.wire.runs import Findings, Run, RunKind
from tenderhall_base.wire.tenders import Merge, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.commands import revisions_and_steers
from tenderhall_federation.market import awards, bids, runs
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.market.order_and_deadlines import Obstacle
from tenderhall_federation.messages import board
from tenderhall_federation.state import lifecycle, queries, tender_actions
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx


async def request(tx: Tx, tender_id: str, merge: Merge) -> Receipt:
    tender = await queries.tender(tx.db, tender_id)
    tender_actions.require(tender, "merge")
    assert tender.work
    await queue_on_its_work(tx, tender, tender.work, "merge", branch=merge.into or tender.base)
    return Receipt(status="merging", id=tender.id)


async def queue_on_its_work(tx: Tx, tender: TenderSummary, work: Run, kind: RunKind, **fields: str) -> None:
    market = await survey(tx.db, tx.rules)
    # The runner that made the work is known to reach its repository.
    host = work.runner if work.runner in market.free_slots else ""
    if market.is_paused or not (host or market.at_home is not None):
        raise Conflict("the hall is paused" if market.is_paused else f"no runner is present to do the {kind}")
    await runs.queue(tx, tender.id, HALL, kind, host=host, **fields)
    await lifecycle.change(tx, tender)


async def conclude(tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings) -> None:
    """Work that no longer fits is done again on the branch as it is now. That is nobody's failure."""
    if verdict == Verdict.MERGED:
        work = (await queries.with_runs(tx.db, tender)).work
        theirs = work.commit if work else ""
        made = {"work": theirs, "is_new": findings.commit not in (theirs, findings.base)}
        await lifecycle.change(tx, tender, merged=findings.commit, note="")
        tx.emit(TenderMerged(tender=tender.id, run=run.id, branch=findings.branch, commit=findings.commit, **made))
        message = f"{tender.id} is merged: {tender.title}\n\n{findings.reason}"
        await board.announce(tx, HALL, message, tender.id, "merged")
    elif verdict in (Verdict.CONFLICT, Verdict.CHECK_FAILED):
        await _have_it_redone(tx, tender, findings)
    else:
        await lifecycle.change(tx, tender)


async def _have_it_redone(tx: Tx, tender: TenderSummary, findings: Findings) -> None:
    """Reopens the tender. If no attempt could start, it stays closed instead, and can be merged later."""
    market = await survey(tx.db, tx.rules)
    found = await bids.on_work(tx.db, tx.rules, market, tender.model_copy(update={"deadline": None}))
    if isinstance(found, Obstacle) and found.ending == "failed":
        await lifecycle.change(tx, tender, note=f"it could not be merged, nor done again, since {found.reason}")
        return
    whole, why = await queries.with_runs(tx.db, tender), f"{findings.reason}\n\n{findings.check_output}".strip()
    await awards.assign(tx, await revisions_and_steers.take_up(tx, whole, "conflict", why, base=findings.branch))
