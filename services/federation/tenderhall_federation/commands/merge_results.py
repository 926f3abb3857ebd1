"""The results of a batch of merges, and what each leads to."""

from tenderhall_base.errors import Invalid
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.events.payloads import TenderMerged
from tenderhall_base.wire.runs import Findings, Rejudged
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import RETRIED, Verdict
from tenderhall_federation.commands import merge_conflicts
from tenderhall_federation.market import merge_queue, runs
from tenderhall_federation.messages import board
from tenderhall_federation.state import landings, lifecycle, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx

VERDICTS = {Verdict.MERGED, Verdict.CONFLICT, Verdict.CHECK_FAILED, Verdict.ERROR}


async def conclude_batch(tx: Tx, first: StoredRun, results: list[Rejudged]) -> None:
    """Ends the runs that were checked along with `first`. Those with no result stay queued."""
    for each in results:
        if each.run not in first.batch.values() or each.verdict not in VERDICTS:
            raise Invalid(f"the batch of run {first.id} cannot give run {each.run} the verdict {each.verdict}")
        for run in await queries.runs_where(tx.db, {"_id": each.run, "state": "queued"}):  # It may have been taken out.
            await runs.end(tx, await runs.start(tx, run, 0, runner=first.runner), each.verdict, each.findings)
            await conclude(tx, await queries.summary(tx.db, run.tender), run, each.verdict, each.findings)


async def conclude(tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings) -> None:
    if not tender.landing:  # The merge was asked for before there was a queue.
        tender.landing = landings.ready(await queries.with_runs(tx.db, tender))
    if verdict == Verdict.MERGED:
        await _note_landed(tx, tender, run, findings)
    elif verdict in RETRIED:
        await merge_queue.enter(tx, tender, is_moving=landings.of(tender).is_moving)
    elif verdict == Verdict.ERROR:
        await landings.change(tx, tender, "stuck", reason=findings.reason)
    else:
        await merge_conflicts.note(tx, tender, findings)


async def _note_landed(tx: Tx, tender: TenderSummary, run: StoredRun, findings: Findings) -> None:
    await landings.change(tx, tender, "landed", branch=findings.branch, resolve=False)
    if findings.commit != tender.merged:
        theirs = (await queries.run(tx.db, landings.of(tender).work)).commit
        made = {"work": theirs, "is_new": findings.commit not in (theirs, findings.base)}
        await lifecycle.change(tx, tender, merged=findings.commit, note="")
        await landings.count(tx, tender.id, is_landed=True)
        tx.emit(TenderMerged(tender=tender.id, run=run.id, branch=findings.branch, commit=findings.commit, **made))
        message = f"{tender.id} is merged: {tender.title}\n\n{findings.reason}"
        await board.announce(tx, HALL, message, tender.id, "merged")
    await merge_queue.bring_back_those_behind(tx, tender.id)


async def stop_behind_its_predecessor(tx: Tx, tender_id: str) -> None:
    """Takes out a queued tender that comes after one which will not land by itself."""
    tender, run = await queries.summary(tx.db, tender_id), await queries.live_run(tx.db, tender_id)
    if not (tender.landing and run and (run.kind, run.state) == ("merge", "queued")):
        return
    for before in (await merge_queue.earlier(tx.db, tender)).stopped[:1]:
        why = f"is {before.status}"
        if before.landing and before.status == "closed":
            why = f"has not landed in {run.branch}. {before.landing.reason}".strip()
        reason = f"It comes after {before.id}, which {why.rstrip('.')}. It goes on once {before.id} has landed."
        reason += f" To land it alone, run `tenderhall tender edit {tender.id} --after ''`, and merge it again."
        await runs.end(tx, await runs.start(tx, run, 0), Verdict.ERROR, Findings(reason=reason, branch=run.branch))
        await landings.change(tx, tender, "stuck", reason=reason, behind=before.id)
