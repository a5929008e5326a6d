"""Works out how many times better each point is than the baseline's point that has its other parameters."""

import numpy as np
import pandas as pd

from sweeper.analysis.ranking import objective
from sweeper.analysis.ranking.statistics import DEFAULT_THRESHOLD, verdicts
from sweeper.analysis.table.records import Ranking, Speedups
from sweeper.analysis.table.wide_table import RankedTable, Table
from sweeper.errors import counted
from sweeper.frames import group_numbers
from sweeper.text.display import describe, printable

BASELINE_VERDICT = "baseline"  # what the baseline's own points have in place of a verdict
_MAX_VARIANTS_IN_WORDS = 8  # a judgement of how many lines a summary can take


def is_baseline(table: Table) -> pd.Series:
    """Return which rows have all the baseline's values."""
    return table.has_values(table.goal.baseline)


def speedups_of(table: Table, ranking: Ranking) -> Speedups:
    """Return each point's speedup and verdict. They are NaN if it, or its point of the baseline, cannot win."""
    maximize = table.goal.maximize
    points = table.frame[table.frame.index.isin(ranking.leading_row)]
    is_of_baseline = is_baseline(table)[points.index]
    baseline_row = _baseline_row_of_each(table, points, is_of_baseline)

    logarithms = objective.estimates(table, objective.of_points(table)).log()
    change = logarithms[baseline_row.index.to_numpy()] - logarithms[baseline_row.to_numpy()]
    verdict, margin = verdicts(change, DEFAULT_THRESHOLD, maximize=maximize)
    gain = change.value if maximize else -change.value
    compared = pd.DataFrame(
        {"value": np.exp(gain), "low": np.exp(gain - margin), "high": np.exp(gain + margin), "verdict": verdict},
        baseline_row.index,
    )
    of_baseline = pd.DataFrame({"value": 1.0, "verdict": BASELINE_VERDICT}, points.index[is_of_baseline])

    by_row = pd.concat([compared, of_baseline])
    by_point = by_row.set_index(table.kernels.point[by_row.index]).reindex(ranking.rank.index)
    return Speedups(value=by_point["value"], low=by_point["low"], high=by_point["high"], verdict=by_point["verdict"])


def _baseline_row_of_each(table: Table, points: pd.DataFrame, is_of_baseline: pd.Series) -> pd.Series:
    """Return, by row, the baseline's row with the same device, profiler and other parameters, where there is one."""
    other_parameters = [column for name, column in table.parameters.items() if name not in table.goal.baseline]
    group = group_numbers(points, ["device", "profiler", *other_parameters])
    baseline_row_by_group = pd.Series(group[is_of_baseline].index, index=group[is_of_baseline])
    return group[~is_of_baseline].map(baseline_row_by_group).dropna().astype(int)


def in_words(table: RankedTable) -> list[str]:
    """Return lines that sum up the speedups, by both meanings of time if the goal leaves that open."""
    if not table.goal.baseline:
        return []
    heading = f"Speedup over {describe(table.goal.baseline)}"
    if not table.per_call:
        return _section(f"{heading}:", table)
    return _section(f"{heading}, by total time:", table) + _section(f"{heading}, by time per call:", table.per_call)


def _section(heading: str, table: RankedTable) -> list[str]:
    """Return the heading and a line on each variant, or nothing if the table has only the baseline's points."""
    points = table.frame[table.leads & ~is_baseline(table)]
    if points.empty:
        return []
    matched = points[table.summaries["speedup"][points.index].notna()]
    lines = [heading, *_variant_lines(table, matched)]
    if len(matched) and table.summaries["speedup_low"][matched.index].isna().all():
        lines.append("  One repeat cannot tell a change from noise. Run with repeats=10 or repeats=auto.")
    unmatched = points.index.difference(matched.index)
    if len(unmatched):
        lines.append(
            f"  No speedup for {counted(len(unmatched), 'point')}, such as {table.point(unmatched[0])}: the baseline "
            "has no positive result with their other parameters. If it has a value of its own for one, add that to "
            "baseline."
        )
    return lines


def _variant_lines(table: RankedTable, points: pd.DataFrame) -> list[str]:
    """Return a line on each of the best variants, with the geometric mean of its points' speedups."""
    names = _variant_parameters(table)
    variant = group_numbers(points, ["device", "profiler", *(table.parameters[name] for name in names)])
    mean_speedup = np.exp(np.log(table.summaries["speedup"][points.index]).groupby(variant).mean())
    # A variant that failed on its hardest problems must not come first, so the number of its points counts first.
    variants = pd.DataFrame({"size": variant.value_counts(), "mean": mean_speedup})
    variants = variants.sort_values(["size", "mean"], ascending=False)

    lines = []
    for number, mean in variants["mean"][:_MAX_VARIANTS_IN_WORDS].items():
        members = points[variant == number]
        label = table.point(members.index[0], [name for name in names if name in table.varying])
        if points["device"].nunique() > 1:
            label += f" on {printable(members['device'].iloc[0])}"
        lines.append(f"  {label}: {_describe_speedup(table, members.index, mean)}.")
    if len(variants) > _MAX_VARIANTS_IN_WORDS:
        lines.append(f"  ... and {len(variants) - _MAX_VARIANTS_IN_WORDS:,} others.")
    return lines


def _variant_parameters(table: Table) -> list[str]:
    """Return the parameters that tell variants apart: all that do not define the problem, or else the baseline's."""
    if table.goal.per:
        return [name for name in table.parameters if name not in table.goal.per]
    return list(table.goal.baseline)


def _describe_speedup(table: RankedTable, rows: pd.Index, mean: float) -> str:
    """Return words such as "4x, as the geometric mean over 2 problems (2 better)"."""
    words = f"{mean:.3g}x"
    if len(rows) > 1:
        words += f", as the geometric mean over {counted(len(rows), 'problem' if table.goal.per else 'point')}"
    verdict_counts = table.summaries["verdict"][rows].value_counts()
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdict_counts.items())
    return f"{words} ({tally})"
