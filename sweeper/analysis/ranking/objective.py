"""Defines the objective once. The best point, ties, search, repeats, `compare` and the report all take it from here.

In each repeat it is a point's total kernel time, or that of one turn of its loop, or its wall time where no
profiler ran. Any other metric is that of the point's longest kernel, or the sum over its printed lines. Over the
repeats it is their trimmed mean.

Values "by repeat" are a frame with the columns `row`, `repeat` and `value`.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.ranking.directions import is_derived_time
from sweeper.analysis.ranking.race import is_overturned
from sweeper.analysis.ranking.statistics import Estimate, estimate
from sweeper.analysis.table.partial_traces import METRICS_OF_TRACE
from sweeper.analysis.table.records import Ranking
from sweeper.analysis.table.wide_table import Table
from sweeper.model import RowKind, Status
from sweeper.profilers.vocabulary.metric_names import BENCH_MEDIAN
from sweeper.space.expression import Expression
from sweeper.space.pareto import on_front

# A printed number with such a name is a time, though it has no unit.
_NAME_OF_TIME = re.compile(
    r"(^|_)((run|wall|gpu)?time|duration|latency|elapsed|seconds|secs?|[mun]s)($|_)", re.IGNORECASE
)


def by_repeat(table: Table, metric: str, *, in_total: bool = False) -> pd.DataFrame:
    """Return each row's values of a metric by repeat. With `in_total`, a duration is that of all the row's calls."""
    derived_name = _derived_name(table, metric)
    if derived_name:
        return _derived_by_repeat(table, derived_name)
    return _values_by_repeat(table, table.repeats["metric"] == metric, "total" if in_total else "mean")


def _derived_name(table: Table, column: str) -> str | None:
    """Return the name under `derive` of the metric in a column, or None if it is not derived."""
    return next((name for name in table.goal.derived_metrics if table.column_of_metric(name) == column), None)


def depends_on_trace(table: Table, column: str) -> bool:
    """Return whether a call that the profiler has lost would change the metric in a column."""
    derived_name = _derived_name(table, column)
    columns = _columns_behind(table, derived_name) if derived_name else {column}
    return not columns.isdisjoint(METRICS_OF_TRACE)


def _values_by_repeat(table: Table, is_chosen: pd.Series, column: str) -> pd.DataFrame:
    values = table.repeats.loc[is_chosen, ["row", "repeat", column]].dropna()
    return values.set_axis(["row", "repeat", "value"], axis=1)


def _derived_by_repeat(table: Table, name: str) -> pd.DataFrame:
    """Return a derived metric by repeat. An input that is measured once, as a counter is, serves for every repeat."""
    later_repeats = table.repeats.loc[table.repeats["repeat"] > 0, ["row", "repeat", "metric"]]
    columns = _columns_behind(table, name)
    if "duration" in columns and BENCH_MEDIAN in table.measured_units:  # which may stand in for it
        columns.add(BENCH_MEDIAN)
    later_repeats = later_repeats[later_repeats["metric"].isin(columns)]
    first_repeats = pd.DataFrame({"row": table.frame.index, "repeat": 0})
    repeats = pd.concat([first_repeats, later_repeats[["row", "repeat"]]]).drop_duplicates(ignore_index=True)

    inputs = table.frame.loc[repeats["row"]].reset_index(drop=True)
    for metric in later_repeats["metric"].unique():
        inputs[metric] = repeats.merge(by_repeat(table, metric), how="left")["value"]
    return repeats.assign(value=table.evaluate(Expression.parse(table.goal.derive[name]), inputs)).dropna()


def _columns_behind(table: Table, name: str) -> set[str]:
    """Return the columns that a name is derived from in the end, or its own column if it is not derived."""
    if name not in table.goal.derive:
        return {table.column_of_metric(name)}
    columns = set()
    for operand in Expression.parse(table.goal.derive[name]).names:
        columns |= _columns_behind(table, operand)
    return columns


def estimates(table: Table, values: pd.DataFrame) -> Estimate:
    """Return the trimmed means of some values by repeat. The estimate is indexed by the labels of the table's rows."""
    label_count = table.frame.index.to_numpy().max(initial=-1) + 1
    return estimate(values["value"], values["row"], label_count)


def is_by_line(table: Table) -> bool:
    """Return whether the objective is captured for each of the lines that a program prints."""
    lines = table.repeats.loc[table.repeats["kind"] == RowKind.LINE, ["metric", "measurement"]]
    if lines.empty:
        return False
    is_stale = table.points.is_stale.to_numpy()[lines["measurement"]]
    return bool(lines.loc[~is_stale, "metric"].isin(_columns_behind(table, table.goal.objective)).any())


