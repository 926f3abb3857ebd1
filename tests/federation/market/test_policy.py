import random
from collections import Counter

import pytest

from tenderhall_federation.market.breaker import trips
from tenderhall_federation.market.estimates import Record, Result, Stages, Tally, estimates, from_trial
from tenderhall_federation.market.policy import Bidder, choose
from tenderhall_federation.market.replay import Task, replay


def record(wins, tries, usd, lane="x", retries=(0, 0)):
    made = Record()
    made.add(lane, Stages.of(Tally(tries, wins, tries, usd * tries), is_retry=False))
    made.add(lane, Stages.of(Tally(retries[1], retries[0], retries[1], usd * retries[1]), is_retry=True))
    return made


def winners(records, policy="balanced", failures=0, attempts=3, failed=(), altruism=None, project=""):
    bids = estimates(records, "x", project, is_retry=failures > 0)
    bidders = [Bidder(name, bid, int(name in failed), (altruism or {}).get(name, 0)) for name, bid in bids.items()]
    return Counter(choose(bidders, policy, failures, attempts, seed).winner.name for seed in range(50))


LADDER = {"cheap": record(60, 100, 0.1), "middling": record(80, 100, 0.5), "strong": record(95, 100, 3)}


@pytest.mark.parametrize("currency", [1e-4, 1, 1e4])
def test_good_value_goes_first_and_the_strongest_last(currency):
    ladder = {"cheap": record(60, 100, 0.1 * currency), "middling": record(80, 100, 0.5 * currency)}
    ladder["strong"] = record(95, 100, 3 * currency)
    assert [set(winners(ladder, failures=n)) for n in range(3)] == [{"cheap"}, {"middling"}, {"strong"}]


def test_policies_differ_and_a_single_attempt_is_the_last():
    assert set(winners(LADDER, "best")) == set(winners(LADDER, attempts=1)) == {"strong"}
    assert "strong" not in winners(LADDER, "thrifty", attempts=1)


def test_a_failure_goes_to_another_agent_until_all_have_failed():
    assert "strong" not in winners(LADDER, failures=2, failed=["strong"])
    assert set(winners(LADDER, failures=3, attempts=4, failed=list(LADDER))) == {"strong"}


def test_cheap_but_useless_is_no_value():
    assert set(winners({"useless": record(10, 100, 0.5), "good": record(95, 100, 1)})) == {"good"}


def test_a_newcomer_gets_a_try_unless_its_prior_rules_it_out():
    known = {"known": record(70, 100, 1)}
    assert set(winners({**known, "new": Record()})) == {"new"}
    assert set(winners({**known, "new": Record(prior_chance=0.3, prior_usd=5)})) == {"known"}


def test_altruism_breaks_ties_and_nothing_else():
    twins = {"a": record(8, 10, 1), "b": record(8, 10, 1)}
    assert set(winners(twins)) == {"a", "b"}
    assert set(winners(twins, altruism={"b": 0.5})) == {"b"}
    assert set(winners(LADDER, altruism={"strong": 1e6})) == {"cheap"}


def test_a_seed_decides_whatever_the_order_of_the_bids():
    bidders = [
        Bidder(name, bid) for name, bid in estimates(dict.fromkeys("abcdef", Record()), "x", is_retry=False).items()
    ]
    for seed in range(20):
        assert choose(bidders, "balanced", 0, 3, seed) == choose(bidders[::-1], "balanced", 0, 3, seed)


def test_a_thin_lane_leans_on_the_others_and_a_thick_one_does_not():
    def chance_after(losses):
        mixed = record(95, 100, 1, lane="y")
        mixed.add("x", Stages.of(Tally(losses, 0), is_retry=False))
        return estimates({"a": mixed}, "x", is_retry=False)["a"].chance

    assert chance_after(1) > 0.8
    assert chance_after(100) < 0.15


def test_a_project_leans_on_its_own_runs_then_on_its_lane_then_on_the_rest():
    def after_losing_at(lane, project):
        made = record(50, 100, 1, lane="far")
        made.add(lane, Stages(first=Tally(20, 0, 20, 20 * 9)), project)
        return estimates({"a": made}, "x", "shop", is_retry=False)["a"]

    here, same_lane, same_project, far = (
        after_losing_at(*cell) for cell in [("x", "shop"), ("x", "blog"), ("y", "shop"), ("y", "blog")]
    )
    assert here.chance == same_lane.chance == same_project.chance < far.chance
    assert here.weight > same_lane.weight and here.usd_weight > same_lane.usd_weight
    assert here.usd > 8 > 3 > far.usd


def test_one_dear_run_in_a_project_does_not_outweigh_the_lanes_usual_cost():
    made = record(150, 200, 0.5)
    made.add("x", Stages(first=Tally(1, 1, 1, 4)), "shop")
    assert 0.5 < estimates({"a": made}, "x", "shop", is_retry=False)["a"].usd < 1.25


