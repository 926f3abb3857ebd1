"""What follows from a pull request's news: it is open, has feedback, is merged, or was closed unmerged."""

from tenderhall_base.text import clip
from tenderhall_base.wire.common import HALL, MAX_TEXT, Done
from tenderhall_base.wire.forge_orders import Feedback, PullRequestNews
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.verdicts import WINS, Verdict
from tenderhall_federation.commands import closing_and_retries, merge_results, reviews, revisions_and_steers
from tenderhall_federation.governance import text_gates
from tenderhall_federation.market import breaker, budgets, runs
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import landings, ledger, lifecycle, projects, pull_requests, queries, tender_actions
from tenderhall_federation.storage.transaction import Tx

_QUOTED = 1_500


async def take(tx: Tx, news: PullRequestNews) -> Done:
    """The same news may come twice, or late. Then it changes nothing."""
    tender = await queries.tender(tx.db, news.tender)
    if news.state in ("withdrawn", "merged"):
        await _note_withdrawn(tx, tender, news)
    pull = tender.pull_request
    if not pull or pull.branch != news.branch or pull.state == "merged":
        return Done(status="stale")
    if news.state == "merged":  # It counts even if the pull request had been closed or withdrawn before.
        await _land(tx, await _noted(tx, tender, news, state="merged", problem=""), news)
    elif not tender.live_pull_request:
        return Done(status="stale")
    elif news.state == "closed":
        await _reject(tx, await _noted(tx, tender, news, state="closed", problem=""))
    elif news.state == "gone":
        await pull_requests.withdraw(tx, tender, "")
        advice = f"`tenderhall tender pr {tender.id}` opens another."
        await inbox.alert_operator(tx, f"The pull request of {tender.id}, {pull.url}, was deleted. {advice}", tender.id)
    else:
        found = {"problem": news.problem, "remedy": "pr"} if news.problem and not pull.problem else {}
        noted = await _noted(tx, tender, news, **found, **({"state": "open"} if news.state == "open" else {}))
        await _hear(tx, noted, [each for each in news.feedback if each.is_a_clash or each.key not in pull.heard])
    return Done(status="noted")


async def _note_withdrawn(tx: Tx, tender: Tender, news: PullRequestNews) -> None:
    own = {"_id": tender.id, "withdrawals.branch": news.branch}
    was_due = await tx.db["tenders"].update(own, {"$pull": {"withdrawals": {"branch": news.branch}}})
    if was_due and news.problem and news.state == "withdrawn":
        message = f"Please close the pull request of {tender.id}, since the hall could not. {news.url}"
        await inbox.alert_operator(tx, f"{message}\n\n{news.problem}", tender.id)


async def _noted(tx: Tx, tender: Tender, news: PullRequestNews, **changes: object) -> Tender:
    facts = {name: value for name in ("key", "number", "url", "head", "fork") if (value := getattr(news, name))}
    if any(run.id == news.pushed and run.is_attempt for run in tender.runs):
        facts |= {"work": news.pushed, "is_draft": news.is_draft}
    await pull_requests.change(tx, tender, **facts, **changes)
    return await queries.tender(tx.db, tender.id)


