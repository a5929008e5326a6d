"""Estimates a value from its repeats, and judges whether two values differ.

The one estimator is a trimmed mean with Yuen's interval, which one slow repeat in twenty does not upset.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweeper.model import TextEnum

_TRIMMED_FRACTION = 0.2  # of the repeats, at each end. It is the usual choice for Yuen's interval
_ALPHA = 0.05  # the chance that an interval misses the truth, by convention
DEFAULT_THRESHOLD = (
    0.02  # the smallest change that matters, as a fraction. It is a judgement, and --threshold replaces it
)

Reals = NDArray[np.float64]


class ChangeVerdict(TextEnum):
    """A verdict says what the repeats show of a change from one value to another."""

    BETTER = "better"
    WORSE = "worse"
    SAME = "same"  # the whole interval lies within the threshold
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Estimate:
    """An estimate holds the trimmed means of many samples, with how uncertain each is."""

    value: Reals
    variance: Reals  # the square of the value's standard error. It is NaN for a sample of one
    freedom: Reals  # the degrees of freedom of that variance

    def __getitem__(self, samples: Any) -> "Estimate":
        return Estimate(value=self.value[samples], variance=self.variance[samples], freedom=self.freedom[samples])

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Return the estimate of the difference, with Welch and Satterthwaite's degrees of freedom."""
        variance = self.variance + other.variance
        with np.errstate(all="ignore"):
            freedom = variance**2 / (self.variance**2 / self.freedom + other.variance**2 / other.freedom)
        # With no noise, that was 0 / 0. The margin is then 0 whatever the freedom is.
        freedom = np.where(variance == 0, 1.0, freedom)
        return Estimate(value=self.value - other.value, variance=variance, freedom=freedom)

    def log(self) -> "Estimate":
        """Return the estimate of the logarithm, so that a difference is a ratio. It is NaN for a value of 0 or less."""
        value = np.where(self.value > 0, self.value, np.nan)
        return Estimate(value=np.log(value), variance=self.variance / value**2, freedom=self.freedom)

    def margin(self, alpha: float = _ALPHA) -> Reals:
        """Return half the width of the interval that misses the truth with a chance of `alpha`."""
        if np.isnan(self.variance).all():  # there is no interval, so spare the slow import
            return self.variance
        from scipy.special import stdtrit

        t_quantile = stdtrit(self.freedom, 1 - alpha / 2)
        return np.asarray(t_quantile * np.sqrt(self.variance))

    def is_precise(self, precision: float) -> NDArray[np.bool_]:
        """Return whether the interval lies within this fraction of the value. With no interval, that is true."""
        is_too_wide = self.margin() > precision * np.abs(self.value)
        return ~is_too_wide


def estimate(values: ArrayLike, sample: ArrayLike | None = None, sample_count: int = 1) -> Estimate:
    """Return the trimmed mean of each sample, with Yuen's variance. A sample with no values gets NaN.

    `sample` has the number, from 0, of the sample that each value belongs to. By default they are all of one.
    """
    numbers = np.asarray(values, dtype=float)
    sample = np.zeros(len(numbers), dtype=np.int64) if sample is None else np.asarray(sample, dtype=np.int64)
    order = np.lexsort((numbers, sample))
    numbers = numbers[order]
    sample = sample[order]

    # Each sample is now a sorted stretch of `numbers`, whose middle is kept.
    size = np.bincount(sample, minlength=sample_count)
    start = np.cumsum(size) - size
    trimmed_count = (size * _TRIMMED_FRACTION).astype(np.int64)
    kept_count = size - 2 * trimmed_count
    first_kept = start + trimmed_count
    last_kept = first_kept + kept_count - 1

    # Winsorising replaces a trimmed value by the nearest that is kept. Values are measured from the lowest of those,
    # so that equal values give exactly that value, and a variance of exactly 0.
    position = np.arange(len(numbers))
    nearest_kept = position.clip(first_kept[sample], last_kept[sample])
    lowest_kept = np.append(numbers, np.nan)[np.where(size > 0, first_kept, -1)]
    winsorised = numbers[nearest_kept] - lowest_kept[sample]

    with np.errstate(all="ignore"):
        kept_sum = np.bincount(sample, np.where(position == nearest_kept, winsorised, 0), sample_count)
        winsorised_mean = np.bincount(sample, winsorised, sample_count) / size
        sum_of_squares = np.bincount(sample, (winsorised - winsorised_mean[sample]) ** 2, sample_count)
        return Estimate(
            value=lowest_kept + kept_sum / kept_count,
            variance=np.where(kept_count > 1, sum_of_squares / (kept_count * (kept_count - 1)), np.nan),
            freedom=(kept_count - 1).astype(float),
        )


def verdicts(change: Estimate, threshold: float, *, maximize: bool = False) -> tuple[NDArray[np.str_], Reals]:
    """Return the text of a verdict on each difference of logarithms, and the margin of its interval.

    The margins have Bonferroni's correction, so that noise alone seldom makes any of many points better or worse.
    """
    interval_count = max(1, int(np.isfinite(change.variance).sum()))
    margin = change.margin(_ALPHA / interval_count)
    size = np.abs(change.value)
    smallest_that_matters = np.log1p(threshold)

    is_real = (size > margin) & (size > smallest_that_matters)
    is_for_the_worse = (change.value > 0) != maximize
    # Calling one point the same makes no claim about the others, so that interval needs no correction.
    is_same = size + change.margin() <= smallest_that_matters
    texts = np.select(
        [is_real & is_for_the_worse, is_real, is_same],
        [ChangeVerdict.WORSE.value, ChangeVerdict.BETTER.value, ChangeVerdict.SAME.value],
        ChangeVerdict.UNDECIDED.value,
    )
    return texts, margin
