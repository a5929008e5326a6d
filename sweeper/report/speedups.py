"""This module says what the chart of speedups is set against, and which parameter goes across it at first."""

from typing import Any

from sweeper.analysis.ranking import baseline
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.text.display import describe


def speedups_data(table: RankedTable) -> dict[str, Any] | None:
    """Return what the chart needs besides the column of speedups, or None if no point has a baseline."""
    goal = table.goal
    if not goal.baseline or table.summaries["speedup"].isna().all():
        return None
    is_baseline = table.leads & (table.summaries["verdict"] == baseline.BASELINE_VERDICT)
    return {
        "across": _parameter_across(table),
        "baseline": describe(goal.baseline),
        "baselineParameters": list(goal.baseline),
        "baselineRows": table.frame.index.get_indexer(table.frame.index[is_baseline]).tolist(),
        "scalesWith": goal.scales_with,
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
