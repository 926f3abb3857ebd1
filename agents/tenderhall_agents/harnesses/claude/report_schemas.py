"""The forms in which Claude Code reports its work and its reviews."""

import re
from typing import Any, get_args

from tenderhall_base.wire.runs import Decision

_FACT_SCHEMA = {
    "type": "object",
    "properties": {
        "subject": {"type": "string", "description": "What it gives the value of. It replaces older facts on that."},
        "text": {"type": "string", "description": "The fact, as a whole sentence."},
    },
    "required": ["text"],
}
REPORT_SCHEMA = {
    "type": "object",
    "properties": {
        "status": {
            "type": "string",
            "enum": ["done", "blocked", "refused"],
            "description": "blocked: a person must act first. refused: it goes against the constitution.",
        },
        "summary": {"type": "string", "description": "Your whole report. Only this is posted."},
        "lessons": {
            "type": "array",
            "items": {"type": "string"},
            "description": "New advice for later tenders, if any.",
        },
        "facts": {
            "type": "array",
            "items": _FACT_SCHEMA,
            "description": "Settings, decisions or numbers that later tenders will need, if any.",
        },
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