def of_points(table: Table) -> pd.DataFrame:
    """Return the objective by repeat of each point that can win, under the row of its longest kernel."""
    values = _of_sound_points(table)
    if _is_time_to_lower(table):  # a time of 0 or less is no measurement, and would always win
        return values[values["value"] > 0].reset_index(drop=True)
    return values


def _of_sound_points(table: Table) -> pd.DataFrame:
    """Return the objective by repeat of each point that worked and can be compared, even where it is 0."""
    leading_row = _leading_row_of_counted_rows(table)
    if table.objective == "duration":
        repeats = table.repeats
        is_counted = (repeats["metric"] == "duration") & repeats["of_slowest_rank"] & ~_is_in_short_repeat(table)
        values = _values_by_repeat(table, is_counted, "total" if table.is_total_time else "time_per_call")
    else:
        values = by_repeat(table, table.objective)

    values = values[values["row"].isin(leading_row.index)]
    if leading_row.is_unique:  # no point has several rows to add up
        return values.reset_index(drop=True)
    values = values.assign(row=values["row"].map(leading_row))
    return values.groupby(["row", "repeat"], as_index=False, sort=False).sum()


def _leading_row_of_counted_rows(table: Table) -> pd.Series:
    """Return, for each row that is part of its point's objective, the row that stands for the point.

    Kernel times and printed lines add up. Of any other metric only the first row counts, which is the longest kernel.
    """
    kernels = table.kernels
    sums_lines = is_by_line(table)
    kinds = [RowKind.LINE] if sums_lines else [RowKind.KERNEL, RowKind.PROCESS, RowKind.LINE]
    is_sound = (table.frame["status"] == Status.OK) & table.by_row(table.points.is_comparable)
    is_candidate = is_sound & table.by_row(table.points.may_win) & kernels.kind.isin(kinds)

    point = kernels.point[is_candidate]
    is_kernel = kernels.kind[is_candidate] == RowKind.KERNEL
    point_has_kernels = is_kernel.groupby(point).transform("any")
    point = point[is_kernel | ~point_has_kernels]

    leading_row = point.index.to_series().groupby(point).transform("first")
    if sums_lines:
        return leading_row
    is_counted = leading_row == leading_row.index
    if table.objective == "duration":  # a wall time is on every row of its point, and must count once
        is_counted |= ~kernels.is_wall[point.index]
    return leading_row[is_counted]


def _is_time_to_lower(table: Table) -> bool:
    """Return whether the objective is a time that is minimised."""
    goal = table.goal
    if goal.maximize:
        return False
    if goal.objective in goal.derived_metrics:
        return is_derived_time(goal.objective, goal)
    unit = table.units.get(table.objective)
    if unit == "":
        return bool(_NAME_OF_TIME.search(goal.objective))
    return unit == "s"


def points_with_zero_time(table: Table) -> pd.Series:
    """Return the points with a repeat in which an objective that is a time is 0 or less, which is no measurement."""
    rows: list[int] = []
    for name in table.goal.objectives:
        sole = as_sole(table, name)
        if not _is_time_to_lower(sole):
            continue
        if (by_repeat(sole, sole.objective)["value"] > 0).all():  # the usual case, which needs no sums
            continue
        values = _of_sound_points(sole)
        rows += values.loc[values["value"] <= 0, "row"].tolist()
    return table.kernels.point[rows]


def points_with_short_repeats(table: Table) -> pd.Series:
    """Return the points with a short repeat, which is one that lacks a kernel that most of their repeats ran."""
    return table.repeats.loc[_is_in_short_repeat(table), "measurement"]


def _is_in_short_repeat(table: Table) -> pd.Series:
    """Return which of the table's `repeats` are the times of kernels in a short repeat."""
    repeats = table.repeats
    is_short = pd.Series(False, repeats.index)
    if table.is_by_shape or not repeats["repeat"].any():
        return is_short

    is_kernel_time = (repeats["kind"] == RowKind.KERNEL) & repeats["total"].notna()
    times = repeats.loc[is_kernel_time, ["measurement", "repeat", "row"]]
    repeats_of_point = times.groupby("measurement")["repeat"].transform("nunique")
    repeats_of_kernel = times.groupby("row")["row"].transform("size")
    is_in_most_repeats = 2 * repeats_of_kernel > repeats_of_point
    usual_kernel_count = is_in_most_repeats.groupby([times["measurement"], times["repeat"]]).transform("sum")
    is_short[times.index] = usual_kernel_count < usual_kernel_count.groupby(times["measurement"]).transform("max")
    return is_short


