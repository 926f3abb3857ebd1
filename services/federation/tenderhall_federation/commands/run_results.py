"""The results of runs, and what each verdict leads to."""

from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.runs import Fault, Findings, Holder, RunResult, Taken
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import (
    BY_CHECK,
    FAULTS,
    HALTS,
    LOSSES,
    NO_PROGRESS,
    RETRIED,
    WINS,
    Verdict,
)
from tenderhall_federation.commands import (
    closing_and_retries,
    failing_checks,
    mail_requests,
    merge_conflicts,
    merge_results,
    next_attempts,
    plans,
    rechecks,
    refusals,
    reviews,
    second_proofs,
    work_by_hand,
)
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import runs
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import lifecycle, projects, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx
from tenderhall_federation.trials import trial_runs

_WORTH_HANDING_ON = (Verdict.PASSED, Verdict.REVIEW, Verdict.CHECK_FAILED, Verdict.NO_CHANGE)
_HANDED_ON = {None: "It was not checked.", True: "It passes the check.", False: "It does not pass the check."}
# A runner may give only these verdicts, by the kind of run.
_OF_ANY_RUN = {Verdict.SUSPENDED, Verdict.LOST, Verdict.ERROR}
_OF_AN_AGENT = {*_OF_ANY_RUN, *NO_PROGRESS, *HALTS, Verdict.PROHIBITED}
_POSSIBLE = {
    "work": {*_OF_AN_AGENT, *BY_CHECK, Verdict.PARKED},
    "check": {*_OF_AN_AGENT, *BY_CHECK},
    "review": {*_OF_AN_AGENT, Verdict.REVIEWED, Verdict.PARKED},
    "recheck": {*_OF_ANY_RUN, Verdict.REVIEWED},
    "attach": {*_OF_ANY_RUN, Verdict.HANDED_ON},
    "merge": {*_OF_ANY_RUN, *merge_results.VERDICTS},
    "mining": {*_OF_ANY_RUN, Verdict.REVIEWED},
    "trial": {*_OF_AN_AGENT, *BY_CHECK, Verdict.PARKED, Verdict.CANCELLED},
}
_OF_A_SECOND_PROOF = {*_OF_ANY_RUN, *BY_CHECK, Verdict.PROHIBITED}


async def owned(db: Database, run_id: str, holder: Holder) -> StoredRun:
    run = await queries.run(db, run_id)
    if (run.runner, run.attempt) != (holder.runner, holder.attempt) or not run.runner:
        raise Conflict(f"run {run_id} is not attempt {holder.attempt} on runner {holder.runner}")
    return run


async def held(db: Database, run_id: str, holder: Holder) -> StoredRun:
    run = await owned(db, run_id, holder)
    if run.state == "ended":
        raise Conflict(f"run {run_id} has already ended as {run.verdict}")
    return run


