"""What a number of results can show. These are pure functions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tenderhall_federation.market.estimates import bound

_Z = 1.96
# Between equal agents, the odds ever get this high with a chance of at most 1 in 20, however often we look.
_CLEAR_ODDS = 20


def interval(wins: int, tries: int) -> tuple[float, float]:
    """Returns Wilson's 95% interval for a chance. It stays honest with few tries, and near 0 or 1."""
    if not tries:
        return 0, 1
    return abs(round(bound(wins / tries, tries, -_Z), 4)), round(bound(wins / tries, tries, _Z), 4)


@dataclass(frozen=True)
class Comparison:
    """Only the tasks that one of two agents resolved, and the other did not, tell them apart."""

    shared: int
    only_first: int
    only_second: int

    @classmethod
    def of(cls, first: Mapping[str, bool], second: Mapping[str, bool]) -> "Comparison":
        shared = first.keys() & second.keys()
        return cls(len(shared), sum(first[t] > second[t] for t in shared), sum(second[t] > first[t] for t in shared))

    @property
    def favours_the_first(self) -> bool:
        """Weighs any lead for the first, from slight to total, against a fair coin."""
        won, decided = self.only_first, self.only_first + self.only_second
        odds = sum(math.comb(decided + 1, k) for k in range(won + 1)) / ((decided + 1) * math.comb(decided, won))
        return odds >= _CLEAR_ODDS
