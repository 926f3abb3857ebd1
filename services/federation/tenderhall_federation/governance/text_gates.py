"""The gates' fixed rules on text that comes to federation directly. A runner gates what its runs do."""

from tenderhall_base.errors import Forbidden
from tenderhall_base.wire.events.payloads import GateRuled
from tenderhall_base.wire.gates import Gate, Ruling
from tenderhall_constitution import gates
from tenderhall_federation.storage.transaction import Tx


def ruling_on(
    tx: Tx, gate: Gate, about: str, text: str, *, was_redacted: bool = False, is_anothers: bool = False
) -> Ruling:
    """Text that the caller only passes on, such as an issue's, does not get the operator's benefit of the doubt."""
    findings = gates.in_text(tx.rules.charter, text) + ([gates.REDACTED_A_SECRET] if was_redacted else [])
    return gates.rule(tx.rules.charter, gate, about, findings, by_operator=tx.caller.is_operator and not is_anothers)


def record(tx: Tx, ruling: Ruling, tender: str = "", approval: str = "") -> None:
    if ruling.findings:
        where = {"tender": tender or tx.caller.tender, "run": tx.caller.run, "n": None, "approval": approval}
        tx.emit(GateRuled(agent=tx.caller.name, **where, **ruling.model_dump()))


def lets_through(tx: Tx, gate: Gate, about: str, text: str, tender: str) -> bool:
    """Gates an agent's words before they reach another's prompt. After False, the command must do nothing more."""
    if tx.caller.is_operator:
        return True
    ruling = ruling_on(tx, gate, about, text)
    record(tx, ruling, tender)
    if not ruling.passes:
        tx.refusal = Forbidden(ruling.account)
    return ruling.passes
