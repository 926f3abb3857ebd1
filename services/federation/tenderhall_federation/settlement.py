"""What becomes of a tender when work on it ends: closed and paid, tried again, or handed to a person."""

from tenderhall_base.text import clip
from tenderhall_base.wire.common import HALL, MAX_TEXT, OPERATOR
from tenderhall_base.wire.runs import Findings, Run, Verdict
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation import assignment, board, inbox, ledger, outcomes, records
from tenderhall_federation.lifecycle import move
from tenderhall_federation.store import Tx

_EXCERPT = 2_000


def evidence_of(findings: Findings) -> str:
    """What the runner saw comes first, and the agent's own account last."""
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
    tender = await move(tx, tender, "closed", run, evidence=evidence)
    worker = tender.holder or OPERATOR
    await outcomes.record(tx, tender.id, worker, evidence)
    await ledger.pay_for_close(tx, tender)
    await board.announce(tx, worker, f"{tender.id} closed: {tender.title}\n\n{evidence}", tender.id, "outcome")


async def count_failure(tx: Tx, tender: TenderSummary, reason: str, run: str = "") -> None:
    failures = tender.failures + 1
    spent = (await records.with_runs(tx.db, tender)).cost_usd
    if failures >= tender.attempts:
        end = f"attempt {failures} of {tender.attempts} failed"
    elif tender.budget_usd is not None and spent >= tender.budget_usd:
        end = f"its budget of ${tender.budget_usd:g} is spent"
    else:
        await assignment.assign(
            tx, await move(tx, tender, "released", run, failures=failures, note=reason, evidence="")
        )
        return
    note = f"{end}: {reason}"
    await move(tx, tender, "failed", run, failures=failures, note=note)
    message = f"{tender.id} failed: {tender.title}\n\n{note}"
    await board.announce(tx, HALL, message, tender.id, "failed")
    await inbox.alert_operator(tx, message, tender.id)


async def release(tx: Tx, tender: TenderSummary, reason: str, run: str = "") -> None:
    """Back on the market, with no attempt used up."""
    await assignment.assign(tx, await move(tx, tender, "released", run, note=reason))


async def block(tx: Tx, tender: TenderSummary, reason: str, run: str = "") -> None:
    await move(tx, tender, "blocked", run, note=reason)
    advice = f'Go on with `tenderhall dispatch {tender.id} --note "..."`, or `tenderhall tender cancel {tender.id}`.'
    await inbox.alert_operator(tx, f"{tender.id} is blocked: {tender.title}\n\n{reason}\n\n{advice}", tender.id)


async def withdraw(tx: Tx, run: Run, reason: str) -> None:
    """Take back a run that no runner has started."""
    await records.end_run(tx, run, Verdict.CANCELLED, Findings())
    await release(tx, await records.summary(tx.db, run.tender), reason)
