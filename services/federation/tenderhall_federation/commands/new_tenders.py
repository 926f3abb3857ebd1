"""New tenders, and who may mint them."""

from datetime import UTC, datetime, timedelta
from typing import Any

from tenderhall_base.errors import Conflict, Forbidden, about
from tenderhall_base.redaction import without_keys
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.events.payloads import TenderMinted
from tenderhall_base.wire.gates import HOLDS, Ruling
from tenderhall_base.wire.teams import Teamwork
from tenderhall_base.wire.tenders import DEFAULT_LANE, NewTender, Status, TenderSummary
from tenderhall_federation.commands import sub_tenders
from tenderhall_federation.governance import text_gates
from tenderhall_federation.identity import roster
from tenderhall_federation.market import awards
from tenderhall_federation.state import lifecycle, projects, queries
from tenderhall_federation.storage import totals
from tenderhall_federation.storage.schema import NO_DEADLINE
from tenderhall_federation.storage.transaction import Tx

_WORDING = ("title", "body", "item", "acceptance")


async def mint(tx: Tx, new: NewTender, team: Teamwork | None = None) -> Receipt:
    if (new.repo or new.project or new.check) and not tx.caller.is_operator:
        raise Forbidden("only the operator may name a repository, a project or a check command")
    if new.proof and not tx.caller.is_operator:
        raise Forbidden("only the operator may say what counts as proof")
    require_fair_priority(tx, new.priority)
    if tx.caller.tender and new.parent.upper() not in ("", tx.caller.tender):
        raise Forbidden(f"a run on {tx.caller.tender} mints only sub-tenders of that tender")
    parent, inherited = None, {}
    if parent_id := tx.caller.tender or new.parent:
        parent = await queries.summary(tx.db, parent_id)
        if not tx.caller.tender:
            tx.caller.must_be(parent.holder, f"mint sub-tenders of {parent.id}")
        if problem := await sub_tenders.why_no_child(tx, parent, new.budget_usd, new.budget_tokens):
            raise Conflict(problem)
        inherited = sub_tenders.inherited_terms(new, parent)
    inherited |= await projects.terms_for(tx, new)
    return await through_the_gate(tx, new, await roster.speaker(tx, new.by), parent, team=team, **inherited)


async def through_the_gate(
    tx: Tx,
    new: NewTender,
    by: str,
    parent: TenderSummary | None,
    *,
    is_anothers: bool = False,
    attached: str = "",
    **terms: Any,
) -> Receipt:
    """Creates a tender, which is blocked if the input gate doubts its text."""
    wording = {name: without_keys(getattr(new, name)) for name in _WORDING}
    was_redacted, text = wording != new.model_dump(include=set(_WORDING)), "\n\n".join(wording.values())
    text += attached and f"\n\n{attached}"
    ruling = text_gates.ruling_on(tx, "input", "tender", text, was_redacted=was_redacted, is_anothers=is_anothers)
    tender = await create(tx, new, by, parent, ruling, **terms, **wording)
    return Receipt(status="minted" if ruling.passes else "blocked", id=tender.id)


def require_fair_priority(tx: Tx, priority: int | None) -> None:
    if priority and priority > 0 and not tx.caller.is_operator:
        raise Forbidden("only the operator may put a tender ahead of others")


async def store(tx: Tx, tender: TenderSummary, number: int) -> None:
    place = {"_id": tender.id, "number": number, "due": tender.deadline or NO_DEADLINE}
    await tx.db["tenders"].insert(place | tender.model_dump() | {"holders": [tender.holder] if tender.holder else []})
    totals.count(tx, totals.TENDERS, tender.status)


async def create(
    tx: Tx, new: NewTender, by: str, parent: TenderSummary | None, ruling: Ruling | None = None, **terms: Any
) -> TenderSummary:
    now = datetime.now(UTC)
    deadlines = [new.deadline and timestamp(new.deadline), parent and parent.deadline]
    with about("agent"):
        agent = new.agent and await roster.present(tx.db, new.agent)
    fields = new.model_dump(exclude={"by", "bid_seconds", "parent", "inherit_check", "team"}) | {
        "created_by": by,
        "lane": new.lane or DEFAULT_LANE,
        "proof": new.proof or "tests",
        "agent": agent,
        "after": await queries.to_come_after(tx.db, new.after),
        "deadline": min((each for each in deadlines if isinstance(each, str)), default=None),
        "bids_close": timestamp(now + timedelta(seconds=new.bid_seconds)) if new.bid_seconds else None,
        **terms,
    }
    if parent:
        fields |= sub_tenders.place_under(parent, new)
    number = await tx.next_number("tenders")
    tender = TenderSummary(
        **fields, id=f"TENDER-{number}", status=Status.MINTED, created=timestamp(now), updated=timestamp(now)
    )
    await store(tx, tender, number)
    folder = await projects.folder_of(tx.db, tender.project)
    tx.emit(TenderMinted(tender=tender.id, run=tx.caller.run, folder=folder, **tender.model_dump(exclude={"id"})))
    if parent:
        await lifecycle.change(tx, parent, children=[*parent.children, tender.id])
    await start(tx, tender, ruling)
    return tender


async def start(tx: Tx, tender: TenderSummary, ruling: Ruling | None) -> None:
    """Puts a tender on the market, unless the input gate holds it."""
    if ruling:
        text_gates.record(tx, ruling, tender.id)
    if ruling and not ruling.passes:
        await lifecycle.block(tx, tender, ruling.account, waiting=HOLDS[ruling.verdict])
    else:
        await awards.assign(tx, tender)
