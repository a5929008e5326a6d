"""This module chooses the points that a list on the page offers, where it has no room for all."""

import itertools

import numpy as np

from sweeper.analysis.table.wide_table import RankedTable


def chosen_points(table: RankedTable, most: int) -> list[int]:
    """Return the leading rows of at most `most` points, each problem's from its best to its worst.

    Each problem's best and worst come before any other point, and an even spread of the rest fills what room is left.
    """
    ranks = table.rank_by_row[table.leads]
    problems = table.problem_by_row[table.leads]
    in_order = ranks.index[np.lexsort((ranks, problems))]
    if len(in_order) <= most:
        return [int(row) for row in in_order]

    winners = in_order[~problems[in_order].duplicated()]
    losers = in_order[~problems[in_order].duplicated(keep="last")]
    extremes = list(dict.fromkeys(itertools.chain.from_iterable(zip(winners, losers, strict=True))))[:most]
    others = in_order[~in_order.isin(extremes)]
    spread = others[np.linspace(0, len(others), most - len(extremes), endpoint=False).astype(int)]
    return [int(row) for row in in_order[in_order.isin([*extremes, *spread])]]
