"""The forms in which Claude Code reports its work and its reviews."""

import re
from typing import Any, get_args

from tenderhall_base.wire.runs import Decision

_FACT_SCHEMA = {
    "type": "object",
    "properties": {"subject": {"type": "string"}, "text": {"type": "string"}},
    "required": ["text"],
}
REPORT_SCHEMA = {
    "type": "object",
    "properties": {
        "status": {
            "type": "string",
            "enum": ["done", "blocked", "refused"],
            "description": (
                "blocked: you lack a decision or access. refused: against the constitution. Neither is a failure."
            ),
        },
        "summary": {"type": "string", "description": "Your whole report. It is public."},
        "commit_message": {"type": "string", "description": "Subject and body, for the whole change."},
        "lessons": {
            "type": "array",
            "items": {"type": "string"},
            "description": "Only new advice for later tenders.",
        },
        "facts": {"type": "array", "items": _FACT_SCHEMA, "description": "Settings or numbers, as sentences."},
    },
    "required": ["status", "summary"],
}
VERDICT_SCHEMA = {
    "type": "object",
    "properties": {
        "decision": {"type": "string", "enum": list(get_args(Decision)), "description": "unsure: a person decides."},
        "summary": {"type": "string", "description": "Your reasons. If you reject, what the next attempt must mend."},
    },
    "required": ["decision", "summary"],
}


def claims_in(report: dict[str, Any]) -> str:
    """Returns a report's lessons and facts as the lines that any agent can write, and from which memory learns."""
    lines = [f"LESSON: {lesson}" for lesson in report.get("lessons") or []]
    for fact in report.get("facts") or []:
        subject = re.sub(r"[()]", " ", fact.get("subject", ""))[:200].strip()
        lines.append(f"FACT ({subject}): {fact['text']}" if subject else f"FACT: {fact['text']}")
    return "\n\n" + "\n".join(" ".join(line.split()) for line in lines) if lines else ""
