"""This module works out which parameters matter most to the objective."""

import numpy as np

from sweeper.analysis.ranking.best_points import Best, scores_best_first
from sweeper.analysis.table.wide_table import RankedTable

_FEWEST_POINTS = 3  # with two, any parameter that differs explains everything


def importance(table: RankedTable, best: Best) -> list[tuple[str, float]]:
    """Return the share of the objective's variance within problems that each parameter explains alone, least first.

    Return nothing unless there are at least two parameters to compare.
    """
    values = scores_best_first(table)
    if (values > 0).all():
        values = np.log(values)
    deviations = values - values.groupby(table.problem_by_row).transform("mean")
    total_squares = (deviations**2).sum()
    if best.rivals < _FEWEST_POINTS or not total_squares:
        return []

    points = table.frame.loc[values.index]
    shares = {}
    for name, column in table.parameters.items():
        if name in table.goal.per or points[column].nunique() < 2:
            continue
        by_value = deviations.groupby(points[column], dropna=False)
        if by_value.ngroups >= len(points):
            continue
        unexplained = ((deviations - by_value.transform("mean")) ** 2).sum() / total_squares
        # This is the adjusted R squared, since a parameter with many values explains much by chance alone.
        adjusted = 1 - unexplained * (len(points) - 1) / (len(points) - by_value.ngroups)
        shares[name] = round(max(0.0, float(adjusted)), 4)
    if len(shares) < 2:
        return []
    return [(name, shares[name]) for name in sorted(shares, key=shares.__getitem__)]
