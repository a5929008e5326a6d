"""A Gaussian process over a space's points, which learns how much each parameter matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeper.model import Value

Axes = Sequence[tuple[Sequence[Value], NDArray[np.int64]]]  # each parameter's values, and which of them each point has
Points = NDArray[np.int64]
Reals = NDArray[np.floating[Any]]

_NOISE = 0.01
_LEVELS = 100.0  # the variance of the problems' levels, which is large since nothing is known of them
_REMEMBERED = 300  # results in the model, which bounds the time for a choice


@dataclass(frozen=True)
class _Feature:
    """One way in which two values of a parameter can be far apart."""

    axis: int
    places: Reals | None  # of each value on a line; None where values are only equal or not
    weight: float  # before any results

    def distances(self, a: Points, b: Points) -> Reals:
        if self.places is None:
            return np.asarray(a[:, None] != b, dtype=np.float32)
        return np.asarray(np.abs(self.places[a][:, None] - self.places[b]))


def _features(axis: int, values: Sequence[Value]) -> list[_Feature]:
    if len(values) == 2 or any(isinstance(value, str) for value in values):
        return [_Feature(axis, None, 0.7)]
    ranks = np.argsort(np.argsort(values)).astype(np.float32) / (len(values) - 1)
    found = [_Feature(axis, ranks, 1.0), _Feature(axis, None, 0.25)]
    # On a GPU, powers of two often have more in common with each other than with their neighbours.
    powers = np.array([isinstance(v, int) and v > 0 and v & (v - 1) == 0 for v in values], dtype=np.float32)
    return [*found, _Feature(axis, powers, 0.3)] if 0 < powers.sum() < len(values) else found


def _standardised(values: Reals) -> Reals:
    """Speed and not time, which spreads out the good points and squeezes the bad. A failure counts as the worst."""
    values = np.minimum(values, values[np.isfinite(values)].max(initial=-np.finfo(np.float32).max))
    values = -values.min() / values if values.min() > 0 else values / (np.abs(values).max() or 1)
    return np.asarray((values - values.mean()) / (values.std() or 1))


def _remembered(values: Reals) -> Points:
    """The best results, and the latest."""
    if len(values) <= _REMEMBERED:
        return np.arange(len(values))
    best = np.argsort(values, kind="stable")[: _REMEMBERED // 2]
    return np.union1d(best, np.arange(len(values) - _REMEMBERED // 2, len(values)))


class Surrogate:
    """Similarity falls exponentially with the weighted sum of two points' distances."""

    def __init__(self, axes: Axes, problems: Points) -> None:
        self._problems, self._several = problems, bool(problems.any())
        self.levels: list[NDArray[Any]] = []  # for each parameter that varies, each point's value as a small number
        self._features: list[_Feature] = []
        for values, at in axes:
            used = np.flatnonzero(np.bincount(at))
            if len(used) > 1:
                self._features += _features(len(self.levels), [values[index] for index in used.tolist()])
                self.levels.append(np.searchsorted(used, at).astype(np.min_scalar_type(len(used))))
        self._prior = np.log([2 * feature.weight / len(self.levels) for feature in self._features])
        self._log_weights, self._fitted = self._prior.copy(), 0

    def _similarity(self, a: Points, b: Points) -> Reals:
        total = np.zeros((len(a), len(b)), dtype=np.float32)
        weighted = list(zip(self._features, np.exp(self._log_weights).tolist(), strict=True))
        for axis, levels in enumerate(self.levels):
            distinct, at = np.unique(levels[a], return_inverse=True)
            parts = [weight * each.distances(distinct, levels[b]) for each, weight in weighted if each.axis == axis]
            total -= np.sum(parts, axis=0)[at]
        return np.exp(total)

    def _offsets(self, a: Points, b: Points) -> Reals:
        """Added to the similarity, it lets the mean of each problem be unknown."""
        return np.asarray(self._problems[a][:, None] == self._problems[b], dtype=np.float32)

    def comparable(self, points: Points, values: Reals) -> Reals:
        """Each problem's results on one scale. Its best so far may be poor, so the model tells its level."""
        if not self._several:
            return values
        sound = np.flatnonzero(np.isfinite(values))
        problems, found = self._problems[points], values.copy()
        for problem in np.unique(problems[sound]):
            own = sound[problems[sound] == problem]
            if values[own].min() > 0:
                found[own] = np.log(values[own])
            elif values[own].max() < 0:  # a rate, which is maximised
                found[own] = -np.log(-values[own])
            else:
                found[own] = values[own] / (np.abs(values[own]).max() or 1)
            found[own] -= found[own].mean()
        kept = sound[-_REMEMBERED:]
        offsets = _LEVELS * self._offsets(points, points[kept])
        similarity = self._similarity(points[kept], points[kept]) + _NOISE * np.eye(len(kept))
        return np.asarray(np.exp(found - offsets @ np.linalg.solve(similarity + offsets[kept], found[kept])))

    def _fit(self, points: Points, values: Reals) -> None:
        """A few steps up the marginal likelihood, with a log-normal prior on each weight."""
        size, target = len(points), _standardised(values)
        levels = [each[points] for each in self.levels]
        distances = np.array([each.distances(levels[each.axis], levels[each.axis]).ravel() for each in self._features])
        step, last = np.full(len(self._prior), 0.25), np.zeros(len(self._prior))
        for _ in range(4):
            weights = np.exp(self._log_weights)
            similarity = np.exp(-weights.astype(np.float32) @ distances).reshape(size, size).astype(float)
            inverse = np.linalg.inv(similarity + self._offsets(points, points) + _NOISE * np.eye(size))
            solved = inverse @ target
            sensitivity = (np.outer(solved, solved) / (target @ solved / size + 1e-9) - inverse) * similarity
            slope = self._prior - self._log_weights - weights / 2 * (distances @ sensitivity.ravel().astype(np.float32))
            step, last = np.where(slope * last < 0, step / 2, step), slope
            self._log_weights += step * np.sign(slope)

    def predict(self, points: Points, values: Reals, waiting: Points, candidates: Points) -> tuple[Reals, Reals]:
        """The mean and the deviation at each candidate. Points that are `waiting` for a result lower the deviation."""
        from scipy.linalg import solve_triangular

        # The weights are fitted at fixed counts of results, so that a resumed search arrives at the same ones.
        while (due := self._fitted + max(4, self._fitted // 10)) <= len(points):
            kept, self._fitted = _remembered(values[:due])[-_REMEMBERED // 2 :], due
            self._fit(points[kept], values[kept])
        kept = _remembered(values)
        known = np.concatenate([points[kept], waiting])
        covariance = self._similarity(known, known).astype(float) + self._offsets(known, known)
        factor = np.linalg.cholesky(covariance + _NOISE * np.eye(len(known)))
        whitened = solve_triangular(factor[: len(kept), : len(kept)], _standardised(values[kept]), lower=True)
        cross = self._similarity(candidates, known) + self._offsets(candidates, known)
        projected = solve_triangular(factor.astype(np.float32), cross.T, lower=True, check_finite=False)
        variance = np.maximum(2 - (projected**2).sum(axis=0), 0) * max(whitened @ whitened / len(kept), 1e-9)
        return whitened.astype(np.float32) @ projected[: len(kept)], np.sqrt(variance)
