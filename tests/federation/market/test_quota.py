"""Scheduling by a subscription's quota."""

import time

import pytest

from tenderhall_base.text import timestamp_in
from tenderhall_federation.identity import quota
from tests.support.merging import Shop
from tests.support.subscription import ACCOUNT, DAY, HOUR, Subscriber, offer, reading
from tests.support.waiting import eventually


def standing(reserve=0.2, **windows):
    return quota.as_of_now(ACCOUNT, quota.StoredQuota(windows=reading(**windows).windows), reserve)


@pytest.mark.parametrize(
    ("reserve", "used", "waiting"),
    [
        (0.2, 0.59, []),
        (0.2, 0.6, [-1]),
        (0.2, 0.79, [-1]),
        (0.2, 0.8, [-1, 0]),
        (0.2, 1, [-1, 0]),
        (0.7, 0.3, [-1, 0]),
        (0.7, 0.1, []),
        (0, 1, []),
    ],
)
def test_which_priorities_wait(reserve, used, waiting):
    found = standing(reserve, five_hour=(used, HOUR))
    assert [priority for priority in (-1, 0, 1) if quota.full_window(found, priority)] == waiting
    assert found.holds == ["nothing", "low", "ordinary"][len(waiting)]


def test_work_waits_for_the_last_of_its_full_windows():
    found = standing(five_hour=(0.9, HOUR), seven_day=(0.7, DAY))
    assert (quota.full_window(found, 0).name, quota.full_window(found, -1).name) == ("five_hour", "seven_day")


def test_a_window_whose_reset_has_passed_is_empty():
    found = standing(five_hour=(1, -1), seven_day=(0.1, DAY))
    assert [window.used for window in found.windows] == [0, 0.1] and found.holds == "nothing"


@pytest.fixture
def hall(new_hall):
    return new_hall(LEASE_SECONDS=str(7 * DAY)).up()


def post(hall, **terms):
    return hall.client.mint("Mend it", **{"check": "true", "auto": True} | terms)


def at(hall, *offers, **windows):
    """Returns a runner whose first agent has reported these windows, and has finished its run."""
    runner = Subscriber(hall, *offers)
    post(hall, agent=offers[0].name)
    runner.tell(run := runner.take(), reading(**windows))
    runner.end(run)
    return runner


def used(hall):
    return {window.name: window.used for found in hall.client.roster().quotas for window in found.windows}


def test_each_priority_goes_on_at_its_own_reset_with_no_attempt_used(hall, clock):
    runner = at(hall, offer("ann"), five_hour=(0.85, HOUR), seven_day=(0.65, DAY))
    low, ordinary, high = (post(hall, priority=priority, attempts=1) for priority in (-1, 0, 1))
    assert (low.waiting, ordinary.waiting, high.status) == ("quota", "quota", "awarded")
    assert f"7-day window of {ACCOUNT} is 65% used, and its priority is low" in low.note
    assert hall.client.roster().quotas[0].until[:19] in ordinary.note and "the last 20%" in ordinary.note
    runner.tell(run := runner.take(), reading(five_hour=(0.95, HOUR)))
    runner.end(run)

    for seconds, tender in ((HOUR, ordinary), (DAY, low)):
        assert hall.client.tender(low.id).waiting == "quota"
        clock.shift(seconds)
        run = runner.take()
        assert run.tender == tender.id
        runner.end(run)
    assert hall.record_of("ann") == (4, 4, 0, 0)
    assert len(hall.alerts("5-hour window")) == 1 and used(hall) == {}


def test_late_repeated_partial_and_odd_readings_do_no_harm(hall):
    runner = Subscriber(hall, offer("ann"))
    post(hall)
    run = runner.take()
    early, late = reading(five_hour=(0.1, HOUR)), reading(five_hour=(0.9, HOUR), seven_day=(0.2, DAY))
    for each in (late, early, late):
        runner.tell(run, each)
    assert used(hall) == {"five_hour": 0.9, "seven_day": 0.2}

    runner.tell(run, reading(seven_day=(0.3, DAY)))
    runner.tell(run, reading(seven_day=(1, 400 * DAY)))
    assert used(hall) == {"five_hour": 0.9, "seven_day": 0.3}

    runner.tell(run, reading(five_hour=(0.4, HOUR)).model_copy(update={"taken_at": time.time() + 99 * DAY}))
    runner.tell(run, reading(five_hour=(0.5, HOUR)))
    assert used(hall)["five_hour"] == 0.5


