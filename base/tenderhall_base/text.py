"""Making any text safe to store and show."""

import re
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

REDACTED = "[redacted]"
SECRET_PREFIX = "thall_"  # pragma: allowlist secret
HALL_SECRET = re.compile(rf"{SECRET_PREFIX}[0-9a-f]{{48}}")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SECRET_SHAPES = re.compile(rf"{HALL_SECRET.pattern}|sk-ant-[\w-]{{20,}}")
# A shorter value is a placeholder such as "dummy", and hiding it would mangle ordinary words.
_SHORTEST_SECRET = 8


def new_secret() -> str:
    """Returns a random secret, with a prefix by which `clean` recognises it wherever it turns up."""
    return SECRET_PREFIX + secrets.token_hex(24)


def clean(text: str, known_secrets: Iterable[str] = ()) -> str:
    """Replaces NUL and lone surrogates with U+FFFD, and hides secrets."""
    for secret in known_secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, REDACTED)
    return _SECRET_SHAPES.sub(REDACTED, _UNSTORABLE.sub("\ufffd", text))


def clip(text: str, limit: int) -> str:
    """Cuts the middle out of a text that is too long, since tools put the cause first and the summary last."""
    if len(text) <= limit:
        return text
    marker = "\n[... cut ...]\n"
    head = (limit - len(marker)) // 3
    tail = limit - len(marker) - head
    return text[:head] + marker + text[-tail:]


def headline(text: str, limit: int = 80) -> str:
    line = next(iter(text.strip().splitlines()), "")
    return line if len(line) <= limit else line[: limit - 3] + "..."


def visible(text: str) -> str:
    """Escapes invisible characters and drops none, so that a person sees all of what they approve."""
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")
