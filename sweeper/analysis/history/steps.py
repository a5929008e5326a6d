"""This module finds the steps in series of results.

A series is fitted by levels, with the least squared error in units of its own noise plus a penalty for each step. An
error counts as at most three of those units, so that a slow run or two is no step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sweeper.analysis.ranking.statistics import Reals

FEWEST_RUNS = 3  # a shorter series has one level, and its noise is not known

# Sigmas are standard deviations of a series' own noise. These values are judgement, unless a reason is given.
_FAR_SIGMAS = 3.0  # an error counts as no more than this
_SPIKE_SIGMAS = 4  # a run that is this far from its level is a spike, and no part of the ordinary noise
_LEAST_STEP_SIGMAS = 1.5  # a smaller step is more likely drift
_MOST_LAG_RUNS = 8  # noise is taken from runs that are at most this far apart
_RUNS_FOR_EACH_LAG = 8  # and a short series uses fewer lags
_SHORT_SERIES_RUNS = 3  # noise is widened by this over the length, since a short series may seem quiet by chance
_SIGMAS_IN_THRESHOLD = 4  # noise is taken to be at least the threshold over this
_LEAST_NOISE = 1e-4  # as a fraction; it keeps a constant series from having a unit of 0
_LEVEL_WINDOW_RUNS = 5  # each level that is tried is the median of this many neighbouring runs
_MOST_LEVELS = 128  # that are tried for one series
_STEP_PENALTY = 8  # in squared sigmas; twice the logarithm of the series' length is added
# A small cost that goes on growing past _FAR_SIGMAS gives a run that is far from both levels of a step to the nearer.
_TIE_BREAK_SIGMAS = 1000  # it is the distance over this
_MOST_TIE_BREAK_SIGMAS = 500  # and stops growing at this distance
_EXACT_DECIMALS = 12  # the further ones are rounding errors, which would keep a level of 0 from being 0
_MOST_CELLS = 50_000_000  # series x runs x levels that are in memory at once
# A normal distribution's standard deviation is this many times the median distance between two of its values.
_SIGMAS_PER_MEDIAN_DISTANCE = 1.4826 / math.sqrt(2)


@dataclass(frozen=True)
class Fit:
    """A fit describes a series as flat levels with steps between them."""

    noise: float  # the standard deviation from run to run, as a fraction
    steps: list[int]  # the position of the first run after each step
    levels: list[float]  # one more than there are steps


def fit(series: Sequence[Reals], threshold: float) -> list[Fit]:
    """Return the fit of each series. A step of less than `threshold`, a fraction, is left out."""
    fits = {}
    lengths = np.array([len(values) for values in series])
    for position in np.flatnonzero(lengths < FEWEST_RUNS).tolist():
        fits[position] = Fit(noise=math.nan, steps=[], levels=levels_between(series[position], []))

    # Series of one length are fitted together, as the rows of one array.
    for length in np.unique(lengths[lengths >= FEWEST_RUNS]):
        positions = np.flatnonzero(lengths == length)
        batches = len(positions) * length * _MOST_LEVELS // _MOST_CELLS + 1
        for batch in np.array_split(positions, batches):
            batch_fits = _fit_together([series[position] for position in batch], threshold)
            fits.update(zip(batch.tolist(), batch_fits, strict=True))
    return [fits[position] for position in range(len(series))]


def on_relative_scale(values: Reals) -> Reals:
    """Return the values on a scale where a difference is a fraction: logarithms, if they are all positive."""
    if values.min() > 0:
        return np.log(values)
    largest = np.abs(values).max()
    return np.asarray(values / largest) if largest else values


def median_of(values: Reals) -> float:
    """Return the median of a few values. A history takes thousands, and `np.median` has a high cost for each call."""
    in_order = np.sort(values)
    return float(in_order[(len(values) - 1) // 2] + in_order[len(values) // 2]) / 2


def levels_between(values: Reals, steps: Sequence[int]) -> list[float]:
    """Return the median of each stretch of a series that the steps divide it into."""
    return [median_of(values[start:end]) for start, end in pairwise([0, *steps, len(values)])]


def from_relative_scale(scaled: Reals, values: Reals) -> Reals:
    """Return some figures on the relative scale of a series in the unit of its values."""
    if values.min() > 0:
        return np.exp(scaled)
    return np.asarray(scaled.round(_EXACT_DECIMALS) * np.abs(values).max())


def relative_distance(one: float, other: float) -> float:
    """Return how far apart two values are, on a scale that is the same for any series."""
    return float(np.ptp(on_relative_scale(np.array([one, other]))))


def ratio_of(new: float, old: float) -> float:
    """Return one value over another, or NaN where a 0 or a negative value would leave that with no meaning."""
    return float(new / old) if old > 0 and new >= 0 else math.nan


def level_at_each_run(values: Reals, steps: Sequence[int]) -> Reals:
    """Return, for each run, the median of the stretch between two steps that it lies in."""
    return np.repeat(levels_between(values, steps), np.diff([0, *steps, len(values)]))


def is_spike(errors: Reals, fit: Fit, threshold: float) -> np.ndarray:
    """Return which of a series' distances from its level are too large to be its ordinary noise."""
    is_far = np.abs(errors) > _SPIKE_SIGMAS * max(fit.noise, least_noise(threshold))
    has_level = is_far.mean() < 1 / 2  # or else there is nothing to stand out from
    return np.asarray(is_far & has_level)


