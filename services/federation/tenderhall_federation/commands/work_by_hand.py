"""The commands that hand a tender's workspace to a person, and that take the result back to be judged."""

from tenderhall_base.errors import Conflict
from tenderhall_base.wire.common import HALL, Receipt
from tenderhall_base.wire.events.payloads import TenderDirected
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.commands import revisions_and_steers
from tenderhall_federation.market import continuations, runs
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.state import lifecycle, queries, tender_actions
from tenderhall_federation.storage.transaction import Tx


async def attach(tx: Tx, tender_id: str) -> Receipt:
    """Suspends a running agent, and has its runner make the workspace ready. No budget is needed for that."""
    tender = await queries.tender(tx.db, tender_id)
    tender_actions.require(tender, "attach")
    if run := await queries.live_run(tx.db, tender.id):
        await continuations.suspend(tx, run, "the operator took it over")
    tender = await queries.tender(tx.db, tender.id)
    reopened = await revisions_and_steers.take_up(tx, tender, "attach", "the operator took it over")
    link = reopened.continuation
    assert link
    tx.emit(TenderDirected(type="tender.attached", tender=tender.id, run=link.run))
    await runs.queue(tx, tender.id, HALL, "attach", host=await _host(tx, reopened), continuation=link)
    await lifecycle.move(tx, reopened, "blocked", note="its workspace is being made ready for you", waiting="person")
    return Receipt(status="attaching", id=tender.id)


async def conclude(tx: Tx, tender: TenderSummary, run: Run, verdict: Verdict, findings: Findings) -> None:
    if verdict != Verdict.HANDED_ON:
        await lifecycle.change(tx, tender, waiting="", note=f"its workspace could not be made ready: {findings.reason}")
        return
    assert run.continuation
    link = continuations.from_run(run, "suspension") | {"agent": run.continuation.agent}
    note = f"its workspace is yours, in {findings.workspace} on {run.runner}"
    await lifecycle.change(tx, tender, continuation=link, note=note)


async def hand_back(tx: Tx, tender_id: str) -> Receipt:
    """The result is checked like any work that is handed in. It is no try of the agent's, so it enters no record."""
    tender = await queries.tender(tx.db, tender_id)
    tender_actions.require(tender, "hand_back")
    link = tender.continuation
    assert link
    await runs.queue(tx, tender.id, link.agent, "check", host=await _host(tx, tender), continuation=link)
    await lifecycle.move(tx, await lifecycle.move(tx, tender, "reopened"), "claimed", claimed_by=link.agent)
    return Receipt(status="checking", id=tender.id)


async def _host(tx: Tx, tender: TenderSummary) -> str:
    market, link = await survey(tx.db, tx.rules), tender.continuation
    assert link
    if market.is_paused:
        raise Conflict("the hall is paused; `tenderhall resume` ends that")
    if link.runner in market.free_slots:
        return link.runner
    if link.cause == "suspension" or market.at_home is None:
        raise Conflict(f"the work of {tender.id} needs the runner {link.runner or 'of the hall'}, which is not present")
    return ""
