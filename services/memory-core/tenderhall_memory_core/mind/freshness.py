"""A memory's freshness, which fades while it is not used."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_HALF_LIFE_SECONDS = 168 * 3_600


def activation(idle_seconds: NDArray[Any], recalls: NDArray[Any], is_core: NDArray[Any]) -> NDArray[Any]:
    """Scores each memory from 0 to 1, by how often and how lately it was used."""
    use = np.minimum(1, is_core + np.log1p(recalls) / 5)
    return np.asarray(0.6 * use + 0.4 * np.exp2(-np.maximum(0, idle_seconds) / _HALF_LIFE_SECONDS))
