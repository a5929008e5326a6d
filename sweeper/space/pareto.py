"""The points that no other beats in every objective."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def on_front(costs: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
    """`costs` has a row for each point, and lower is better. A point that lacks one is not on it."""
    found, left = np.zeros(len(costs), dtype=bool), np.flatnonzero(np.isfinite(costs).all(axis=1))
    left = left[np.lexsort(costs[left].T[::-1])]
    while len(left):
        equal = (costs[left] == costs[left[0]]).all(axis=1)
        found[left[equal]] = True
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    return found
