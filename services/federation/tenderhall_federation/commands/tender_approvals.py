"""The operator's approval of a tender's spending or text, and how long it holds."""

from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.events.payloads import TenderAmended
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation.commands import refusals
from tenderhall_federation.market import awards
from tenderhall_federation.state import lifecycle, queries, tender_actions
from tenderhall_federation.storage.transaction import Tx


def stays_approved(tx: Tx, tender: TenderSummary, budget_usd: float | None) -> bool:
    """An approval covers the budget that the operator saw."""
    return tender.approved and (tx.caller.is_operator or budget_usd in (None, tender.budget_usd))


async def approve(tx: Tx, tender_id: str) -> Receipt:
    tender = await queries.tender(tx.db, tender_id)
    tender_actions.require(tender, "approve")
    if tender.wait.is_doubt:
        await refusals.lift_hold(tx, tender, "tender.cleared", "", tender.guidance)
        return Receipt(status="approved", id=tender.id)
    tx.emit(TenderAmended(type="tender.approved", tender=tender.id, budget_usd=tender.budget_usd))
    if tender.waiting == "approval":
        await awards.assign(tx, await lifecycle.move(tx, tender, "reopened", approved=True))
    else:
        await lifecycle.change(tx, tender, approved=True)
    return Receipt(status="approved", id=tender.id)
