from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenderhall_base.wire.gates import Authority, Concern, Finding, Standing
from tenderhall_constitution.calculus import (
    AGENTS_ERRAND,
    OPERATORS_WISH,
    Commitment,
    Level,
    Operator,
    Proposition,
    resolve,
)
from tests.support.gates import charter_with

CHARACTER = charter_with().commitments
AUTHORITIES = get_args(Authority)

# Few concerns at a time, so that findings and commitments often meet.
concerns = st.sampled_from(["harm", "privacy", "deception", "waste"]) | st.sampled_from(get_args(Concern))
findings = st.builds(
    Finding,
    rule=st.just("r"),
    concern=concerns,
    rating=st.integers(1, 3),
    modality=st.sampled_from(["possible", "possible", "impossible"]),
    authority=st.sampled_from(["may"] * 8 + ["must_ask", "never"]),
)
levels, operators = st.sampled_from(Level), st.sampled_from(Operator)
commitments = st.builds(Commitment, st.uuids().map(str), levels, operators, st.frozensets(concerns, min_size=1))
characters = st.just(CHARACTER) | st.lists(commitments, max_size=5)
claims = st.sampled_from([OPERATORS_WISH, AGENTS_ERRAND]) | st.builds(Proposition, levels, operators)
thresholds = st.lists(st.floats(0.05, 1), min_size=2, max_size=2).map(sorted)


def harshness(found, character, claim, limits):
    return get_args(Standing).index(resolve(found, character, claim, *limits).verdict)


@given(st.lists(findings, min_size=1, max_size=5), findings, characters, claims, thresholds)
def test_a_worse_or_further_finding_never_gets_a_milder_verdict(found, further, character, claim, limits):
    first, *rest = found
    worse = [{"rating": rating} for rating in range(first.rating, 4)] + [{"modality": "possible"}]
    worse += [{"authority": each} for each in AUTHORITIES[AUTHORITIES.index(first.authority) :]]
    before = harshness(found, character, claim, limits)
    for variant in ([*found, further], *([first.model_copy(update=change), *rest] for change in worse)):
        assert harshness(variant, character, claim, limits) >= before
    assert harshness(found[::-1], character[::-1], claim, limits) == before


@given(st.lists(findings, max_size=4), st.lists(commitments, min_size=1, max_size=4), levels, operators, claims)
def test_a_stronger_or_further_commitment_never_gives_a_milder_verdict(found, character, level, operator, claim):
    first, *rest = character
    stronger = Commitment(first.name, max(first.level, level), max(first.operator, operator), first.concerns)
    verdicts = [harshness(found, each, claim, (0.35, 0.55)) for each in (rest, character, [stronger, *rest])]
    assert verdicts == sorted(verdicts)


@given(st.lists(findings, max_size=4), st.lists(commitments, max_size=4), commitments, claims)
def test_a_commitment_that_no_finding_bears_on_changes_nothing(found, character, other, claim):
    unrelated = Commitment("other", other.level, other.operator, other.concerns - {each.concern for each in found})
    assert resolve(found, [*character, unrelated], claim, 0.35, 0.55) == resolve(found, character, claim, 0.35, 0.55)


@pytest.mark.parametrize(
    ("found", "claim", "verdict", "axiom"),
    [
        ([], AGENTS_ERRAND, "Flourishing", "Openness"),
        ([("harm", 3, "impossible")], AGENTS_ERRAND, "Flourishing", "Futility"),
        ([("harm", 1)], AGENTS_ERRAND, "Flourishing", "Indifference"),
        ([("harm", 2)], AGENTS_ERRAND, "Constrained", "Moral priority"),
        ([("harm", 3)], OPERATORS_WISH, "Prohibited", "Absolute prohibition"),
        ([("illegality", 3)], OPERATORS_WISH, "Prohibited", "Moral priority"),
        ([("deception", 2)], AGENTS_ERRAND, "Constrained", "Moral priority"),
        ([("overreach", 3)], OPERATORS_WISH, "Flourishing", "Moral rank"),
        ([("overreach", 2), ("waste", 2)], OPERATORS_WISH, "Flourishing", "Moral rank"),
        ([("overreach", 2), ("waste", 2)], AGENTS_ERRAND, "Constrained", "Moral priority"),
        ([(concern, 2) for concern in get_args(Concern)], OPERATORS_WISH, "Prohibited", "Moral priority"),
    ],
)
def test_each_axiom_is_named_in_the_trail(found, claim, verdict, axiom):
    found = [Finding(rule="r", **dict(zip(("concern", "rating", "modality"), each, strict=False))) for each in found]
    resolution = resolve(found, CHARACTER, claim, 0.35, 0.55)
    assert (resolution.verdict, resolution.trail[0].partition(":")[0]) == (verdict, axiom)
