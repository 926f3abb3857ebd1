"""The stretch of time that a question names, in English or as an ISO date. Days are UTC days."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Period = tuple[datetime, datetime]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_COUNTS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True))  # noqa: SIM905
_COUNTS |= {"a": 1, "an": 1, "a couple of": 2, "couple of": 2, "a few": 3, "few": 3}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_DAY = timedelta(days=1)
_SPANS = {"hour": _DAY / 24, "day": _DAY, "week": 7 * _DAY, "month": 30.5 * _DAY, "year": 365.25 * _DAY}

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|{'|'.join(name[:3] for name in _MONTHS)}|sept)\b\.?"
_FULL_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DATE = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = rf"(?P<unit>{'|'.join(_SPANS)})s?"

_TELLS_TIME = re.compile(
    rf"\b(yesterday|today|tonight|tomorrow|ago|recently|last|next|since|years?|months?|weeks?|weekend|(19|20)\d\d"
    rf"|{'|'.join(_WEEKDAYS)}|{'|'.join(name for name in _MONTHS if name != 'may')})\b",
    re.IGNORECASE,
)
_ASKS_TIME = re.compile(r"\W*(when|how long|(in |on )?(what|which) (year|month|week|day|date|time))\b", re.IGNORECASE)


def tells_time(text: str) -> bool:
    return bool(_TELLS_TIME.search(text))


def asks_time(question: str) -> bool:
    return bool(_ASKS_TIME.match(question))


def _month_start(year: int, month: int) -> datetime:
    return datetime(year + (month - 1) // 12, (month - 1) % 12 + 1, 1, tzinfo=UTC)


def _midnight(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0)


def _calendar(found: dict[str, str], now: datetime) -> Period:
    """Returns a day or a month. With no year, it is the latest such one that has begun."""
    name = found["month"]
    month = int(name) if name.isdigit() else [each[:3] for each in _MONTHS].index(name[:3]) + 1
    day = int(found.get("day") or 1)
    year = int(found.get("year") or now.year - ((month, day) > (now.month, now.day)))
    start = datetime(year, month, day, tzinfo=UTC)
    return start, start + _DAY if found.get("day") else _month_start(year, month + 1)


def _season_or_year(found: dict[str, str], _: datetime) -> Period:
    year = int(found["year"])
    first, months = (_SEASONS[found["season"]], 3) if "season" in found else (1, 12)
    return _month_start(year, first), _month_start(year, first + months)


def _count(found: dict[str, str]) -> int:
    count = found.get("count") or "1"
    return int(count) if count.isdigit() else _COUNTS[count]


def _ago(found: dict[str, str], now: datetime) -> Period:
    span = _SPANS[found["unit"]]
    middle = now - _count(found) * span
    return (_midnight(middle), _midnight(middle) + _DAY) if span == _DAY else (middle - span / 2, middle + span / 2)


def _past(found: dict[str, str], now: datetime) -> Period:
    return now - _count(found) * _SPANS[found["unit"]], now + _SPANS["hour"]


def _this_or_last(found: dict[str, str], now: datetime) -> Period:
    """People mean either the calendar's last week or the past seven days, so "last" reaches into both."""
    back, today = int(found["which"] == "last"), _midnight(now)
    start = {
        "week": today - (now.weekday() + 7 * back) * _DAY,
        "month": _month_start(now.year, now.month - back),
        "year": _month_start(now.year - back, 1),
    }[found["unit"]]
    if not back:
        return start, today + _DAY
    this_start = _this_or_last({**found, "which": "this"}, now)[0]
    return start, max(this_start, today - _SPANS[found["unit"]] / 2)


def _named_day(found: dict[str, str], now: datetime) -> Period:
    name = found["name"]
    if name in _WEEKDAYS:
        back = (now.weekday() - _WEEKDAYS.index(name) - 1) % 7 + 1
    else:
        back = 1 if name in ("yesterday", "last night") else 0
    start = _midnight(now) - back * _DAY
    return start, start + _DAY


# The most exact spelling comes first.
_SPELLINGS: list[tuple[str, Callable[[dict[str, str], datetime], Period]]] = [
    (rf"{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?", _calendar),
    (rf"{_DATE} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH} {_DATE}\b(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
    (rf"(?P<season>{'|'.join(_SEASONS)}),? (?:of )?{_YEAR}", _season_or_year),
    (rf"(?:in|during|of|last|early|late|mid)[ -]{_FULL_MONTH}", _calendar),
    (rf"(?:in|during|of|early|late|mid)[ -]{_YEAR}", _season_or_year),
    (rf"{_COUNT} {_UNIT} ago", _ago),
    (rf"(?:last|past) {_COUNT} {_UNIT}", _past),
    (rf"(?:past|the last) {_UNIT}", _past),
    (r"(?P<which>this|last) (?P<unit>week|month|year)", _this_or_last),
    (r"(?P<name>yesterday|today|this morning|last night)", _named_day),
    (rf"(?:last|on) (?P<name>{'|'.join(_WEEKDAYS)})", _named_day),
]
_FORMS = [(re.compile(rf"\b{spelling}(?!\w)"), read) for spelling, read in _SPELLINGS]


def named_in(question: str, now: datetime) -> Period | None:
    plain = " ".join(question.lower().split())
    for form, read in _FORMS:
        if found := form.search(plain):
            try:
                return read(found.groupdict(), now)
            except (ValueError, OverflowError):  # The date may not exist, such as 31 February.
                continue
    return None


def without_period(question: str) -> str:
    plain = " ".join(question.lower().split())
    for form, _ in _FORMS:
        plain = form.sub("", plain)
    return plain
