"""This module divides the variance of some values among the factors that explain it, so that the parts add up.

A factor sorts the values into groups. On a full grid, its share is the variance of its groups' means. Elsewhere,
factors may vary together, and what one explains depends on which others have been allowed for. Its share is then the
mean over orders of allowing for them, which is the Shapley value of R squared (Lindeman, Merenda and Gold, 1980).
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Groups = NDArray[np.intp]  # the number of each value's group, from 0 and with none unused

_MOST_ORDERS = 120  # all those of five factors; with more factors, a sample of this many stands for them
_ROUNDING_FRACTION = 1e-9  # of the largest eigenvalue, below which a direction is only rounding error
_LEAST_PAIR_SHARE = 0.05  # by judgement, a smaller one is not worth naming
_TIMES_CHANCE = 2  # a pair is named only if it explains this many times what chance would, by judgement


@dataclass(frozen=True)
class Share:
    """A share is the fraction of the variance that one factor is credited with."""

    mean: float
    least: float  # over the orders
    most: float


@dataclass(frozen=True)
class Division:
    """A division's shares, its pair's and its rest add up to 1."""

    shares: dict[str, Share]
    pair: tuple[str, str] | None  # the two factors that explain most in combination, beyond their own shares
    pair_share: float
    rest: float
    by_chance: float  # what the shares would add up to, on average, if the values were random


def divide_variance(values: Values, factors: Mapping[str, Groups]) -> Division:
    """Return how the factors explain some values, which must not all be the same."""
    deviations = values - values.mean()
    deviations /= np.linalg.norm(deviations)  # so that every sum of squares is a share
    if _is_full_grid(list(factors.values())):
        shares, residuals, freedom = _on_full_grid(deviations, factors)
    else:
        shares, residuals, freedom = _over_orders(deviations, factors)

    pair, pair_share = _strongest_pair(residuals, factors, len(values) - 1 - freedom)
    return Division(
        shares=shares,
        pair=pair,
        pair_share=pair_share,
        rest=max(0.0, float(residuals @ residuals) - pair_share),
        by_chance=freedom / (len(values) - 1),
    )


def _group_count(groups: Groups) -> int:
    return int(groups.max()) + 1


def _is_full_grid(factors: Sequence[Groups]) -> bool:
    """Return whether every combination of groups occurs, and equally often."""
    sizes = [_group_count(groups) for groups in factors]
    if math.prod(sizes) > len(factors[0]):
        return False
    counts = np.bincount(np.ravel_multi_index(tuple(factors), sizes), minlength=math.prod(sizes))
    return bool(counts.min() == counts.max())


def _mean_of_own_group(values: Values, groups: Groups) -> Values:
    means: Values = np.bincount(groups, values) / np.bincount(groups)
    return means[groups]


def _on_full_grid(deviations: Values, factors: Mapping[str, Groups]) -> tuple[dict[str, Share], Values, int]:
    """Return the shares, what they leave of each value, and how many free numbers they use. No order matters here."""
    shares = {}
    residuals = deviations
    for name, groups in factors.items():
        effect = _mean_of_own_group(deviations, groups)
        share = float(effect @ effect)
        shares[name] = Share(mean=share, least=share, most=share)
        residuals = residuals - effect
    return shares, residuals, sum(_group_count(groups) - 1 for groups in factors.values())


def _over_orders(deviations: Values, factors: Mapping[str, Groups]) -> tuple[dict[str, Share], Values, int]:
    """Return the shares, what they leave of each value, and how many free numbers they use."""
    model = _AdditiveModel(deviations, list(factors.values()))
    explained_by = functools.cache(model.explained_by)
    gains: list[list[float]] = [[] for _ in factors]
    for order in _orders(len(factors)):
        for place, factor in enumerate(order):
            before = frozenset(order[:place])
            gains[factor].append(max(0.0, explained_by(before | {factor}) - explained_by(before)))

    shares = {
        name: Share(mean=float(np.mean(factor_gains)), least=min(factor_gains), most=max(factor_gains))
        for name, factor_gains in zip(factors, gains, strict=True)
    }
    residuals, freedom = model.whole_fit()
    return shares, residuals, freedom


def _orders(count: int) -> list[tuple[int, ...]]:
    """Return every order of some factors, or a fixed sample in which each comes before each other half of the time."""
    if math.factorial(count) <= _MOST_ORDERS:
        return list(itertools.permutations(range(count)))
    generator = np.random.default_rng(0)
    sample = [tuple(generator.permutation(count).tolist()) for _ in range(_MOST_ORDERS // 2)]
    return [*sample, *(order[::-1] for order in sample)]


class _AdditiveModel:
    """This fits values by least squares, with one term for each group of each of the chosen factors."""

    def __init__(self, deviations: Values, factors: Sequence[Groups]) -> None:
        self._deviations = deviations
        self._factors = factors
        self._factor_of_term = np.repeat(np.arange(len(factors)), [_group_count(groups) for groups in factors])
        self._sums = np.concatenate([np.bincount(groups, deviations) for groups in factors])
        self._counts = np.block([[_counts_in_both(first, second) for second in factors] for first in factors])

    def explained_by(self, chosen: frozenset[int]) -> float:
        """Return the share of the variance that some factors explain together."""
        if not chosen:
            return 0.0
        terms = np.flatnonzero(np.isin(self._factor_of_term, list(chosen)))
        coefficients, _ = self._fit(terms)
        return float(coefficients @ self._sums[terms])

    def whole_fit(self) -> tuple[Values, int]:
        """Return what all the factors leave of each value, and how many free numbers they use besides the mean."""
        coefficients, rank = self._fit(np.arange(len(self._sums)))
        residuals = self._deviations
        for number, groups in enumerate(self._factors):
            residuals = residuals - coefficients[self._factor_of_term == number][groups]
        return residuals, rank - 1

    def _fit(self, terms: NDArray[np.intp]) -> tuple[Values, int]:
        """Return the coefficients of some terms, and how many of the terms are independent."""
        eigenvalues, vectors = np.linalg.eigh(self._counts[np.ix_(terms, terms)])
        is_real = eigenvalues > _ROUNDING_FRACTION * eigenvalues[-1]
        vectors = vectors[:, is_real]
        return vectors @ (self._sums[terms] @ vectors / eigenvalues[is_real]), int(is_real.sum())


def _counts_in_both(first: Groups, second: Groups) -> Values:
    """Return how many values each group of one factor has in common with each group of another."""
    shape = (_group_count(first), _group_count(second))
    counts = np.bincount(np.ravel_multi_index((first, second), shape), minlength=math.prod(shape))
    return counts.reshape(shape).astype(float)


def _strongest_pair(
    residuals: Values, factors: Mapping[str, Groups], residual_freedom: int
) -> tuple[tuple[str, str] | None, float]:
    """Return the two factors that together explain most of the residuals, and their share, if it is beyond chance."""
    strongest = None
    greatest_share = 0.0
    for first, second in itertools.combinations(factors, 2):
        _, cells = np.unique(factors[first] * _group_count(factors[second]) + factors[second], return_inverse=True)
        freedom = _group_count(cells) - _group_count(factors[first]) - _group_count(factors[second]) + 1
        if not 0 < freedom < residual_freedom:
            continue
        effect = _mean_of_own_group(residuals, cells)
        share = float(effect @ effect)
        by_chance = float(residuals @ residuals) * freedom / residual_freedom
        if share >= max(_LEAST_PAIR_SHARE, _TIMES_CHANCE * by_chance) and share > greatest_share:
            strongest = (first, second)
            greatest_share = share
    return strongest, greatest_share
