"""This module prepares what `sweeper explain` says of each two points, since the page cannot ask for it later."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking.best_points import Best
from sweeper.analysis.why import sentences
from sweeper.analysis.why.kernels import Kernels

_MOST_POINTS = 24  # the number of texts grows with the square of this
_MOST_LEADERS = _MOST_POINTS // 3  # of the winners, and of the best points overall


def explanations_data(kernels: Kernels, bests: Sequence[Best]) -> dict[str, Any] | None:
    """Return some points' rows, and a text under a key such as "0,2" for each two. Return None if there are not two."""
    table = kernels.table
    has_kernels = table.kernels.point.isin(kernels.evidence.records.point)
    best_first = table.rank_by_row[table.leads & has_kernels].sort_values().index
    if len(best_first) < 2:
        return None

    rows = _rows_to_explain(best_first, bests)
    texts = {
        f"{first},{second}": "\n".join(sentences.of_two(kernels, rows[first], rows[second]))
        for first, second in combinations(range(len(rows)), 2)
    }
    return {"rows": table.frame.index.get_indexer(rows).tolist(), "pointCount": len(best_first), "texts": texts}


def _rows_to_explain(best_first: pd.Index, bests: Sequence[Best]) -> list[int]:
    """Return the winners, the next best, the worst and a spread of the others, in order of rank."""
    winners = [best.row for best in bests[:_MOST_LEADERS]]
    spread = best_first[np.linspace(0, len(best_first) - 1, _MOST_POINTS).round().astype(int)]
    shuffled_spread = np.random.default_rng(0).permutation(spread)  # so that any part of it is a spread too
    by_priority = dict.fromkeys([*winners, *best_first[:_MOST_LEADERS], best_first[-1], *shuffled_spread])
    chosen = set(list(by_priority)[:_MOST_POINTS])
    return [row for row in best_first if row in chosen]
