"""What the market presumes of Haiku, Sonnet and Opus."""

import pytest

from tenderhall_federation.market import model_families
from tests.support.subscription import Subscriber, offer


def priors(*offers):
    model_families.give_priors(offers)
    return [(each.prior_chance, each.prior_cost_usd) for each in offers]


def test_priors_follow_the_model_unless_the_agent_has_its_own():
    own, other = offer("c", "opus[1m]", prior_chance=0.6), offer("d", "claude-opus-4-1", "codex")
    found = priors(offer("a", "Haiku"), offer("b", "us.anthropic.claude-sonnet-4-6-v1:0"), own, other)
    assert found == [(0.5, 0.25), (0.7, 0.75), (0.6, 1.25), (None, None)]


def test_agents_of_one_family_get_no_priors():
    assert set(priors(offer("a"), offer("b"), offer("c", "opus", enabled=False))) == {(None, None)}


@pytest.fixture
def hall(new_hall):
    return new_hall().up()


def three(hall, **terms):
    return Subscriber(hall, *(offer(model, model, **terms) for model in ("haiku", "sonnet", "opus")))


def test_the_first_award_is_not_the_dearest_and_each_failure_brings_another_model(hall):
    runner = three(hall)
    tender = hall.client.mint("Mend it", check="true", auto=True)
    assert {bid.agent: bid.cost_usd for bid in tender.awards[0].bids} == {"haiku": 0.25, "sonnet": 0.75, "opus": 1.25}
    tried = []
    for _ in range(3):
        runner.end(run := runner.take(), "check_failed")
        tried.append(run.agent)
    assert tried[0] != "opus" and len(set(tried)) == 3


def test_a_guessed_cost_keeps_no_agent_from_a_small_budget(hall):
    three(hall)
    assert hall.client.mint("Mend it", agent="opus", budget_usd=0.1, auto=True).status == "awarded"


def test_haiku_plans_only_when_it_is_named(hall, tmp_path):
    three(hall)
    free, named = (hall.client.plan("Split it", repo=tmp_path.as_uri(), agent=agent) for agent in ("", "haiku"))
    assert {bid.agent for bid in free.awards[0].bids} == {"sonnet", "opus"} and named.holder == "haiku"


def test_haiku_is_the_last_choice_to_review(hall):
    runner = three(hall, reviews=["general"])
    hall.client.mint("Mend it", agent="sonnet", auto=True)
    runner.end(runner.take(), "review")
    assert runner.take().agent == "opus"
