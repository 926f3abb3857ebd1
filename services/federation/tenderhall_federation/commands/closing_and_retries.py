"""The ways in which work on a tender ends: it is closed and paid, or tried again."""

from typing import Any

from tenderhall_base.text import clip
from tenderhall_base.wire.common import HALL, MAX_TEXT, OPERATOR
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.market import awards, continuations, merge_queue, runs
from tenderhall_federation.messages import board
from tenderhall_federation.state import landings, ledger, lifecycle, outcomes, queries
from tenderhall_federation.state.lifecycle import move
from tenderhall_federation.storage.schema import NO_DEADLINE
from tenderhall_federation.storage.transaction import Tx

_EXCERPT = 2_000


def evidence_of(findings: Findings) -> str:
    """Returns the evidence as text, with what the runner saw first and the agent's own report last."""
    parts = [
        findings.reason,
        findings.commit and f"Branch {findings.branch} at {findings.commit[:12]}",
        clip(findings.diff_summary, _EXCERPT),
        clip("\n".join(f"{file.path} (sha256 {file.sha256[:12]})" for file in findings.files), _EXCERPT),
        findings.check_output and f"Check output:\n{clip(findings.check_output, _EXCERPT)}",
        findings.report and f"Report:\n{findings.report}",
    ]
    return clip("\n\n".join(part.strip("\n") for part in parts if part), MAX_TEXT)


async def close(tx: Tx, tender: TenderSummary, evidence: str, run: str = "") -> None:
    tender = await move(tx, tender, "closed", run, evidence=evidence, closings=tender.closings + 1)
    if tender.closings > 1:
        tender = await _still_merged(tx, tender)
    if tender.answers or tender.is_team_part:  # mail is neither public nor paid; a part is paid with its whole
        return
    worker = tender.holder or OPERATOR
    await outcomes.record(tx, tender.id, worker, evidence)
    await ledger.pay_for_close(tx, tender)
    await board.announce(tx, worker, f"{tender.id} closed: {tender.public_title}\n\n{evidence}", tender.id, "outcome")
    if tender.repo:
        await merge_queue.take_in_closed(tx, tender)


async def _still_merged(tx: Tx, tender: TenderSummary) -> TenderSummary:
    """A revision that has changed nothing leaves landed work as merged as it was."""
    whole = await queries.with_runs(tx.db, tender)
    work, commits = whole.work, [run.commit for run in whole.runs if run.verdict == Verdict.MERGED]
    is_unchanged = work and work.continuation and work.continuation.has_landed and not work.commit
    return await lifecycle.change(tx, tender, merged=commits[-1]) if is_unchanged and commits else tender


async def drop_resolution(tx: Tx, tender: TenderSummary, reason: str) -> None:
    """Closes a tender in conflict again, with the work that was accepted. Another run needs the operator's word."""
    whole = await queries.with_runs(tx.db, tender)
    work, resolution = await queries.run(tx.db, landings.of(tender).work), whole.work
    if resolution and resolution.id != work.id:  # It has taken the accepted work's place in the agent's record.
        lane = work.lane or (await queries.run(tx.db, resolution.id)).lane
        await runs.revise(tx, resolution.id, {"$set": {"lane": ""}})
        await runs.revise(tx, work.id, {"$set": {"lane": lane}})
    if tender.status == Status.MINTED:  # No tender closes straight from the market.
        tender = await move(tx, tender, "blocked", note=reason)
    await landings.change(tx, tender, "conflict", reason=f"{landings.of(tender).reason} {reason}")
    restored = await lifecycle.change(tx, tender, rechecked=work.id, recheck="", awarded_to=work.agent, claimed_by="")
    await close(tx, restored, evidence_of(work), work.id)


async def revive(tx: Tx, tender: TenderSummary, reason: str, **changes: Any) -> TenderSummary:
    """Takes back a close. The caller goes on to release or fail the tender."""
    await runs.stop(tx, tender.id, "its work was taken out of the merge queue")
    await outcomes.withdraw(tx, tender.id)
    await board.announce(tx, HALL, f"{tender.id} is open again: {tender.title}\n\n{reason}", tender.id, "reopened")
    return await move(
        tx, tender, "revived", note=reason, evidence="", merged="", deadline=None, due=NO_DEADLINE, **changes
    )


async def count_failure(tx: Tx, tender: TenderSummary, reason: str, run: str = "", *, retry: bool = True) -> None:
    failures = tender.failures + 1
    if retry and failures < tender.attempts:
        if tender.landing:  # A fresh attempt is no resolution of the accepted work.
            tender = await lifecycle.change(tx, tender, landing=None)
        await release(tx, tender, reason, run, failures=failures, evidence="")
    else:
        why = f"failure {failures} of {tender.attempts} allowed: {reason}"  # Revisions are numbered as attempts too.
        await lifecycle.fail(tx, tender, why, run, failures=failures)


async def release(tx: Tx, tender: TenderSummary, reason: str, run: str = "", **changes: Any) -> None:
    await awards.assign(tx, await move(tx, tender, "released", run, note=reason, **changes))


async def withdraw(tx: Tx, run: Run, reason: str) -> None:
    """Suspends an agent's run, with no attempt used up. The hall's timer gives a review out again."""
    await continuations.suspend(tx, run, reason)
    if run.is_attempt:
        await release(tx, await queries.summary(tx.db, run.tender), reason)