def test_a_resume_lets_one_run_take_a_new_reading(hall):
    runner = at(hall, offer("ann"), seven_day=(0.9, DAY))
    first, *others = (post(hall) for _ in range(3))
    assert hall.client.resume(ACCOUNT).accounts == [ACCOUNT]
    run = runner.take()
    assert run.tender == first.id and post(hall, priority=-1).waiting == "quota"
    runner.tell(run, reading(seven_day=(0.91, DAY)))
    runner.end(run)
    assert [hall.client.dispatch(each.id).waiting for each in others] == ["quota", "quota"]

    hall.client.resume()
    runner.tell(runner.take(), reading(seven_day=(0.2, DAY)))
    eventually(lambda: all(hall.client.tender(each.id).status == "awarded" for each in others))
    assert hall.client.resume().accounts == []


def test_another_account_takes_work_but_does_not_burn_the_attempts_of_what_it_has_failed(hall, clock):
    runner = at(hall, offer("ann"), offer("cody", "gpt", "codex"), five_hour=(0.9, HOUR))
    patient, urgent = post(hall), post(hall, deadline=timestamp_in(HOUR / 2))
    for run in [runner.take(), runner.take()]:
        assert run.agent == "cody"
        runner.end(run, "check_failed")
    assert hall.client.tender(patient.id).waiting == "quota"
    run = runner.take()
    assert (run.tender, run.agent) == (urgent.id, "cody")
    runner.end(run)

    clock.shift(HOUR)
    run = runner.take()
    assert (run.tender, run.agent) == (patient.id, "ann")


def test_a_local_agent_shares_its_hosts_subscription(hall):
    at(hall, offer("lo", "qwen", "local"), offer("ann"), five_hour=(0.9, HOUR))
    assert [post(hall, agent=name).waiting for name in ("lo", "ann")] == ["quota", "quota"]


def test_a_review_waits_like_its_tender(hall, clock):
    runner = Subscriber(hall, offer("ann"), offer("rex", lanes=[], reviews=["general"]))
    tender = post(hall, check="")
    runner.tell(run := runner.take(), reading(five_hour=(0.9, HOUR)))
    runner.end(run, "review")
    assert "its review is waiting until" in hall.client.tender(tender.id).note
    clock.shift(HOUR)
    assert runner.take().kind == "review"


def test_with_no_reserve_the_quota_is_only_shown(new_hall):
    hall = new_hall(QUOTA_RESERVE="0").up()
    at(hall, offer("ann"), five_hour=(0.99, HOUR))
    assert post(hall, priority=-1).status == "awarded" and not hall.alerts("window")
    assert "5-hour 99% used" in hall.cli("agent", "list").stderr


def test_a_teams_parts_follow_its_priority_into_the_reserve(hall):
    runner = at(hall, offer("ann"), offer("bo"), five_hour=(0.9, HOUR))
    whole = post(hall, team="parallel")
    parts = eventually(lambda: hall.client.tender(whole.id).children)
    eventually(lambda: {hall.client.tender(part).waiting for part in parts} == {"quota"})
    hall.cli("tender", "edit", whole.id, "--priority", "1")
    assert {runner.take().tender for _ in parts} == set(parts)


def test_a_conflict_is_resolved_at_the_reset(hall, clock, tmp_path):
    shop = Shop(hall, tmp_path)
    [name] = shop.close("echo mine >> list.txt")
    shop.repo.commit({"list.txt": "first\ntheirs\n"})
    Subscriber(hall, offer("ann", lanes=["other"]))
    with hall.database("federation") as db:  # The shop's command stands in for Claude Code.
        [account] = db.runs.find_one({"agent": shop.agent})["account_keys"][:1]
        db.quotas.insert_one({"_id": account, **reading(five_hour=(0.9, HOUR)).model_dump()})

    hall.client.merge(name, resolve=True)
    eventually(lambda: hall.client.tender(name).waiting == "quota")
    assert shop.agent_runs == 0
    clock.shift(HOUR)
    eventually(lambda: shop.landed() == [name])
