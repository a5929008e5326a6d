"""This module says whether the latest result of a series is worse than the series' own noise allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweeper.analysis.history import steps
from sweeper.analysis.ranking.statistics import ChangeVerdict, Reals

# These values are judgement, unless a reason is given.
_FEWEST_EARLIER_RUNS = 2  # it takes two to know the noise
_RECENT_RUNS = 20  # the latest run is held to the median of at most this many before it
_FALSE_ALARM_RATE = 0.01  # noise alone may fail this share of checks, however many series they have
_SPIKE_SIGMAS = 4  # an earlier run that is this far from its level is a spike, and no part of the noise
_FEWEST_LIKE_SPIKES = 2  # after this many spikes of one size that did not last, another is not yet a slowdown
_MOST_ALLOWED_LOG_RATIO = 100  # keeps the exponential of a huge margin finite


@dataclass(frozen=True)
class Check:
    """A check is the verdict on the latest run of one series, with the figures behind it."""

    verdict: ChangeVerdict
    ratio: float = math.nan  # of the latest value to the level before it
    allowed: float = math.nan  # the change that noise could make, as a fraction
    reason: str = ""  # why it is undecided


_TOO_FEW_RUNS = Check(ChangeVerdict.UNDECIDED, reason="it has fewer than two earlier runs, so its noise is not known")


def check_latest(series: Sequence[Reals], threshold: float, *, maximize: bool) -> list[Check]:
    """Return a check of each series' last value against its others. A change under `threshold` is always allowed."""
    judged = [position for position, values in enumerate(series) if len(values) > _FEWEST_EARLIER_RUNS]
    earlier_fits = steps.fit([series[position][:-1] for position in judged], threshold)
    false_alarm_rate = _FALSE_ALARM_RATE / max(1, len(judged))  # Bonferroni's correction

    checks = [_TOO_FEW_RUNS] * len(series)
    for position, earlier in zip(judged, earlier_fits, strict=True):
        checks[position] = _check(series[position], earlier, threshold, false_alarm_rate, maximize=maximize)
    return checks


def _check(values: Reals, earlier: steps.Fit, threshold: float, false_alarm_rate: float, *, maximize: bool) -> Check:
    """Check a series' last value, given the fit of all the values before it."""
    badness = steps.on_relative_scale(values) * (-1 if maximize else 1)
    latest = len(values) - 1
    edges = [0, *earlier.steps, latest]
    errors = badness[:latest] - np.repeat(steps.levels_between(badness[:latest], earlier.steps), np.diff(edges))
    is_spike = np.abs(errors) > _SPIKE_SIGMAS * max(earlier.noise, steps.least_noise(threshold))

    last_step = edges[-2]
    recent = slice(max(last_step, latest - _RECENT_RUNS), latest)
    margin = _margin(errors[~is_spike], len(earlier.levels), len(values[recent]), false_alarm_rate)
    allowed = max(margin, math.log1p(threshold))
    change = badness[latest] - np.median(badness[recent])

    reason = ""
    was_as_bad = is_spike & (np.abs(errors - change) <= allowed)
    if abs(change) <= allowed:
        verdict = ChangeVerdict.SAME
    elif change <= 0:
        verdict = ChangeVerdict.BETTER
    elif was_as_bad.sum() >= _FEWEST_LIKE_SPIKES and not was_as_bad[-1]:
        verdict = ChangeVerdict.UNDECIDED
        reason = f"{was_as_bad.sum()} earlier runs were as bad, and did not last"
    else:
        verdict = ChangeVerdict.WORSE

    level = np.median(values[recent])
    return Check(
        verdict=verdict,
        ratio=float(values[latest] / level) if level else math.nan,
        allowed=math.expm1(min(allowed, _MOST_ALLOWED_LOG_RATIO)),
        reason=reason,
    )


def _margin(errors: Reals, fitted_levels: int, recent_runs: int, false_alarm_rate: float) -> float:
    """Return how far a new value may be from the median of the recent runs, by a one-sided t interval."""
    from scipy.special import stdtrit  # slow to import

    freedom = max(1, len(errors) - fitted_levels)
    noise = math.sqrt((errors**2).sum() / freedom)
    median_variance = math.pi / 2 / recent_runs  # as a share of one value's, for a normal distribution
    return float(stdtrit(freedom, 1 - false_alarm_rate)) * noise * math.sqrt(1 + median_variance)
