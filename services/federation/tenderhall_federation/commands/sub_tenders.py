"""The limits on sub-tenders, and the terms that they inherit."""

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.tenders import NewTender, TenderSummary
from tenderhall_federation.config import Rules
from tenderhall_federation.market import budgets
from tenderhall_federation.state import lifecycle
from tenderhall_federation.storage.transaction import Tx

MAX_CHILDREN = 20


def why_full(parent: TenderSummary, rules: Rules) -> str:
    """Returns why a tender takes no sub-tender, whatever its budget, or "" if it takes one."""
    if parent.status not in lifecycle.OPEN:
        return f"{parent.id} is {parent.status}, so it takes no more sub-tenders"
    if parent.plan:
        return f"{parent.id} is a goal, whose tenders are posted when the operator accepts its plan"
    if len(parent.ancestors) >= rules.max_depth:
        return f"sub-tenders go at most {rules.max_depth} deep, and {parent.id} is at that depth"
    if len(parent.children) >= MAX_CHILDREN:
        return f"{parent.id} has {MAX_CHILDREN} sub-tenders, which is the most"
    return ""


async def why_no_child(tx: Tx, parent: TenderSummary, usd: float | None = None, tokens: int | None = None) -> str:
    if problem := why_full(parent, tx.rules):
        return problem
    room = await budgets.room_in(tx.db, await budgets.inherited_pots(tx.db, tx.rules, [*parent.ancestors, parent.id]))
    if room.usd <= 0 or room.usd < (usd or 0):
        return f"{parent.id} has only ${max(room.usd, 0):g} left for sub-tenders"
    if room.tokens <= 0 or room.tokens < (tokens or 0):
        return f"{parent.id} has only {max(room.tokens, 0):,.0f} tokens left for sub-tenders"
    return ""


def place_under(parent: TenderSummary, new: NewTender) -> Doc:
    """Returns what every sub-tender takes from its parent, even one that the hall itself has minted."""
    ancestors, priority = [*parent.ancestors, parent.id], new.priority or parent.priority
    return {"ancestors": ancestors, "approved": parent.approved, "priority": priority, "peer": parent.peer}


def inherited_terms(new: NewTender, parent: TenderSummary) -> Doc:
    terms: Doc = {"policy": new.policy or parent.policy, "review": new.review or parent.review}
    if not (new.repo or new.project):
        terms |= parent.model_dump(include={"repo", "project", "base", "wanted_base", "protect"})
        terms["proof"] = new.proof or parent.proof
        if new.inherit_check and not new.check:
            terms |= {"check": parent.check, "has_own_check": parent.has_own_check}
    return terms
