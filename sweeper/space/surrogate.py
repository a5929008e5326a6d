"""The surrogate is a Gaussian process over a space's points, which learns how much each parameter matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeper.model import Value

Axes = Sequence[tuple[Sequence[Value], NDArray[np.int64]]]  # each parameter's values, and which of them each point has
Points = NDArray[np.int64]
Reals = NDArray[np.floating[Any]]

# No theory fixes these numbers. benchmarks/search.py measures what a change to one does.
_NOISE_VARIANCE = 0.01  # of a result, where that of all the results is 1
_PROBLEM_VARIANCE = 100.0  # of the problems' means, which is large since nothing is known of them
_REMEMBERED_RESULTS = 300  # the most that the model holds, which bounds the time for a choice

# These are the weights of the ways in which a parameter's values can differ, before there are any results.
_WEIGHT_OF_CATEGORY = 0.7  # words, or just two values, which are only equal or not
_WEIGHT_OF_ORDER = 1.0  # how far apart two numbers are in their sorted order
_WEIGHT_OF_INEQUALITY = 0.25  # two numbers differing at all
_WEIGHT_OF_POWER_OF_TWO = 0.3  # one number being a power of two, and the other not

# The weights are fitted again whenever the results have grown by a tenth, or by the least number if that is more.
_MIN_RESULTS_BETWEEN_FITS = 4
_STEPS_OF_FIT = 4
_FIRST_STEP = 0.25  # in the logarithm of a weight

_PRIOR_VARIANCE = 2  # of a point's result: 1 from its similarity to itself, and 1 from its problem's mean
_LEAST_VARIANCE = 1e-9  # keeps results that are all equal from giving a division by zero


@dataclass(frozen=True)
class _Feature:
    """A feature is one way in which two values of a parameter can be far apart."""

    axis: int
    places: Reals | None  # of each value on a line; None where values are only equal or not
    weight: float  # before any results

    def distances(self, rows: Points, columns: Points) -> Reals:
        """Return the matrix of distances between two lists of the parameter's levels."""
        if self.places is None:
            return np.asarray(rows[:, None] != columns, dtype=np.float32)
        return np.asarray(np.abs(self.places[rows][:, None] - self.places[columns]))


def _features_of(axis: int, values: Sequence[Value]) -> list[_Feature]:
    if len(values) == 2 or any(isinstance(value, str) for value in values):
        return [_Feature(axis=axis, places=None, weight=_WEIGHT_OF_CATEGORY)]

    ranks = np.argsort(np.argsort(values)).astype(np.float32) / (len(values) - 1)
    features = [
        _Feature(axis=axis, places=ranks, weight=_WEIGHT_OF_ORDER),
        _Feature(axis=axis, places=None, weight=_WEIGHT_OF_INEQUALITY),
    ]
    # On a GPU, powers of two often have more in common with each other than with their neighbours.
    is_power = np.array(list(map(_is_power_of_two, values)), dtype=np.float32)
    if 0 < is_power.sum() < len(values):
        features.append(_Feature(axis=axis, places=is_power, weight=_WEIGHT_OF_POWER_OF_TWO))
    return features


def _is_power_of_two(value: Value) -> bool:
    return isinstance(value, int) and value > 0 and value.bit_count() == 1


def _standardised(costs: Reals) -> Reals:
    """Return costs as the model is fitted to them, with a mean of 0 and a deviation of 1. A failure is the worst."""
    worst = costs[np.isfinite(costs)].max(initial=-np.finfo(np.float32).max)
    costs = np.minimum(costs, worst)
    # Times become speeds, which spreads out the good points and squeezes the bad.
    scaled = -costs.min() / costs if costs.min() > 0 else _within_one(costs)
    return np.asarray((scaled - scaled.mean()) / (scaled.std() or 1))


def _within_one(costs: Reals) -> Reals:
    """Return costs scaled to lie between -1 and 1."""
    return np.asarray(costs / (np.abs(costs).max() or 1))


def _as_differences(costs: Reals) -> Reals:
    """Return one problem's costs in a form whose differences can be compared with another problem's."""
    if costs.min() > 0:
        return np.log(costs)
    if costs.max() < 0:  # a rate, which is maximised
        return -np.log(-costs)
    return _within_one(costs)


def _remembered(costs: Reals) -> Points:
    """Return the positions of the results that the model holds: all of them, or else the best and the latest."""
    if len(costs) <= _REMEMBERED_RESULTS:
        return np.arange(len(costs))
    half = _REMEMBERED_RESULTS // 2
    best = np.argsort(costs, kind="stable")[:half]
    latest = np.arange(len(costs) - half, len(costs))
    return np.union1d(best, latest)


def _noise(size: int) -> Reals:
    return _NOISE_VARIANCE * np.eye(size)


