"""One run on this host, from an empty folder to the result that federation gets."""

from dataclasses import replace

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.process.full_disk_wait import await_room
from tenderhall_agents.proof import verdicts
from tenderhall_agents.proof.verdicts import Circumstances, Judgement
from tenderhall_agents.report_markers import commit_message_in
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.merge_batch import merge
from tenderhall_agents.run.mining import mine
from tenderhall_agents.run.recheck import recheck
from tenderhall_agents.run.result import Result, failure
from tenderhall_agents.run.reviewer import review
from tenderhall_agents.run.trial import try_task
from tenderhall_agents.run.work import attach, check, work
from tenderhall_base.wire.runs import MAX_DENIALS, Fault, RunResult
from tenderhall_base.wire.verdicts import Verdict

_BY_KIND = {"work": work, "check": check, "review": review, "merge": merge, "recheck": recheck, "attach": attach}
_BY_KIND |= {"mining": mine, "trial": try_task}


def perform(run: Context) -> RunResult:
    try:
        await_room(run.config.home, run.site.stop)  # The hall may not have heard yet that this disk is full.
        run.open()
        result = _parked_for_the_sandbox(run) or _BY_KIND[run.lease.run.kind](run)
    except Exception as error:
        result = Result(failure(error))

    attempt, unanswered, doubts = result.attempt, run.tool_gate.unanswered, run.output_gate.doubts
    around = Circumstances(attempt.report, attempt.is_structured, unanswered, doubts, run.was_disk_full())
    found = run.output_gate.withholding(verdicts.final(result.judgement, around), attempt)
    findings = run.evidence(replace(found, reason=found.reason + result.note), result.made)
    findings.report, findings.stderr = run.safe(attempt.report), run.safe(attempt.stderr)
    if findings.commit:
        findings.commit_message = run.safe(attempt.commit_message or commit_message_in(attempt.report))
    findings.returncode, findings.remote = attempt.returncode, attempt.remote
    findings.denials = [*attempt.denials, *run.site.refused_hosts.values()][:MAX_DENIALS]
    findings.memories, findings.telemetry = attempt.memories, run.gates.telemetry
    return RunResult(
        runner=run.lease.run.runner,
        attempt=run.lease.run.attempt,
        verdict=found.verdict,
        findings=findings,
        fault=attempt.fault,
        rejudged=result.rejudged,
        batch=result.batch,
        fixes=result.fixes,
    )


def _parked_for_the_sandbox(run: Context) -> Result | None:
    """An agent's work waits while the sandbox does not hold, and goes on by itself once it does."""
    sandbox = run.site.spawner.sandbox
    if not (sandbox and sandbox.problem and run.lease.run.kind in ("work", "review", "trial")):
        return None
    if run.was_disk_full():  # The self-test writes files, so its failure then says nothing of the sandbox.
        return Result(Judgement(Verdict.ERROR, "The sandbox could not be tested."))
    detail = run.recorder.safe(f"The sandbox cannot be used: {sandbox.problem}", 2_000)
    return Result(Judgement(Verdict.PARKED, detail), Attempt().park(Fault(cause="sandbox", detail=detail)))
