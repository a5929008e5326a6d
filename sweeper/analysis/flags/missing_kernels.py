"""Finds the points that are quick only because part of their work never ran, as when a kernel fails unchecked.

A point that runs another kernel in place of its rivals' lacks nothing. One is suspect only if a rival runs all that it
runs and more, or if it asked for more calls than ran. The same goes for the printed lines of an objective.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

# These limits are judgements, and docs/how-it-works.md states them.
_SET_UP_VARIATION_FACTOR = 1.1  # a time that varies less over a sweep is set-up, and not what the parameters are about
_TAKEOVER_FACTOR = 3  # kernels that take this many times as long as at the rivals do the work of their others too
_LARGE_TIME_SHARE = 0.2  # this is more of the rivals' time than a final pass or some padding takes
_NEARLY_ALL_TIME_SHARE = 0.9  # a program that asks for none of this much of the rivals' work has given up


@dataclass(frozen=True)
class Lacking:
    """A point that runs less than its rivals is either unranked or merely doubtful. Both sets hold points' numbers."""

    unranked: frozenset[int] = frozenset()  # part of their work is taken not to have run
    doubtful: frozenset[int] = frozenset()  # they probably need less, but nothing shows that

    def __or__(self, other: "Lacking") -> "Lacking":
        return Lacking(unranked=self.unranked | other.unranked, doubtful=self.doubtful | other.doubtful)


@dataclass(frozen=True)
class _Variant:
    """A variant is all the points of one problem that run the same kernels."""

    times: pd.DataFrame  # a row for each point, and a column for each kernel

    @property
    def kernels(self) -> set[int]:
        return set(self.times.columns)

    def time_in(self, kernels: set[int]) -> pd.Series:
        """Return, by point, the time of these kernels together."""
        return self.times[list(kernels)].sum(axis=1)


def with_lost_calls(lost_calls: pd.Series, problem: pd.Series) -> Lacking:
    """Return the points that asked for more calls than ran. Where all rivals did too, the logs may be trimmed."""
    has_whole_rival = (lost_calls == 0).groupby(problem).transform("any")
    has_lost_calls = lost_calls > 0
    return Lacking(
        unranked=frozenset(problem.index[has_lost_calls & has_whole_rival]),
        doubtful=frozenset(problem.index[has_lost_calls & ~has_whole_rival]),
    )


def with_fewer_parts(parts: pd.DataFrame, lost_calls: pd.Series) -> Lacking:
    """Return the points that have only some of a rival's kernels or lines.

    `parts` has a row for each kernel or line of each sound point: its `point`, `problem`, `name` and `size`.
    `lost_calls` says by point how many of the calls that it asked for never ran, and is NaN where that is not known.
    """
    if parts["name"].nunique() < 2:
        return Lacking()
    name_numbers, _ = pd.factorize(parts["name"])
    parts = parts.assign(name=name_numbers).groupby(["problem", "point", "name"], as_index=False)["size"].sum()
    part_count = parts.groupby("point")["name"].transform("size")
    counts_differ = part_count.groupby(parts["problem"]).transform("nunique") > 1

    unranked: set[int] = set()
    doubtful: set[int] = set()
    for _, parts_of_problem in parts[counts_differ].groupby("problem"):
        for variant, fuller_variants in _with_fuller_variants(_variants_of(parts_of_problem)):
            lacking = _judge(variant, fuller_variants, lost_calls)
            unranked |= lacking.unranked
            doubtful |= lacking.doubtful
    return Lacking(unranked=frozenset(unranked), doubtful=frozenset(doubtful))


def _variants_of(parts: pd.DataFrame) -> list[_Variant]:
    """Return the variants of one problem, from its parts in the order of their points and names."""
    points, starts = np.unique(parts["point"].to_numpy(), return_index=True)
    kernels_of_point = np.split(parts["name"].to_numpy(), starts[1:])
    times_of_point = np.split(parts["size"].to_numpy(), starts[1:])
    positions_by_kernels = defaultdict(list)
    for position, kernels in enumerate(kernels_of_point):
        positions_by_kernels[tuple(kernels.tolist())].append(position)

    variants = []
    for columns, positions in positions_by_kernels.items():
        times = np.array([times_of_point[position] for position in positions])
        variants.append(_Variant(pd.DataFrame(times, index=points[positions], columns=list(columns))))
    return variants


def _with_fuller_variants(variants: list[_Variant]) -> list[tuple[_Variant, list[_Variant]]]:
    """Return each variant whose kernels others run too, with more besides, paired with those others."""
    kernel_sets = [variant.kernels for variant in variants]
    variants_by_kernel = defaultdict(list)
    for number, kernels in enumerate(kernel_sets):
        for kernel in kernels:
            variants_by_kernel[kernel].append(number)

    pairs = []
    for variant, kernels in zip(variants, kernel_sets, strict=True):
        # A fuller variant runs this one's rarest kernel too, which saves comparing every pair.
        candidates = min((variants_by_kernel[kernel] for kernel in kernels), key=len)
        fuller = [variants[number] for number in candidates if kernel_sets[number] > kernels]
        if fuller:
            pairs.append((variant, fuller))
    return pairs


def _judge(variant: _Variant, fuller_variants: list[_Variant], lost_calls: pd.Series) -> Lacking:
    """Return a variant's points as lacking, except those where something shows that they have done their work."""
    time = variant.time_in(variant.kernels)
    rivals_time_in_same = pd.concat([rival.time_in(variant.kernels) for rival in fuller_variants])
    rivals_whole_time = pd.concat([rival.time_in(rival.kernels) for rival in fuller_variants])
    lacked_share = 1 - (rivals_time_in_same / rivals_whole_time).median()

    takes_over_the_work = time > _TAKEOVER_FACTOR * rivals_time_in_same.max()
    suspects = time.index[~takes_over_the_work]
    if lacked_share < _NEARLY_ALL_TIME_SHARE:
        ran_all_it_asked_for = lost_calls[suspects] == 0
        suspects = suspects[~ran_all_it_asked_for]

    all_times = pd.concat([time, rivals_time_in_same])
    runs_only_set_up = all_times.max() <= _SET_UP_VARIATION_FACTOR * all_times.min()
    is_outnumbered = len(rivals_time_in_same) > len(time)
    if lacked_share >= _LARGE_TIME_SHARE or runs_only_set_up or is_outnumbered:
        return Lacking(unranked=frozenset(suspects))
    return Lacking(doubtful=frozenset(suspects))
