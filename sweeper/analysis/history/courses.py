"""This module tells a drift from steps, since a fit of flat levels turns a slow drift into a staircase.

The course of a series is a row of stretches, each flat or a straight line. They may end only where the fit has a step,
and the cheapest row is chosen, by the same kind of cost as the steps were.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sweeper.analysis.history import steps
from sweeper.analysis.ranking.statistics import Reals

# These values are judgement.
_FEWEST_RUNS_IN_DRIFT = 5  # fewer line up by chance too easily
_SLOPE_CONFIDENCE = 0.9995  # that a line's slope is not 0, on its own side
_LEAST_JUMP_SIGMAS = 3  # a smaller gap at the end of a line is only a bend


@dataclass(frozen=True)
class Stretch:
    """A stretch is some runs in a row, over which the level of a series is flat or changes steadily."""

    start: int
    end: int  # the position after its last run
    first_level: float
    last_level: float


@dataclass(frozen=True)
class Change:
    """A change takes a series from one level to another: between two runs if it is a step, or else over several."""

    last_before: int  # the position of the last run at the old level
    first_after: int  # that of the first at the new level
    old_level: float
    new_level: float

    @property
    def ratio(self) -> float:
        """Return the new level over the old, or NaN if that has no meaning."""
        return steps.ratio_of(self.new_level, self.old_level)

    @property
    def size(self) -> float:
        return steps.relative_distance(self.old_level, self.new_level)

    @property
    def is_up(self) -> bool:
        return self.new_level > self.old_level


@dataclass(frozen=True)
class Course:
    """A course says how the level of a series went."""

    stretches: list[Stretch]
    steps: list[Change]
    drifts: list[Change]

    @property
    def levels(self) -> Reals:
        """Return the level at each run."""
        return np.concatenate(
            [np.linspace(part.first_level, part.last_level, part.end - part.start) for part in self.stretches]
        )


def course_of(values: Reals, fit: steps.Fit, threshold: float) -> Course:
    """Return the course of a series. It has the fit's own levels, unless a drift describes some of them better."""
    edges = [0, *fit.steps, len(values)]
    stretches = [
        Stretch(start, end, level, level) for (start, end), level in zip(pairwise(edges), fit.levels, strict=True)
    ]
    scaled = steps.on_relative_scale(values)
    least_change = math.log1p(threshold)
    least_jump = 0.0
    if len(values) >= _FEWEST_RUNS_IN_DRIFT and np.ptp(scaled) > least_change:
        sigma = max(min(fit.noise, steps.noise_about_a_trend(scaled)), steps.least_noise(threshold))
        lines = _Lines(_without_spikes(scaled, fit, threshold), edges, sigma, least_change)
        pieces = lines.cheapest_pieces()
        if any(lines.is_sloped[piece] for piece in pieces):
            stretches = [lines.stretch(piece, values) for piece in pieces]
            least_jump = max(least_change, _LEAST_JUMP_SIGMAS * sigma)
    return _with_changes(stretches, least_jump)


def _without_spikes(scaled: Reals, fit: steps.Fit, threshold: float) -> Reals:
    """Return the values with each that is far from its level put on that level, so that it bends no line."""
    levels = steps.level_at_each_run(scaled, fit.steps)
    return np.where(steps.is_spike(scaled - levels, fit, threshold), levels, scaled)


def _with_changes(stretches: list[Stretch], least_jump: float) -> Course:
    """Return the course of some stretches. Lines that go one way with no jump between them are one drift."""
    jumps = []
    drifts: list[Change] = []
    for before, stretch in zip([None, *stretches], stretches, strict=False):
        has_jump = before is not None and _gap_between(before, stretch) >= least_jump
        if before and has_jump:
            jumps.append(Change(stretch.start - 1, stretch.start, before.last_level, stretch.first_level))
        if stretch.first_level == stretch.last_level:
            continue
        drift = Change(stretch.start, stretch.end - 1, stretch.first_level, stretch.last_level)
        follows_on = drifts and drifts[-1].first_after == stretch.start - 1 and drifts[-1].is_up == drift.is_up
        if follows_on and not has_jump:
            earlier = drifts.pop()
            drift = Change(earlier.last_before, drift.first_after, earlier.old_level, drift.new_level)
        drifts.append(drift)

    jump_runs = {jump.first_after for jump in jumps}
    flats = [stretch for stretch in stretches if stretch.first_level == stretch.last_level]
    drifts = [_up_to_flat_levels(drift, flats, jump_runs) for drift in drifts]
    return Course(stretches=stretches, steps=jumps, drifts=drifts)


