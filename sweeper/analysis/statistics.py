"""The one estimator: a trimmed mean with Yuen's interval, which one slow repeat in twenty does not upset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

TRIM = 0.2
ALPHA = 0.05
THRESHOLD = 0.02  # the smallest change that matters

Reals = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """For each of many samples. With one value, its variance is NaN."""

    value: Reals
    variance: Reals
    freedom: Reals

    def __getitem__(self, at: Any) -> "Estimate":
        return Estimate(self.value[at], self.variance[at], self.freedom[at])

    def __sub__(self, other: "Estimate") -> "Estimate":
        variance = self.variance + other.variance
        with np.errstate(all="ignore"):
            freedom = variance**2 / (self.variance**2 / self.freedom + other.variance**2 / other.freedom)
        return Estimate(self.value - other.value, variance, np.where(variance == 0, 1.0, freedom))

    def log(self) -> "Estimate":
        """Of the logarithm, so that a difference is a ratio. NaN for a value of 0 or less."""
        value = np.where(self.value > 0, self.value, np.nan)
        return Estimate(np.log(value), self.variance / value**2, self.freedom)

    def margin(self, alpha: float = ALPHA) -> Reals:
        """Half the width of the interval."""
        if np.isnan(self.variance).all():
            return self.variance
        from scipy.special import stdtrit

        return np.asarray(stdtrit(self.freedom, 1 - alpha / 2) * np.sqrt(self.variance))

    def is_precise(self, precision: float) -> NDArray[np.bool_]:
        """Whether the interval lies within this fraction of the value. One that has no interval needs no more."""
        return ~(self.margin() > precision * np.abs(self.value))


def estimate(values: ArrayLike, sample: ArrayLike | None = None, samples: int = 1) -> Estimate:
    """`sample` says which each value belongs to, numbered from 0."""
    numbers = np.asarray(values, dtype=float)
    group = np.zeros(len(numbers), dtype=np.int64) if sample is None else np.asarray(sample, dtype=np.int64)
    order = np.lexsort((numbers, group))
    numbers, group = numbers[order], group[order]
    size = np.bincount(group, minlength=samples)
    start, cut = np.cumsum(size) - size, (size * TRIM).astype(np.int64)
    position, kept = np.arange(len(numbers)), size - 2 * cut
    winsorised_at = position.clip((start + cut)[group], (start + size - cut - 1)[group])
    least = np.append(numbers, np.nan)[np.where(size > 0, start + cut, -1)]
    offsets = numbers[winsorised_at] - least[group]  # so that equal values give that value, and a variance of 0
    with np.errstate(all="ignore"):
        value = least + np.bincount(group, np.where(position == winsorised_at, offsets, 0), samples) / kept
        squares = np.bincount(group, (offsets - (np.bincount(group, offsets, samples) / size)[group]) ** 2, samples)
        return Estimate(value, np.where(kept > 1, squares / (kept * (kept - 1)), np.nan), (kept - 1).astype(float))


def verdicts(change: Estimate, threshold: float, *, maximize: bool = False) -> tuple[NDArray[np.str_], Reals]:
    """For each difference of logarithms, a verdict and the margin of its interval, corrected for their number."""
    margin = change.margin(ALPHA / max(1, int(np.isfinite(change.variance).sum())))
    size, limit = np.abs(change.value), np.log1p(threshold)
    real = (size > margin) & (size > limit)
    worse = (change.value > 0) != maximize
    # Calling one point the same makes no claim about the others, so that interval needs no correction.
    same = size + change.margin() <= limit
    return np.select([real & worse, real, same], ["worse", "better", "same"], "undecided"), margin
