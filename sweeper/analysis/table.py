"""The wide table: a row for each point and kernel, a column for each metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from sweeper.analysis.records import KernelRecords, PointRecords, Ranking, Speedups
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import without_categories
from sweeper.model import LINE, TIME_OBJECTIVES, TIME_PER_CALL, Goal
from sweeper.space.expression import Evaluated, Expression
from sweeper.text.display import describe

KINDS = ("kernel", "process", "memcpy", "memset", "api", "openacc", "nvtx", LINE)
LEADING = ("name", "device", "profiler", "arch", "status")
TRAILING = ("shape", "flags", "message")
OF_TIME = ("spread", "repeats", "calls", "total", "share")
OF_BASELINE = ("speedup", "speedup_low", "speedup_high", "verdict")
SUMMARIES = (*OF_TIME, "objective", "pareto", *OF_BASELINE)

SomeTable = TypeVar("SomeTable", bound="Table")


@dataclass(frozen=True)
class Table:
    """What was measured. A row keeps its label, and a point its number, in any part that is cut from the table."""

    frame: pd.DataFrame  # point_id, the parameters, derived values and metrics, and LEADING and TRAILING
    kernels: KernelRecords
    points: PointRecords
    parameters: dict[str, str]  # the column of each
    derived: dict[str, str]  # the column of each derived value
    units: dict[str, str]  # of each metric
    renamed: dict[str, str]  # the column of each captured or derived metric whose name was taken
    repeats: pd.DataFrame  # row, metric, repeat, count, mean, min, max, total: what the averages were taken over
    activities: pd.DataFrame  # measurement (the point's number), kind, name, calls, total, share: all that was timed
    goal: Goal
    is_by_shape: bool  # a row is one grid and block of a kernel

    def by_row(self, of_points: pd.Series) -> pd.Series:
        """Return a field of the points' records, with each row's point's value."""
        return of_points.take(self.kernels.point.to_numpy()).set_axis(self.frame.index)

    def at_row(self, of_points: pd.Series, row: int) -> Any:
        return of_points.iloc[self.kernels.point[row]]

    @cached_property
    def problem_by_row(self) -> pd.Series:
        return self.by_row(self.points.problem)

    @cached_property
    def launched_by_row(self) -> pd.Series:
        return self.by_row(self.points.was_launched)

    @cached_property
    def first_rows(self) -> pd.Index:
        """Return one row for each point."""
        return self.frame.index[~self.kernels.point.duplicated()]

    def with_rows(self: SomeTable, rows: pd.Index) -> SomeTable:
        """Return the table with only these rows, in this order."""
        return (
            self
            if rows.equals(self.frame.index)
            else replace(self, frame=self.frame.loc[rows], kernels=self.kernels.take(rows))
        )

    def only(self: SomeTable, points: pd.Series) -> SomeTable:
        """Return the table with all the rows of these points, and no others."""
        return self.with_rows(self.frame.index[self.kernels.point.isin(points)])

    def without_stale(self: SomeTable) -> SomeTable:
        return self.with_rows(self.frame.index[~self.by_row(self.points.is_stale)])

    @cached_property
    def summaries(self) -> dict[str, pd.Series]:
        """Return, by row, those of SUMMARIES that this table has."""
        return {name: getattr(self.kernels, name) for name in OF_TIME}

    @cached_property
    def varying(self) -> list[str]:
        found = [name for name, column in self.parameters.items() if self.frame[column].nunique(dropna=False) > 1]
        return found or list(self.parameters)

    @property
    def problem_columns(self) -> list[str]:
        """Points compete with those that agree with them in these."""
        return problem_columns(self.parameters, self.goal)

    @property
    def objective(self) -> str:
        """The column of the metric that the objective is made from."""
        return self.column_of(self.goal.objective)

    def column_of(self, objective: str) -> str:
        """Return the column that an objective is made from. A number that the program gives keeps its name."""
        if objective in TIME_OBJECTIVES and objective not in self.units:
            return "duration"
        return self.renamed.get(objective, objective)

    @property
    def is_per_call(self) -> bool:
        """Return whether points are ranked by the time of one call."""
        return self.goal.objective == TIME_PER_CALL and self.objective == "duration"

    @property
    def is_total_time(self) -> bool:
        """Return whether points are ranked by the time of all their calls."""
        return self.objective == "duration" and not self.is_per_call

    @property
    def ranked_time(self) -> pd.Series:
        """Return, by row, the time of one call or of all, whichever points are ranked by."""
        return self.kernels.time_per_call if self.is_per_call else self.kernels.total

    @property
    def metrics(self) -> list[str]:
        """Those worth a column. Where nothing else was timed, `duration` is the wall time already."""
        repeated = "wall_time" in self.units and self.frame["wall_time"].equals(self.frame.get("duration"))
        return [name for name in self.units if name != "wall_time" or not repeated or name == self.objective]

    def unit_of(self, objective: str) -> str:
        return self.units.get(self.column_of(objective), "")

    def metric(self, name: str) -> str:
        if name not in self.units:
            raise SweeperError(f"There is no metric '{name}' in these results.{did_you_mean(name, self.units)}")
        return name

    def values(self, row: int) -> dict[str, Any]:
        """A row's parameters."""
        cells = {name: self.frame.at[row, column] for name, column in self.parameters.items()}
        return {name: np.asarray(cell).item() if pd.notna(cell) else None for name, cell in cells.items()}

    def point(self, row: int, names: Sequence[str] | None = None) -> str:
        """A row's point in words; by default, by the parameters that vary."""
        values = self.values(row)
        return describe({name: values[name] for name in (self.varying if names is None else names)})

    def evaluate(self, expression: Expression, frame: pd.DataFrame) -> Any:
        """One of the campaign's expressions, over the rows of a frame; NaN where something it needs is missing."""
        named = {**self.renamed, **self.derived, **self.parameters}
        return evaluate(expression, frame, named, self.goal)

    @property
    def all_units(self) -> dict[str, str]:
        """Of every public column that holds a quantity."""
        extremes = {f"{name}_{end}": unit for name, unit in self.units.items() for end in ("min", "max")}
        summaries = {"spread": "ratio", "repeats": "", "calls": "", "total": "s", "share": "ratio"} | dict.fromkeys(
            OF_BASELINE[:3], ""
        )
        summaries["objective"] = self.units.get(self.objective, "")
        found = {self.summary_column(name): unit for name, unit in summaries.items()} | extremes | self.units
        return {name: unit for name, unit in found.items() if name not in self.parameters.values()}

    def summary_column(self, name: str) -> str:
        """A parameter or a metric of the same name comes first."""
        return f"{name}_" if name in (*self.parameters.values(), *self.units) else name


