"""Changing a tender's terms, and approving its spending or its text."""

from tenderhall_base.errors import Conflict
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.tenders import Amendment, Status, TenderSummary, way_on
from tenderhall_federation import lifecycle, minting, records, refusals
from tenderhall_federation.accounts import MARKET_TOPIC
from tenderhall_federation.market import awarding
from tenderhall_federation.store import Tx

_CAN_START_ANEW = (Status.MINTED, Status.BLOCKED, Status.FAILED)


async def amend(tx: Tx, tender_id: str, amendment: Amendment) -> Receipt:
    """A run that has started keeps what was reserved for it."""
    tender = await records.summary(tx.db, tender_id)
    tx.caller.must_manage(tender, "change")
    minting.require_fair_priority(tx, amendment.priority)
    if tender.status == Status.CANCELLED:
        raise Conflict(f"tender already {tender.status}")
    changes = amendment.model_dump(exclude_none=True)
    if amendment.deadline:
        changes["deadline"] = changes["due"] = timestamp(amendment.deadline)
    if amendment.after is not None:
        changes["after"] = await _without_a_cycle(tx, tender, amendment.after)
    changes["approved"] = stays_approved(tx, tender, amendment.budget_usd)
    await lifecycle.change(tx, tender, **changes)
    tx.emit("tender.amended", tender=tender.id, **changes)
    tx.notify(MARKET_TOPIC)
    return Receipt(status="amended", id=tender.id)


def stays_approved(tx: Tx, tender: TenderSummary, budget_usd: float | None) -> bool:
    """An approval covers the budget that the operator saw."""
    return tender.approved and (tx.caller.is_operator or budget_usd in (None, tender.budget_usd))


async def _without_a_cycle(tx: Tx, tender: TenderSummary, after: list[str]) -> list[str]:
    if tender.status not in _CAN_START_ANEW:
        raise Conflict(f"tender already {tender.status}, so it is too late to change what it comes after")
    # Two changes that together would make a cycle both write this, so one starts again and sees the other.
    await tx.db["market"].update({"_id": "dependencies"}, {"$inc": {"changes": 1}}, upsert=True)
    direct = list(dict.fromkeys([(await records.summary(tx.db, earlier)).id for earlier in after]))
    paths, seen = [[tender.id, earlier] for earlier in direct], set(direct)
    while paths:
        path = paths.pop()
        if path[-1] == tender.id:
            raise Conflict(f"that would make a cycle: {' after '.join(path)}")
        further = set((await records.summary(tx.db, path[-1])).after) - seen
        seen |= further
        paths += [[*path, earlier] for earlier in further]
    return direct


async def approve(tx: Tx, tender_id: str) -> Receipt:
    tender = await records.summary(tx.db, tender_id)
    if tender.status not in lifecycle.OPEN:
        raise Conflict(f"tender already {tender.status}")
    if tender.waiting == "override":
        raise Conflict(f"{tender.id} needs more than an approval: `{way_on(tender.id, tender.waiting)}`")
    if tender.waiting == "clearance":
        if tender.status == Status.REVIEW:
            raise Conflict(f"{tender.id} is in review; accept or reject it")
        await refusals.lift_hold(tx, tender, "tender.cleared", "", tender.guidance)
        return Receipt(status="approved", id=tender.id)
    tx.emit("tender.approved", tender=tender.id, budget_usd=tender.budget_usd)
    if tender.waiting == "approval":
        await awarding.assign(tx, await lifecycle.move(tx, tender, "reopened", approved=True))
    else:
        await lifecycle.change(tx, tender, approved=True)
    return Receipt(status="approved", id=tender.id)
