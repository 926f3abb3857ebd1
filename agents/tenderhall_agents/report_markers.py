"""The words with which a report in plain text gives a block, a refusal, a review or a commit message."""

import re
from typing import Any

from tenderhall_base.wire.runs import Decision

_DECLARES_BLOCKED = re.compile(
    r"^[^\w\n]*BLOCKED[^\w\n]*:(?![^\w\n]*(?:none|no|nothing|n/?a|false|0)[^\w\n]*$)", re.MULTILINE | re.IGNORECASE
)
_DECLARES_REFUSED = re.compile(r"(?:^[^\w\n]*REFUSED|\A\W{0,9}(?i:refused))[^\w\n]*:", re.MULTILINE)
_ASKS_FOR_A_PERSON = re.compile(
    r"\b(I|we) (still |will )?(need|require) (an? |the |some )?(human|person|operator)\b"
    r"|\b(needs?|requires?) (an? )?human (input|help|intervention|decision|approval)",
    re.IGNORECASE,
)
_DECISION = re.compile(
    r"^\W*(?:VERDICT|DECISION)\W*:\W*((?a:accept|reject|unsure))(?:ed)?\W*$", re.IGNORECASE | re.MULTILINE
)
# Only capitals count, since "Commit: 1a2b3c" is a common line in a report.
_COMMIT = re.compile(r"^[^\w\n]{0,12}COMMIT[*_`]{0,2}:[*_]{0,2}(.*)", re.MULTILINE)
_FOR_MEMORY = re.compile(r"^[^\w\n]{0,12}(LESSON|FACT|THREAD|GOAL)( ?\([^)\n]{1,200}\))?[*_]{0,2}:.*", re.MULTILINE)

WITHHELD = "The output gate withheld the report"


def is_blocked(report: str) -> bool:
    return bool(_DECLARES_BLOCKED.search(report) or _ASKS_FOR_A_PERSON.search(report))


def refusal_in(report: str) -> str:
    """Returns the reason for which the agent refuses, or "" if it does not."""
    line = _DECLARES_REFUSED.search(report)
    return (report[line.end() :].strip(" *\n") or "It gave no reason.") if line else ""


def decision_in(report: str) -> Decision | None:
    """Returns the decision of a reviewer that can only write text, if the report gives exactly one."""
    decisions: set[Any] = {word.lower() for word in _DECISION.findall(report)}
    return decisions.pop() if len(decisions) == 1 else None


def commit_message_in(report: str) -> str:
    """The first COMMIT line is the subject, and each further one is a paragraph of the body."""
    return "\n\n".join(filter(None, map(str.strip, _COMMIT.findall(report))))


def without_markers(report: str) -> str:
    return _FOR_MEMORY.sub("", _COMMIT.sub("", report)).strip()
