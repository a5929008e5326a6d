"""The objective, defined once. The best point, ties, search, repeats, `compare` and the report all take it from here.

In each repeat it is a point's total kernel time, or its wall time where no profiler ran; any other metric is that of
the point's longest kernel, or the sum over its printed lines. Over the repeats it is their trimmed mean.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.statistics import Estimate, estimate
from sweeper.analysis.table import Table
from sweeper.frames import group_numbers
from sweeper.model import LINE
from sweeper.space.expression import Expression
from sweeper.space.pareto import on_front


def by_repeat(table: Table, metric: str, *, in_total: bool = False) -> pd.DataFrame:
    """Each row's value of a metric in each repeat: row, repeat, value. `in_total` sums it over the calls."""
    derived = {table.renamed.get(name, name): name for name in table.goal.derived_metrics}
    if metric in derived:
        return _derived_by_repeat(table, derived[metric])
    found = table.repeats.loc[table.repeats["metric"] == metric, ["row", "repeat", "mean", "count"]].dropna()
    return found[["row", "repeat"]].assign(value=found["mean"] * found["count"] if in_total else found["mean"])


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
    """Whether the objective is captured for each of the lines that a program prints."""
    of_lines = table.repeats.loc[table.repeats["kind"] == LINE, "metric"]
    return bool(len(of_lines) and of_lines.isin(_needs(table, table.goal.objective)).any())


def of_points(table: Table) -> pd.DataFrame:
    """The objective by repeat, of each point that can win. A point goes by its first row, its longest kernel's."""
    frame, by_line = table.frame[["_measurement", "_wall", "status", "_unranked", "_kind"]], is_by_line(table)
    kinds = [LINE] if by_line else ["kernel", "process", LINE]
    frame = frame[(frame["status"] == "ok") & ~frame["_unranked"] & frame["_kind"].isin(kinds)]
    is_kernel = frame["_kind"] == "kernel"
    frame = frame[is_kernel == is_kernel.groupby(frame["_measurement"]).transform("any")]
    first = frame.index.to_series().groupby(frame["_measurement"]).transform("first")
    is_time = table.objective == "duration"
    counted = first[(first == first.index) | (is_time & ~frame["_wall"]) | by_line]
    values = by_repeat(table, table.objective, in_total=is_time)
    values = values[values["row"].isin(counted.index)]
    return values.assign(row=values["row"].map(counted)).groupby(["row", "repeat"], as_index=False, sort=False).sum()


def as_sole(table: Table, name: str) -> Table:
    """The same table, with one of its objectives as the only one."""
    return replace(table, goal=replace(table.goal, objective=name, maximize=table.goal.objectives[name], others={}))


def column_of(table: Table, name: str) -> str:
    """That has each point's value of an objective."""
    return "_objective" if name == table.goal.objective else f"_objective_{name}"


def _add_front(table: Table) -> None:
    frame = table.frame
    for name in table.goal.others:
        own = pd.Series(estimates(table, of_points(as_sole(table, name))).value).reindex(frame.index)
        frame[column_of(table, name)] = own.groupby(frame["_measurement"]).transform("max")
    frame["_pareto"] = on_pareto_front(table)


def on_pareto_front(table: Table) -> pd.Series:
    """For each row, among the points of its problem."""
    frame, objectives = table.frame, table.goal.objectives
    costs = frame[[column_of(table, name) for name in objectives]].to_numpy(dtype=float)
    costs, found = costs * [-1 if maximize else 1 for maximize in objectives.values()], np.zeros(len(frame), dtype=bool)
    for at in frame.groupby(group_numbers(frame, table.problem_columns)).indices.values():
        found[at] = on_front(costs[at])
    return pd.Series(found, frame.index)


def add(table: Table) -> None:
    """Gives each row its point's `_objective`, and its `_rank` from 1 among the points of its problem.

    `_leads` marks the row that the point goes by.
    """
    frame, values = table.frame, of_points(table)
    own = pd.Series(estimates(table, values).value).reindex(frame.index)
    rank = own.groupby(group_numbers(frame, table.problem_columns)).rank("first", ascending=not table.goal.maximize)
    frame["_leads"] = own.notna()
    if table.objective != "duration":
        each_row = by_repeat(table, table.objective).groupby("row")["value"]
        frame["_spread"] = (each_row.std() / each_row.mean().abs()).mask(each_row.std() == 0, 0.0)
    frame["_objective"], frame["_rank"] = (each.groupby(frame["_measurement"]).transform("max") for each in (own, rank))
    if table.goal.others:
        _add_front(table)
