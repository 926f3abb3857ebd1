"""Changes to a tender's terms."""

from tenderhall_base.errors import Conflict, Forbidden, Invalid, about
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.events.payloads import TenderAmended
from tenderhall_base.wire.tenders import NEEDS_A_REPOSITORY, Amendment, Status, Tender, TenderSummary
from tenderhall_federation.commands import failing_checks, new_tenders
from tenderhall_federation.commands.tender_approvals import stays_approved
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.market import budgets
from tenderhall_federation.state import lifecycle, projects, queries, tender_actions
from tenderhall_federation.storage.schema import NO_DEADLINE
from tenderhall_federation.storage.transaction import Tx

_CAN_START_ANEW = (Status.MINTED, Status.BLOCKED, Status.FAILED)
_OF_THE_PROOF = {"repo", "base", "check", "proof", "protect"}


async def amend(tx: Tx, tender_id: str, amendment: Amendment) -> Receipt:
    """A run that has started keeps what was reserved for it."""
    tender = await queries.tender(tx.db, tender_id)
    tx.caller.must_manage(tender, "change")
    new_tenders.require_fair_priority(tx, amendment.priority)
    tender_actions.require(tender, "amend")
    changes = amendment.model_dump(exclude_none=True, exclude={"clear"}) | _cleared(tx, tender, amendment)
    is_moved = amendment.base not in (None, tender.base) or amendment.after not in (None, tender.after)
    if is_moved and not amendment.repo and tender.continuation and tender.continuation.cause == "suspension":
        raise Conflict(f"{tender.id} has unfinished work on its present base; let it finish, then edit and recheck")
    if amendment.deadline and tender.waiting == "plan":
        raise Conflict(f"{tender.id} is a goal, and only its tenders can be given a deadline now")
    if amendment.deadline:
        changes["deadline"] = changes["due"] = timestamp(amendment.deadline)
    if amendment.after is not None:
        with about("after"):
            changes["after"] = await _without_a_cycle(tx, tender, amendment.after)
    changes["approved"] = stays_approved(tx, tender, amendment.budget_usd)
    if is_mended := bool(changes.keys() & _OF_THE_PROOF):
        changes |= await _mended(tx, tender, amendment)
    await lifecycle.change(tx, tender, **changes, amended=timestamp())
    if changes.get("priority", tender.priority) != tender.priority:
        await _pass_on_priority(tx, tender, changes["priority"])
    if changes.keys() & {"budget_usd", "budget_tokens"}:
        await _tell_of_new_room(tx, tender.id)
    if changes.get("base", tender.base) != tender.base and tender.landing and not tender.landing.standing:
        await lifecycle.change(tx, tender, **{"landing.branch": changes["base"]})
    if "project" in changes:
        changes["folder"] = await projects.folder_of(tx.db, changes["project"])
    tx.emit(TenderAmended(type="tender.amended", tender=tender.id, **changes))
    if is_mended:
        await failing_checks.reopen_held(tx, {"_id": tender.id})
    tx.notify(MARKET_TOPIC)
    return Receipt(status="amended", id=tender.id)


def _cleared(tx: Tx, tender: Tender, amendment: Amendment) -> Doc:
    if amendment.clear and not tx.caller.is_operator:
        raise Forbidden("only the operator may remove a budget, a deadline or a policy")
    if tender.plan and "budget_usd" in amendment.clear:
        with about("budget_usd"):
            raise Invalid("a goal needs a budget, since all of its tenders draw on it")
    changes: Doc = dict.fromkeys(amendment.clear)
    return changes | ({"due": NO_DEADLINE} if "deadline" in changes else {})


async def _pass_on_priority(tx: Tx, parent: TenderSummary, priority: int) -> None:
    """A team's parts and a goal's steps do its work, so those that took its priority follow it."""
    heirs = {"ancestors": parent.id, "status": {"$in": lifecycle.OPEN}, "priority": parent.priority}
    for doc in await tx.db["tenders"].find(heirs):
        await lifecycle.change(tx, TenderSummary.model_validate(doc), priority=priority)


async def _tell_of_new_room(tx: Tx, tender_id: str) -> None:
    """Corrects the note of each tender that this budget has stopped, if it has room again."""
    stopped = {"status": Status.FAILED, "note": {"$regex": f"^the budget of {tender_id},"}}
    for doc in await tx.db["tenders"].find({"$or": [{"_id": tender_id}, {"ancestors": tender_id}], **stopped}):
        tender = TenderSummary.model_validate(doc)
        if min(await budgets.room_for(tx.db, tx.rules, tender)) > 0:
            note = f"it stopped under an earlier budget of {tender_id}; dispatch it to go on under the new one"
            await lifecycle.change(tx, tender, note=note)


async def _mended(tx: Tx, tender: Tender, amendment: Amendment) -> Doc:
    """Returns the further changes that follow from a new repository or check."""
    if not tx.caller.is_operator:
        raise Forbidden("only the operator may change a repository, a check, or what is protected or counts as proof")
    tender_actions.require(tender, "edit_check")
    if not (amendment.repo or tender.repo) and (amendment.base or amendment.protect):
        raise Invalid(NEEDS_A_REPOSITORY)
    changes: Doc = {"has_own_check": tender.has_own_check if amendment.check is None else bool(amendment.check)}
    project = await projects.find(tx.db, tender.project)
    if amendment.repo:
        project = await projects.at(tx, amendment.repo)
        changes |= {"repo": project.repo, "project": project.name, "base": amendment.base or projects.base_of(project)}
    if not changes["has_own_check"]:
        changes["check"] = project.check if project else ""
    return changes


async def _without_a_cycle(tx: Tx, tender: TenderSummary, after: list[str]) -> list[str]:
    is_freed_to_land = tender.status == Status.CLOSED and tender.landing and set(after) < set(tender.after)
    if tender.status not in _CAN_START_ANEW and not is_freed_to_land:
        raise Conflict(f"tender already {tender.status}, so it is too late to change what it comes after")
    # Two changes that together would make a cycle both write this, so one starts again and sees the other.
    await tx.db["market"].update({"_id": "dependencies"}, {"$inc": {"changes": 1}}, upsert=True)
    direct = await queries.to_come_after(tx.db, after)
    paths, seen = [[tender.id, earlier] for earlier in direct], set(direct)
    while paths:
        path = paths.pop()
        if path[-1] == tender.id:
            raise Conflict(f"that would make a cycle: {' after '.join(path)}")
        further = set((await queries.summary(tx.db, path[-1])).after) - seen
        seen |= further
        paths += [[*path, earlier] for earlier in further]
    return direct
