"""What the property tests of our parsers share."""

import contextlib
import functools
import inspect

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenderhall import HallError

# What parsers trip over: controls, digits and spaces of other scripts, letters that change length with their case.
AWKWARD = [*"\0\t\r\n\x0c\x1c\x85\xa0\u2028\ufeff\u200b\u00b2\u0663\u0130\u00df\u017f\u212a\u0301\U0001f642\\\"' "]

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(AWKWARD) | st.text(max_size=5)
words = st.text("abcdefghijklmnopqrstuvwxyz\u00e9\u00fc", min_size=1, max_size=8)
phrases = st.lists(words, min_size=1, max_size=5).map(" ".join)


def soup(*pieces, most=20):
    """Text made of a parser's own marks, and awkward characters. Random text would seldom get past its first test."""
    own = st.sampled_from(pieces)
    return st.lists(st.one_of(own, own.map(str), own.map(str.upper), st.sampled_from(AWKWARD)), max_size=most).map(
        "".join
    )


def json_values(*known):
    """Of any shape, with `known` among their keys and strings."""
    names = st.sampled_from(known)
    return st.recursive(
        scalars | names,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=4),
        max_leaves=8,
    )


def _places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield (key,)
        yield from ((key, *below) for below in _places(value[key]))


def _replaced(value, place, new):
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = _replaced(value[place[0]], place[1:], new)
    return copy


def damaged(value):
    """A good document, with any one value in it replaced."""
    return st.builds(
        _replaced, st.just(value), st.sampled_from([(), *_places(value)]), json_values("text", "name", "~x")
    )


def edited(text, *pieces):
    """A good text, with a stretch of it typed over."""
    return st.builds(
        lambda at, cut, new: text[:at] + new + text[at + cut :],
        st.integers(0, len(text)),
        st.integers(0, 6),
        soup(*pieces, most=3),
    )


def holds_for(*strategies):
    """As `given`, for the test's last parameters: on a few examples, and with `-m long` on many."""

    def decorate(test):
        parameters = list(inspect.signature(test).parameters.values())
        fixtures, drawn = parameters[: -len(strategies)], [each.name for each in parameters[-len(strategies) :]]

        @functools.wraps(test)
        def run(examples, **given_by_pytest):
            @settings(max_examples=examples)
            @given(st.tuples(*strategies))
            def check(values):
                test(**given_by_pytest, **dict(zip(drawn, values, strict=True)))

            check()

        run.__signature__ = inspect.Signature([*fixtures, parameters[0].replace(name="examples")])
        sizes = [pytest.param(30, id="few"), pytest.param(2_000, id="many", marks=pytest.mark.long)]
        return pytest.mark.parametrize("examples", sizes)(run)

    return decorate


@contextlib.contextmanager
def or_refused(naming="", kind=HallError):
    """The only other way out is our own error, which says something, and names what was being read."""
    try:
        yield
    except kind as error:
        assert type(error).__module__.startswith(("tenderhall", "typer")) or type(error) is ValueError
        assert str(error).strip() and naming in str(error)
