"""An old record's fields, made to fit a hall's limits."""

import hashlib
import json
import re
from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

from tenderhall.compat.syndicate_os.damaged_json import Found
from tenderhall.compat.syndicate_os.report import Report
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.common import MAX_TEXT

LINE, NAME = 2_000, 100

_MOMENT = TypeAdapter(datetime)


def key_of(kind: str, *identity: object) -> str:
    return f"{kind}:{hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]}"


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def as_name(value: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", clean(as_text(value))).strip()[:NAME].strip()


class Entry:
    def __init__(self, found: Found, report: Report, usual_time: datetime) -> None:
        self.where, self.fields, self.label = found.where, found.fields, as_name(found.name)
        self._report, self.usual_time = report, usual_time

    def note(self, why: str) -> None:
        self._report.note(self.where, why)

    def text(self, field: str, limit: int = MAX_TEXT) -> str:
        given = as_text(self.fields.get(field))
        if (text := clean(given)) != given:
            self.note(f"`{field}` had a token, a NUL or half a character, which was replaced")
        if len(text) > limit:
            self.note(f"`{field}` was cut from {len(text):,} characters to {limit:,}")
        return clip(text, limit)

    def name(self, field: str) -> str:
        given = as_text(self.fields.get(field))
        if (name := as_name(given)) != given.strip():
            self.note(f"`{field}` is too long or cannot be stored, so it is {name!r} here")
        return name

    def names(self, field: str, limit: int) -> list[str]:
        given = self.fields.get(field) or []
        given = given if isinstance(given, list) else [given]
        if len(given) > limit:
            self.note(f"only the first {limit} of `{field}` were kept")
        return [as_name(each) for each in given[:limit]]

    def time(self, field: str, instead: datetime | None = None) -> datetime:
        """Reads a time in ISO 8601, which is UTC if it names no zone, or in seconds since 1970."""
        given = self.fields.get(field)
        try:
            moment = _MOMENT.validate_python(given.strip() if isinstance(given, str) else given)
            if 1971 <= moment.year < 2100:
                return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except ValidationError:
            pass
        instead = instead or self.usual_time
        self.note(f"`{field}` is no time ({given!r:.40}), so it is dated {instead:%Y-%m-%d %H:%M} UTC")
        return instead