def _up_to_flat_levels(drift: Change, flats: list[Stretch], jump_runs: set[int]) -> Change:
    """Return a drift that reaches to the flat stretches that it bends out of and into.

    A flat stretch takes in the first or last few runs of the drift, so the line alone would understate the change.
    """
    for flat in flats:
        leads_in = flat.end == drift.last_before and flat.end not in jump_runs
        if leads_in and (drift.old_level > flat.last_level) == drift.is_up:
            drift = replace(drift, last_before=flat.end - 1, old_level=flat.last_level)
        leads_out = flat.start == drift.first_after + 1 and flat.start not in jump_runs
        if leads_out and (flat.first_level > drift.new_level) == drift.is_up:
            drift = replace(drift, first_after=flat.start, new_level=flat.first_level)
    return drift


def _gap_between(before: Stretch, after: Stretch) -> float:
    """Return how far the level moves between two stretches, beyond what their slopes would give in one run."""
    ends = np.array([before.first_level, before.last_level, after.first_level, after.last_level])
    first_before, last_before, first_after, last_after = steps.on_relative_scale(ends)
    slope_before = (last_before - first_before) / max(1, before.end - before.start - 1)
    slope_after = (last_after - first_after) / max(1, after.end - after.start - 1)
    if not slope_before and not slope_after:
        return math.inf  # only a step leads from one flat level to another
    return float(abs(first_after - last_before) - max(abs(slope_before), abs(slope_after)))


class _Lines:
    """This holds a fit of the runs between any two edges. Its arrays go by piece: the numbers of two edges."""

    def __init__(self, scaled: Reals, edges: list[int], sigma: float, least_change: float) -> None:
        from scipy.special import stdtrit  # slow to import

        self._edges = edges
        positions = np.arange(len(scaled), dtype=float)

        def sums_of(terms: Reals) -> Reals:
            running = np.append(0, terms.cumsum())[edges]
            return np.asarray(running[None, :] - running[:, None])

        # These are the sums of least squares. Pieces that are empty or run backwards give NaN, and are never used.
        with np.errstate(all="ignore"):
            runs = sums_of(np.ones(len(scaled)))
            self._mean = sums_of(scaled) / runs
            spread_of_positions = runs * (runs**2 - 1) / 12
            self._slope = (sums_of(positions * scaled) - sums_of(positions) * self._mean) / spread_of_positions
            flat_error = sums_of(scaled**2) - runs * self._mean**2
            explained = self._slope**2 * spread_of_positions
            line_error = np.maximum(flat_error - explained, 0)

            is_certain = explained > stdtrit(runs - 2, _SLOPE_CONFIDENCE) ** 2 * line_error / (runs - 2)
            is_large = np.abs(self._slope) * (runs - 1) >= least_change
            penalty = steps.penalty_for(len(scaled))
            self.is_sloped = (runs >= _FEWEST_RUNS_IN_DRIFT) & is_certain & is_large & (explained > penalty * sigma**2)
            self._cost = penalty + np.where(self.is_sloped, line_error / sigma**2 + penalty, flat_error / sigma**2)

    def cheapest_pieces(self) -> list[tuple[int, int]]:
        """Return the pieces, in order, that cover the series at the least cost."""
        cost_up_to = [0.0]
        best_start = [0]
        for end in range(1, len(self._edges)):
            costs = np.array(cost_up_to) + self._cost[:end, end]
            best_start.append(int(costs.argmin()))
            cost_up_to.append(float(costs.min()))

        pieces = []
        end = len(self._edges) - 1
        while end:
            pieces.append((best_start[end], end))
            end = best_start[end]
        return pieces[::-1]

    def stretch(self, piece: tuple[int, int], values: Reals) -> Stretch:
        """Return a piece with its levels in the unit of the series' own values."""
        start = self._edges[piece[0]]
        end = self._edges[piece[1]]
        if not self.is_sloped[piece]:
            level = steps.median_of(values[start:end])
            return Stretch(start, end, level, level)
        half_change = self._slope[piece] * (end - start - 1) / 2
        first, last = steps.from_relative_scale(self._mean[piece] + np.array([-half_change, half_change]), values)
        return Stretch(start, end, float(first), float(last))
