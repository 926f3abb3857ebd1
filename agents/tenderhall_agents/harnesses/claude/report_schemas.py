"""The forms in which Claude Code reports its work, its reviews and its plans."""

import re
from typing import Any, get_args

from tenderhall_agents.harnesses.protocol import Purpose
from tenderhall_base.wire.runs import Decision

_FACT_SCHEMA = {
    "type": "object",
    "properties": {"subject": {"type": "string"}, "text": {"type": "string"}},
    "required": ["text"],
}
_STATUS = {
    "type": "string",
    "enum": ["done", "blocked", "refused"],
    "description": "blocked: you lack a decision or access. refused: against the constitution. Neither is a failure.",
}
_REPORT = {
    "type": "object",
    "properties": {
        "status": _STATUS,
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
_VERDICT = {
    "type": "object",
    "properties": {
        "decision": {"type": "string", "enum": list(get_args(Decision)), "description": "unsure: a person decides."},
        "summary": {"type": "string", "description": "Your reasons. If you reject, what the next attempt must mend."},
    },
    "required": ["decision", "summary"],
}
_STEP = {
    "type": "object",
    "properties": {
        "number": {"type": "integer"},
        **{name: {"type": "string"} for name in ("title", "body", "acceptance")},
        "after": {"type": "array", "items": {"type": "integer"}},
    },
    "required": ["number", "title", "body", "acceptance", "after"],
    "additionalProperties": False,
}
_PLAN = {
    "type": "object",
    "properties": {
        "status": _STATUS,
        "summary": {"type": "string", "description": "Why you split it so. It is public."},
        "steps": {"type": "array", "items": _STEP},
    },
    "required": ["status", "summary"],
}
SCHEMAS: dict[Purpose, object] = {"work": _REPORT, "review": _VERDICT, "plan": _PLAN}


def claims_in(report: dict[str, Any]) -> str:
    """Returns a report's lessons and facts as the lines that any agent can write, and from which memory learns."""
    lines = [f"LESSON: {lesson}" for lesson in report.get("lessons") or []]
    for fact in report.get("facts") or []:
        subject = re.sub(r"[()]", " ", fact.get("subject", ""))[:200].strip()
        lines.append(f"FACT ({subject}): {fact['text']}" if subject else f"FACT: {fact['text']}")
    return "\n\n" + "\n".join(" ".join(line.split()) for line in lines) if lines else ""
