"""The commands that have an agent go on from its work, and that speak to it while it works."""

from typing import Any

from tenderhall_base.errors import Conflict, about
from tenderhall_base.redaction import without_keys
from tenderhall_base.text import headline
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.events.payloads import TenderDirected
from tenderhall_base.wire.runs import Cause
from tenderhall_base.wire.tenders import Revision, Status, Steer, Tender, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.commands import closing_and_retries
from tenderhall_federation.market import awards, continuations, runs
from tenderhall_federation.state import goals, lifecycle, pull_requests, queries, tender_actions
from tenderhall_federation.storage.schema import NO_DEADLINE
from tenderhall_federation.storage.transaction import Tx


async def revise(tx: Tx, tender_id: str, revision: Revision) -> Receipt:
    """No attempt is used up and no credit is taken back, since a revision is nobody's failure."""
    tender = await queries.tender(tx.db, tender_id)
    tender_actions.require(tender, "revise")
    await start_revision(tx, tender, revision.text, approved=True, budget_usd=revision.budget_usd or tender.budget_usd)
    if (now := await queries.summary(tx.db, tender.id)).status == Status.FAILED:
        with about("budget_usd"):
            raise Conflict(f"{now.note}; {goals.way_to_more(now) or 'revise it with a higher budget'}")
    return Receipt(status="revising", id=tender.id)


async def start_revision(tx: Tx, tender: Tender, asked: str, **terms: Any) -> None:
    assert tender.latest_work
    text = without_keys(asked)
    tx.emit(TenderDirected(type="tender.revised", tender=tender.id, run=tender.latest_work.id, text=text))
    await runs.stop(tx, tender.id, "a revision was asked for")
    if tender.live_pull_request:
        await pull_requests.change(tx, tender, problem="")
    await awards.assign(tx, await take_up(tx, tender, "revision", text, guidance=[*tender.guidance, text], **terms))


async def take_up(tx: Tx, tender: Tender, cause: Cause, text: str, **changes: Any) -> TenderSummary:
    """Puts a tender back on the market, to go on from its latest work. The caller has it awarded."""
    work, link, reopened = tender.latest_work, tender.continuation, TenderSummary.model_validate(dict(tender))
    assert work
    if link and link.cause == "suspension":  # Those files are newer than any that are stored.
        changes["continuation"] = link.model_dump()
    else:
        changes["continuation"] = continuations.from_run(work, cause, text, has_landed=bool(tender.merged))
    pull = tender.live_pull_request
    # Files that are taken up as they lie cannot move to the pull request's tip.
    if pull and pull.head and changes["continuation"]["cause"] != "suspension" and not work.unstored:
        changes["continuation"] |= {"head": pull.head, "fork": pull.fork}
    landed_in = [run.branch for run in tender.runs if run.verdict == Verdict.MERGED]
    if tender.merged and landed_in and tender.base not in landed_in:  # Only there will the agent find its work.
        changes["base"] = landed_in[-1]
    if tender.status == Status.CLOSED:
        reopened = await closing_and_retries.revive(tx, tender, f"Its work goes on: {headline(text, 300)}")
    changes |= {"attempts": max(tender.attempts, tender.failures + 1), "evidence": "", "baseline": ""}
    if tender.landing:
        changes["landing"] = None
    if not tender.auto:
        changes["auto"] = True
    if tender.settled:
        changes |= {"deadline": None, "due": NO_DEADLINE}
    if tender.agent:
        changes["agent"] = changes["continuation"]["agent"]
    return await lifecycle.move(tx, reopened, "reopened", bids_close=None, **changes)


async def steer(tx: Tx, tender_id: str, request: Steer) -> Receipt:
    """The text also joins the tender's guidance, so that a run which has not started, and every later one, has it."""
    tender, text = await queries.tender(tx.db, tender_id), without_keys(request.text)
    tender_actions.require(tender, "steer")
    await lifecycle.change(tx, tender, guidance=[*tender.guidance, text])
    run = tender_actions.unproven(tender) or next((run for run in tender.runs if run.state == "running"), None)
    if run:
        await tx.db["runs"].update({"_id": run.id}, {"$push": {"steers": text}})
        tx.notify(queries.run_topic(run.id))
    tx.emit(TenderDirected(type="tender.steered", tender=tender.id, run=run.id if run else "", text=text))
    return Receipt(status="sent" if run else "noted", id=tender.id)
