"""Telling from a CLI's error whether its account is at fault."""

import re

from tenderhall_base.wire.runs import FaultCause

_STATUS = r"(?:status|http|code)\W{0,4}"
# The first that matches. OpenAI sends an empty balance with the status of a rate limit.
_SIGNS: dict[FaultCause, str] = {
    "billing": rf"insufficient.(quota|credit|balance|funds)|credit balance|billing error|{_STATUS}402\b",
    "rate_limit": rf"rate.?limit|usage.limit|too many requests|resource.exhausted|quota|{_STATUS}429\b",
    "login": rf"authenticat|unauthori[sz]ed|not logged in|(invalid|incorrect).api.key|key not valid|{_STATUS}40[13]\b",
    "model": rf"(model|entity).{{0,100}}(not.found|does not exist)|unknown model|not support tools|{_STATUS}404\b",
    "outage": rf"overloaded|high demand|unavailable|connect|fetch failed|network|timed out|{_STATUS}(5\d\d|408)\b",
}


def cause_of(error: str) -> FaultCause | None:
    return next((cause for cause, sign in _SIGNS.items() if re.search(sign, error, re.IGNORECASE)), None)
