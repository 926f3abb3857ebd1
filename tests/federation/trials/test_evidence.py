"""The intervals of a trial, and when it calls one agent clearly better."""

import math
from collections import Counter

import pytest

from tenderhall_federation.trials.evidence import Comparison, interval


@pytest.mark.parametrize(
    ("wins", "tries", "low", "high"),
    [(0, 0, 0, 1), (0, 10, 0, 0.2775), (10, 10, 0.7225, 1), (5, 10, 0.2366, 0.7634), (81, 263, 0.2553, 0.3662)],
)
def test_an_interval_is_wilsons(wins, tries, low, high):
    assert interval(wins, tries) == (low, high)


def test_intervals_of_twenty_tasks_hold_the_true_chance_about_as_often_as_they_say():
    def coverage(chance):
        holding = [wins for wins in range(21) if interval(wins, 20)[0] <= chance <= interval(wins, 20)[1]]
        return sum(math.comb(20, wins) * chance**wins * (1 - chance) ** (20 - wins) for wins in holding)

    found = [coverage(percent / 100) for percent in range(5, 96)]
    assert min(found) > 0.92
    assert sum(found) / len(found) == pytest.approx(0.95, abs=0.01)


def test_only_tasks_that_both_tried_are_compared():
    first = {"both": True, "neither": False, "mine": True, "mine too": True, "yours": False, "unshared": True}
    second = {"both": True, "neither": False, "mine": False, "mine too": False, "yours": True, "other": True}
    assert Comparison.of(first, second) == Comparison(shared=5, only_first=2, only_second=1)


@pytest.mark.parametrize(
    ("won", "lost", "is_clear"),
    [(0, 0, False), (6, 0, False), (7, 0, True), (0, 7, False), (9, 1, False), (10, 1, True), (50, 50, False)],
)
def test_a_lead_is_clear_only_when_it_is_long(won, lost, is_clear):
    assert Comparison(100, won, lost).favours_the_first is is_clear


def test_an_equal_agent_is_seldom_called_better_although_a_trial_looks_after_each_task():
    undecided, mistaken = Counter({0: 1.0}), 0
    for decided in range(1, 101):
        after = Counter()
        for won, chance in undecided.items():
            after.update({won: chance / 2, won + 1: chance / 2})
        clear = [won for won in after if Comparison(decided, won, decided - won).favours_the_first]
        mistaken += sum(after.pop(won) for won in clear)
        undecided = after
    assert 0 < mistaken <= 1 / 20
