"""Finds the points that are quick only because part of their work never ran, as after an unchecked launch failure.

A point that runs another kernel in place of its rivals' lacks nothing. One is suspect only if a rival runs all that it
runs and more, or if it launched more kernels than ran. The same goes for the printed lines of an objective.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

# What varies by less than this over a sweep is set-up, and not what the parameters are about.
_UNAFFECTED = 1.1


@dataclass(frozen=True)
class _Variant:
    """The points of one problem that run the same kernels."""

    sizes: pd.DataFrame  # a row for each point, and a column with the time of each kernel

    @property
    def kernels(self) -> set[int]:
        return set(self.sizes.columns)

    def time_in(self, kernels: set[int]) -> pd.Series:
        return self.sizes[list(kernels)].sum(axis=1)


def lacking_points(parts: pd.DataFrame, lost_launches: pd.Series) -> list[int]:
    """Return the points that lack something which their rivals have.

    `parts` has a row for each kernel or line of each sound point: its `point`, `problem`, `name` and `size`.
    `lost_launches` says by point how many launches ran no kernel, and is NaN where that is not known.
    """
    if parts.empty:
        return []
    problem = parts.groupby("point")["problem"].first()
    lost = lost_launches[problem.index]
    # Where every rival has lost some too, the log has probably been trimmed.
    lacking = list(lost.index[(lost > 0) & (lost == 0).groupby(problem).transform("any")])
    if parts["name"].nunique() < 2:
        return lacking

    parts = parts.assign(name=pd.factorize(parts["name"])[0])
    parts = parts.groupby(["problem", "point", "name"], as_index=False)["size"].sum()
    kernel_count = parts.groupby("point")["name"].transform("size")
    is_uneven = kernel_count.groupby(parts["problem"]).transform("nunique") > 1
    for _, of_problem in parts[is_uneven].groupby("problem"):
        lacking += _lacking_in(_variants_of(of_problem), lost)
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


def _lacking_in(variants: list[_Variant], lost_launches: pd.Series) -> list[int]:
    kernels_of = [variant.kernels for variant in variants]
    variants_with = defaultdict(list)
    for number, kernels in enumerate(kernels_of):
        for kernel in kernels:
            variants_with[kernel].append(number)

    lacking: list[int] = []
    for variant, kernels in zip(variants, kernels_of, strict=True):
        candidates = min((variants_with[kernel] for kernel in kernels), key=len)
        fuller = [variants[number] for number in candidates if kernels_of[number] > kernels]
        points = variant.sizes.index
        if not fuller:
            continue
        if _lacks_main_work(variant, fuller):
            lacking += points.tolist()
        elif _is_outnumbered(variant, fuller) or _has_only_set_up(variant, fuller):
            lacking += points[lost_launches[points] != 0].tolist()  # unless each of its launches is known to have run
    return lacking


def _lacks_main_work(variant: _Variant, fuller: list[_Variant]) -> bool:
    """Return whether the kernels that it lacks take most of the time of the points that have them."""
    shares = [other.time_in(variant.kernels) / other.time_in(other.kernels) for other in fuller]
    return bool(pd.concat(shares).median() < 0.5)


def _is_outnumbered(variant: _Variant, fuller: list[_Variant]) -> bool:
    return sum(len(other.sizes) for other in fuller) > len(variant.sizes)


def _has_only_set_up(variant: _Variant, fuller: list[_Variant]) -> bool:
    """Return whether its kernels take the same time at every point, so that it could win only by what it lacks."""
    times = pd.concat([other.time_in(variant.kernels) for other in (variant, *fuller)])
    return bool(times.max() <= _UNAFFECTED * times.min())