def test_each_project_gets_the_agent_that_is_good_at_it():
    records = {"a": Record(), "b": Record()}
    for name, project, wins in [("a", "shop", 18), ("a", "blog", 6), ("b", "shop", 6), ("b", "blog", 18)]:
        records[name].add("x", Stages(first=Tally(20, wins, 20, 20)), project)
    assert [set(winners(records, project=project)) for project in ("shop", "blog")] == [{"a"}, {"b"}]


def test_a_trial_shows_who_resolves_what_others_fail():
    """The twin and the complement are as good as each other, but only one is of use after the first has failed."""
    skills = {"first": range(12), "twin": range(12), "complement": range(8, 20)}
    tasks = [{name: Result(task in known, 1) for name, known in skills.items()} for task in range(20)]
    records = {name: Record() for name in skills}
    for name, stages in from_trial(tasks).items():
        records[name].add("x", stages)
    assert set(winners(records, failures=1, failed=["first"])) == {"complement"}


@pytest.mark.parametrize("chance", [1e-9, 0.01])
def test_doubt_makes_no_favourite_of_a_hopeless_agent(chance):
    records = {"known": record(70, 100, 1), "hopeless": Record(prior_chance=chance, prior_usd=1)}
    assert [set(winners(records, failures=n)) for n in range(3)] == [{"known"}] * 3


def test_hard_retries_do_not_stain_first_tries():
    records = {"spared": record(8, 10, 1), "burdened": record(8, 10, 1, retries=(1, 30))}
    first, again = (estimates(records, "x", is_retry=stage) for stage in (False, True))
    assert first["spared"].chance == first["burdened"].chance > again["spared"].chance > again["burdened"].chance


def test_the_breaker_spares_an_agent_for_which_the_streak_is_usual():
    assert [trips(3, n, n, tries=n, wins=0) for n in (2, 3)] == [False, True]
    assert [trips(3, n, 0, tries=n, wins=0) for n in (5, 6)] == [False, True]
    assert trips(3, 3, 3, tries=103, wins=95)
    assert [trips(3, n, n, tries=100 + n, wins=50) for n in (3, 7)] == [False, True]
    assert [trips(3, n, 0, tries=100 + n, wins=50) for n in (7, 11)] == [False, True]
    assert not trips(3, 3, 3, tries=4, wins=1)
    assert trips(3, 12, 12, tries=112, wins=5)


def table(tasks=300):
    """Two lanes with a cheap specialist each, a dear all-rounder, and a dud."""
    dice, made = random.Random(1), []
    for number in range(tasks):
        lane, difficulty = "xy"[number % 2], dice.random()
        skills = {"for-x": 0.8 if lane == "x" else 0.2, "for-y": 0.8 if lane == "y" else 0.2, "dear": 0.92, "dud": 0.1}
        prices = {"for-x": 0.2, "for-y": 0.2, "dear": 3, "dud": 1}
        made.append(Task(lane, {agent: Result(difficulty < skill, prices[agent]) for agent, skill in skills.items()}))
    return made


def replayed(tasks, **options):
    return replay(tasks, **{"policy": "balanced", "attempts": 3, "orders": 3, "false_pass": 0, "seed": 0, **options})


def test_the_market_nears_the_best_agent_at_a_fraction_of_its_price():
    found = replayed(table())
    assert (found.best_single.agent, found.best_single.cost_per_task) == ("dear", 3)
    assert found.ceiling >= found.solved > found.best_single.solved - 0.03
    assert found.cost_per_task < min(1, found.random.cost_per_task / 2)
    assert found == replayed(table()) != replayed(table(), seed=1)


def test_work_that_the_checker_wrongly_passes_is_unsolved_and_not_retried():
    found = replayed(table(), false_pass=1)
    assert (found.attempts_per_task, found.solved + found.wrongly_passed) == (1, pytest.approx(1))
    assert found.solved < 0.8


def test_the_policy_cannot_see_what_it_did_not_award():
    dice = random.Random(2)
    lottery = [
        Task("x", {str(n): Result(n == lucky, 1) for n in range(10)}) for lucky in dice.choices(range(10), k=400)
    ]
    found = replayed(lottery, attempts=1)
    assert (found.ceiling, found.solved) == (1, pytest.approx(0.1, abs=0.05))


def test_an_unknown_cost_is_not_free_and_a_missing_result_is_no_bid():
    found = replayed(
        [Task("x", {"a": Result(False, 2)}), Task("x", {"a": Result(True, None)}), Task("x", {"b": Result(True, 5)})]
    )
    assert (found.cost_per_task, found.unknown_costs, found.attempts_per_task) == (3, 1, 1)
