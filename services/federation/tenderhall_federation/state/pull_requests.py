"""A tender's stored pull request: how it is asked for, kept up with the tender's work, and withdrawn."""

from typing import Any

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.events.payloads import ForgeChanged
from tenderhall_base.wire.forge import PullRequest
from tenderhall_base.wire.runs import back_from
from tenderhall_base.wire.tenders import Status, Tender, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.state import goals, landings, lifecycle, projects, queries, tender_actions
from tenderhall_federation.storage.transaction import Tx


def of(tender: TenderSummary) -> PullRequest:
    assert tender.pull_request
    return tender.pull_request


async def change(tx: Tx, tender: TenderSummary, **changes: Any) -> TenderSummary:
    before = of(tender)
    after = before.model_copy(update=changes)
    if after == before:
        return tender
    if (after.state, after.problem) != (before.state, before.problem):
        after.since = timestamp()
    if (after.since, after.work) != (before.since, before.work):
        _tell(tx, tender, after, pushed=after.work if after.work != before.work else "")
    return await lifecycle.change(tx, tender, pull_request=after.model_dump())


def _tell(tx: Tx, tender: TenderSummary, pull: PullRequest, pushed: str = "") -> None:
    told = pull.model_dump(include={"state", "url", "problem"})
    tx.emit(ForgeChanged(type="tender.pull_request", tender=tender.id, pushed=pushed, **told))


async def request(tx: Tx, tender: Tender) -> None:
    """Has the tender's work pushed. A pull request that had met a problem is tried again."""
    assert tender.work
    if tender.live_pull_request:
        await change(tx, tender, problem="")
    else:
        # A pull request that has ended keeps its branch, so each later one has a number in its name.
        earlier = await tx.db["tenders"].update({"_id": tender.id}, {"$inc": {"pull_requests": 1}}) or {}
        branch = f"{tender.work.branch}-pr" + (str(count) if (count := earlier["pull_requests"]) > 1 else "")
        base = tender.base or projects.base_of(await projects.read(tx.db, tender.project))
        pull = PullRequest(state="queued", branch=branch, base=base, first=tender.work.id, since=timestamp())
        _tell(tx, tender, pull)
        await lifecycle.change(tx, tender, pull_request=pull.model_dump())
    if tender.landing and tender.landing.state != "proposed":
        await landings.change(tx, tender, "proposed", resolve=False)
    await lifecycle.wake_the_forge(tx, tender)


async def take_in(tx: Tx, tender_id: str) -> bool:
    """Gives work that has come to rest to its pull request, or to a new one if its project wants that."""
    tender = await without_an_outlived_one(tx, await queries.tender(tx.db, tender_id))
    project = await projects.find(tx.db, tender.project)
    # An agent must not publish work by posting a sub-tender, nor a peer by sending a task.
    is_wanted = project and project.pull_requests and not (goals.is_a_sub_tender(tender) or tender.peer)
    if (tender.live_pull_request or is_wanted) and not tender_actions.why_no_pull_request(tender):
        await request(tx, tender)
        return True
    return False


async def without_an_outlived_one(tx: Tx, tender: Tender) -> Tender:
    """Withdraws the pull request if the tender was cancelled, or its work was rejected or begun anew."""
    if not (pull := tender.live_pull_request):
        return tender
    latest = tender.work or tender.last_attempt
    line = back_from(latest, tender.runs) if latest else []
    if tender.status == Status.CANCELLED:
        await withdraw(tx, tender, f"{tender.id} was cancelled.")
    elif any(run.verdict == Verdict.REJECTED for run in line[:1]) or pull.first not in (run.id for run in line):
        await withdraw(tx, tender, f"{tender.id} does not go on from this work.")
    else:
        return tender
    return await queries.tender(tx.db, tender.id)


async def withdraw(tx: Tx, tender: TenderSummary, reason: str) -> None:
    """The tender is free at once, so that a silent forge holds up nothing. The runner closes it there later."""
    if pull := tender.live_pull_request:
        withdrawal = pull.model_dump() | {"tender": tender.id, "reason": reason}
        await tx.db["tenders"].update({"_id": tender.id}, {"$push": {"withdrawals": withdrawal}})
        await change(tx, tender, state="withdrawn", problem="")
        if tender.landing and tender.landing.state == "proposed":
            await landings.change(tx, tender, "ready")
        await lifecycle.wake_the_forge(tx, tender)


async def unlanded_before(db: Database, tender: TenderSummary) -> list[str]:
    """Returns the earlier tenders that its pull request waits for, since it would not work without them."""
    earlier = [each for each in await queries.predecessors(db, tender) if each.repo == tender.repo and not each.merged]
    return [
        each.id
        for each in earlier
        if each.status != Status.CLOSED or (each.landing and each.landing.state != "skipped")
    ]
