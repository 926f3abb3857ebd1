"""Q-values: how far the runs that were given a memory were verified."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

DOUBTED = 0.4
_STEP = 0.2
_UNNAMED_SHARE = 0.25


@dataclass(frozen=True)
class Use:
    kind: str
    q: float
    is_named: bool  # in the run's report


def changes(uses: Sequence[Use], passed: bool) -> list[float]:
    """Each memory answers for its share of the surprise, so one that rides along with a proven one gains little.

    The first of each kind in the prompt has the largest share, unless the report names those that it relied on.
    For one memory alone, this is Q + step * (reward - Q).
    """
    ranks, shares = Counter[str](), []
    any_named = any(use.is_named for use in uses)
    for use in uses:
        ranks[use.kind] += 1
        shares.append(1 if use.is_named else (_UNNAMED_SHARE if any_named else 1) / ranks[use.kind])
    expected = _within_bounds(0.5 + sum(share * (use.q - 0.5) for use, share in zip(uses, shares, strict=True)))
    surprise = passed - expected
    return [_within_bounds(use.q + _STEP * share * surprise) - use.q for use, share in zip(uses, shares, strict=True)]


def standing(q: NDArray[Any]) -> NDArray[Any]:
    """From -0.5 to 0.5. One outcome says little, so it counts in full only after about three that agree."""
    return np.asarray((q - 0.5) * np.minimum(1, np.abs(q - 0.5) / 0.25))


def sits_out(q: float, dice: random.Random) -> bool:
    """A doubted memory misses some runs. Two that are always given together could never be told apart."""
    return q < DOUBTED and dice.random() > max(0.1, q / (2 * DOUBTED))


def _within_bounds(value: float) -> float:
    return min(1.0, max(0.0, value))