async def finish(tx: Tx, run_id: str, result: RunResult) -> Taken:
    run = await held(tx.db, run_id, result)
    verdict, findings = result.verdict, result.findings
    if verdict not in (_OF_A_SECOND_PROOF if run.proves else _POSSIBLE[run.kind]):
        raise Invalid(f"a runner cannot give the verdict {verdict} on {run.tender}")
    if (verdict == Verdict.PARKED) != (result.fault is not None):
        raise Invalid("a run has a fault exactly when its verdict is parked")
    if run.is_of_a_trial:
        await trial_runs.take_result(tx, run, result)
        if result.fault:
            await _park(tx, run, result.fault)
        return Taken(status=verdict, id=run.id)
    tender = await queries.summary(tx.db, run.tender)
    if run.kind == "recheck" and await projects.doubts(tx.db, tender, run):
        await lose(tx, run, "its project has stopped trusting guests")
        return Taken(status=Verdict.LOST, id=run.id)
    if await second_proofs.is_due(tx.db, tender, run, verdict):
        await second_proofs.hand_on(tx, tender, run, verdict, findings)
        await _note_that_it_ran(tx, run, findings)
        return Taken(status=Verdict.HANDED_ON, id=run.id)
    if verdict == Verdict.PASSED and (tender.plan or not (tender.check or tender.is_team_part)):
        raise Invalid(f"a runner cannot give the verdict {verdict} on {tender.id}")
    if run.proves and verdict not in FAULTS:
        await _finish_second_proof(tx, tender, run, verdict, findings)
        return Taken(status=Verdict.REVIEWED, id=run.id)
    if tender.plan and verdict == Verdict.REVIEW and not findings.proposal:
        raise Invalid(f"{tender.id} is a goal, so its work is a proposal")
    is_empty = verdict == Verdict.NO_CHANGE and not findings.report.strip()
    if tender.is_team_part and verdict in _WORTH_HANDING_ON and not is_empty:
        verdict, findings = Verdict.HANDED_ON, findings.model_copy(update={"reason": _HANDED_ON[findings.checked]})
    verdict = reviews.if_required(tx, tender, verdict, findings)
    if tender.answers and verdict not in FAULTS:
        verdict = await mail_requests.conclude_wake(tx, tender, verdict, findings)
        public = findings.model_dump(include={"files", "hold", "telemetry"})
        findings = Findings(reason=f"`tenderhall tender follow {tender.id}` shows the run.", **public)
    elif tender.answers:
        findings = Findings(reason=findings.reason)

    verdict, is_excused = await _weighed(tx, tender, run, verdict, findings, run)
    if run.kind == "recheck" and verdict == Verdict.REVIEWED:
        await rechecks.conclude(tx, tender, run, result.rejudged)
        return Taken(status=verdict, id=run.id)
    await runs.end(tx, run, verdict, findings, is_excused=is_excused, fault=result.fault and result.fault.cause)
    if verdict not in FAULTS:
        await _note_that_it_ran(tx, run, findings)
    if not failing_checks.lacks_a_host(verdict, findings):
        await _report_denials(tx, run, verdict, result.findings)
    if result.fault:
        await _park(tx, run, result.fault)
    await _act_on(tx, tender, run, verdict, findings)
    await merge_results.conclude_batch(tx, run, result.batch)
    link = (await queries.summary(tx.db, tender.id)).continuation
    return Taken(status=verdict, id=run.id, keeps_files=bool(link and link.cause == "suspension"))


async def _finish_second_proof(
    tx: Tx, tender: TenderSummary, proof: StoredRun, verdict: Verdict, found: Findings
) -> None:
    work = await queries.run(tx.db, proof.proves)
    findings = second_proofs.joined(work, found)
    verdict = reviews.if_required(tx, tender, verdict, findings)
    verdict, is_excused = await _weighed(tx, tender, work, verdict, findings, proof)
    await second_proofs.conclude(tx, tender, proof, verdict, findings, is_excused=is_excused)
    if not failing_checks.lacks_a_host(verdict, findings):
        await _report_denials(tx, work, verdict, findings)
    await _act_on(tx, tender, work, verdict, findings)


async def _weighed(
    tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings, unbooked: StoredRun
) -> tuple[Verdict, bool]:
    """Returns the verdict that holds, and whether it is excused. The budget lacks only the cost of `unbooked`."""
    is_unheard = next_attempts.was_steered_too_late(run, verdict, findings)
    if is_unheard and await next_attempts.has_spent_the_budget(tx, tender, unbooked):
        run.steers, verdict = [], Verdict.REVIEW if verdict == Verdict.PASSED else verdict
        findings.reason = f"A steer was not read, and no budget is left for another run. {findings.reason}"
    is_excused = await failing_checks.weigh(tx, tender, run, verdict, findings)
    return verdict, is_excused or (run.is_attempt and merge_conflicts.has_failed(tender, verdict))


async def _note_that_it_ran(tx: Tx, run: StoredRun, findings: Findings) -> None:
    # A run that goes on from another may only have judged its work.
    was_prompted = not run.continuation or await tx.db["transcripts"].count({"run": run.id, "kind": "prompt"}, 1)
    if was_prompted and not findings.remote:  # A remote agent is sent no mail.
        await inbox.mark_seen(tx, run.agent, run.mail)
    if run.account_keys:
        await parked_accounts.confirm_working(tx, run.account_keys, run.started)


async def lose(tx: Tx, run: StoredRun, reason: str) -> None:
    """An external agent that lets its time run out has failed. A runner's loss is not its agent's failure."""
    verdict = Verdict.TIMEOUT if run.kind == "external" else Verdict.LOST
    findings = Findings(reason=reason, report=run.report, branch=run.branch)
    await runs.end(tx, run, verdict, findings)
    if not run.is_of_a_trial:
        await _act_on(tx, await queries.summary(tx.db, run.tender), run, verdict, findings)


