"""Trying the gates on some text, as if it came up in a run on this host."""

import asyncio
from pathlib import Path

from tenderhall.config.settings import Settings
from tenderhall_base.llm.ollama import Ollama
from tenderhall_base.redaction import scrub
from tenderhall_base.text import REDACTED, clean
from tenderhall_base.wire.gates import Gate, Ruling
from tenderhall_constitution import gates
from tenderhall_constitution.charter_schema import Charter
from tenderhall_constitution.second_look import SecondLook
from tenderhall_constitution.tool_effects import Place


def ruling_on(settings: Settings, charter: Charter, text: str, gate: Gate | None, agent: str) -> Ruling:
    """Returns a gate's ruling. By default that is the tool gate if it finds something, and else the input gate."""
    run = settings.home.sessions / "run"
    place = Place(
        run / "work", run / "tmp", Path.home().resolve(), settings.home.path, is_sandboxed=settings.run_sandbox
    )
    as_text = gates.in_text(charter, text) + ([gates.REDACTED_A_SECRET] if scrub(text) != clean(text) else [])
    as_command = gates.in_tool_call(charter, agent, "Bash", {"command": text}, place, place.workspace)
    if gate is None:
        as_command = [each for each in as_command if each.rule != gates.UNREADABLE.rule]  # Prose is no valid script.
        gate, findings = "tool" if as_command else "input", as_command + as_text
    elif gate == "output":  # The text stands for a run's report, whose secrets are blanked out before it is judged.
        text = scrub(text)
        findings = gates.in_report(charter, text) + ([gates.REDACTED_A_SECRET] if REDACTED in text else [])
    else:
        findings = as_command if gate == "tool" else as_text
    look = SecondLook(Ollama(settings.ollama), charter.gates, gate)
    if look.is_wanted and gates.rule(charter, gate, "text", findings).verdict != "Prohibited":
        asyncio.run(look.take(text))
    return gates.rule(charter, gate, "text", [*findings, *look.findings]).model_copy(update={"tokens": look.tokens})