class Surrogate:
    """This model predicts a point's cost from the costs of similar points.

    Two points' similarity falls exponentially with the weighted sum of their distances in each feature. The weights
    are fitted to the results.
    """

    def __init__(self, axes: Axes, problems: Points) -> None:
        self._problems = problems
        self._has_several_problems = bool(problems.any())
        # For each parameter that varies, this has each point's level: the number of its value among those in use.
        self.levels: list[NDArray[Any]] = []
        self._features: list[_Feature] = []
        for values, positions in axes:
            in_use = np.flatnonzero(np.bincount(positions))
            if len(in_use) > 1:
                self._features += _features_of(len(self.levels), [values[position] for position in in_use.tolist()])
                self.levels.append(np.searchsorted(in_use, positions).astype(np.min_scalar_type(len(in_use))))
        # Dividing by the number of parameters keeps two random points about as similar in any space.
        self._prior_log_weights = np.log([2 * feature.weight / len(self.levels) for feature in self._features])
        self._log_weights = self._prior_log_weights.copy()
        self._results_at_last_fit = 0

    def comparable(self, points: Points, costs: Reals) -> Reals:
        """Return the costs of all the problems on one scale.

        A problem's best so far may be a poor point, so it cannot set that scale. The model estimates each problem's
        mean instead, allowing for which of its points happen to have been measured.
        """
        if not self._has_several_problems:
            return costs
        measured = np.flatnonzero(np.isfinite(costs))
        problems = self._problems[points]
        centred = costs.copy()
        for problem in np.unique(problems[measured]):
            of_problem = measured[problems[measured] == problem]
            centred[of_problem] = _as_differences(costs[of_problem])
            centred[of_problem] -= centred[of_problem].mean()

        recent = measured[-_REMEMBERED_RESULTS:]
        shared_mean = _PROBLEM_VARIANCE * self._same_problem(points, points[recent])
        similarity = self._similarity(points[recent], points[recent]) + _noise(len(recent))
        means = shared_mean @ np.linalg.solve(similarity + shared_mean[recent], centred[recent])
        return np.asarray(np.exp(centred - means))

    def predict(self, points: Points, costs: Reals, waiting: Points, candidates: Points) -> tuple[Reals, Reals]:
        """Return the mean and the deviation of each candidate's standardised cost.

        The points that are `waiting` for a result lower the deviation near them, so that workers spread out.
        """
        from scipy.linalg import solve_triangular

        self._fit_if_due(points, costs)
        kept = _remembered(costs)
        measured = len(kept)
        known = np.concatenate([points[kept], waiting])
        covariance = self._similarity(known, known).astype(float) + self._same_problem(known, known)
        factor = np.linalg.cholesky(covariance + _noise(len(known)))
        whitened = solve_triangular(factor[:measured, :measured], _standardised(costs[kept]), lower=True)

        cross_covariance = self._similarity(candidates, known) + self._same_problem(candidates, known)
        projected = solve_triangular(factor.astype(np.float32), cross_covariance.T, lower=True, check_finite=False)
        mean = whitened.astype(np.float32) @ projected[:measured]
        unexplained = np.maximum(_PRIOR_VARIANCE - (projected**2).sum(axis=0), 0)
        scale = max(whitened @ whitened / measured, _LEAST_VARIANCE)
        return mean, np.sqrt(unexplained * scale)

    def _similarity(self, rows: Points, columns: Points) -> Reals:
        """Return the matrix of similarities between two lists of points, each from 0 to 1."""
        exponent = np.zeros((len(rows), len(columns)), dtype=np.float32)
        weighted_features = list(zip(self._features, np.exp(self._log_weights).tolist(), strict=True))
        for axis, levels in enumerate(self.levels):
            # A parameter has few levels, so the distances are worked out once for each and then spread over the rows.
            distinct_levels, level_of_row = np.unique(levels[rows], return_inverse=True)
            distances = [
                weight * feature.distances(distinct_levels, levels[columns])
                for feature, weight in weighted_features
                if feature.axis == axis
            ]
            exponent -= np.sum(distances, axis=0)[level_of_row]
        return np.exp(exponent)

    def _same_problem(self, rows: Points, columns: Points) -> Reals:
        """Return 1 for each pair of points of one problem. Added to the similarity, it gives each an unknown mean."""
        return np.asarray(self._problems[rows][:, None] == self._problems[columns], dtype=np.float32)

    def _fit_if_due(self, points: Points, costs: Reals) -> None:
        """Make each fit that is due. They fall at fixed counts of results, so a resumed search gets the same ones."""
        while True:
            due = self._results_at_last_fit + max(_MIN_RESULTS_BETWEEN_FITS, self._results_at_last_fit // 10)
            if due > len(points):
                return
            kept = _remembered(costs[:due])[-_REMEMBERED_RESULTS // 2 :]  # fewer, since a fit inverts several matrices
            self._fit(points[kept], costs[kept])
            self._results_at_last_fit = due

    def _fit(self, points: Points, costs: Reals) -> None:
        """Move the weights a few steps up the marginal likelihood, with a log-normal prior on each.

        Each weight takes a step of fixed size along the sign of its slope, and halves it whenever that sign changes.
        """
        size = len(points)
        target = _standardised(costs)
        levels = [of_all_points[points] for of_all_points in self.levels]
        distances = np.array(
            [feature.distances(levels[feature.axis], levels[feature.axis]).ravel() for feature in self._features]
        )
        steps = np.full(len(self._features), _FIRST_STEP)
        last_slope = np.zeros(len(self._features))
        for _ in range(_STEPS_OF_FIT):
            weights = np.exp(self._log_weights)
            similarity = np.exp(-weights.astype(np.float32) @ distances).reshape(size, size).astype(float)
            inverse = np.linalg.inv(similarity + self._same_problem(points, points) + _noise(size))
            solved = inverse @ target
            scale = target @ solved / size + _LEAST_VARIANCE
            sensitivity = (np.outer(solved, solved) / scale - inverse) * similarity
            pull_of_prior = self._prior_log_weights - self._log_weights
            slope = pull_of_prior - weights / 2 * (distances @ sensitivity.ravel().astype(np.float32))

            steps = np.where(slope * last_slope < 0, steps / 2, steps)
            self._log_weights += steps * np.sign(slope)
            last_slope = slope
