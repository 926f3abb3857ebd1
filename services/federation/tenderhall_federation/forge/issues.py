"""What follows from an issue's news. Each issue has one tender, however often it is seen."""

from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import HALL, OPERATOR, Receipt
from tenderhall_base.wire.events.payloads import ForgeChanged
from tenderhall_base.wire.forge import Issue
from tenderhall_base.wire.forge_orders import IssueNews
from tenderhall_base.wire.tenders import NewTender, Remark, Status, Tender
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.commands import dispatch_and_cancel, merge_requests, new_tenders
from tenderhall_federation.forge import syncs
from tenderhall_federation.governance import text_gates
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import lifecycle, projects, pull_requests, queries
from tenderhall_federation.storage.transaction import Tx

_WAS_CLOSED = "its issue was closed"


async def take(tx: Tx, news: IssueNews) -> Receipt:
    """The receipt's status is `minted` for a new tender, and its id is the issue's tender, if there is one."""
    issue = news.issue
    if news.reason:
        if await tx.db["market"].insert_new(f"passed over:{issue.key}", {"ts": timestamp()}):
            advice = f"To have it done anyway, run `tenderhall tender import {issue.url}`."
            await inbox.alert_operator(tx, f"{issue.url} starts no work, since {news.reason}. {advice}")
        return Receipt(status="passed over", id="")
    if (doc := await tx.db["tenders"].one({"issue.key": issue.key})) is None:
        return await _mint(tx, news) if issue.state == "open" else Receipt(status="unknown", id="")
    tender = await queries.tender(tx.db, doc["_id"])
    assert tender.issue
    if issue.state != tender.issue.state:
        await lifecycle.change(tx, tender, **{"issue.state": issue.state})
        tx.emit(ForgeChanged(type="tender.issue", tender=tender.id, state=issue.state, url=issue.url))
        if issue.state == "open":
            await _follow_reopening(tx, tender, is_asked_for=bool(news.sync))
        elif any(run.verdict == Verdict.MERGED for run in tender.runs):
            pass  # Its own landing has ended the issue, which is no reason to stop a later revision.
        elif issue.state == "closed":
            await _follow_closing(tx, tender)
        else:
            await _follow_deletion(tx, tender, issue)
    return Receipt(status="known", id=tender.id)


async def _mint(tx: Tx, news: IssueNews) -> Receipt:
    """The issue gives only the wording. The repository, the check and every other term are the operator's."""
    given = (await syncs.read(tx.db, news.sync)).model_dump(include={"agent", "budget_usd"}) if news.sync else {}
    title = news.title.strip() or f"Issue {news.issue.number}"
    new = NewTender(title=title, body=news.body, project=news.project, auto=True, **given)
    terms = await projects.terms_for(tx, new)
    minted = await new_tenders.through_the_gate(
        tx, new, OPERATOR if news.sync else HALL, None, is_anothers=True, issue=news.issue, **terms
    )
    return Receipt(status="minted", id=minted.id)


async def _follow_closing(tx: Tx, tender: Tender) -> None:
    if tender.status in lifecycle.OPEN:
        await dispatch_and_cancel.cancel(tx, tender.id, Remark(reason=_WAS_CLOSED))
    ended = await queries.tender(tx.db, tender.id)  # Cancelling a resolution brings the closed work back.
    reason = f"The issue of {tender.id} was closed."
    if "skip" in ended.actions:
        await merge_requests.leave_unmerged(tx, ended, reason)
    else:
        await pull_requests.withdraw(tx, ended, reason)


async def _follow_reopening(tx: Tx, tender: Tender, *, is_asked_for: bool) -> None:
    """Only a tender that its issue's closing has cancelled starts again. Its text passes the gate anew."""
    if (tender.status, tender.note) != (Status.CANCELLED, _WAS_CLOSED):
        return
    reopened = await lifecycle.move(tx, tender, "reopened", attempts=max(tender.attempts, tender.failures + 1))
    ruling = text_gates.ruling_on(tx, "input", "tender", f"{tender.title}\n\n{tender.body}", is_anothers=True)
    # Its author may close and reopen it without end, and each time would cost a run.
    counted = await tx.db["tenders"].update({"_id": tender.id}, {"$inc": {"reopenings": 1}}) or {}
    if counted["reopenings"] > 1 and not is_asked_for and (tender.cleared or ruling.passes):
        await lifecycle.block(tx, reopened, "its issue has been closed and reopened more than once")
    else:
        await new_tenders.start(tx, reopened, None if tender.cleared else ruling)


async def _follow_deletion(tx: Tx, tender: Tender, issue: Issue) -> None:
    """Work that has begun is kept, and none begins without a person's word."""
    what = f"its issue, {issue.url}, was deleted or moved"
    if tender.status == Status.MINTED and not tender.continuation:
        await lifecycle.block(tx, tender, what)
    else:
        advice = f"It goes on, and will close no issue. `tenderhall tender show {tender.id}` has its work."
        await inbox.alert_operator(tx, f"{tender.id} has lost its issue: {what}. {advice}", tender.id)