def as_sole(table: Table, name: str) -> Table:
    """Return the same table, with one of its objectives as the only one."""
    goal = replace(table.goal, objective=name, maximize=table.goal.objectives[name], others={})
    return replace(table, goal=goal)


def on_pareto_front(table: Table, objectives: Mapping[str, pd.Series]) -> pd.Series:
    """Return, by point, whether it is on the front of its problem. Points that were cut from the table do not count."""
    signs = [-1 if maximize else 1 for maximize in table.goal.objectives.values()]
    costs = np.column_stack([values.to_numpy(dtype=float) for values in objectives.values()]) * signs
    points = table.kernels.point[table.first_rows].to_numpy()
    problems = table.points.problem.to_numpy()[points]
    is_on_front = np.zeros(len(costs), dtype=bool)
    for positions in pd.Series(points).groupby(problems).indices.values():
        rivals = points[positions]
        is_on_front[rivals] = on_front(costs[rivals])
    return pd.Series(is_on_front)


def ranking_of(table: Table) -> Ranking:
    """Return each point's value of every objective, and its rank in its problem by the main one."""
    goal = table.goal
    numbers = table.points.numbers
    scores = {name: _scores_by_leading_row(table, name) for name in goal.objectives}
    objectives = {
        name: by_row.set_axis(table.kernels.point[by_row.index]).reindex(numbers) for name, by_row in scores.items()
    }

    leading_rows = scores[goal.objective].index
    points = table.kernels.point[leading_rows]  # in the table's order, which settles ties
    deciding = objectives[goal.objective]
    if table.race:
        is_ranked_by_race = deciding.notna() & ~numbers.isin(overturned_points(table))
        deciding = scores_in_race(table).where(is_ranked_by_race).fillna(deciding)
    by_problem = deciding[points].groupby(table.points.problem[points])
    rank = by_problem.rank("first", ascending=not goal.maximize).reindex(numbers)
    return Ranking(
        objectives=objectives,
        deciding=deciding,
        rank=rank,
        leading_row=pd.Series(leading_rows, points).reindex(numbers, fill_value=-1),
        is_on_front=on_pareto_front(table, objectives) if goal.others else rank == 1,
    )


def scores_in_race(table: Table) -> pd.Series:
    """Return, by point, the main objective in the repeats that chose it. That is NaN unless it has final repeats."""
    by_point = pd.Series(np.nan, table.points.numbers)
    if not table.race:
        return by_point
    race = replace(table.race, goal=table.goal)
    scores = _scores_by_leading_row(race, table.goal.objective)
    finalists = identities_of(race).loc[scores.index].assign(score=scores)
    matched = identities_of(table).assign(point=table.kernels.point).merge(finalists)
    by_point[matched["point"]] = matched["score"].to_numpy()
    return by_point


def identities_of(table: Table) -> pd.DataFrame:
    """Return, by row, the columns by which its point is known in any table of the same store."""
    return (
        table.frame[["point_id", "device", "profiler"]].astype(object).assign(record=table.by_row(table.points.record))
    )


def overturned_points(table: Table) -> pd.Index:
    """Return the points that are ranked by their final repeats, since those contradict the ones that chose them."""
    sign = -1 if table.goal.maximize else 1
    values = of_points(table)
    final_costs = (sign * values["value"]).groupby(table.kernels.point[values["row"]].to_numpy())
    repeats = final_costs.size()
    race_costs = sign * scores_in_race(table)[repeats.index]
    return repeats.index[is_overturned(race_costs, final_costs.min(), repeats)]


def _scores_by_leading_row(table: Table, name: str) -> pd.Series:
    """Return the value of one objective for each point that has it, in the table's order."""
    trimmed_means = estimates(table, of_points(as_sole(table, name))).value
    return pd.Series(trimmed_means).reindex(table.frame.index).dropna()


def spread_of(table: Table) -> pd.Series:
    """Return, by row, the standard deviation of the objective's metric over the repeats, as a fraction of its mean."""
    if table.objective == "duration":
        return table.kernels.spread
    values = by_repeat(table, table.objective).groupby("row")["value"]
    deviation = values.std()
    return (deviation / values.mean().abs()).mask(deviation == 0, 0.0)  # repeats that are all 0 would give 0 / 0
