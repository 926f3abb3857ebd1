"""MinionSpeak: `sender→target::domain:reference::VERB::text::PRI:level`, then `[EN: plain words]`.

Any part but the first may be missing. Text that is not MinionSpeak is no error.
"""

import re
from typing import Any

from tenderhall_base.wire.board import MinionSpeak

WANTING_AN_ANSWER = {"ASK", "REQ", "REVIEW", "ALERT", "FIX", "CHALLENGE"}
FOR_A_LEAD = {"TRIP", "ESC"}
_VERBS = WANTING_AN_ANSWER | FOR_A_LEAD | {"INFO", "WARN", "OK", "FAIL", "REJECT", "CLAIM", "ACK"}

_ROUTE = re.compile(r"([\w.@-]{1,100}) {0,9}(?:→|⟶|➔|-{1,2}>|=>) {0,9}([\w.@-]{1,100}(?:: ?[\w.-]{1,100})?)")
_PRIORITY = re.compile(r"PRI(?:ORITY)? ?[:=] ?(\w*)", re.IGNORECASE)
_ENGLISH = re.compile(r"\[ ?EN ?:", re.IGNORECASE)
_LEVELS: dict[str, Any] = {"low": "low", "high": "high", "crit": "crit", "critical": "crit"}


def parse(message: str) -> MinionSpeak | None:
    head, *english = _ENGLISH.split(message.strip("\ufeff`\"' \t\r\n"), maxsplit=1)
    line, _, more = head.partition("\n")
    first, *parts = line.split("::")
    route = _ROUTE.fullmatch(first.strip())
    if not (route and parts):
        return None
    level = _PRIORITY.fullmatch(parts[-1].strip())
    if level:
        parts.pop()
    words = [part.strip(" :").upper() for part in parts[:2]]
    # The verb belongs second. It is first where the domain is left out.
    at = next((index for index in (1, 0) if index < len(words) and words[index] in _VERBS), None)
    if at is None and len(parts) > 2 and words[1].isalpha():
        at = 1
    domain, _, reference = (parts[0] if at != 0 and len(parts) > 1 else "").partition(":")
    text = "::".join(parts[(at + 1 if at is not None else len(parts) > 1) :])
    return MinionSpeak(
        sender=route[1].lower(),
        target=route[2].replace(" ", ""),
        domain=domain.strip(),
        reference=reference.strip(),
        verb="" if at is None else words[at],
        text=f"{text.strip()}\n{more}".strip(),
        priority=_LEVELS.get(level[1].lower() if level else "", "normal"),
        english="".join(english).strip().removesuffix("]").strip(),
    )
