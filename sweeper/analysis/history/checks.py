"""This module says whether the latest result of a series is worse than noise can account for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sweeper.analysis.history import steps
from sweeper.analysis.history.allowances import Allowance, Past, SharedNoise
from sweeper.analysis.ranking.statistics import ChangeVerdict, Reals

# These values are judgement, unless a reason is given.
_FEWEST_EARLIER_RUNS = 2  # it takes two to know the noise
_FEWEST_LIKE_SPIKES = 2  # after this many spikes of one size that did not last, another is not yet a slowdown
_LONGEST_STREAK = 3  # of bad runs that is looked at; a longer one has become a step
_MOST_ALLOWED_LOG_RATIO = 100  # keeps the exponential of a huge margin finite


@dataclass(frozen=True)
class Check:
    """A check is the verdict on the latest run of one series, with the figures behind it."""

    verdict: ChangeVerdict
    ratio: float = math.nan  # of the latest value to the level before it
    allowed: float = math.nan  # the change that ordinary noise could make, as a fraction
    reason: str = ""  # what else the verdict rests on
    latest: float = math.nan  # the value that was judged
    level: float = math.nan  # what it was held to
    again: float = math.nan  # what a confirmation measured, if the verdict rests on one

    @property
    def distance(self) -> float:
        """Return how far the latest value is from its level, on a scale that suits any series."""
        return steps.relative_distance(self.level, self.latest)

    @property
    def is_suspect(self) -> bool:
        """Return whether the latest run is worse than ordinary noise allows, even if that may yet prove a spike."""
        is_in_doubt = self.verdict is ChangeVerdict.UNDECIDED and not math.isnan(self.allowed)
        return is_in_doubt or self.verdict is ChangeVerdict.WORSE


TOO_FEW_RUNS = Check(ChangeVerdict.UNDECIDED, reason="it has fewer than two earlier runs, so its noise is not known")


def check_latest(
    series: Sequence[Reals], threshold: float, *, maximize: bool, again: Sequence[Reals] | None = None
) -> list[Check]:
    """Return a check of each series' last value against its others. A change under `threshold` is always allowed.

    `again` has, for each value, what a confirmation of that run measured, or NaN.
    """
    checks = [TOO_FEW_RUNS] * len(series)
    judged = [position for position, values in enumerate(series) if len(values) > _FEWEST_EARLIER_RUNS]
    if not judged:
        return checks

    if again is None:
        again = [np.full(len(values), np.nan) for values in series]
    settled = [_settled(series[position], again[position], maximize=maximize) for position in judged]
    fits = steps.fit([values[:-1] for values in settled], threshold)
    cases = [
        _Case(values, again[position][-1], fit, threshold, maximize=maximize)
        for position, values, fit in zip(judged, settled, fits, strict=True)
    ]
    shared_noise = SharedNoise([case.past for case in cases], threshold)
    for position, case in zip(judged, cases, strict=True):
        checks[position] = case.check(shared_noise)
    return checks


def _settled(values: Reals, again: Reals, *, maximize: bool) -> Reals:
    """Return the values with the better measurement of each earlier run, so that a refuted spike sets no level."""
    return np.append(better_of(values, again, maximize=maximize)[:-1], values[-1])


def better_of(values: Reals, again: Reals, *, maximize: bool) -> Reals:
    """Return each value or, where that is better, what its confirmation measured."""
    return np.asarray(np.fmax(values, again) if maximize else np.fmin(values, again))


class _Case:
    """A case is one series whose last value is to be judged. A streak is its last few runs, if all of them are bad."""

    def __init__(self, values: Reals, again: float, fit: steps.Fit, threshold: float, *, maximize: bool) -> None:
        """Prepare the check. `fit` is of all the values but the last, and `again` is that one's confirmation or NaN."""
        self._values = values
        self._again = float(again)
        self._fit = fit
        self._threshold = threshold
        measured = values if math.isnan(again) else np.append(values, again)
        badness = steps.on_relative_scale(measured) * (-1 if maximize else 1)
        self._badness = badness[: len(values)]
        self._badness_again = badness[-1]
        self.past = self._past_before(1)

    def check(self, shared_noise: SharedNoise) -> Check:
        """Return the verdict, which a confirmation decides if the latest run is suspect and has one."""
        check, past, allowance = self._check_of_first_measurement(shared_noise)
        if not check.is_suspect or math.isnan(self._again):
            return check
        has_recurred = self._badness_again - past.level > allowance.ordinary
        verdict = ChangeVerdict.WORSE if has_recurred else ChangeVerdict.SAME
        return replace(check, verdict=verdict, reason="", again=self._again)

    def _check_of_first_measurement(self, shared_noise: SharedNoise) -> tuple[Check, Past, Allowance]:
        """Return the verdict without any confirmation, and the past and the allowance that it goes by."""
        allowance = shared_noise.allowance(self.past)
        doubt = None
        for runs in self._streaks_to_try(allowance):
            past = self.past if runs == 1 else self._past_before(runs)
            height = self._badness[-runs:].min() - past.level
            if height <= 0:  # which saves working out an allowance
                continue
            allowed = allowance if runs == 1 else shared_noise.allowance(past)
            if height <= allowed.ordinary:
                continue
            limit = (allowed.one_run, allowed.two_runs, allowed.ordinary)[runs - 1]
            like_spikes = _count_like_spikes(past, height, runs, allowed.ordinary)
            if height > limit and like_spikes < _FEWEST_LIKE_SPIKES:
                reason = "" if runs == 1 else f"it has been past that for {runs} runs in a row"
                return self._check_with(ChangeVerdict.WORSE, past, allowed, reason), past, allowed
            reason = _why_in_doubt(runs, like_spikes, limit)
            doubt = self._check_with(ChangeVerdict.UNDECIDED, past, allowed, reason), past, allowed
        if doubt:
            return doubt

        is_better = self._badness[-1] - self.past.level < -allowance.ordinary
        verdict = ChangeVerdict.BETTER if is_better else ChangeVerdict.SAME
        return self._check_with(verdict, self.past, allowance), self.past, allowance

    def _streaks_to_try(self, allowance: Allowance) -> range:
        """Return the lengths that a streak may have. It needs earlier runs to be judged by, at the same level."""
        latest = len(self._values) - 1
        longest = min(_LONGEST_STREAK, len(self._values) - _FEWEST_EARLIER_RUNS)
        if self._fit.steps and latest - self._fit.steps[-1] < longest:
            # A slowdown fails two checks before it is the new level. If it failed none at once, one is still due.
            step = self._fit.steps[-1]
            if self._badness[step] - self._past_before(latest - step + 1).level > allowance.one_run:
                longest = latest - step
        return range(1, longest + 1)

    def _past_before(self, runs: int) -> Past:
        """Return what the series was like before its last few runs."""
        return Past.of(self._badness[:-runs], self._fit, self._threshold)

    def _check_with(self, verdict: ChangeVerdict, past: Past, allowance: Allowance, reason: str = "") -> Check:
        level = steps.median_of(self._values[past.recent])
        latest = float(self._values[-1])
        return Check(
            verdict=verdict,
            ratio=steps.ratio_of(latest, level),
            allowed=_as_fraction(allowance.ordinary),
            reason=reason,
            latest=latest,
            level=level,
        )


def _count_like_spikes(past: Past, height: float, runs: int, tolerance: float) -> int:
    """Return how often the series was about this bad for as many runs in a row, and then recovered."""
    was_as_bad = past.is_spike & (past.errors > 0) & (np.abs(past.errors - height) <= tolerance)
    if len(was_as_bad) <= runs or not was_as_bad.any():
        return 0
    windows = sliding_window_view(was_as_bad, runs + 1)
    return int((windows[:, :-1].all(axis=1) & ~windows[:, -1]).sum())


def _why_in_doubt(runs: int, like_spikes: int, limit: float) -> str:
    """Return a clause that says why a streak that is past the ordinary noise is not yet called worse."""
    streak = "one run" if runs == 1 else f"{runs} runs in a row"
    if like_spikes >= _FEWEST_LIKE_SPIKES:
        return f"it was as bad for {streak} {like_spikes} times before, and that did not last"
    return f"a spike of {streak} may reach {_as_fraction(limit):.0%}, so it takes another to tell"


def _as_fraction(log_ratio: float) -> float:
    return math.expm1(min(log_ratio, _MOST_ALLOWED_LOG_RATIO))
