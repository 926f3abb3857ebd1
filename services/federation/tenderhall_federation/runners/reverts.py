"""What follows when landed work is reverted, and when it is brought back. Neither starts a run."""

from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.runs import back_from
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.upkeep import Fate
from tenderhall_base.wire.verdicts import WINS, Verdict
from tenderhall_federation.commands import closing_and_retries, reviews
from tenderhall_federation.market import breaker
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import landings, ledger, lifecycle, queries
from tenderhall_federation.storage.transaction import Tx


async def follow(tx: Tx, tender: Tender, fate: Fate) -> None:
    if await queries.live_run(tx.db, tender.id):  # The next look finds the same.
        return
    if fate.reverted_by and tender.status == Status.CLOSED and tender.work and tender.merged == fate.commit:
        await _take_back(tx, tender, fate)
    elif tender.reverted and not fate.reverted_by:
        await _restore(tx, tender, fate)


async def _take_back(tx: Tx, tender: Tender, fate: Fate) -> None:
    """It counts as a rejection of closed work, with no retry."""
    reason = f'Its commit {fate.commit[:12]} was reverted by {fate.reverted_by[:12]}, "{fate.subject}".'
    wins = _wins_in_the_commit(tender)
    before = {"tender": tender.model_dump(include={"merged", "evidence", "failures", "landing"}), "verdicts": wins}
    await ledger.reverse(tx, tender)
    await landings.count(tx, tender.id, is_landed=False)
    revived = await closing_and_retries.revive(tx, tender, reason, reversals=tender.reversals + 1)
    run = await reviews.judge_work(tx, revived, Verdict.REJECTED, HALL, reason)
    for earlier in (name for name in wins if name != run):
        await reviews.rejudge(tx, revived, earlier, Verdict.REJECTED, HALL, reason)
    way_on = f"`tenderhall tender revise {tender.id} TEXT` has its agent mend the work."
    await lifecycle.fail(tx, revived, f"{reason} {way_on}", run, failures=tender.failures + 1)
    await lifecycle.change(tx, revived, reverted=fate.reverted_by, before_the_revert=before)


def _wins_in_the_commit(tender: Tender) -> dict[str, Verdict]:
    """Returns the verdicts of its work and of the accepted runs that this went on from, which have lessons too."""
    wins = dict[str, Verdict]()
    for run in back_from(tender.work, tender.runs) if tender.work else []:
        if run.verdict in WINS:
            wins[run.id] = run.verdict
        if run.continuation and run.continuation.has_landed:
            break
    return wins


async def _restore(tx: Tx, tender: Tender, fate: Fate) -> None:
    before = (await tx.db["tenders"].one({"_id": tender.id}) or {})["before_the_revert"]
    if before["tender"]["merged"] != fate.commit:
        return
    reason = f"The revert {tender.reverted[:12]} has been undone, so its work is in force again."
    work = next(iter(before["verdicts"]))
    await breaker.forgive(tx, await queries.run(tx.db, work))
    for run, verdict in before["verdicts"].items():
        await reviews.rejudge(tx, tender, run, Verdict(verdict), HALL, reason)
    held = await lifecycle.change(tx, await lifecycle.move(tx, tender, "rechecked", work), **before["tender"])
    await closing_and_retries.close(tx, held, held.evidence, work)
    await landings.count(tx, tender.id, is_landed=True)
    await inbox.alert_operator(tx, f"{tender.id} is closed again: {tender.title}\n\n{reason}", tender.id)
