"""Replays of drawn fleets and of trials, and the best fixed order."""

import itertools
import json
import random

import pytest
from typer.testing import CliRunner

from tenderhall.cli.market import commands
from tenderhall_base.errors import Invalid
from tenderhall_federation.market import fixed_orders
from tenderhall_federation.market.estimates import Result
from tenderhall_federation.market.replay import Task
from tests.federation.market.test_policy import replayed, table


@pytest.mark.parametrize("seed", range(10))
def test_the_best_fixed_order_is_the_cheapest_of_all_that_solve_as_much(seed):
    dice = random.Random(seed)
    tasks = [
        {agent: Result(dice.random() < 0.4, dice.randint(0, 9)) for agent in dice.sample("abcde", dice.randint(3, 5))}
        for _ in range(12)
    ]

    def played(order):
        left, usd = tasks, 0
        for agent in order:
            usd += sum(task[agent].usd for task in left if agent in task)
            left = [task for task in left if not (agent in task and task[agent].resolved)]
        return len(tasks) - len(left), usd

    every = [played(order) for length in (1, 2, 3) for order in itertools.permutations("abcde", length)]
    most = max(solved for solved, _ in every)
    for wanted in range(len(tasks) + 1):
        found = fixed_orders.best(tasks, wanted, 3)
        assert (found.solved, found.usd) == played(found.agents)
        assert found.solved >= min(wanted, most)
        assert found.usd == min(usd for solved, usd in every if solved >= min(wanted, most))


def test_an_order_is_shortened_only_where_the_search_would_be_too_long():
    assert [fixed_orders.longest(*sizes) for sizes in ((2, 3), (40, 3), (5, 20), (19, 20))] == [2, 3, 5, 5]


def test_a_trial_is_compared_on_the_same_draws_and_paid_apart():
    plain, tried = (replayed(table(), fleet=(2, 4), tenders=30, trial=size, orders=20) for size in (0, 20))
    assert (tried.trial.without.solved, tried.trial.without.cost_per_task) == (plain.solved, plain.cost_per_task)
    assert (tried.ceiling, tried.random, plain.trial) == (plain.ceiling, plain.random, None)
    assert tried.cost_per_task < plain.cost_per_task
    assert replayed(table(), trial=20).trial.cost_usd == pytest.approx(20 * (0.2 + 0.2 + 3 + 1))


def test_a_trial_never_shows_a_task_that_is_awarded_later():
    opposites = [Task("x", {"a": Result(won, 1), "b": Result(not won, 1)}) for won in (True, False)]
    assert replayed(opposites, trial=1, attempts=1, orders=20).solved == 0


@pytest.fixture
def replay_a_trials_file(tmp_path):
    rows = [f"c{n},general,good,1,0" for n in range(6)] + [f"c{n},general,bad,0,0" for n in range(3)]
    (path := tmp_path / "trial.csv").write_text("\n".join(["task_id,lane,model,resolved,cost_usd", *rows]))
    return lambda *options: CliRunner().invoke(commands, ["replay", str(path), *options], catch_exceptions=False).stdout


def test_a_small_ragged_table_with_no_costs_replays(replay_a_trials_file):
    found = json.loads(replay_a_trials_file("--json"))
    assert (found["solved"], found["cost_per_task"], found["best_order"]["order"]) == (1, 0, ["good"])
    shown = replay_a_trials_file("--fleet", "2-5", "--tenders", "3", "--trial", "3")
    assert all(words in shown for words in ("with no trial", "best fixed order", "2 agent(s) and 3 tender(s)"))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("--fleet 3-5", r"only 2 agent\(s\), which is too few for a fleet of 3"),
        ("--tenders 50", r"only 6 task\(s\), which is too few for 50 tender"),
        ("--trial 6", "and a trial of 6 other"),
        ("--fleet 1 --tenders 4", r"only 3 task\(s\) with a result of bad"),
        *((f"--fleet {sizes}", "such as 4 or 3-5") for sizes in ("0", "5-3", "few", "1-")),
    ],
)
def test_what_the_table_cannot_give_is_refused(replay_a_trials_file, options, error):
    with pytest.raises(Invalid, match=error):
        replay_a_trials_file(*options.split())
