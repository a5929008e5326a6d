"""Finds the steps in series of results, and says whether the latest result is worse than its series allows.

A series is fitted by levels, with the least squared error in units of its own noise plus a penalty for each step. An
error counts as at most three of those units, so that a slow run or two is no step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sweeper.analysis.statistics import Reals

_FAR = 3.0  # standard deviations
_CANDIDATES = 128  # levels that are tried, at most
_LEAST_STEP = 1.5  # standard deviations; a smaller one is more likely drift
_RECENT = 20  # runs, of which the median is the level that the latest is held to
_FALSE_ALARMS = 0.01  # of checks, however many series they have
_CELLS = 50_000_000  # in memory at once
_DEVIATION = 1.4826 / math.sqrt(2)  # over the median distance between two values of a normal distribution


@dataclass(frozen=True)
class Fit:
    noise: float  # the standard deviation from run to run, as a fraction
    steps: list[int]  # the first run after each
    levels: list[float]


@dataclass(frozen=True)
class Check:
    verdict: str
    ratio: float = math.nan  # of the latest value to the level before it
    allowed: float = math.nan  # as a fraction
    reason: str = ""  # why it is undecided


def _scaled(values: Reals) -> Reals:
    """So that a difference is a fraction."""
    return np.log(values) if values.min() > 0 else np.asarray(values / (np.abs(values).max() or 1))


def _noise(series: Reals) -> Reals:
    """Of each row, from runs that are a few apart. Steps hardly show there, and slow wander does."""
    length = series.shape[1]
    lags = range(1, min(8, max(1, length // 8)) + 1)
    distances = np.mean([np.median(np.abs(series[:, lag:] - series[:, :-lag]), axis=1) for lag in lags], axis=0)
    return np.asarray(_DEVIATION * distances * (1 + 3 / length))  # a short series may seem quiet by chance


def _best_steps(series: Reals) -> list[list[int]]:
    """Viterbi's algorithm, for all rows at once. They are in units of their noise, and the states are levels."""
    count, length = series.shape
    at = np.linspace(0, length - 1, min(length, _CANDIDATES)).round().astype(int)
    windows = sliding_window_view(np.pad(series, ((0, 0), (2, 2)), mode="symmetric"), 5, axis=1)
    levels, penalty = np.median(windows[:, at], axis=2), 8 + 2 * math.log(length)
    costs, rows = np.zeros_like(levels), np.arange(count)
    stepped, cheapest = np.empty((length, *levels.shape), dtype=bool), np.empty((length, count), dtype=int)
    for run in range(length):
        cheapest[run] = costs.argmin(axis=1)
        by_step = costs[rows, cheapest[run]][:, None] + penalty
        stepped[run] = by_step < costs
        distances = np.abs(levels - series[:, run, None])
        # The last term gives a run that is far from both levels of a step to the nearer.
        costs = np.minimum(costs, by_step) + np.minimum(distances, _FAR) ** 2 + np.minimum(distances, 500) / 1000
    state, found = costs.argmin(axis=1), np.zeros((count, length), dtype=bool)
    for run in reversed(range(length)):
        found[:, run] = stepped[run, rows, state]
        state = np.where(found[:, run], cheapest[run], state)
    return [np.flatnonzero(each).tolist() for each in found]


def _levels(values: Reals, steps: Sequence[int]) -> list[float]:
    return [float(np.median(values[start:end])) for start, end in pairwise([0, *steps, len(values)])]


def _without_small(scaled: Reals, steps: list[int], least: float) -> list[int]:
    while steps and (sizes := np.abs(np.diff(_levels(scaled, steps)))).min() < least:
        del steps[sizes.argmin()]
    return steps


def fit(series: Sequence[Reals], threshold: float) -> list[Fit]:
    """A step of less than `threshold`, a fraction, is not told."""
    found = {at: Fit(math.nan, [], _levels(each, [])) for at, each in enumerate(series) if len(each) < 3}
    lengths = np.array([len(each) for each in series])
    for length in np.unique(lengths[lengths >= 3]):
        alike = np.flatnonzero(lengths == length)
        for some in np.array_split(alike, len(alike) * length * _CANDIDATES // _CELLS + 1):
            scaled = np.array([_scaled(series[at]) for at in some])
            noise = _noise(scaled)
            unit = np.maximum(noise, max(threshold / 4, 1e-4))[:, None]
            steps = _best_steps(((scaled - scaled[:, :1]) / unit).astype(np.float32))
            for n, at in enumerate(some):
                kept = _without_small(scaled[n], steps[n], max(math.log1p(threshold), _LEAST_STEP * noise[n]))
                found[at] = Fit(float(noise[n]), kept, _levels(series[at], kept))
    return [found[at] for at in range(len(series))]


def check(series: Sequence[Reals], threshold: float, *, maximize: bool) -> list[Check]:
    """Each series' last value against the others."""
    long = [at for at, each in enumerate(series) if len(each) > 2]
    fits = dict(zip(long, fit([series[at][:-1] for at in long], threshold), strict=True))
    too_few = Check("undecided", reason="fewer than two earlier runs, so its noise is not known")
    sign, alpha = -1 if maximize else 1, _FALSE_ALARMS / max(1, len(long))
    return [_check(each, fits[at], threshold, alpha, sign) if at in fits else too_few for at, each in enumerate(series)]


def _check(values: Reals, before: Fit, threshold: float, alpha: float, sign: int) -> Check:
    from scipy.special import stdtrit

    scaled, edges = sign * _scaled(values), [0, *before.steps, len(values) - 1]
    errors = scaled[:-1] - np.repeat(_levels(scaled[:-1], before.steps), np.diff(edges))
    is_far = np.abs(errors) > 4 * max(before.noise, threshold / 4, 1e-4)
    freedom = max(1, int((~is_far).sum()) - len(before.levels))
    noise, recent = math.sqrt((errors[~is_far] ** 2).sum() / freedom), slice(max(edges[-2], edges[-1] - _RECENT), -1)
    margin = float(stdtrit(freedom, 1 - alpha)) * noise * math.sqrt(1 + math.pi / 2 / len(scaled[recent]))
    change, allowed = scaled[-1] - np.median(scaled[recent]), max(margin, math.log1p(threshold))
    ratio = float(values[-1] / level) if (level := np.median(values[recent])) else math.nan
    found = ratio, math.expm1(min(allowed, 100))
    if abs(change) <= allowed:
        return Check("same", *found)
    as_slow = is_far & (np.abs(errors - change) <= allowed)
    if change > 0 and as_slow.sum() >= 2 and not as_slow[-1]:
        return Check("undecided", *found, f"{as_slow.sum()} earlier runs were as bad, and did not last")
    return Check("worse" if change > 0 else "better", *found)
