"""Arguments that several commands share."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from tenderhall.cli.output import show, show_json

if TYPE_CHECKING:
    from tenderhall import Tender

_SECONDS_IN = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def full_id(given: str) -> str:
    return f"TENDER-{given}" if given.isdigit() else given


def _moment(given: str) -> datetime:
    try:
        if span := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", given.strip().lower()):
            return datetime.now(UTC) + timedelta(seconds=float(span[1]) * _SECONDS_IN[span[2]])
        is_a_day = re.fullmatch(r"\d{4}-\d\d-\d\d", given.strip())
        return datetime.fromisoformat(given.strip() + "T23:59:59" * bool(is_a_day)).astimezone()
    except (ValueError, OverflowError):
        raise BadParameter(
            f"{given!r} is neither a span such as 90m, 2h or 3d, nor a time such as 2030-01-31T17:00"
        ) from None


PolicyName = Literal["thrifty", "balanced", "best"]
TenderId = Annotated[str, Argument(metavar="ID", parser=full_id)]
Reason = Annotated[str, Option(help="Kept with the tender.")]
Budget = Annotated[float | None, Option(metavar="USD", help="For all its attempts, reviews and sub-tenders together.")]
TokenBudget = Annotated[int | None, Option(metavar="N", help="The same, in tokens.")]
After = Annotated[
    list[str] | None, Option(metavar="ID", help="Wait until this tender has closed, and build on its work.")
]
AwardPolicy = Annotated[PolicyName | None, Option(case_sensitive=False, help="By default, the lane's.")]
Deadline = Annotated[
    datetime | None, Option(metavar="WHEN", parser=_moment, help="Such as 2h, or a local date or time. Then it fails.")
]


def conclude(tender: "Tender", as_json: bool) -> None:
    from tenderhall.cli.describing import conclusion

    if as_json:
        show_json(tender)
    else:
        show(conclusion(tender))
