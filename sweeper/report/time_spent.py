"""This module gathers where the time goes at some points: their longest activities on the GPU and on the host."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sweeper.analysis.table.wide_table import RankedTable
from sweeper.profilers.timeline.gpu_activity import ON_GPU
from sweeper.report.chosen_points import chosen_points
from sweeper.report.columns import as_numbers
from sweeper.text.short_names import shorten

# These keep the page small and its charts legible.
_MOST_POINTS = 24
_MOST_BARS = 15
_NAME_CHARACTERS = 36


def time_spent_data(table: RankedTable) -> dict[str, Any] | None:
    """Return the bars of some points, with the best and the worst, or None if none of them has two activities."""
    rows = chosen_points(table, _MOST_POINTS) if table.leads.any() else table.first_rows[:_MOST_POINTS]
    points: list[dict[str, Any]] = []
    for row in rows:
        activities = table.activities[table.activities["measurement"] == table.kernels.point[row]]
        if activities.empty:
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
    if all(sum(point["activityCounts"].values()) < 2 for point in points):
        return None
    return {"points": points, "pointCount": int(table.activities["measurement"].nunique())}


def _bars(activities: pd.DataFrame, short_names: Mapping[str, str]) -> list[dict[str, Any]]:
    longest = activities[:_MOST_BARS]
    return [
        {"name": short_names[bar.name], "kind": bar.kind, "calls": bar.calls, "total": bar.total, "share": share}
        for bar, share in zip(longest.itertuples(), as_numbers(longest["share"]), strict=True)
    ]
