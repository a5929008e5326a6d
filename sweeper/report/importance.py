"""This module works out which parameters matter most to the objective, in each problem by itself."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking.best_points import scores_best_first
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.report.variance_shares import Groups, divide_variance

_FEWEST_POINTS = 4  # with fewer, two parameters explain everything, whatever the values
_MOST_PROBLEMS = 48  # this bounds the time to build the page
_MOST_GROUPS = 100  # off a full grid, the time grows with the cube of this
_FEW_VALUES = 8  # a parameter with no more than this keeps them apart, even if some have only one point


def importance_data(table: RankedTable) -> dict[str, Any] | None:
    """Return the shares of each problem's parameters, or None if no problem has two parameters to compare."""
    scores = scores_best_first(table)
    tuned_columns = {name: column for name, column in table.parameters.items() if name not in table.goal.per}
    if len(tuned_columns) < 2:
        return None
    problems = table.problem_by_row[scores.index]
    has_enough_points = problems.groupby(problems).transform("size") >= _FEWEST_POINTS

    charts: list[dict[str, Any]] = []
    left_out = 0
    for _, rivals in scores[has_enough_points].groupby(problems):
        if len(charts) == _MOST_PROBLEMS:
            left_out += 1
            continue
        points = pd.DataFrame({name: table.frame[column][rivals.index] for name, column in tuned_columns.items()})
        chart = shares_of_parameters(points, rivals)
        if chart:
            charts.append({"row": int(table.frame.index.get_loc(rivals.index[0])), **chart})
    return {"problems": charts, "leftOut": left_out} if charts else None


def shares_of_parameters(points: pd.DataFrame, scores: pd.Series) -> dict[str, Any] | None:
    """Return the share of the variance of one problem's scores that each parameter explains, the greatest first.

    Scores count by their logarithms if all are positive, since the effects on a time multiply.
    """
    values = scores.to_numpy(dtype=float)
    is_logarithmic = bool((values > 0).all())
    if is_logarithmic:
        values = np.log(values)
    value_counts = points.nunique(dropna=False)
    varying = value_counts[value_counts > 1]
    if len(varying) < 2 or not np.isfinite(values).all() or values.min() == values.max():
        return None

    is_full_grid = math.prod(varying.tolist()) == len(points)
    crowded = [name for name, count in varying.items() if not is_full_grid and _are_too_many(count, len(points))]
    in_ranges = [name for name in crowded if points[name].dtype.kind in "if"]
    factors = {name: _groups_of_values(points[name]) for name in varying.index if name not in crowded}
    factors |= {name: _groups_of_ranges(points[name]) for name in in_ranges}
    if not factors:
        return None

    division = divide_variance(values, factors)
    shares = sorted(division.shares.items(), key=lambda item: item[1].mean, reverse=True)
    return {
        "parameters": [
            {"name": name, "share": share.mean, "least": share.least, "most": share.most} for name, share in shares
        ],
        "pair": division.pair,
        "pairShare": division.pair_share,
        "rest": division.rest,
        "byChance": division.by_chance,
        "points": len(points),
        "isFullGrid": is_full_grid,
        "isLogarithmic": is_logarithmic,
        "extremes": [float(scores.min()), float(scores.max())],
        "inRanges": in_ranges,
        "notJudged": [name for name in crowded if name not in in_ranges],
    }


def _are_too_many(value_count: int, point_count: int) -> bool:
    """Return whether so few points share a value that the parameter would explain most things by chance."""
    return value_count == point_count or value_count > min(_MOST_GROUPS, max(_FEW_VALUES, point_count / 2))


def _groups_of_values(values: pd.Series) -> Groups:
    groups: Groups = pd.factorize(values.astype(object), use_na_sentinel=False)[0]
    return groups


def _groups_of_ranges(numbers: pd.Series) -> Groups:
    """Return groups of neighbouring numbers, with about as many points in each as there are groups."""
    range_count = min(_MOST_GROUPS, round(math.sqrt(len(numbers))))
    place = (numbers.astype(float).rank(method="dense") - 1) / numbers.nunique()
    return _groups_of_values(np.floor(place * range_count))
