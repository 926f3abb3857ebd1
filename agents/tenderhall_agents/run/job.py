"""One run on this host, from an empty folder to the result that federation gets."""

from collections.abc import Callable
from dataclasses import replace

from tenderhall_agents.process.full_disk_wait import await_room
from tenderhall_agents.proof import verdicts
from tenderhall_agents.proof.verdicts import Circumstances
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.git_merge import merge
from tenderhall_agents.run.recheck import recheck
from tenderhall_agents.run.result import Result, failure
from tenderhall_agents.run.reviewer import review
from tenderhall_agents.run.work import check, work
from tenderhall_base.wire.runs import RunResult

_BY_KIND = {"work": work, "check": check, "review": review, "merge": merge, "recheck": recheck}


def perform(run: Context, was_disk_full: Callable[[], bool]) -> RunResult:
    try:
        await_room(run.config.home, run.site.stop)  # The hall may not have heard yet that this disk is full.
        run.site.folder.mkdir(parents=True)
        result = _BY_KIND[run.lease.run.kind](run)
    except Exception as error:
        result = Result(failure(error))

    attempt, unanswered, doubts = result.attempt, run.tool_gate.unanswered, run.output_gate.doubts
    around = Circumstances(attempt.report, attempt.is_structured, unanswered, doubts, was_disk_full())
    found = run.output_gate.withholding(verdicts.final(result.judgement, around), attempt)
    findings = run.evidence(replace(found, reason=found.reason + result.note), result.made)
    findings.report, findings.stderr = run.safe(attempt.report), run.safe(attempt.stderr)
    findings.returncode, findings.denials = attempt.returncode, attempt.denials
    findings.memories, findings.telemetry = attempt.memories, run.gates.telemetry
    return RunResult(
        runner=run.lease.run.runner,
        attempt=run.lease.run.attempt,
        verdict=found.verdict,
        findings=findings,
        fault=attempt.fault,
        rejudged=result.rejudged,
    )
