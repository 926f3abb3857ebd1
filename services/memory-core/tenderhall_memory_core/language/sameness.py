"""Whether two claims say the same, and whether one updates the other.

Embeddings cannot tell: "port 80" and "port 81" are as close as two wordings of one claim. So words decide, and a
doubt keeps both claims.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile

from tenderhall_memory_core.language.terms import is_stop_word, stem, words

_CITATION = re.compile(r"\bMEM-\d+\b")
_CONTRACTED_NOT = re.compile(r"n['\u2019]t\b|(?<=can)not\b", re.IGNORECASE)
_NEGATIONS = frozenset({"not", "no", "never", "without", "avoid"})
# What follows these decides the meaning.
_TURNS = _NEGATIONS | {"before", "after", "instead", "only", "from", "over", "under", "unless", "except", "on", "off"}
_FILLERS = frozenset(
    "always also every must need needs make sure remember note please really important lesson fact".split()  # noqa: SIM905
)
_CHANGES = frozenset({"now", "currently", "moved", "changed", "renamed", "switched"})
_COPULAS = frozenset({"is", "are", "was", "were"})
_SAME_SHARE = 0.8


@dataclass(frozen=True)
class _Gist:
    terms: list[str]
    numbers: list[str]
    turns: set[tuple[str, str]]
    predicate: int  # how many terms come before its "is"
    says_changed: bool


@lru_cache(maxsize=256)
def _gist(text: str) -> _Gist:
    found = words(_CONTRACTED_NOT.sub(" not", _CITATION.sub("", text)))
    kept = [word for word in found if word in _TURNS or not (is_stop_word(word) or word in _FILLERS | _CHANGES)]
    said = [stem(word) for word in kept if word not in _TURNS]
    before_is = list(takewhile(lambda word: word not in _COPULAS, found))
    return _Gist(
        terms=said,
        numbers=[term for term in said if any(map(str.isdigit, term))],
        turns={
            ("not" if word in _NEGATIONS else word, stem(following))
            for word, following in pairwise([*kept, ""])
            if word in _TURNS
        },
        predicate=sum(word in kept and word not in _TURNS for word in before_is),
        says_changed=bool(_CHANGES.intersection(found)),
    )


def says_the_same(one: str, other: str) -> bool:
    """Either may add a few words, but neither may put a word in the place of the other's."""
    a, b = _gist(one), _gist(other)
    fewer, more = sorted((set(a.terms), set(b.terms)), key=len)
    if not fewer:
        return one.split() == other.split()
    return a.numbers == b.numbers and a.turns == b.turns and fewer <= more and len(fewer) >= _SAME_SHARE * len(more)


def repeats(text: str, memory: str) -> bool:
    """Whether `text` is the memory again, perhaps after a few words of introduction."""
    said, known = _gist(text), _gist(memory)
    quotes_it = len(known.terms) > 2 and said.terms[-len(known.terms) :] == known.terms
    adds_little = len(said.terms) - len(known.terms) <= 4 and said.turns == known.turns
    return (quotes_it and adds_little and not said.says_changed) or says_the_same(text, memory)


def updates(new: str, old: str) -> bool:
    """Whether `new` gives another value for the thing that `old` is about."""
    a, b = _gist(new), _gist(old)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(a.terms, b.terms, strict=False))))
    ending = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(a.terms[::-1], b.terms[::-1], strict=False))))
    values = [gist.terms[shared : len(gist.terms) - ending] for gist in (a, b)]
    if shared < 2 or not all(0 < len(value) <= 3 for value in values):
        return False
    if any(turn == "not" for turn, _ in a.turns | b.turns):
        return False
    # A number that much text follows is more likely a name than a value: "worker 2 listens on the admin port".
    are_numbers = all(term in gist.numbers for gist, value in zip((a, b), values, strict=True) for term in value)
    follows_is = a.predicate == b.predicate == shared
    return a.says_changed or (are_numbers and ending <= 1) or (follows_is and ending == 0)
