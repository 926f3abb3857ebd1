"""The ways in which an account with a model provider can fail: how each is recognised, and what to do about it."""

import re
from typing import Literal, NamedTuple

FaultCause = Literal[
    "rate_limit", "login", "billing", "missing_binary", "model", "outage", "sandbox", "declined", "locked_out"
]

_STATUS = r"(?:status|http|code)\W{0,4}"
_OWNER = r"(\borg(ani[sz]ation)?|account|workspace|\bkey)"
_SHUT = r"(disabled|deactivated|suspended|banned|revoked|archived|on.hold)"
_SHUT_OUT = rf"{_OWNER}.{{0,30}}{_SHUT}|{_SHUT} {_OWNER}|org.not.allowed"

# These errors are about one request. The account is sound, whatever else their text or status suggests.
_REFUSAL = (
    r"content.(filter|policy|management)|usage.polic|safeguards flagged|(input|prompt|message) was flagged"
    r"|prohibited.content|(due to|reason:?) safety"
)
_TOO_LONG = (
    r"(prompt|input) is too long|context.(length|window).(exceeded|limit)|exceeds? .{0,30}context.(length|window|limit)"
    r"|maximum context length|input token count.{0,30}exceeds|output token maximum"
)


class _Fault(NamedTuple):
    signs: str  # This pattern is searched for in the harness's error.
    advice: str


# The first match wins. Billing comes first, since OpenAI sends an empty balance with the status of a rate limit.
FAULTS: dict[FaultCause, _Fault] = {
    "billing": _Fault(
        r"insufficient.(quota|credit|balance|funds)|credit balance|billing.(error|hard|not|issue)|past.due"
        r"|payment (required|method)|(out of|no|more) (\w+ )?credits|extra usage|usage credits|spend(ing)?.(limit|cap)"
        rf"|budget has been exceeded|subscription.{{0,30}}(expired|ended)|{_STATUS}402\b",
        "It is out of credit, or has reached a limit on spending. Mend that, then run `tenderhall resume`.",
    ),
    "rate_limit": _Fault(
        r"rate.?limit|usage.limit|hit your .*limit|(hour|daily|weekly|monthly|session|opus|sonnet) limit reached"
        rf"|too many requests|resource.exhausted|quota|{_STATUS}429\b",
        "It reached a rate or usage limit. Work resumes by itself.",
    ),
    "login": _Fault(
        r"authenticat|unauthori[sz]ed|not logged in|run /login|oauth token|(invalid|incorrect).api.key|key not valid"
        rf"|{_SHUT_OUT}|credential|accept.{{0,40}}terms|terms.{{0,80}}accept|{_STATUS}40[13]\b",
        "Its login is missing, expired or disabled. For Claude Code, run `tenderhall login`. For a key, mend it in "
        "the home's .env, then run `tenderhall resume`.",
    ),
    "model": _Fault(
        rf"(model|entity).{{0,100}}(not.found|does not exist)|unknown model|not support tools|{_STATUS}404\b",
        "Its model is not available. Change `model` in the agent's agent.toml, or in the charter.",
    ),
    "outage": _Fault(
        r"overloaded|high demand|unavailable|connect|fetch failed|network|timed out|server.error"
        rf"|{_STATUS}(5\d\d|408)\b",
        "Its service is failing or cannot be reached. Work resumes by itself.",
    ),
    # These faults have no pattern, since the runner sees them for itself.
    "missing_binary": _Fault(
        "", "Its program is missing. Install it (see `tenderhall doctor`), then run `tenderhall resume`."
    ),
    "sandbox": _Fault("", "The sandbox does not hold on its host. Mend that, then run `tenderhall resume`."),
    "declined": _Fault("", "Its remote side does not take the work. Mend that, then run `tenderhall resume`."),
    "locked_out": _Fault(
        "",
        "Its remote side refuses the token. A tender that it has begun waits for it. Mend the token, then run "
        "`tenderhall resume`.",
    ),
}


def is_refusal(error: str) -> bool:
    """An account that is shut for breaking a policy is no refusal of one request."""
    return bool(re.search(_REFUSAL, error, re.I)) and not re.search(_SHUT_OUT, error, re.I)


def cause_of(error: str) -> FaultCause | None:
    if is_refusal(error) or re.search(_TOO_LONG, error, re.I):
        return None
    return next((cause for cause, (signs, _) in FAULTS.items() if signs and re.search(signs, error, re.I)), None)
