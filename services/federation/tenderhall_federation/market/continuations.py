"""Work that goes on from an earlier run: who does it, on which runner, and what is left of its budget."""

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp_in
from tenderhall_base.wire.runs import Cause, Continuation, Findings, Run
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import FAULTS, Verdict
from tenderhall_federation.config import Rules
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import runs
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.market.lanes_and_runners import Market
from tenderhall_federation.market.order_and_deadlines import Obstacle
from tenderhall_federation.state import queries
from tenderhall_federation.storage.transaction import Tx

# These faults of an account pass by themselves. Any other needs a person, so another agent may go on meanwhile.
PASSING_FAULTS = ("rate_limit", "outage")
# A remote task goes on while the hall is locked out of it, so another agent would be paid for the same work.
_WAITED_OUT = (*PASSING_FAULTS, "locked_out")


def from_run(run: Run, cause: Cause, text: str = "", *, has_landed: bool = False) -> Doc:
    """Returns a continuation as it is stored. A run that was cut off is taken up where it stopped, whatever else."""
    cause = "suspension" if run.verdict in FAULTS else cause
    has_landed |= bool(run.continuation and run.continuation.has_landed and not run.commit)
    return Continuation(
        run=run.id, cause=cause, agent=run.agent, runner=run.runner, text=text, has_landed=has_landed
    ).model_dump()


async def suspend(tx: Tx, run: Run, reason: str) -> None:
    """Ends a run so that the tender's next attempt takes it up where it stopped."""
    await runs.end(tx, run, Verdict.SUSPENDED, Findings(reason=reason))
    if run.kind == "work" and run.started:
        await tx.db["tenders"].update({"_id": run.tender}, {"$set": {"continuation": from_run(run, "suspension")}})


def own_agent(market: Market, tender: TenderSummary) -> str:
    """Returns the agent that is to go on with its work, or "" if the market decides."""
    link = tender.continuation
    if link is None or link.cause == "retry" or link.agent not in market.offers:
        return ""
    parked = parked_accounts.blocking(market.offers[link.agent], market.parked)
    is_stuck = link.agent in market.paused_agents or (parked and parked.cause not in _WAITED_OUT)
    return "" if is_stuck and link.cause == "suspension" else link.agent


async def absent_runner(db: Database, rules: Rules, market: Market, tender: TenderSummary) -> Obstacle | None:
    """Interrupted work waits a while for the runner that keeps its files, and always while the hall is starting."""
    link = tender.continuation
    if link is None or link.cause != "suspension" or link.runner in market.free_slots:
        return None
    run = await queries.run(db, link.run)
    is_recent = run.ended > timestamp_in(-rules.return_seconds)
    if is_recent or (market.at_home is None and not run.is_on_a_guest):
        return Obstacle("agent", f"for the runner {link.runner}, which keeps its unfinished work")
    return None


async def spent_before(db: Database, link: Continuation | None, agent: str) -> Amount:
    """Returns what the agent's interrupted runs have spent, since a suspension does not renew its limits."""
    earlier = await queries.interrupted_runs(db, link, agent)
    return Amount(round(sum(run.cost_usd for run in earlier), 6), sum(run.tokens for run in earlier))
