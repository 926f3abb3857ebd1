"""The lease that a trial's run gets, and what its result does to the trial."""

from datetime import datetime

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.trials import TrialOrder
from tenderhall_base.wire.past_fixes import PastFix
from tenderhall_base.wire.runs import Run, RunResult
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.verdicts import FAULTS, RETRIED, Verdict
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import runs
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx
from tenderhall_federation.trials import start_and_end, stored
from tenderhall_federation.trials.stored import StoredTrial


def order_for(trial: StoredTrial, run: Run) -> tuple[Tender, TrialOrder]:
    if run.kind == "mining":
        return trial.as_tender(), TrialOrder(wanted=trial.request.tasks)
    task, entrant = trial.places_in(run.tender)
    order = TrialOrder(fix=trial.tasks[task], variant=trial.entrants[entrant].variant)
    return trial.as_tender(run.tender, order.fix), order


async def take_result(tx: Tx, run: StoredRun, result: RunResult) -> None:
    verdict, reason = result.verdict, result.findings.reason
    trial = await stored.read(tx.db, run.tender)
    await runs.end(tx, run, verdict, result.findings, fault=result.fault and result.fault.cause)
    if run.kind == "mining":
        await _take_tasks(tx, trial, result)
    elif verdict == Verdict.CANCELLED:
        await stored.change(tx, trial, **{f"tasks.{trial.places_in(run.tender)[0]}.dropped": reason})
    elif verdict not in FAULTS:
        await parked_accounts.confirm_working(tx, run.account_keys, run.started)


async def _take_tasks(tx: Tx, trial: StoredTrial, result: RunResult) -> None:
    if result.verdict in RETRIED:
        return
    if not result.fixes:
        await start_and_end.end(tx, trial, "failed", result.findings.reason)
        return
    tasks = [(await _dated(tx.db, fix)).model_dump(mode="json") for fix in result.fixes[: trial.request.tasks]]
    state, note = ("planned", "This was a dry run, so nothing was spent.") if trial.request.dry_run else ("running", "")
    await stored.change(tx, trial, tasks=tasks, remark=result.findings.reason, state=state, note=note)


async def _dated(db: Database, fix: PastFix) -> PastFix:
    """If the hall made the fix, memory knows of it since its tender's first attempt."""
    doc = await db["tenders"].one({"_id": fix.tender})
    return fix.model_copy(update={"began": min(fix.began, datetime.fromisoformat(doc["created"]))}) if doc else fix
