"""Taking in the result of a run, and acting on its verdict."""

from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.mongo import Database
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.runs import Fault, Findings, Holder, RunResult, Verdict
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation import accounts, inbox, records, settlement
from tenderhall_federation.lifecycle import move
from tenderhall_federation.records import StoredRun
from tenderhall_federation.store import Tx

# Work that keeps killing its runner must not be paid for without end.
MAX_LOST_IN_A_ROW = 3

_NOT_A_RUNNERS_CALL = (Verdict.ACCEPTED, Verdict.REJECTED, Verdict.CANCELLED)


async def owned(db: Database, run_id: str, holder: Holder) -> StoredRun:
    run = await records.run(db, run_id)
    if (run.runner, run.attempt) != (holder.runner, holder.attempt) or run.state == "queued":
        raise Conflict(f"run {run_id} is not attempt {holder.attempt} on runner {holder.runner}")
    return run


async def held(db: Database, run_id: str, holder: Holder) -> StoredRun:
    run = await owned(db, run_id, holder)
    if run.state == "ended":
        raise Conflict(f"run {run_id} has already ended as {run.verdict}")
    return run


async def finish(tx: Tx, run_id: str, result: RunResult) -> Receipt:
    run = await held(tx.db, run_id, result)
    tender = await records.summary(tx.db, run.tender)
    verdict, findings = result.verdict, result.findings
    if verdict in _NOT_A_RUNNERS_CALL or (verdict == Verdict.PASSED and not tender.check):
        raise Invalid(f"a runner cannot give the verdict {verdict} on {tender.id}")
    if (verdict == Verdict.PARKED) != (result.fault is not None and run.kind == "work"):
        raise Invalid("an agent's run has a fault exactly when its verdict is parked")

    await records.end_run(tx, run, verdict, findings)
    if run.account_keys and verdict not in (Verdict.PARKED, Verdict.LOST, Verdict.ERROR):
        await accounts.confirm_working(tx, run.account_keys, run.started)
    if findings.denials and verdict != Verdict.PASSED:
        await _report_denials(tx, run, findings)

    match verdict:
        case Verdict.PASSED:
            await settlement.close(tx, tender, settlement.evidence_of(findings), run.id)
        case Verdict.REVIEW:
            await move(tx, tender, "submitted", run.id, evidence=settlement.evidence_of(findings))
        case Verdict.BLOCKED | Verdict.ERROR:
            await settlement.block(tx, tender, findings.reason, run.id)
        case Verdict.PARKED if result.fault:
            await _park(tx, tender, run, result.fault)
        case Verdict.LOST:
            await _after_loss(tx, tender, run, findings.reason)
        case _:
            await settlement.count_failure(tx, tender, findings.reason, run.id)
    return Receipt(status=verdict, id=run.id)


async def lose(tx: Tx, run: StoredRun, reason: str) -> None:
    await records.end_run(tx, run, Verdict.LOST, Findings(reason=reason, report=run.report, branch=run.branch))
    await _after_loss(tx, await records.summary(tx.db, run.tender), run, reason)


async def _after_loss(tx: Tx, tender: TenderSummary, run: StoredRun, reason: str) -> None:
    latest = (await records.runs_where(tx.db, {"tender": tender.id}))[-MAX_LOST_IN_A_ROW:]
    if [each.verdict for each in latest] == [Verdict.LOST] * MAX_LOST_IN_A_ROW:
        await settlement.block(tx, tender, f"{MAX_LOST_IN_A_ROW} runs in a row were lost; last, {reason}", run.id)
    elif run.kind == "check":
        await records.queue_run(tx, tender.id, run.agent, "check", [], Findings(report=run.report, branch=run.branch))
    else:
        await settlement.release(tx, tender, reason, run.id)


async def _park(tx: Tx, tender: TenderSummary, run: StoredRun, fault: Fault) -> None:
    key, alert = await accounts.park(tx, run.account_keys, fault, run.started)
    if alert:
        await inbox.alert_operator(tx, alert)
    for queued in await records.runs_where(tx.db, {"state": "queued", "account_keys": key}):
        await settlement.withdraw(tx, queued, f"{key} is parked")
    await settlement.release(tx, tender, f"{key} is parked", run.id)


async def _report_denials(tx: Tx, run: StoredRun, findings: Findings) -> None:
    lines = [f"{run.agent} was denied tools while working on {run.tender}."]
    for denial in findings.denials:
        lines += ["", f"{denial.tool}: {denial.input}", f"To allow it: {denial.remedy}"]
    await inbox.alert_operator(tx, "\n".join(lines), run.tender)
