"""The objective, defined once. The best point, ties, search, repeats, `compare` and the report all take it from here.

In each repeat it is a point's total kernel time, or that of one turn of its loop, or its wall time where no
profiler ran. Any other metric is that of the point's longest kernel, or the sum over its printed lines. Over the
repeats it is their trimmed mean.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.directions import is_derived_time
from sweeper.analysis.records import Ranking
from sweeper.analysis.statistics import Estimate, estimate
from sweeper.analysis.table import Table
from sweeper.model import LINE
from sweeper.space.expression import Expression
from sweeper.space.pareto import on_front

# The name of a printed number that is a time, though it has no unit.
_NAME_OF_TIME = re.compile(
    r"(^|_)((run|wall|gpu)?time|duration|latency|elapsed|seconds|secs?|[mun]s)($|_)", re.IGNORECASE
)


def by_repeat(table: Table, metric: str, *, in_total: bool = False) -> pd.DataFrame:
    """Return each row's value of a metric in each repeat: row, repeat, value. `in_total` is for a duration."""
    derived = {table.renamed.get(name, name): name for name in table.goal.derived_metrics}
    if metric in derived:
        return _derived_by_repeat(table, derived[metric])
    return _values(table.repeats, table.repeats["metric"] == metric, "total" if in_total else "mean")


def _values(repeats: pd.DataFrame, chosen: pd.Series, column: str) -> pd.DataFrame:
    values = repeats.loc[chosen, ["row", "repeat", column]].dropna()
    return values.set_axis(["row", "repeat", "value"], axis=1)


def _derived_by_repeat(table: Table, name: str) -> pd.DataFrame:
    """A metric that is measured once, such as a counter, has that value in every repeat."""
    repeated = table.repeats.loc[table.repeats["repeat"] > 0, ["row", "repeat", "metric"]]
    repeated = repeated[repeated["metric"].isin(_needs(table, name))]
    keys = pd.concat([pd.DataFrame({"row": table.frame.index, "repeat": 0}), repeated[["row", "repeat"]]])
    keys = keys.drop_duplicates(ignore_index=True)
    frame = table.frame.loc[keys["row"]].reset_index(drop=True)
    for metric in repeated["metric"].unique():
        frame[metric] = keys.merge(by_repeat(table, metric), how="left")["value"]
    return keys.assign(value=table.evaluate(Expression.parse(table.goal.derive[name]), frame)).dropna()


def _needs(table: Table, name: str) -> set[str]:
    if name not in table.goal.derive:
        return {table.renamed.get(name, name)}
    return set().union(*(_needs(table, each) for each in Expression.parse(table.goal.derive[name]).names))


def estimates(table: Table, values: pd.DataFrame) -> Estimate:
    """By row, from values by repeat."""
    return estimate(values["value"], values["row"], table.frame.index.to_numpy().max(initial=-1) + 1)


def is_by_line(table: Table) -> bool:
    """Return whether the objective is captured for each of the lines that a program prints."""
    lines = table.repeats.loc[table.repeats["kind"] == LINE, ["metric", "measurement"]]
    is_live = ~table.points.is_stale.to_numpy()[lines["measurement"]]
    return bool(len(lines) and lines.loc[is_live, "metric"].isin(_needs(table, table.goal.objective)).any())


def of_points(table: Table) -> pd.DataFrame:
    """Return the objective by repeat, of each point that can win. A point goes by its longest kernel's row."""
    values = _of_sound_points(table)
    return values[values["value"] > 0].reset_index(drop=True) if _is_time_to_lower(table) else values


def points_with_zero_time(table: Table) -> pd.Series:
    """Return the points with a repeat in which an objective that is a time is 0 or less, which is no measurement."""
    rows: list[int] = []
    for name in table.goal.objectives:
        sole = as_sole(table, name)
        if _is_time_to_lower(sole) and not (by_repeat(sole, sole.objective)["value"] > 0).all():
            values = _of_sound_points(sole)
            rows += values.loc[values["value"] <= 0, "row"].tolist()
    return table.kernels.point[rows]


def points_with_short_repeats(table: Table) -> pd.Series:
    """Return the points with a repeat that lacks a kernel which most of their repeats ran."""
    return table.repeats.loc[_in_short_repeat(table), "measurement"]


