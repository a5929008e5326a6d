"""This module prepares what `sweeper explain` says of each two rivals, since the page cannot ask for it later."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking.best_points import Best
from sweeper.analysis.why import sentences
from sweeper.analysis.why.kernels import Kernels

_MOST_POINTS = 24  # of one problem; the number of texts grows with the square of this
_MOST_PROBLEMS = 100
_POINTS_FOR_EACH_LEADER = 3  # a third of the points are the very best


def explanations_data(kernels: Kernels, bests: Sequence[Best]) -> dict[str, Any] | None:
    """Return some points' rows and problems, and a text under a key such as "0,2" for each two that are rivals.

    Return None if no two points are rivals.
    """
    table = kernels.table
    has_kernels = table.kernels.point.isin(kernels.evidence.records.point)
    ranks = table.rank_by_row[table.leads & has_kernels].sort_values()
    problem = table.problem_by_row
    by_problem = [rivals.index for _, rivals in ranks.groupby(problem) if len(rivals) > 1][:_MOST_PROBLEMS]
    if not by_problem:
        return None

    winners = {best.row for best in bests}
    points_for_each = max(2, int(_MOST_POINTS / math.sqrt(len(by_problem))))  # which keeps the number of texts alike
    rows = [row for best_first in by_problem for row in _rows_to_explain(best_first, winners, points_for_each)]
    texts = {
        f"{first},{second}": "\n".join(sentences.of_two(kernels, rows[first], rows[second]))
        for first, second in combinations(range(len(rows)), 2)
        if problem[rows[first]] == problem[rows[second]]
    }
    return {
        "rows": table.frame.index.get_indexer(rows).tolist(),
        "problems": problem[rows].tolist(),
        "pointCount": len(ranks),
        "texts": texts,
    }


def _rows_to_explain(best_first: pd.Index, winners: Collection[int], count: int) -> list[int]:
    """Return the winners of one problem, its worst, the next best and a spread of the others, in order of rank."""
    own_winners = best_first[best_first.isin(winners)]
    spread = best_first[np.linspace(0, len(best_first) - 1, count).round().astype(int)]
    shuffled_spread = np.random.default_rng(0).permutation(spread)  # so that any part of it is a spread too
    leaders = best_first[: count // _POINTS_FOR_EACH_LEADER]
    by_priority = dict.fromkeys([best_first[0], best_first[-1], *own_winners, *leaders, *shuffled_spread])
    chosen = set(list(by_priority)[:count])
    return [row for row in best_first if row in chosen]
