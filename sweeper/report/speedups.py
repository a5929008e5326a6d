"""This module lays out the chart of speedups over the baseline: which parameter goes across, and each line's rows."""

from typing import Any

import numpy as np

from sweeper.analysis.ranking import baseline
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.frames import group_numbers
from sweeper.text.display import describe

_MOST_LINES = 8  # the page has this many colours


def speedups_data(table: RankedTable) -> dict[str, Any] | None:
    """Return the lines with the greatest speedups, or None if no point has a baseline."""
    goal = table.goal
    if not goal.baseline or table.summaries["speedup"].isna().all():
        return None

    speedup = table.summaries["speedup"]
    across = _parameter_across(table)
    points = table.frame[table.leads & speedup.notna()]
    if across not in goal.baseline:  # the baseline's own points would make a line of their own, at 1
        points = points[table.summaries["verdict"][points.index] != baseline.BASELINE_VERDICT]

    other_parameters = [name for name in table.varying if name != across]
    line_by_row = group_numbers(points, ["device", "profiler", *(table.parameters[name] for name in other_parameters)])
    best_lines = np.log(speedup[points.index]).groupby(line_by_row).mean().sort_values(ascending=False).index
    series = []
    for line in best_lines[:_MOST_LINES]:
        rows = points.index[line_by_row == line]
        name = table.point(rows[0], other_parameters)
        if points["device"].nunique() > 1:
            name += f" on {points.at[rows[0], 'device']}"
        series.append({"name": name, "rows": table.frame.index.get_indexer(rows).tolist()})
    return {
        "across": across,
        "series": series,
        "lineCount": line_by_row.nunique(),
        "baseline": describe(goal.baseline),
        "ideal": goal.baseline[goal.scales_with] if goal.scales_with else None,  # the count where the ideal line is 1
    }


def _parameter_across(table: RankedTable) -> str:
    """Return a count of GPUs or ranks; or else a parameter of the problem, any other that varies, or the baseline's."""
    goal = table.goal
    if goal.scales_with:
        return goal.scales_with
    others = [name for name in table.varying if name not in goal.baseline]
    of_problem = [name for name in others if name in goal.per]
    preferred = [*of_problem, *others, *goal.baseline]
    return preferred[0]
