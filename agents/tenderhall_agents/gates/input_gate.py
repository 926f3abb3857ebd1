"""The runner's part of the input gate. Federation's fixed rules have already seen the tender and the mail."""

from tenderhall_agents.gates.gatekeeper import Gatekeeper
from tenderhall_base.wire.gates import Ruling
from tenderhall_constitution import gates


def on_tender(gatekeeper: Gatekeeper) -> Ruling | None:
    """Rules again on a tender that is not cleared, since the charter may have changed or may want a model's view."""
    tender = gatekeeper.lease.tender
    if tender.cleared:
        return None
    text = "\n\n".join([tender.title, tender.body, tender.item, tender.acceptance])
    mail = [each.message for each in gatekeeper.lease.mail]
    findings = gates.in_text(gatekeeper.charter, text)
    ruling = gatekeeper.rule("input", "tender", findings, "\n\n".join([text, *tender.guidance, *mail]))
    if ruling.tokens or not ruling.passes:
        gatekeeper.recorder.add_ruling(ruling)  # This is not the agent's doing, so it stays out of the telemetry.
    return ruling


def on_memories(gatekeeper: Gatekeeper, preamble: str, ids: list[str]) -> tuple[str, list[str]]:
    """Returns the preamble without the lines that the gate doubts, and the ids of the memories left. Each is a line."""
    kept = []
    for line in preamble.split("\n"):
        named = next((each for each in ids if line.startswith(f"- [{each}]")), "")
        findings = gates.in_text(gatekeeper.charter, line) if line.startswith("- ") else []
        ruling = gatekeeper.rule("input", f"memory {named}".strip(), findings)
        if ruling.passes:
            kept.append(line)
        else:
            gatekeeper.recorder.add_ruling(ruling)
            ids = [each for each in ids if each != named]
    rest = gatekeeper.rule("input", "memory", [], "\n".join(line for line in kept if line.startswith("- ")))
    if rest.tokens or not rest.passes:
        gatekeeper.recorder.add_ruling(rest)
    return ("\n".join(kept), ids) if rest.passes else ("", [])
