"""This module gathers where the time goes at the best points: their longest activities on the GPU and on the host."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from sweeper.analysis.ranking.best_points import Best, scores_best_first
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.profilers.timeline.gpu_activity import ON_GPU
from sweeper.report.columns import as_numbers
from sweeper.text.short_names import shorten

# These keep the page small and its charts legible.
_MOST_RUNNERS_UP = 12
_MOST_POINTS = 24
_MOST_BARS = 15
_NAME_CHARACTERS = 36


def time_spent_data(table: RankedTable, bests: Sequence[Best]) -> list[dict[str, Any]]:
    """Return the bars of each problem's best point, and then of the next best. A point with one activity has none."""
    runners_up = scores_best_first(table).index if bests else table.first_rows
    rows = list(dict.fromkeys([*(best.row for best in bests), *runners_up[:_MOST_RUNNERS_UP]]))
    points = []
    for row in rows[:_MOST_POINTS]:
        activities = table.activities[table.activities["measurement"] == table.kernels.point[row]]
        if len(activities) < 2:
            continue
        activities = activities.sort_values("total", ascending=False)
        short_names = shorten(activities["name"].unique(), _NAME_CHARACTERS)
        on_gpu = activities[activities["kind"].isin(ON_GPU)]
        on_host = activities[~activities["kind"].isin(ON_GPU)]
        points.append(
            {
                "row": int(table.frame.index.get_loc(row)),
                "gpu": _bars(on_gpu, short_names),
                "host": _bars(on_host, short_names),
                "activityCounts": {"gpu": len(on_gpu), "host": len(on_host)},
            }
        )
    return points


def _bars(activities: pd.DataFrame, short_names: Mapping[str, str]) -> list[dict[str, Any]]:
    longest = activities[:_MOST_BARS]
    return [
        {"name": short_names[bar.name], "kind": bar.kind, "calls": bar.calls, "total": bar.total, "share": share}
        for bar, share in zip(longest.itertuples(), as_numbers(longest["share"]), strict=True)
    ]
