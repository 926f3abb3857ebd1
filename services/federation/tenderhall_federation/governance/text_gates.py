"""The gates' fixed rules on text that comes to federation directly. A runner gates what its runs do."""

from tenderhall_base.errors import Forbidden
from tenderhall_base.wire.events.payloads import GateRuled
from tenderhall_base.wire.gates import Gate, Ruling
from tenderhall_constitution import gates
from tenderhall_federation.storage.transaction import Tx


def ruling_on(tx: Tx, gate: Gate, about: str, text: str, *, was_redacted: bool = False) -> Ruling:
    charter = tx.rules.charter
    findings = gates.in_text(charter, text) + [gates.REDACTED_A_SECRET] * was_redacted
    return gates.rule(charter, gate, about, findings, by_operator=tx.caller.is_operator)


def record(tx: Tx, ruling: Ruling, tender: str = "", approval: str = "") -> None:
    """Text with no finding leaves no record."""
    if ruling.findings:
        where = {"tender": tender or tx.caller.tender, "run": tx.caller.run, "n": None, "approval": approval}
        tx.emit(GateRuled(agent=tx.caller.name, **where, **ruling.model_dump()))


def refuse(tx: Tx, ruling: Ruling) -> None:
    tx.refusal = Forbidden(ruling.account)


def lets_through(tx: Tx, gate: Gate, about: str, text: str, tender: str) -> bool:
    """For an agent's words that would go into another's prompt. If not, the command must do nothing more."""
    if tx.caller.is_operator:
        return True
    ruling = ruling_on(tx, gate, about, text)
    record(tx, ruling, tender)
    if not ruling.passes:
        refuse(tx, ruling)
    return ruling.passes
