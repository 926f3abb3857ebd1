"""The watchdogs. Each mails the operator about a change, once."""

import asyncio
from collections.abc import Mapping, Sequence

import httpx

from tenderhall_base.http.client import client_for
from tenderhall_base.money import exact_dollars
from tenderhall_base.wire.schedules import SpendingWatch
from tenderhall_federation.market import budgets
from tenderhall_federation.messages import inbox
from tenderhall_federation.operations.health import RUNNER, Vital
from tenderhall_federation.schedules.commands import StoredSchedule
from tenderhall_federation.schedules.due_tasks import Result
from tenderhall_federation.storage.transaction import Tx

_PATIENCE = 5
_BAD = ("down", "degraded")


async def watch_spending(task: SpendingWatch, tx: Tx, schedule: StoredSchedule) -> Result:
    """Checks today and the day of the last check, since what was spent late that day would go unseen."""
    today = budgets.today()
    warnings, news = [], []
    for day in dict.fromkeys([schedule.day or today, today]):
        (spent,) = (await budgets.spent_from(tx.db, [budgets.day_key(day)])).values()
        said = f"{exact_dollars(spent.usd)} and {spent.tokens:,.0f} tokens spent on {day} (UTC)"
        over = [f"${task.usd:g}"] if task.usd is not None and spent.usd > task.usd else []
        over += [f"{task.tokens:,} tokens"] if task.tokens is not None and spent.tokens > task.tokens else []
        if over:
            said += f", which is over {' and '.join(over)}"
        warnings = [f"{day} {threshold}" for threshold in over]
        if set(warnings) - set(schedule.warnings):
            news.append(said)
    if news:
        advice = "Nothing has been stopped. `tenderhall market report` shows who spent it; `tenderhall pause` stops it."
        await inbox.alert_operator(tx, "\n".join([*news, "", advice]))
    detail = f"mailed you of {'; '.join(news)}" if news else said
    return Result("done" if news else "quiet", detail, remember={"day": today, "warnings": warnings})


async def probe(url: str) -> Vital:
    """Requests the URL with none of the hall's tokens. It follows no redirect, and reads no body."""
    try:
        async with asyncio.timeout(_PATIENCE), client_for(url) as client, client.stream("GET", url) as response:
            return Vital(url, "down", f"HTTP {response.status_code}") if response.is_error else Vital(url, "ok")
    except TimeoutError:
        return Vital(url, "down", f"No answer in {_PATIENCE} s")
    except (httpx.HTTPError, UnicodeError) as error:
        return Vital(url, "down", str(error) or type(error).__name__)


def changes(before: Mapping[str, str] | None, now: Sequence[Vital]) -> list[Vital]:
    """A part that is first seen in good health is no news, unless it is a runner that has joined."""

    def is_news(vital: Vital) -> bool:
        if before is not None and (vital.part in before or _is_a_runner(vital.part)):
            return vital.state != before.get(vital.part)
        return vital.state in _BAD

    gone = sorted(filter(_is_a_runner, (before or {}).keys() - {vital.part for vital in now}))
    return [*filter(is_news, now), *(Vital(part, "down", "It no longer checks in.") for part in gone)]


def _is_a_runner(part: str) -> bool:
    return part.startswith(f"{RUNNER} ")


def _said(vital: Vital) -> str:
    return f"{vital.part.partition('?')[0]} is {vital.state}"  # a URL's query may hold a key


async def watch_services(seen: Sequence[Vital], tx: Tx, schedule: StoredSchedule) -> Result:
    remember = {"states": [(vital.part, vital.state) for vital in seen]}
    if news := changes(None if schedule.states is None else dict(schedule.states), seen):
        await inbox.alert_operator(tx, "\n".join(f"{_said(vital)}. {vital.remark}".strip() for vital in news))
        return Result("done", f"mailed you that {'; '.join(map(_said, news))}", remember=remember)
    still = "; ".join(_said(vital) for vital in seen if vital.state in _BAD)
    return Result("quiet", f"as before: {still}" if still else "all is well", remember=remember)