def penalty_for(length: int) -> float:
    """Return what a step or a slope adds to the cost of a fit, in squared sigmas."""
    return _STEP_PENALTY + 2 * math.log(length)


def noise_about_a_trend(scaled: Reals) -> float:
    """Return the noise of a series, less any steady trend that it has."""
    lag = _most_lag(len(scaled))
    trend = np.median(scaled[lag:] - scaled[:-lag]) / lag
    return float(_noise((scaled - trend * np.arange(len(scaled)))[None, :])[0])


def least_noise(threshold: float) -> float:
    """Return the noise that even a very steady series is taken to have, so that a tiny change is not far out."""
    return max(threshold / _SIGMAS_IN_THRESHOLD, _LEAST_NOISE)


def _fit_together(series: Sequence[Reals], threshold: float) -> list[Fit]:
    """Return the fits of some series that all have one length."""
    scaled = np.array([on_relative_scale(values) for values in series])
    noise = _noise(scaled)
    sigma = np.maximum(noise, least_noise(threshold))[:, None]
    best_steps = _best_steps(((scaled - scaled[:, :1]) / sigma).astype(np.float32))

    fits = []
    for row, values in enumerate(series):
        least_step = max(math.log1p(threshold), _LEAST_STEP_SIGMAS * noise[row])
        steps = _without_small_steps(scaled[row], best_steps[row], least_step)
        fits.append(Fit(noise=float(noise[row]), steps=steps, levels=levels_between(values, steps)))
    return fits


def _noise(series: Reals) -> Reals:
    """Return each row's noise, from runs that are a few apart. Steps hardly show there, and slow wander does."""
    length = series.shape[1]
    most_lag = _most_lag(length)
    by_lag = [np.median(np.abs(series[:, lag:] - series[:, :-lag]), axis=1) for lag in range(1, most_lag + 1)]
    return np.asarray(_SIGMAS_PER_MEDIAN_DISTANCE * np.mean(by_lag, axis=0) * (1 + _SHORT_SERIES_RUNS / length))


def _most_lag(length: int) -> int:
    return min(_MOST_LAG_RUNS, max(1, length // _RUNS_FOR_EACH_LAG))


def _candidate_levels(series: Reals) -> Reals:
    """Return the levels to try for each row, which are running medians at evenly spaced runs."""
    length = series.shape[1]
    centres = np.linspace(0, length - 1, min(length, _MOST_LEVELS)).round().astype(int)
    reach = _LEVEL_WINDOW_RUNS // 2
    padded = np.pad(series, ((0, 0), (reach, reach)), mode="symmetric")
    windows = sliding_window_view(padded, _LEVEL_WINDOW_RUNS, axis=1)
    return np.asarray(np.median(windows[:, centres], axis=2))


def _best_steps(series: Reals) -> list[list[int]]:
    """Return the cheapest steps for each row, whose values are in sigmas.

    This is Viterbi's algorithm for all rows at once, in which the states are the candidate levels.
    """
    count, length = series.shape
    rows = np.arange(count)
    levels = _candidate_levels(series)
    penalty = penalty_for(length)

    # Going forwards, find the least cost of being at each level, and whether that is reached by a step.
    costs = np.zeros_like(levels)
    is_reached_by_step = np.empty((length, *levels.shape), dtype=bool)
    cheapest_before = np.empty((length, count), dtype=int)
    for run in range(length):
        cheapest_before[run] = costs.argmin(axis=1)
        cost_by_step = costs[rows, cheapest_before[run]][:, None] + penalty
        is_reached_by_step[run] = cost_by_step < costs
        distances = np.abs(levels - series[:, run, None])
        error = np.minimum(distances, _FAR_SIGMAS) ** 2
        tie_break = np.minimum(distances, _MOST_TIE_BREAK_SIGMAS) / _TIE_BREAK_SIGMAS
        costs = np.minimum(costs, cost_by_step) + error + tie_break

    # Going backwards from the cheapest last level, note the steps that led there.
    level = costs.argmin(axis=1)
    is_step = np.zeros((count, length), dtype=bool)
    for run in reversed(range(length)):
        is_step[:, run] = is_reached_by_step[run, rows, level]
        level = np.where(is_step[:, run], cheapest_before[run], level)
    return [np.flatnonzero(of_row).tolist() for of_row in is_step]


def _without_small_steps(scaled: Reals, steps: Sequence[int], least_step: float) -> list[int]:
    """Return the steps that are large enough. The smallest goes first, since that changes its neighbours' sizes."""
    kept = list(steps)
    while kept:
        sizes = np.abs(np.diff(levels_between(scaled, kept)))
        if sizes.min() >= least_step:
            break
        del kept[sizes.argmin()]
    return kept
