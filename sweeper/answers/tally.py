"""This module says which values are close enough to the right ones, and counts and describes those that are not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


class Tolerance(NamedTuple):
    """A value may be off by `atol`, and by `rtol` times the size of the right one, as in numpy.isclose."""

    rtol: float
    atol: float


class Incomparable(Exception):
    """Two answers cannot be compared value by value. The message says how the point's own differs."""


class UnreadableAnswer(Exception):
    """A file is not in any form that an answer can have. The message follows the file's name."""


@dataclass(frozen=True)
class _Difference:
    """A difference is one value that is not close enough."""

    position: int  # among all the values, from 0
    actual: str
    expected: str
    size: float  # NaN if either value is not a number


def sizes_of_differences(actual: Values, expected: Values, tolerance: Tolerance) -> tuple[NDArray[np.bool_], Values]:
    """Return which values are not close enough, and how far off each is. NaN is close to nothing."""
    is_complex = "c" in (actual.dtype.kind, expected.dtype.kind)
    has_large_integers = any(values.dtype.kind in "iu" and values.itemsize == 8 for values in (actual, expected))
    real_type = np.longdouble if has_large_integers else np.float64  # a float64 does not hold every int64
    wide_type = np.result_type(actual, expected, np.complex128 if is_complex else real_type)
    actual = actual.astype(wide_type)
    expected = expected.astype(wide_type)
    with np.errstate(all="ignore"):
        return ~np.isclose(actual, expected, rtol=tolerance.rtol, atol=tolerance.atol), np.abs(actual - expected)


class Tally:
    """A tally is given the pieces of two answers in order, and keeps the first and the largest difference."""

    def __init__(self) -> None:
        self.compared = 0
        self.differing = 0
        self._first: _Difference | None = None
        self._largest: _Difference | None = None

    def add(self, count: int, positions: Values, actual: Values, expected: Values, sizes: Values) -> None:
        """Take the next `count` values. The arrays describe those that differ, with their positions in this piece."""

        def difference(number: int) -> _Difference:
            position = self.compared + int(positions[number])
            return _Difference(position, str(actual[number]), str(expected[number]), float(sizes[number]))

        if len(positions):
            self._first = self._first or difference(0)
        if not np.isnan(sizes).all():
            largest = difference(int(np.nanargmax(sizes)))
            if not self._largest or largest.size > self._largest.size:
                self._largest = largest
        self.differing += len(positions)
        self.compared += count

    def in_words(self, place_of: Callable[[int], str]) -> str | None:
        """Return how many values differ, where and by how much, or None if none does."""
        first = self._first
        if not first:
            return None
        verb = "differs" if self.differing == 1 else "differ"
        words = (
            f"{self.differing:,} of {self.compared:,} values {verb}, first at {place_of(first.position)}, "
            f"which is {first.actual} and not {first.expected}"
        )
        if self._largest:
            words += f"; the largest difference is {self._largest.size:.6g}, at {place_of(self._largest.position)}"
        return words
