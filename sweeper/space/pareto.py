"""The Pareto front is made of the points that no other point beats in one objective without losing in another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def on_front(costs: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
    """Return which points are on the front.

    `costs` has a row for each point and a column for each objective, and lower is better. A point that lacks a cost is
    not on the front.
    """
    is_on_front = np.zeros(len(costs), dtype=bool)
    remaining = np.flatnonzero(np.isfinite(costs).all(axis=1))
    # In the order of the first cost, then the second and so on, no point is beaten by a later one.
    remaining = remaining[np.lexsort(costs[remaining].T[::-1])]
    while len(remaining):
        leader = costs[remaining[0]]
        equals_leader = (costs[remaining] == leader).all(axis=1)
        is_on_front[remaining[equals_leader]] = True
        is_better_somewhere = (costs[remaining] < leader).any(axis=1)
        remaining = remaining[is_better_somewhere]
    return is_on_front
