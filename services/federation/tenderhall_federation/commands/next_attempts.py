"""What a tender's next attempt goes on from, and when there must be one or none."""

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import AT_A_LIMIT, FAULTS, LOSSES, RETRIED, Verdict
from tenderhall_federation.commands import failing_checks
from tenderhall_federation.market import budgets, continuations
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.state import queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx

# Work that keeps killing its runner, or meeting a fault halfway, must not be paid for without end.
MAX_CUT_SHORT = 3


async def continuation(
    tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings
) -> Doc | None:
    """Returns what the tender's next attempt goes on from, now that this one has ended."""
    run = run.model_copy(update={"commit": findings.commit})
    has_worked = run.cost_usd or run.tokens or findings.has_made_something or (findings.remote and findings.remote.id)
    if verdict in FAULTS and run.kind == "work" and (has_worked or verdict in (Verdict.SUSPENDED, Verdict.LOST)):
        return continuations.from_run(run, "suspension")
    if verdict in FAULTS or (verdict == Verdict.BLOCKED and findings.hold):  # The input gate starts no agent.
        return tender.continuation.model_dump() if tender.continuation else None
    if was_steered_too_late(run, verdict, findings):
        return continuations.from_run(run, "revision", "\n\n".join(run.steers[run.steers_read :]))
    if verdict == Verdict.BLOCKED or failing_checks.lacks_a_host(verdict, findings):
        return continuations.from_run(run, "answer")
    if tender.plan and verdict == Verdict.NO_CHANGE:  # A faulty plan goes back to the agent that has read the code.
        return continuations.from_run(run, "revision", findings.reason)
    links = [each.continuation for each in (run, *await queries.runs_before(tx.db, run.continuation))]
    was_revised = any(link and link.cause == "revision" for link in links)
    is_worth_finishing = verdict in AT_A_LIMIT or (verdict in LOSSES and was_revised)
    return continuations.from_run(run, "retry") if is_worth_finishing and findings.has_made_something else None


def was_steered_too_late(run: StoredRun, verdict: Verdict, findings: Findings) -> bool:
    """Work must not come to rest while its agent has yet to read a steer. After a failure, the retry reads it."""
    comes_to_rest = verdict in (Verdict.PASSED, Verdict.REVIEW) or (verdict == Verdict.BLOCKED and not findings.hold)
    return comes_to_rest and run.steers_read < len(run.steers)


async def has_spent_the_budget(tx: Tx, tender: TenderSummary, run: StoredRun) -> bool:
    room = await budgets.room_for(tx.db, tx.rules, tender)
    return min(room.minus(Amount(run.cost_usd, run.tokens))) <= 0


async def is_always_cut_short(tx: Tx, tender: TenderSummary) -> bool:
    """A run does not count if it was stopped on purpose, met a fault that passes, or was parked at no cost."""

    def counts(run: StoredRun) -> bool:
        if run.verdict == Verdict.PARKED:
            return bool(run.cost_usd or run.tokens) and run.fault not in continuations.PASSING_FAULTS
        return run.verdict != Verdict.SUSPENDED

    past = await queries.runs_where(tx.db, {"tender": tender.id})
    counted = list(filter(counts, past))[-MAX_CUT_SHORT:]
    return sum(run.verdict in RETRIED for run in counted) == MAX_CUT_SHORT and counted[-1] is past[-1]
