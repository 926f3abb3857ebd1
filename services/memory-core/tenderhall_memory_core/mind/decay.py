"""The rules by which memories fade."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_HALF_LIFE_SECONDS = 168 * 3_600
# How much an idle session wears each kind. Identity and procedures do not fade.
_WEAR = {"thread": 1.0, "case": 0.1, "fact": 0.1, "lesson": 0.1}
_UNVERIFIED_WEAR, _WORN_OUT = 2, 7


def activation(idle_seconds: NDArray[Any], recalls: NDArray[Any], is_core: NDArray[Any]) -> NDArray[Any]:
    """Scores each memory from 0 to 1, by how often and how lately it was used."""
    use = np.minimum(1, is_core + np.log1p(recalls) / 5)
    return np.asarray(0.6 * use + 0.4 * np.exp2(-np.maximum(0, idle_seconds) / _HALF_LIFE_SECONDS))


def is_worn_out(kind: str, idle_sessions: int, verified: bool, recalls: int, valence: float) -> bool:
    is_memorable = recalls >= 5 or 0.25 * abs(valence) + 0.75 * min(1, math.log(1 + recalls) / 3) >= 0.6
    wear = idle_sessions * _WEAR.get(kind, 0) * (1 if verified else _UNVERIFIED_WEAR)
    return wear >= _WORN_OUT and not is_memorable
