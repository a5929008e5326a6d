"""This module works out how far noise may take a series from its level: in one run, and in several runs in a row.

Real noise has heavy tails. A busy machine makes one run far slower than a normal distribution would, and a short
history may not have shown that yet. So one run alone is allowed much more than runs that agree with each other.
All the figures are on the scale of `steps.on_relative_scale`, and turned so that more is worse.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweeper.analysis.history import steps
from sweeper.analysis.ranking.statistics import Reals

# These values are judgement, unless a reason is given.
_RECENT_RUNS = 20  # the level is the median of at most this many runs
_ORDINARY_ALARM_RATE = 0.01  # the share of checks in which ordinary noise takes some series outside its interval
_HEAVY_TAIL_FREEDOM = 3  # one run is held to Student's t with at most this, the heaviest tail that has a variance
_ROOM_ABOVE_SPIKES = 1.5  # the next spike may well be larger than any so far, by this factor
_SHARED_NOISE_RUNS = 4  # the noise of a typical series counts for this many runs in that of a quieter one
_SHORT_PAST_RUNS = 12  # in so few runs, a spike or two may be most of the distances that a fit takes its noise from
_RUNS_FOR_EACH_SPIKE = 3  # more spikes than one in this many runs are a short series' ordinary noise
_SPIKE_CONFIDENCE = 0.9995  # that a run of a short series is no part of the others' noise, on its own side

# However wild its spikes have been, a series is not allowed so much that these slowdowns would pass.
_SEEN_AT_ONCE = math.log(2)
_SEEN_IN_TWO_RUNS = math.log(1.2)
_SIGMAS_TO_BE_SEEN = 2.5  # noise hides this much of a slowdown in fewer than one run in a hundred
_MOST_FOR_ONE_RUN = math.log(1.75)  # leaves room for a doubling that falls on an unusually fast run


@dataclass(frozen=True)
class Past:
    """This describes the runs of one series that later ones are judged by."""

    recent: slice  # the runs that give the level
    level: float
    errors: Reals  # how far each run was from the level of its time
    is_spike: np.ndarray
    noise: float  # the standard deviation of the runs that are no spikes, or of the recent ones if that is more
    freedom: int  # the degrees of freedom of that

    @classmethod
    def of(cls, badness: Reals, fit: steps.Fit, threshold: float) -> "Past":
        """Describe some runs, given a fit that may reach a little further than they do."""
        known_steps = [step for step in fit.steps if step < len(badness)]
        errors = badness - steps.level_at_each_run(badness, known_steps)
        is_spike = steps.is_spike(errors, fit, threshold)
        if len(errors) <= _SHORT_PAST_RUNS:
            is_spike |= _is_far_from_the_rest(errors, len(known_steps) + 1, threshold)
        ordinary = errors[~is_spike]
        freedom = max(1, len(ordinary) - len(known_steps) - 1)
        recent = slice(max(0, *known_steps, len(badness) - _RECENT_RUNS), len(badness))
        noise = math.sqrt((ordinary**2).sum() / freedom)
        recent_noise = math.sqrt((ordinary[-_RECENT_RUNS:] ** 2).sum() / min(_RECENT_RUNS, freedom))
        return cls(
            recent=recent,
            level=steps.median_of(badness[recent]),
            errors=errors,
            is_spike=is_spike,
            noise=max(noise, recent_noise),
            freedom=freedom,
        )

    def largest_passing_rise(self, runs: int) -> float:
        """Return the most by which one run, or two in a row, stood above the level and above the run that followed."""
        heights = self.errors if runs == 1 else np.minimum(self.errors[:-1], self.errors[1:])
        what_stayed = np.maximum(self.errors[runs:], 0)
        return float(np.max(heights[:-1] - what_stayed, initial=0))


def _is_far_from_the_rest(errors: Reals, level_count: int, threshold: float) -> np.ndarray:
    """Return which of a few runs are outside a t interval of those that are nearer to their levels."""
    from scipy.special import stdtrit  # slow to import

    distances = np.sort(np.abs(errors))
    for spike_count in range(len(errors) // _RUNS_FOR_EACH_SPIKE, 0, -1):
        rest = distances[:-spike_count]
        freedom = len(rest) - level_count
        if freedom < 1:
            continue
        noise = max(math.sqrt((rest**2).sum() / freedom), steps.least_noise(threshold))
        limit = stdtrit(freedom, _SPIKE_CONFIDENCE) * noise
        if distances[-spike_count] > limit:
            return np.asarray(np.abs(errors) > limit)
    return np.zeros(len(errors), dtype=bool)


@dataclass(frozen=True)
class Allowance:
    """This says how far from its level a series may be. `ordinary` is the least of these, and `one_run` the most."""

    ordinary: float  # a run within this is the same as its level
    two_runs: float  # two runs in a row that are both past this are worse
    one_run: float  # a run that is past this is worse, with no need of another


class SharedNoise:
    """The series of a check run on the same machines, so what noise has done to one it may do to any."""

    def __init__(self, pasts: Sequence[Past], threshold: float) -> None:
        self._threshold = threshold
        self._alarm_rate = _ORDINARY_ALARM_RATE / len(pasts)  # Bonferroni's correction
        self._typical_noise = float(np.median([past.noise for past in pasts]))
        spikes = [past.largest_passing_rise(runs=1) for past in pasts if (past.errors[past.is_spike] > 0).any()]
        self._largest_spike = max(spikes, default=0.0)

    def allowance(self, past: Past) -> Allowance:
        """Return what a series with this past is allowed."""
        from scipy.special import ndtri, stdtrit  # slow to import

        sigma = self._sigma(past)
        least = math.log1p(self._threshold)
        confidence = 1 - self._alarm_rate
        # Two independent runs are both past this quantile as seldom as one is past the other.
        confidence_for_each_of_two = 1 - math.sqrt(self._alarm_rate)

        heavy_tailed = stdtrit(min(past.freedom, _HEAVY_TAIL_FREEDOM), confidence) * sigma
        one_run = max(heavy_tailed, _ROOM_ABOVE_SPIKES * self._spike_to_expect(past))
        one_run = min(one_run, _SEEN_AT_ONCE - _SIGMAS_TO_BE_SEEN * sigma, _MOST_FOR_ONE_RUN)
        one_run = max(one_run, ndtri(confidence) * sigma, least)

        most_for_two_runs = _SEEN_IN_TWO_RUNS - _SIGMAS_TO_BE_SEEN * sigma
        ordinary = min(stdtrit(past.freedom, confidence) * sigma, most_for_two_runs)
        ordinary = max(ordinary, stdtrit(past.freedom, confidence_for_each_of_two) * sigma, least)
        ordinary = min(ordinary, one_run)

        two_runs = min(_ROOM_ABOVE_SPIKES * past.largest_passing_rise(runs=2), most_for_two_runs, one_run)
        return Allowance(ordinary=float(ordinary), two_runs=float(max(two_runs, ordinary)), one_run=float(one_run))

    def _sigma(self, past: Past) -> float:
        """Return the standard deviation of a new run's distance from the level.

        Among many short series some seem quiet by chance, so a quiet one is drawn towards the typical one. A series
        that has never varied is taken at its word.
        """
        variance = past.noise**2
        if 0 < past.noise < self._typical_noise:
            weight = _SHARED_NOISE_RUNS / (_SHARED_NOISE_RUNS + past.freedom)
            variance += weight * (self._typical_noise**2 - variance)
        recent_runs = past.recent.stop - past.recent.start
        variance_of_level = math.pi / 2 / recent_runs  # of a median, as a share of one normal value's
        return math.sqrt(variance * (1 + variance_of_level))

    def _spike_to_expect(self, past: Past) -> float:
        """Return the largest spike that any series has had. One that has never varied, as a count may not, has none."""
        if not past.errors.any():
            return 0.0
        return max(past.largest_passing_rise(runs=1), self._largest_spike)
