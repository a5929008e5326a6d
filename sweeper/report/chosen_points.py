"""This module chooses the points that a list on the page offers, where it has no room for all."""

import numpy as np

from sweeper.analysis.table.wide_table import RankedTable

_MOST_STRETCH = 4  # a list grows to at most this many times its usual length, to hold each problem's best and worst


def chosen_points(table: RankedTable, usual_count: int) -> list[int]:
    """Return the leading rows of some points, each problem's from its best to its worst.

    The winners have the first claim, then the worst points, and an even spread of the rest fills what room is left.
    """
    ranks = table.rank_by_row[table.leads]
    problems = table.problem_by_row[table.leads]
    in_order = ranks.index[np.lexsort((ranks, problems))]
    most = min(max(usual_count, 2 * problems.nunique()), _MOST_STRETCH * usual_count)
    if len(in_order) <= most:
        return [int(row) for row in in_order]

    winners = in_order[~problems[in_order].duplicated()]
    losers = in_order[~problems[in_order].duplicated(keep="last")]
    extremes = list(dict.fromkeys([losers[0], *winners, *losers]))[:most]
    others = in_order[~in_order.isin(extremes)]
    spread = others[np.linspace(0, len(others), most - len(extremes), endpoint=False).astype(int)]
    return [int(row) for row in in_order[in_order.isin([*extremes, *spread])]]
