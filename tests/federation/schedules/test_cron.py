"""What is pure: due times, whose turn it is, and what counts as news."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tenderhall.api.schedules import local_zone, prompts_in
from tenderhall_base.errors import Invalid
from tenderhall_federation.operations.health import Vital
from tenderhall_federation.schedules.cron import expression, next_after
from tenderhall_federation.schedules.rotations_and_drivers import next_turn
from tenderhall_federation.schedules.watchdogs import changes

BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"


def times(cron, zone, start, count):
    moment, found = datetime.fromisoformat(start).replace(tzinfo=UTC), []
    for _ in range(count):
        found.append(moment := next_after(cron, zone, moment))
    return found


@pytest.mark.parametrize(
    ("cron", "zone", "start", "expected_in_utc"),
    [
        ("0 9 * * *", BERLIN, "2027-03-27T00:00", ["03-27 08:00", "03-28 07:00"]),
        ("30 2 * * *", BERLIN, "2027-03-27T00:00", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        ("0,30 2,3 * * *", BERLIN, "2027-03-28T00:00", ["03-28 01:00", "03-28 01:30", "03-29 00:00"]),
        ("30 1 * * *", NEW_YORK, "2027-11-06T12:00", ["11-07 05:30", "11-08 06:30"]),
        ("30 1 * * *", NEW_YORK, "2027-11-07T06:10", ["11-08 06:30"]),
        ("0 * * * *", NEW_YORK, "2027-11-07T04:30", ["11-07 05:00", "11-07 06:00", "11-07 07:00"]),
        ("0 * * * *", BERLIN, "2027-03-27T23:30", ["03-28 00:00", "03-28 01:00", "03-28 02:00"]),
        ("0 0 * * *", "America/Santiago", "2025-09-06T12:00", ["09-07 04:00", "09-08 03:00"]),
        ("0 9 * * mon-fri", "Asia/Kathmandu", "2027-01-01T03:15", ["01-04 03:15"]),
        ("0 0 L * *", "UTC", "2028-02-01T00:00", ["02-29 00:00", "03-31 00:00"]),
    ],
    ids=[
        "keeps-the-local-time",
        "gap",
        "gap-joins-its-times",
        "fold",
        "from-within-a-fold",
        "hourly-fold",
        "hourly-gap",
        "gap-at-midnight",
        "weekend",
        "last-day",
    ],
)
def test_due_times(cron, zone, start, expected_in_utc):
    assert [f"{each:%m-%d %H:%M}" for each in times(cron, zone, start, len(expected_in_utc))] == expected_in_utc


@pytest.mark.parametrize("zone", [BERLIN, NEW_YORK, "Australia/Lord_Howe", "Africa/Cairo", "America/Havana"])
@pytest.mark.parametrize("cron", ["0 0 * * *", "45 1 * * *", "15 2 * * *", "30 23 * * *"])
def test_a_daily_time_comes_once_on_each_day_of_a_year(cron, zone):
    days = [each.astimezone(ZoneInfo(zone)).date() for each in times(cron, zone, "2025-01-01", 365)]
    assert days == [days[0] + timedelta(days=n) for n in range(365)]


@pytest.mark.parametrize(
    ("cron", "zone", "cause"),
    [
        ("* * * * * *", "UTC", "five fields"),
        ("daily", "UTC", "five fields"),
        ("0 25 * * *", "UTC", "bad hour"),
        ("0 0 31 2 *", "UTC", "bad day-of-month"),
        ("0 0 */40 2 mon#5", "UTC", "never comes"),
        ("@Daily", "berlin", "did you mean Europe/Berlin"),
        ("@daily", "../../etc/passwd", "no time zone"),
        ("@daily", "localtime", "no time zone"),
        ("@midnight", "GMT+2", "is an offset"),
        ("0 9 * * Fri-Sun", "PST", "no time zone 'PST'; give an IANA name"),
    ],
)
def test_a_bad_time_is_refused_with_its_cause(cron, zone, cause):
    with pytest.raises(Invalid, match=cause):
        next_after(expression(cron), zone, datetime.now(UTC))


@pytest.mark.parametrize(("days", "meant"), [("Sat-Sun", {6, 7}), ("sun-sun", {7}), ("sun-mon,fri-sun", {1, 5, 6, 7})])
def test_sunday_ends_a_range_too(days, meant):
    assert {each.isoweekday() for each in times(expression(f"0 9 * * {days}"), "UTC", "2025-01-01", 8)} == meant


@pytest.mark.parametrize(
    ("given", "zone"), [(BERLIN, BERLIN), (f":/usr/share/zoneinfo/{BERLIN}", BERLIN), ("CET-1CEST", "UTC")]
)
def test_the_machines_zone(monkeypatch, given, zone):
    monkeypatch.setenv("TZ", given)
    assert local_zone() == zone


@pytest.mark.parametrize(("agents", "prompts"), [("abc", 3), ("ab", 4), ("abcd", 2), ("a", 3)])
def test_each_agent_meets_each_prompt(agents, prompts):
    met = Counter(next_turn(turn, agents, agents, prompts)[1:] for turn in range(len(agents) * prompts))
    assert met == Counter((agent, prompt) for agent in agents for prompt in range(prompts))


def test_an_agent_that_cannot_work_is_passed_over():
    assert next_turn(1, "abc", "a", 1) == (3, "a", 0)
    assert next_turn(1, "abc", "", 1) is next_turn(0, "", "", 1) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_prompts_as_people_save_them(tmp_path, encoding):
    (file := tmp_path / "prompts.txt").write_bytes("# ours\r\n Tidy the café \r\n\r\nSee #4".encode(encoding))
    assert prompts_in(file) == ["Tidy the café", "See #4"]


@pytest.mark.parametrize(
    ("before", "now", "news"),
    [
        (None, {"Memory": "ok", "Neo4j": "off", "Runner a": "ok"}, {}),
        (None, {"Memory": "down"}, {"Memory": "down"}),
        ({"Memory": "down"}, {"Memory": "down"}, {}),
        ({"Memory": "ok", "PostgreSQL": "ok"}, {"Memory": "down"}, {"Memory": "down"}),
        ({"Memory": "down"}, {"Memory": "ok", "PostgreSQL": "ok"}, {"Memory": "ok"}),
        ({"Runner a": "ok", "Runner b": "ok"}, {"Runner b": "ok"}, {"Runner a": "down"}),
        ({"Runner": "down"}, {"Runner a": "ok"}, {"Runner a": "ok"}),
    ],
)
def test_only_a_change_is_news(before, now, news):
    found = changes(before, [Vital(part, state, "a remark that varies") for part, state in now.items()])
    assert {vital.part: vital.state for vital in found} == news