async def _hear(tx: Tx, tender: Tender, feedback: list[Feedback]) -> None:
    """All that is new becomes one revision. While other work is under way, it waits for the look after that push."""
    pull, project = pull_requests.of(tender), await projects.read(tx.db, tender.project)
    is_at_rest = tender.settled and not tender_actions.why_no_pull_request(tender)
    is_pushed = tender.work and tender.work.id == pull.work
    if not (feedback and is_at_rest and (is_pushed or any(each.is_a_clash for each in feedback))):
        return
    text = clip("\n\n".join(each.text for each in feedback), MAX_TEXT // 2)
    heard = [*pull.heard, *(each.key for each in feedback)]
    ruling = text_gates.ruling_on(tx, "input", "feedback", text, is_anothers=True)
    text_gates.record(tx, ruling, tender.id)
    obstacle = ""
    if not ruling.passes:
        obstacle = ruling.account
    elif pull.rounds >= project.revisions:
        obstacle = f"it has had {pull.rounds} revision(s) from its pull request, which is its project's limit"
    elif min(await budgets.room_for(tx.db, tx.rules, tender)) <= 0:
        obstacle = "its budget is spent"
    if obstacle:
        problem = f"This starts no revision, since {obstacle}:\n\n{clip(text, _QUOTED)}"
        await pull_requests.change(tx, tender, heard=heard, problem=problem, remedy="revise")
        return
    await pull_requests.change(tx, tender, heard=heard, rounds=pull.rounds + 1)
    await revisions_and_steers.start_revision(tx, await queries.tender(tx.db, tender.id), text)


def _pushed(tender: Tender) -> Run:
    pull = pull_requests.of(tender)
    return next(run for run in tender.runs if run.id == (pull.work or pull.first))


async def _land(tx: Tx, tender: Tender, news: PullRequestNews) -> None:
    """A merge accepts the work that was pushed, whatever the tender has gone on to since."""
    if tender.merged:
        return
    work, reason = _pushed(tender), f"Accepted by the merge of {news.url}."
    await runs.stop(tx, tender.id, "its pull request was merged")
    later = [run for run in tender.runs[tender.runs.index(work) + 1 :] if run.is_attempt and run.started]
    if tender.status == Status.MINTED:  # No tender closes straight from the market.
        await lifecycle.move(tx, tender, "blocked", note=reason)
    elif tender.status in (Status.FAILED, Status.CANCELLED):
        await lifecycle.move(tx, tender, "rechecked", work.id)
    if work.verdict not in WINS:
        await breaker.observe(tx, await reviews.rejudge(tx, tender, work.id, Verdict.ACCEPTED, HALL, reason))
    # With `merged` set, the close queues nothing. The merge's own record sets it anew.
    held = await lifecycle.change(tx, tender, rechecked=work.id, awarded_to=work.agent, merged=news.merged)
    if held.status != Status.CLOSED:
        await closing_and_retries.close(tx, held, f"{reason}\n\n{closing_and_retries.evidence_of(work)}", work.id)
    closed = await queries.tender(tx.db, tender.id)
    closed.merged, closed.landing = "", landings.ready(closed)
    branch = news.into or pull_requests.of(tender).base
    merge = await runs.start(tx, await runs.queue(tx, tender.id, HALL, "merge", branch=branch), 0)
    found = Findings(
        reason=f"It is in {branch} through {news.url}", base=news.parent, commit=news.merged, branch=branch
    )
    await runs.end(tx, merge, Verdict.MERGED, found)
    await merge_results.conclude(tx, closed, merge, Verdict.MERGED, found)
    if later:
        kept = "".join(f" Its work is kept as {run.branch}." for run in later[-1:] if run.commit)
        message = f"{news.url} was merged without the last revision of {tender.id}.{kept}"
        await inbox.alert_operator(tx, f"{message} `tenderhall tender revise {tender.id} TEXT` asks again.", tender.id)


async def _reject(tx: Tx, tender: Tender) -> None:
    """It counts as the operator's rejection, with no retry."""
    reason = f"Rejected, since its pull request was closed unmerged: {pull_requests.of(tender).url}"
    work = tender.work or _pushed(tender)
    await runs.stop(tx, tender.id, "its pull request was closed")
    await ledger.reverse(tx, tender)
    now = await lifecycle.change(tx, tender, reversals=tender.reversals + 1)
    if now.status == Status.CLOSED:
        now = await closing_and_retries.revive(tx, now, reason)
    elif now.status == Status.BLOCKED:  # Nothing fails straight from there.
        now = await lifecycle.move(tx, now, "rechecked", work.id)
    await breaker.observe(tx, await reviews.rejudge(tx, now, work.id, Verdict.REJECTED, HALL, reason))
    if now.status in lifecycle.OPEN:
        way_on = f"`tenderhall tender revise {tender.id} TEXT` has its agent mend the work."
        await lifecycle.fail(tx, now, f"{reason}\n{way_on}", work.id, failures=tender.failures + 1)
