"""Old tenders and outcomes. An open one waits for a claim or a dispatch, and a closed one pays nothing."""

from dataclasses import replace

from tenderhall_base.redaction import scrub, without_keys
from tenderhall_base.text import timestamp
from tenderhall_base.wire.events.payloads import OutcomeImported, TenderMinted, TenderMoved
from tenderhall_base.wire.operations.imports import NOBODY, OldOutcome, OldTender, Result, tender_number
from tenderhall_base.wire.tenders import DEFAULT_LANE, NewTender, Status, TenderSummary
from tenderhall_federation.commands import new_tenders
from tenderhall_federation.imports.marks import Past, lost
from tenderhall_federation.state import lifecycle, outcomes, queries


async def take(past: Past, old: OldTender) -> Result:
    updated, note = timestamp(old.updated), ""
    if not past.mark:
        tender = await _mint(past, old)
        note = "" if tender.id == old.id else f"{old.id or 'it'} is {tender.id} here, since its id is taken or unusual"
    elif updated <= past.mark["updated"]:
        return Result(state="known")
    else:
        tender = await queries.summary(past.tx.db, past.mark["tender"])
        if tender.updated != past.mark["updated"] or tender.status == Status.CLOSED:
            note = f"it has changed since the last import, but {tender.id} has moved on here"
            return Result(state="skipped", note=note)
    await _move(replace(past, at=old.updated), tender, old)
    past.mark = {"tender": tender.id, "was": old.id, "created": past.ts, "updated": updated, "paid": old.closed_by}
    return Result(note=note)


async def _mint(past: Past, old: OldTender) -> TenderSummary:
    tx, number = past.tx, tender_number(old.id)
    if number and not await tx.db["tenders"].one({"_id": old.id}):
        await tx.numbers.reserve("tenders", max(number, past.highest_tender))
    else:
        number = await tx.next_number("tenders", at_least=past.highest_tender + 1)
    await past.enrol(old.created_by)
    wording = {name: without_keys(getattr(old, name)) for name in ("title", "item", "acceptance")}
    terms = NewTender(title="", lane=old.lane or DEFAULT_LANE).model_dump(exclude={"proof"}) | wording
    place = {"id": f"TENDER-{number}", "status": Status.MINTED, "created": past.ts, "updated": past.ts}
    tender = TenderSummary(**terms, **place, created_by=old.created_by, bids_close=None)
    await new_tenders.store(tx, tender, number)
    past.emit(TenderMinted(tender=tender.id, run="", **tender.model_dump(exclude={"id"})))
    return tender


async def _move(past: Past, tender: TenderSummary, old: OldTender) -> None:
    """Moves the tender straight to its last status, since syndicate-os kept only that."""
    await past.enrol(old.claimed_by, old.awarded_to, old.closed_by)
    is_closed, evidence = old.status == "closed", scrub(old.evidence)
    changes = {
        "status": old.status,
        "claimed_by": old.claimed_by,
        "awarded_to": old.awarded_to,
        "evidence": evidence,
        "closings": int(is_closed),
        "assignment": "" if is_closed else f"{tender.id}/{past.ts}",
    }
    change = {"$set": changes | {"updated": past.ts, "moved": past.ts}}
    await past.tx.db["tenders"].update({"_id": tender.id}, change)
    lifecycle.count_move(past.tx, tender.status, old.status)
    past.tx.notify(lifecycle.topic(tender.id))
    if old.status != "minted":
        told = {"holder": old.closed_by or old.awarded_to or old.claimed_by, "title": tender.title, "lane": tender.lane}
        unknown = dict.fromkeys(("run", "note", "awarded_by", "override", "was_reviewed"), "")
        past.emit(TenderMoved(type=f"tender.{old.status}", tender=tender.id, **told, **unknown, **changes))
    # Another import may find an outcome without its tender, where the file of tenders is damaged.
    taken = [key for key in old.outcomes if not await past.tx.db["imported"].insert_new(key, {"kind": "outcomes"})]
    for key in taken:
        await outcomes.withdraw(past.tx, key)
    if is_closed:
        replaces = taken[-1] if taken else ""
        await _record(past, tender.id, tender.id, old.closed_by, evidence, tender.title, replaces)


async def take_outcome(past: Past, old: OldOutcome) -> Result:
    await past.enrol(old.agent)
    await _record(past, old.key, lost(old.tender), old.agent or NOBODY, scrub(old.evidence), "")
    return Result(note=f"its tender is gone, so it is listed under `{lost(old.tender)}`")


async def _record(past: Past, key: str, tender: str, agent: str, evidence: str, title: str, replaces: str = "") -> None:
    await outcomes.record(past.tx, tender, agent, evidence, _id=key, ts=past.ts, stamp=await past.stamp("outcomes"))
    past.emit(OutcomeImported(key=key, of=tender, title=title, agent=agent, evidence=evidence, replaces=replaces))