def problem_columns(parameters: dict[str, str], goal: Goal) -> list[str]:
    return ["device", "profiler", *(parameters[name] for name in goal.per)]


def evaluate(expression: Expression, frame: pd.DataFrame, columns: dict[str, str], goal: Goal) -> Any:
    """Return an expression's value at each row. `columns` say which has each name, unless it is that name's own."""
    inputs: dict[str, Any] = {}
    for name in expression.names:
        is_recorded = name in columns and name not in goal.derived_metrics
        if name in goal.derive and not is_recorded:
            values = evaluate(Expression.parse(goal.derive[name]), frame, columns, goal)
        else:
            values = frame.get(columns.get(name, name), pd.Series(np.nan, frame.index)).to_numpy()
        inputs[name] = Evaluated(values.astype(str) if values.dtype == object else values, pd.isna(values))
    result = expression.evaluate(inputs)
    values = np.broadcast_to(result.values, len(frame))
    return values if values.dtype.kind == "U" else np.where(result.undefined, np.nan, values)


@dataclass(frozen=True)
class RankedTable(Table):
    """A table whose points have been ranked. A part that is cut from it keeps the ranks of the whole."""

    ranking: Ranking
    spread: pd.Series  # by row: that of the objective's metric
    speedups: Speedups | None  # if the campaign has a baseline
    whole_per_call: "RankedTable | None"  # the same by the time of one call, if a problem leaves that open

    @cached_property
    def per_call(self) -> "RankedTable | None":
        """Return the points whose problems leave open what `duration` means, ranked by the time of one call."""
        if not self.whole_per_call:
            return None
        rows = self.frame.index[self.by_row(self.points.has_unexplained_calls)]
        return self.whole_per_call.with_rows(rows) if len(rows) else None

    @cached_property
    def leads(self) -> pd.Series:
        """Return, by row, whether it is the one that a point which can win goes by."""
        return self.by_row(self.ranking.leading_row) == self.frame.index

    @cached_property
    def objective_by_row(self) -> pd.Series:
        return self.by_row(self.ranking.objective)

    @cached_property
    def rank_by_row(self) -> pd.Series:
        return self.by_row(self.ranking.rank)

    @cached_property
    def leading_rows(self) -> pd.Index:
        """Return one row for each point: first the leading rows of those that can win, and then the others' first."""
        rows = self.leads.sort_values(ascending=False, kind="stable").index
        return rows[~self.kernels.point[rows].duplicated().to_numpy()]

    @cached_property
    def summaries(self) -> dict[str, pd.Series]:
        summaries = {name: getattr(self.kernels, name) for name in OF_TIME}
        summaries |= {"spread": self.spread.reindex(self.frame.index), "objective": self.objective_by_row}
        if self.goal.others:
            summaries["pareto"] = self.by_row(self.ranking.is_on_front)
        if self.speedups:
            speedups = self.speedups
            of_baseline = (speedups.value, speedups.low, speedups.high, speedups.verdict)
            summaries |= dict(zip(OF_BASELINE, map(self.by_row, of_baseline), strict=True))
        return summaries

    @property
    def dull_summaries(self) -> list[str]:
        """Return those that would tell a reader nothing that another column does not."""
        kernels = self.kernels
        # Unless kernels are summed or repeats are trimmed, the objective is in another column already.
        plain = kernels.total if self.is_total_time else self.frame.get(self.objective, np.nan)
        says_more = {
            "calls": (kernels.calls > 1).any(),
            "total": (kernels.calls > 1).any(),
            "repeats": (kernels.repeats > 1).any(),
            "share": (kernels.share < 1).any(),
            "objective": kernels.point.nunique() > 1 and ((self.objective_by_row / plain - 1).abs() > 1e-6).any(),
        }
        return [*(name for name, more in says_more.items() if not more), "speedup_low", "speedup_high"]

    def public(self, metrics: Sequence[str] | None = None, *, extremes: bool = False) -> pd.DataFrame:
        """Return the table as users get it."""
        frame = self.frame
        shown = {name: frame[name] for name in (*self.parameters.values(), *self.derived.values(), *LEADING)}
        if self.is_by_shape:
            shown["shape"] = frame["shape"]

        def show_summaries(*names: str) -> None:
            shown.update({self.summary_column(name): self.summaries[name] for name in names if name in self.summaries})

        for metric in self.metrics if metrics is None else map(self.metric, metrics):
            shown[metric] = frame[metric]
            if extremes and metric in self.repeats["metric"].cat.categories and frame[metric].dtype.kind == "f":
                by_row = self.repeats[self.repeats["metric"] == metric].groupby("row")
                shown |= {f"{metric}_min": by_row["min"].min(), f"{metric}_max": by_row["max"].max()}
            if metric == self.objective:
                show_summaries("spread")
            if metric == "duration":
                show_summaries(*OF_TIME[1:])
        shown |= {name: frame[name] for name in TRAILING}
        show_summaries("objective")
        if "duration" in shown:
            show_summaries("spread")
        show_summaries(*OF_BASELINE, "pareto")
        return without_categories(pd.DataFrame({name: column.reindex(frame.index) for name, column in shown.items()}))
