"""Says which points of a race could still be the best, and whose final repeats have overturned their lead."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.analysis.ranking.statistics import Estimate

# No theory fixes these two numbers. benchmarks/race.py measures what a change to one does.
_REPEATS_OF_LEADER = 5  # these show how noisy a launch is, before any rival is repeated
_ALPHA = 0.02  # the chance that the interval of a point's gap to the leader misses the truth

# By judgement, neither luck nor a slow launch or two explains so many final repeats that are all so much worse.
_OVERTURNING_REPEATS = 3
_OVERTURNING_FRACTION = 0.1


def contenders(costs: Estimate, repeats: NDArray[np.int64], precision: float, most_repeats: int) -> NDArray[np.bool_]:
    """Return which points of one problem to repeat next. The race is over when there are none. Lower costs are better.

    A point contends while its interval allows it to be better than the leader by more than the fraction `precision`.
    """
    leader = int(np.argmin(costs.value))
    is_leader = np.asarray(np.arange(len(repeats)) == leader)
    if len(repeats) == 1:
        return ~is_leader
    if repeats[leader] < min(_REPEATS_OF_LEADER, most_repeats):
        return is_leader

    with_noise = _with_pooled_noise(costs, repeats)
    gap = with_noise - with_noise[np.full(len(repeats), leader)]
    could_win = gap.value - gap.margin(_ALPHA) < -precision * abs(costs.value[leader])
    could_win[leader] = could_win[~is_leader].any()
    return np.asarray(could_win & (repeats < most_repeats))


def _with_pooled_noise(costs: Estimate, repeats: NDArray[np.int64]) -> Estimate:
    """Return the estimates with the noise that all the repeated points show, since most have only one repeat.

    Noise is taken to grow with the value, unless the values lie on both sides of 0.
    """
    has_one_sign = (costs.value > 0).all() or (costs.value < 0).all()
    squared_scale = costs.value**2 if has_one_sign else np.ones(len(repeats))
    is_repeated = costs.freedom > 0
    variance_of_launch = (costs.variance * repeats / squared_scale)[is_repeated]
    pooled = np.average(variance_of_launch, weights=costs.freedom[is_repeated])
    freedom = np.full(len(repeats), costs.freedom[is_repeated].sum())
    return Estimate(value=costs.value, variance=pooled * squared_scale / repeats, freedom=freedom)


def is_overturned(race_costs: pd.Series, least_final_costs: pd.Series, final_repeats: pd.Series) -> pd.Series:
    """Return, by point, whether its final repeats show that it no longer runs as it did in the race."""
    is_far_worse = least_final_costs > race_costs + _OVERTURNING_FRACTION * race_costs.abs()
    return is_far_worse & (final_repeats >= _OVERTURNING_REPEATS)
