"""An agent's refusal of a tender, and the operator's override of that or of the input gate."""

import secrets

from tenderhall_base.errors import Conflict
from tenderhall_base.redaction import scrub
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.events.payloads import TenderHeld
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.tenders import Reasons, Tender, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.market import awards, runs
from tenderhall_federation.state import lifecycle, queries, tender_actions
from tenderhall_federation.storage.transaction import Tx


async def note(tx: Tx, tender: TenderSummary, reason: str, run: str) -> None:
    """Blocks the tender. Offering it to other agents would only find the least careful one."""
    tx.emit(TenderHeld(type="tender.refused", tender=tender.id, run=run, agent=tender.holder, reason=reason))
    await lifecycle.block(tx, tender, f"{tender.holder} refuses: {reason}", run, waiting="override")


async def refuse(tx: Tx, tender_id: str, reasons: Reasons) -> Receipt:
    """Takes the refusal of an external holder. A runner's agent refuses in its report instead."""
    tender = await queries.summary(tx.db, tender_id)
    lifecycle.require(tender, "submitted")
    tx.caller.must_be(tender.holder, f"refuse {tender.id}")
    run, reason = await queries.live_run(tx.db, tender.id), scrub(reasons.reason)
    if run and run.kind == "external":
        await runs.end(tx, run, Verdict.REFUSED, Findings(reason=reason, hold="override"))
    elif run:
        raise Conflict(f"{tender.id} has a run; its agent refuses by ending with the status `refused`")
    await note(tx, tender, reason, run.id if run else "")
    return Receipt(status="refused", id=tender.id)


async def override(tx: Tx, tender_id: str, reasons: Reasons) -> Receipt:
    """Lets the tender start. The tool and output gates hold as before."""
    tender, reason = await queries.tender(tx.db, tender_id), scrub(reasons.reason)
    tender_actions.require(tender, "override")
    guidance = [*tender.guidance, f"The operator has weighed an objection to this tender, and overrides it: {reason}"]
    await lift_hold(tx, tender, "tender.overridden", reason, guidance)
    return Receipt(status="overridden", id=tender.id)


async def lift_hold(tx: Tx, tender: Tender, event: str, reason: str, guidance: list[str]) -> None:
    name, held = secrets.token_hex(6), tender.last_attempt
    run = held.id if held and held.hold else ""
    tx.emit(TenderHeld(type=event, id=name, tender=tender.id, run=run, overrides=tender.note, reason=reason))
    reopened = await lifecycle.move(tx, tender, "reopened", cleared=True, override=name, guidance=guidance)
    await awards.assign(tx, reopened)
