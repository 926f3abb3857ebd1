"""The gates on posts and mail. A doubtful message from an agent waits for the operator."""

from typing import Literal

from tenderhall_base.errors import Forbidden
from tenderhall_base.redaction import scrub, without_keys
from tenderhall_base.text import clip
from tenderhall_base.wire.board import NewMail, NewPost
from tenderhall_base.wire.common import MAX_TEXT, Receipt
from tenderhall_base.wire.gates import Approval, Gate
from tenderhall_base.wire.tenders import Remark
from tenderhall_constitution import gates
from tenderhall_federation.commands import mail
from tenderhall_federation.governance import text_gates
from tenderhall_federation.messages import board, inbox
from tenderhall_federation.state import approvals
from tenderhall_federation.storage.caller_permissions import Caller
from tenderhall_federation.storage.transaction import Tx

_MOST_HELD = 10


async def post(tx: Tx, new: NewPost) -> Receipt:
    return await _screened(tx, "output", new, scrub(new.message))


async def send(tx: Tx, new: NewMail) -> Receipt:
    if mail.addressed_to(new).casefold() == "board":
        return await _screened(tx, "output", new, scrub(new.message))
    return await _screened(tx, "input", new, without_keys(new.message))


async def _screened(tx: Tx, gate: Gate, given: NewPost | NewMail, text: str) -> Receipt:
    """Delivers, holds or refuses a message. The operator is present for its own, so those only lose secrets."""
    tx.caller.speaking_as(given.sender)
    about, was_redacted = "post" if isinstance(given, NewPost) else "mail", text != given.message
    new = given.model_copy(update={"message": clip(text, MAX_TEXT)})
    if tx.caller.is_operator:
        ruling = gates.rule(tx.rules.charter, gate, about, [gates.REDACTED_A_SECRET] if was_redacted else [])
    else:
        ruling = text_gates.ruling_on(tx, gate, about, text, was_redacted=was_redacted)
    if ruling.passes:
        text_gates.record(tx, ruling)
        return await _deliver(tx, new)
    if isinstance(new, NewMail) and gate == "input":
        await mail.addressees(tx, mail.addressed_to(new))  # Mail that could never be delivered is refused now.
    waiting = {"state": "pending", "agent": tx.caller.name, "n": None}
    if ruling.verdict == "Prohibited" or await tx.db["approvals"].count(waiting) >= _MOST_HELD:
        text_gates.record(tx, ruling)
        tx.refusal = Forbidden(ruling.account)
        return Receipt(status="refused", id="")
    asker = {"agent": tx.caller.name, "tender": tx.caller.tender, "run": tx.caller.run}
    shown = clip(f"To {mail.addressed_to(new)}: {text}" if isinstance(new, NewMail) else text, MAX_TEXT)
    asked = await approvals.ask(tx, **asker, about=about, input=shown, why=ruling.reason, message=new.model_dump_json())
    text_gates.record(tx, ruling, approval=asked.id)
    return Receipt(status="held", id=asked.id)


async def _deliver(tx: Tx, new: NewPost | NewMail) -> Receipt:
    return await (board.post(tx, new) if isinstance(new, NewPost) else mail.send(tx, new))


async def answer(tx: Tx, approval_id: str, state: Literal["approved", "denied"], remark: Remark) -> Approval:
    """Settles an approval. A held message goes out, or its sender is told. A run hears through its runner."""
    doc = await approvals.stored(tx.db, approval_id)
    settled = await approvals.settle(tx, doc, state, remark.reason)
    if "message" in doc and state == "denied":
        told = f"The operator has withheld your {settled.about}, {settled.id}. {remark.reason}"
        await inbox.notify(tx, settled.agent, told.strip(), settled.tender)
    elif "message" in doc:
        operator, tx.caller = tx.caller, Caller("agent", settled.agent, settled.tender, settled.run)
        await _deliver(tx, (NewPost if settled.about == "post" else NewMail).model_validate_json(doc["message"]))
        tx.caller = operator
    return settled
