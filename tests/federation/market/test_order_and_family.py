from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tenderhall import Conflict, Forbidden, Invalid
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow


@pytest.fixture
def hall(new_hall):
    return new_hall(MAX_RUNS="1", SUB_TENDER_BUDGET_USD="1").up()


def hence(seconds):
    return datetime.now(UTC) + timedelta(seconds=seconds)


def family(hall, tender_id):
    tender = hall.client.wait(tender_id, timeout=120)
    return [tender, *(each for child in tender.children for each in family(hall, child))]


def test_priority_then_deadline_then_age_decide_who_goes_next(hall, tmp_path):
    agent = hall.add_agent(f"until [ -e '{tmp_path}/gate' ]; do sleep 0.1; done")
    terms = [{}, {"priority": -1}, {}, {"deadline": hence(9_000)}, {"deadline": hence(900)}, {"priority": 5}, {}]
    ids = [hall.client.mint("t", agent=agent, check="true", auto=True, **each).id for each in terms]
    hall.cli("tender", "edit", ids[6], "--priority", "9")
    (tmp_path / "gate").touch()
    started = [hall.client.wait(each, timeout=60).runs[0].started for each in ids]
    assert sorted(range(7), key=started.__getitem__) == [0, 6, 5, 4, 3, 2, 1]
    with pytest.raises(Forbidden):
        hall.outsider()[1].mint("me first", priority=1)


def test_a_deadline_stops_the_run_without_blaming_the_agent(hall):
    agent = hall.add_agent("sleep 600")
    waiting = hall.client.mint("t", deadline=hence(3))
    assert (
        "deadline has passed"
        in hall.cli("tender", "new", "t", "--agent", agent, "--deadline", "5s", "--wait", ok=False).stdout
    )
    assert (hall.client.wait(waiting.id, timeout=60).status, hall.record_of(agent)) == ("failed", (0, 0, 0, 0))
    with pytest.raises(Invalid, match="future"):
        hall.client.mint("t", deadline=hence(-1))
    assert "such as 90m" in hall.cli("tender", "new", "t", "--deadline", "soon", ok=False).stderr


def test_cycles_are_refused_even_when_two_halves_race(hall):
    a = hall.client.mint("a").id
    b = hall.client.mint("b", after=[a]).id
    c = hall.client.mint("c", after=[b]).id
    for earlier, cycle in ((a, f"{a} after {a}"), (c, f"{a} after {c} after {b} after {a}")):
        with pytest.raises(Conflict, match=cycle):
            hall.client.amend(a, after=[earlier])
    hall.cli("tender", "edit", b, "--after", "")
    assert hall.client.amend(a, after=[c]).after == [c]

    def link(pair):
        with suppress(Conflict):
            return hall.client.amend(pair[0], after=[pair[1]])

    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            x, y = hall.client.mint("x").id, hall.client.mint("y").id
            assert list(pool.map(link, [(x, y), (y, x)])).count(None) == 1


def test_later_work_starts_from_the_earlier_commits(hall, repo):
    agent = hall.add_agent('ls > "$TENDERHALL_TENDER"')
    earlier = [
        hall.client.mint("t", agent=agent, repo=repo.path, check="true", proof="check", auto=True).id for _ in range(2)
    ]
    last = hall.work("t", agent=agent, repo=repo.path, check="true", proof="check", after=earlier)
    assert set(earlier) < set(repo.git("show", f"{last.work.branch}:{last.id}").split())
    assert "1 file changed" in last.work.diff_summary


def test_earlier_work_that_conflicts_blocks_before_anything_is_spent(hall, repo):
    agent = hall.add_agent('echo "$TENDERHALL_TENDER" > same')
    earlier = [
        hall.client.mint("t", agent=agent, repo=repo.path, check="true", proof="check", auto=True).id for _ in range(2)
    ]
    last = hall.work("t", agent=agent, repo=repo.path, after=earlier)
    assert (last.status, f"tender merge {earlier[1]}" in last.note, "in same" in last.note) == ("blocked", True, True)


def test_a_sub_tender_inherits_the_repository_and_cannot_outgrow_the_budget(hall, repo):
    helper = hall.add_paid_agent(f"printf '{FIXED}' > calc.py", 0.1)
    mint = f"tenderhall tender new part --lane {helper}"
    lead = hall.add_paid_agent(f"{mint} --budget 3; {mint} --check true; {mint}; echo 'BLOCKED: handed on'", 0.1)
    parent, child = family(
        hall, hall.client.mint("t", agent=lead, repo=repo.path, check=CHECK, budget_usd=2, auto=True).id
    )
    assert all(words in parent.runs[0].stderr for words in ("only $2 left", "only the operator may name"))
    assert (child.status, child.check, child.created_by, child.runs[0].limit_usd) == ("closed", CHECK, lead, 1.9)
    assert set(hall.credits(child.id)) == {(lead, "altruism", 1), (helper, "altruism", 2)}


def test_an_agent_that_always_delegates_is_stopped_by_depth(hall):
    lane = unique()
    hall.add_paid_agent(f"tenderhall tender new more --lane {lane}; echo ok", 0.01, lane)
    tenders = family(hall, hall.client.mint("t", lane=lane, check="true", auto=True).id)
    assert [len(tender.ancestors) for tender in tenders] == [0, 1, 2]
    assert "at most 2 deep" in tenders[-1].runs[0].stderr


@pytest.mark.parametrize(("budget", "most"), [(1, 0.8), (None, 1.2)])
def test_a_whole_family_shares_one_budget(hall, budget, most):
    lane = unique()
    hall.add_paid_agent(f"for _ in 1 2; do tenderhall tender new more --lane {lane}; done; echo ok", 0.4, lane)
    tenders = family(hall, hall.client.mint("t", lane=lane, check="true", budget_usd=budget, auto=True).id)
    assert sum(tender.cost_usd for tender in tenders) == pytest.approx(most)
    assert all("a run needs about" in tender.note for tender in tenders if tender.status != "closed")


def test_cancel_takes_the_sub_tenders_along_and_only_the_holder_makes_them(hall):
    (_, holder), (_, stranger) = hall.outsider(), hall.outsider()
    parent = holder.claim(hall.client.mint("t").id)
    with pytest.raises(Forbidden):
        stranger.mint("part", parent=parent.id)
    child = stranger.claim(holder.mint("part", parent=parent.id).id)
    grandchild = stranger.mint("smaller part", parent=child.id)
    hall.client.cancel(parent.id)
    eventually(lambda: {hall.client.tender(each.id).status for each in (child, grandchild)} == {"cancelled"})