def _in_short_repeat(table: Table) -> pd.Series:
    """Return which of the table's `repeats` are the times of kernels in such a repeat."""
    repeats = table.repeats
    is_short = pd.Series(False, repeats.index)
    if table.is_by_shape or not repeats["repeat"].any():
        return is_short
    times = repeats.loc[(repeats["kind"] == "kernel") & repeats["total"].notna(), ["measurement", "repeat", "row"]]
    repeats_of_point = times.groupby("measurement")["repeat"].transform("nunique")
    is_usual = 2 * times.groupby("row")["row"].transform("size") > repeats_of_point
    usual_kernels = is_usual.groupby([times["measurement"], times["repeat"]]).transform("sum")
    is_short[times.index] = usual_kernels < usual_kernels.groupby(times["measurement"]).transform("max")
    return is_short


def _is_time_to_lower(table: Table) -> bool:
    goal = table.goal
    if goal.maximize:
        return False
    if goal.objective in goal.derived_metrics:
        return is_derived_time(goal.objective, goal)
    unit = table.units.get(table.objective)
    return unit == "s" or (unit == "" and bool(_NAME_OF_TIME.search(goal.objective)))


def _of_sound_points(table: Table) -> pd.DataFrame:
    by_line = is_by_line(table)
    kinds = [LINE] if by_line else ["kernel", "process", LINE]
    can_win = (
        (table.frame["status"] == "ok") & table.by_row(table.points.is_comparable) & table.kernels.kind.isin(kinds)
    )
    point = table.kernels.point[can_win]
    is_kernel = table.kernels.kind[can_win] == "kernel"
    point = point[is_kernel == is_kernel.groupby(point).transform("any")]
    first = point.index.to_series().groupby(point).transform("first")
    is_time = table.objective == "duration"
    counted = first[(first == first.index) | (is_time & ~table.kernels.is_wall[point.index]) | by_line]
    if is_time:
        counts = (table.repeats["metric"] == "duration") & table.repeats["of_slowest_rank"] & ~_in_short_repeat(table)
        values = _values(table.repeats, counts, "total" if table.is_total_time else "time_per_call")
    else:
        values = by_repeat(table, table.objective)
    values = values[values["row"].isin(counted.index)]
    if counted.is_unique:  # no point has several rows to add up
        return values.reset_index(drop=True)
    return values.assign(row=values["row"].map(counted)).groupby(["row", "repeat"], as_index=False, sort=False).sum()


def as_sole(table: Table, name: str) -> Table:
    """Return the same table, with one of its objectives as the only one."""
    return replace(table, goal=replace(table.goal, objective=name, maximize=table.goal.objectives[name], others={}))


def on_pareto_front(table: Table, objectives: Mapping[str, pd.Series]) -> pd.Series:
    """Return, by point, whether it is on the front of those of its problem that the table has."""
    signs = [-1 if maximize else 1 for maximize in table.goal.objectives.values()]
    costs = np.column_stack([values.to_numpy(dtype=float) for values in objectives.values()]) * signs
    points = table.kernels.point[table.first_rows].to_numpy()
    is_on_front = np.zeros(len(costs), dtype=bool)
    for positions in pd.Series(points).groupby(table.points.problem.to_numpy()[points]).indices.values():
        is_on_front[points[positions]] = on_front(costs[points[positions]])
    return pd.Series(is_on_front)


def ranking_of(table: Table) -> Ranking:
    numbers = table.points.problem.index
    objectives = {}
    leading_rows = []
    for name in table.goal.objectives:
        by_row = pd.Series(estimates(table, of_points(as_sole(table, name))).value).reindex(table.frame.index).dropna()
        objectives[name] = by_row.set_axis(table.kernels.point[by_row.index]).reindex(numbers)
        leading_rows.append(by_row.index)

    points = table.kernels.point[leading_rows[0]]  # in the table's order, which settles ties
    values = objectives[table.goal.objective][points]
    rank = (
        values.groupby(table.points.problem[points]).rank("first", ascending=not table.goal.maximize).reindex(numbers)
    )
    return Ranking(
        objectives=objectives,
        rank=rank,
        leading_row=pd.Series(leading_rows[0], points).reindex(numbers, fill_value=-1),
        is_on_front=on_pareto_front(table, objectives) if table.goal.others else rank == 1,
    )


def spread_of(table: Table) -> pd.Series:
    """Return, by row, the standard deviation of the objective's metric over the repeats, as a fraction of its mean."""
    if table.objective == "duration":
        return table.kernels.spread
    values = by_repeat(table, table.objective).groupby("row")["value"]
    return (values.std() / values.mean().abs()).mask(values.std() == 0, 0.0)
