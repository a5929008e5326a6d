"""Finds the points that are quick only because part of their work never ran, as after an unchecked launch failure.

A point that runs another kernel in place of its rivals' lacks nothing. One is suspect only if a rival runs all that it
runs and more, or if it launched more kernels than ran. The same goes for the printed lines of an objective.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

_UNAFFECTED = 1.1  # what varies by less than this over a sweep is set-up, and not what the parameters are about
_TAKES_OVER = 3  # a kernel that takes this many times as long as at the rivals does the work of their others too
_MUCH = 0.2  # of the rivals' time: more than a final pass or some padding takes
_NEARLY_ALL = 0.9  # of the rivals' time: a program that launches none of this has given up


@dataclass
class Lacking:
    """The points that run less than their rivals."""

    unranked: set[int] = field(default_factory=set)  # part of their work is taken not to have run
    doubtful: set[int] = field(default_factory=set)  # they probably need less, but nothing shows that

    def __or__(self, other: "Lacking") -> "Lacking":
        return Lacking(self.unranked | other.unranked, self.doubtful | other.doubtful)


@dataclass(frozen=True)
class _Variant:
    """The points of one problem that run the same kernels."""

    sizes: pd.DataFrame  # a row for each point, and a column with the time of each kernel

    @property
    def kernels(self) -> set[int]:
        return set(self.sizes.columns)

    def time_in(self, kernels: set[int]) -> pd.Series:
        return self.sizes[list(kernels)].sum(axis=1)


def with_lost_launches(lost_launches: pd.Series, problem: pd.Series) -> Lacking:
    """Return the points that launched more kernels than ran. Where all rivals did too, the logs may be trimmed."""
    has_whole_rival = (lost_launches == 0).groupby(problem).transform("any")
    has_lost = lost_launches > 0
    return Lacking(set(problem.index[has_lost & has_whole_rival]), set(problem.index[has_lost & ~has_whole_rival]))


def with_fewer_parts(parts: pd.DataFrame, lost_launches: pd.Series) -> Lacking:
    """Return the points that have only some of a rival's kernels or lines.

    `parts` has a row for each kernel or line of each sound point: its `point`, `problem`, `name` and `size`.
    `lost_launches` says by point how many launches ran no kernel, and is NaN where that is not known.
    """
    lacking = Lacking()
    if parts["name"].nunique() < 2:
        return lacking
    parts = parts.assign(name=pd.factorize(parts["name"])[0])
    parts = parts.groupby(["problem", "point", "name"], as_index=False)["size"].sum()
    kernel_count = parts.groupby("point")["name"].transform("size")
    is_uneven = kernel_count.groupby(parts["problem"]).transform("nunique") > 1
    for _, of_problem in parts[is_uneven].groupby("problem"):
        for variant, fuller in _with_fuller_ones(_variants_of(of_problem)):
            _judge(variant, fuller, lost_launches, lacking)
    return lacking


def _variants_of(parts: pd.DataFrame) -> list[_Variant]:
    """Return the variants of one problem, from its rows in the order of their points and names."""
    _, starts = np.unique(parts["point"], return_index=True)
    points = parts["point"].to_numpy()[starts]
    names = np.split(parts["name"].to_numpy(), starts[1:])
    sizes = np.split(parts["size"].to_numpy(), starts[1:])
    positions_by_kernels = defaultdict(list)
    for position, kernels in enumerate(names):
        positions_by_kernels[tuple(kernels.tolist())].append(position)
    return [
        _Variant(pd.DataFrame(np.array([sizes[position] for position in positions]), points[positions], list(kernels)))
        for kernels, positions in positions_by_kernels.items()
    ]


def _with_fuller_ones(variants: list[_Variant]) -> list[tuple[_Variant, list[_Variant]]]:
    """Return each variant of which others run all the kernels and more, with those others."""
    kernels_of = [variant.kernels for variant in variants]
    variants_with = defaultdict(list)
    for number, kernels in enumerate(kernels_of):
        for kernel in kernels:
            variants_with[kernel].append(number)

    pairs = []
    for variant, kernels in zip(variants, kernels_of, strict=True):
        candidates = min((variants_with[kernel] for kernel in kernels), key=len)
        fuller = [variants[number] for number in candidates if kernels_of[number] > kernels]
        if fuller:
            pairs.append((variant, fuller))
    return pairs


def _judge(variant: _Variant, fuller: list[_Variant], lost_launches: pd.Series, lacking: Lacking) -> None:
    """Add a variant's points to those that are lacking, unless something shows that they have done their work."""
    time = variant.time_in(variant.kernels)
    rivals_time = pd.concat([other.time_in(variant.kernels) for other in fuller])  # in the same kernels
    lacked_share = 1 - (rivals_time / pd.concat([other.time_in(other.kernels) for other in fuller])).median()
    all_times = pd.concat([time, rivals_time])
    has_only_set_up = all_times.max() <= _UNAFFECTED * all_times.min()
    is_outnumbered = len(rivals_time) > len(time)

    suspects = time.index[~(time > _TAKES_OVER * rivals_time.max())]
    if lacked_share < _NEARLY_ALL:
        suspects = suspects[lost_launches[suspects] != 0]  # unless each of its launches is known to have run
    if lacked_share >= _MUCH or has_only_set_up or is_outnumbered:
        lacking.unranked.update(suspects)
    else:
        lacking.doubtful.update(suspects)