async def _act_on(tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings) -> None:
    if run.is_attempt:
        link = await next_attempts.continuation(tx, tender, run, verdict, findings)
        tender = await lifecycle.change(tx, tender, continuation=link)
    if verdict in RETRIED and await next_attempts.is_always_cut_short(tx, tender):
        reason = f"{next_attempts.MAX_CUT_SHORT} runs in a row were lost or parked halfway; last, {findings.reason}"
        verdict, findings = Verdict.ERROR, Findings(reason=reason)
    is_accepted = findings.decision == "accept"
    match run.kind, verdict:
        case "merge", _:
            await merge_results.conclude(tx, tender, run, verdict, findings)
        case "attach", _:
            await work_by_hand.conclude(tx, tender, run, verdict, findings)
        case "recheck", _ if run.proves:
            await second_proofs.after_a_fault(tx, tender, run, verdict, findings.reason)
        case "recheck", _:
            await lifecycle.change(tx, tender)
        case "review", _ if verdict in RETRIED:
            await reviews.assign(tx, tender)
        case "review", Verdict.REVIEWED if is_accepted and await second_proofs.vouches_for_itself(tx.db, tender, run):
            why = f"{run.agent} accepts it, but ran on the guest {run.runner}, which also made the work."
            await reviews.hand_to_a_person(tx, tender, f"{why} {findings.report}".strip())
        case "review", _:
            decision = findings.decision if verdict == Verdict.REVIEWED else None
            await reviews.conclude(tx, tender, run, findings.model_copy(update={"decision": decision}))
        case "check", _ if verdict in RETRIED:
            again = run.model_dump(include={"report", "branch", "lane", "project", "is_retry", "continuation"})
            await runs.queue(tx, tender.id, run.agent, "check", host=run.runner if run.continuation else "", **again)
        case _ if verdict in RETRIED or next_attempts.was_steered_too_late(run, verdict, findings):
            await closing_and_retries.release(tx, tender, findings.reason, run.id)
        case _, Verdict.PASSED | Verdict.REVIEW if tender.is_resolving:
            await merge_conflicts.conclude(tx, tender, run, verdict, findings)
        case _ if merge_conflicts.has_failed(tender, verdict):
            await closing_and_retries.drop_resolution(tx, tender, f"A run failed to resolve that: {findings.reason}")
        case _ if verdict in (*WINS, Verdict.HANDED_ON):
            await closing_and_retries.close(tx, tender, closing_and_retries.evidence_of(findings), run.id)
        case _, Verdict.REVIEW if tender.plan:
            await plans.propose(tx, tender, findings, run.id)
        case _, Verdict.REVIEW:
            await reviews.submit_run(tx, tender, findings, run.id)
        case _, Verdict.REFUSED:
            await refusals.note(tx, tender, findings.reason, run.id)
        case _, Verdict.BLOCKED | Verdict.ERROR:
            await lifecycle.block(tx, tender, findings.reason, run.id, findings.hold)
        case _ if failing_checks.lacks_a_host(verdict, findings):
            await failing_checks.await_the_host(tx, tender, findings.reason, run.id)
        case _ if verdict in LOSSES:
            advice = await failing_checks.after_failure(tx, tender)
            retry = not run.is_by_hand  # The person decides whether an agent is paid next.
            await closing_and_retries.count_failure(tx, tender, findings.reason + advice, run.id, retry=retry)


async def _park(tx: Tx, run: StoredRun, fault: Fault) -> None:
    key, alert = await parked_accounts.park(tx, run.account_keys, fault, run.started)
    if alert:
        await inbox.alert_operator(tx, alert)
    for queued in await queries.runs_where(tx.db, {"state": "queued", "account_keys": key}):
        await closing_and_retries.withdraw(tx, queued, f"{key} is parked")


async def _report_denials(tx: Tx, run: StoredRun, verdict: Verdict, findings: Findings) -> None:
    if verdict == Verdict.PASSED or not findings.denials:
        return
    lines = [f"{run.agent} was denied tools while working on {run.tender}."]
    for denial in findings.denials:
        lines += ["", f"{denial.tool}: {denial.input}", f"To allow it: {denial.remedy}"]
    await inbox.alert_operator(tx, "\n".join(lines), run.tender)
