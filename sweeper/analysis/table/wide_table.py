"""Defines the wide table, which has a row for each point and kernel and a column for each metric."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from sweeper.analysis.table.evaluation import evaluate
from sweeper.analysis.table.headings import Prefix, free_heading, headings_beside
from sweeper.analysis.table.records import KernelRecords, PointRecords, Ranking, Speedups
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import plain_value, without_categories
from sweeper.model import TIME_OBJECTIVES, TIME_PER_CALL, Goal, RowKind, Value, as_text
from sweeper.profilers.vocabulary.metric_names import BENCH_EVENT_TIME
from sweeper.space.expression import Expression
from sweeper.store.frame_columns import is_of_point
from sweeper.text.display import describe, printable

# These are the kinds of row that a user may ask for. In the table, a record is the process of a point of its own.
KINDS = tuple(kind.value for kind in RowKind if kind is not RowKind.RECORD)
LEADING_COLUMNS = ("name", "device", "profiler", "arch", "status")  # the columns before the metrics
TRAILING_COLUMNS = ("shape", "flags", "message")  # the columns after the metrics

_ONLY_POINT = "the only point"  # its name where no parameter tells it from another

# These are the clocks by which a point is timed with no profiler.
GPU_TIME = "GPU time"
WALL_TIME = "wall time"
_MIXED_CLOCKS = "a mix of GPU time and wall time"  # its repeats were not all timed alike
FIXED_COLUMNS = ("point_id", *LEADING_COLUMNS, *TRAILING_COLUMNS)

# A summary is a column that users see but the frame does not hold, since it comes from the table's records.
_DURATION_SUMMARIES = ("repeats", "calls", "total", "share")
_BASELINE_SUMMARIES = ("speedup", "speedup_low", "speedup_high", "verdict")
SUMMARIES = ("spread", *_DURATION_SUMMARIES, "objective", "pareto", *_BASELINE_SUMMARIES)
_SUMMARY_UNITS = {
    "spread": "ratio",
    "repeats": "",
    "calls": "",
    "total": "s",
    "share": "ratio",
    "speedup": "",
    "speedup_low": "",
    "speedup_high": "",
}
_ROUNDING_FRACTION = 1e-6  # two columns that differ by less than this are taken to hold the same numbers

SomeTable = TypeVar("SomeTable", bound="Table")


def is_reserved(name: str) -> bool:
    """Return whether a captured or derived number needs another name for its column."""
    return name in FIXED_COLUMNS or is_of_point(name)  # a function may return any text as a name


def problem_columns(parameters: dict[str, str], goal: Goal) -> list[str]:
    """Return the columns in which points must agree to compete. `parameters` has the column of each parameter."""
    return ["device", "profiler", *(parameters[name] for name in goal.per)]


@dataclass(frozen=True)
class Table:
    """A table holds what was measured. A row keeps its label, and a point its number, in any part cut from it."""

    frame: pd.DataFrame  # FIXED_COLUMNS, the metrics, the parameters and the derived values; never a working column
    kernels: KernelRecords
    points: PointRecords
    parameters: dict[str, str]  # the column of each parameter, which users never see
    record_keys: list[str]  # those of the parameters that are keys of the program's own table
    derived: dict[str, str]  # the column of each derived value
    headings: dict[str, str]  # what users see in place of each of those columns
    units: dict[str, str]  # the unit of each metric's column
    users_metrics: dict[str, str]  # the column of each captured or derived metric, which is its name if that is free
    repeats: pd.DataFrame  # row, metric, repeat, count, mean, min, max, total: what the averages were taken over
    activities: pd.DataFrame  # measurement (the point's number), kind, name, calls, total, share: all that was timed
    goal: Goal
    is_by_shape: bool  # whether a row is one grid and block of a kernel
    race: "Table | None"  # the points that have final repeats, by the repeats that chose them instead

    def by_row(self, of_points: pd.Series) -> pd.Series:
        """Return a series that is indexed by point as one that is indexed by row."""
        return of_points.take(self.kernels.point.to_numpy()).set_axis(self.frame.index)

    def at_row(self, of_points: pd.Series, row: int) -> Any:
        """Return the value for one row's point, from a series that is indexed by point."""
        return of_points.iloc[self.kernels.point[row]]

    @cached_property
    def problem_by_row(self) -> pd.Series:
        return self.by_row(self.points.problem)

    @cached_property
    def launched_by_row(self) -> pd.Series:
        return self.by_row(self.points.was_launched)

    @cached_property
    def first_rows(self) -> pd.Index:
        """Return the first row of each point."""
        return self.frame.index[~self.kernels.point.duplicated()]

    def with_rows(self: SomeTable, rows: pd.Index) -> SomeTable:
        """Return the table with only these rows, in this order."""
        if rows.equals(self.frame.index):
            return self
        return replace(self, frame=self.frame.loc[rows], kernels=self.kernels.take(rows))

    def only(self: SomeTable, points: pd.Series) -> SomeTable:
        """Return the table with all the rows of these points, and no others."""
        return self.with_rows(self.frame.index[self.kernels.point.isin(points)])

    def without_stale(self: SomeTable) -> SomeTable:
        return self.with_rows(self.frame.index[~self.by_row(self.points.is_stale)])

    @cached_property
    def summaries(self) -> dict[str, pd.Series]:
        """Return, by row, those of SUMMARIES that need no ranking."""
        return {"spread": self.kernels.spread, **self._duration_summaries()}

    def _duration_summaries(self) -> dict[str, pd.Series]:
        return {name: getattr(self.kernels, name) for name in _DURATION_SUMMARIES}

    def summary_column(self, name: str) -> str:
        """Return the heading of a summary or of an extreme. It gets an underscore if another column has its name."""
        return free_heading(name, self._taken_headings)

    @cached_property
    def _taken_headings(self) -> set[str]:
        return {*self.headings.values(), *self.units}

    def extreme_columns(self, metric: str) -> tuple[str, str]:
        """Return the headings of a metric's least and most."""
        return self.summary_column(f"{metric}_min"), self.summary_column(f"{metric}_max")

    def parameter_headings(self, beside: Collection[str]) -> dict[str, str]:
        """Return each parameter's heading by its column, for an output that has these other columns or keys."""
        wanted = {column: self.headings[column] for column in self.parameters.values()}
        return headings_beside(wanted, beside, Prefix.PARAMETER)

    @cached_property
    def measured_units(self) -> dict[str, str]:
        """Return the unit of each metric that a tool measured. Only these are known to mean what their names say."""
        users_columns = set(self.users_metrics.values())
        return {metric: unit for metric, unit in self.units.items() if metric not in users_columns}

    def measured(self, metric: str) -> pd.Series:
        """Return, by row, a metric as a tool measured it. It is NaN if none did, whatever has its name."""
        if metric in self.measured_units:
            return self.frame[metric]
        return pd.Series(np.nan, self.frame.index)

    @cached_property
    def varying(self) -> list[str]:
        """Return the parameters that have several values, or all the parameters if none has."""
        names = [name for name, column in self.parameters.items() if self.frame[column].nunique(dropna=False) > 1]
        return names if names else list(self.parameters)

    def of_launches(self, parameters: Iterable[str]) -> list[str]:
        """Return those of some parameters that a launch is given, and that even a point with no records has."""
        return [name for name in parameters if name not in self.record_keys]

    @property
    def problem_columns(self) -> list[str]:
        """Return the columns in which points must agree to compete."""
        return problem_columns(self.parameters, self.goal)

    @property
    def objective(self) -> str:
        """Return the column of the metric that the main objective is made from."""
        return self.column_of(self.goal.objective)

    def column_of(self, objective: str) -> str:
        """Return the column that an objective is made from. A number that the program gives keeps its name."""
        if objective in TIME_OBJECTIVES and objective not in self.units:
            return "duration"
        return self.column_of_metric(objective)

    def column_of_metric(self, name: str) -> str:
        """Return a metric's column. That of a captured or derived one has a prefix if its name was taken."""
        return self.users_metrics.get(name, name)

    def unit_of(self, objective: str) -> str:
        return self.units.get(self.column_of(objective), "")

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
        """Return the metrics that are worth a column, which one that only repeats `duration` is not."""
        names = list(self.units)
        for name in ("wall_time", BENCH_EVENT_TIME):
            if name in names and name != self.objective and self.frame[name].equals(self.frame.get("duration")):
                names.remove(name)
        return names

    @cached_property
    def clock(self) -> pd.Series:
        """Return, by row, what its duration is in words, or NaN where that is the time of a kernel or the like."""
        event_time = self.measured(BENCH_EVENT_TIME)
        clock = event_time.notna().map({True: GPU_TIME, False: WALL_TIME})
        has_wall_repeats = event_time.notna() & ~np.isclose(event_time, self.measured("duration"), atol=0)
        return clock.mask(has_wall_repeats, _MIXED_CLOCKS).where(self.kernels.is_wall)

    def metric(self, name: str) -> str:
        """Return a metric's name as the user gave it, or raise an error if the table has no such metric."""
        if name not in self.units:
            raise SweeperError(f"There is no metric '{name}' in these results.{did_you_mean(name, self.units)}")
        return name

    @property
    def all_units(self) -> dict[str, str]:
        """Return the unit of every public column that holds a quantity."""
        summary_units = {**_SUMMARY_UNITS, "objective": self.units.get(self.objective, "")}
        units = {self.summary_column(name): unit for name, unit in summary_units.items()}
        for metric, unit in self.units.items():
            units |= dict.fromkeys(self.extreme_columns(metric), unit)
        return units | self.units

    def values(self, row: int) -> dict[str, Any]:
        """Return the value of each parameter at a row, or None where it has none."""
        return {name: plain_value(self.frame.at[row, column]) for name, column in self.parameters.items()}

    def has_values(self, values: Mapping[str, Value]) -> pd.Series:
        """Return which rows have all these values of some parameters."""
        has_all = pd.Series(True, self.frame.index)
        for name, value in values.items():
            column = self.frame[self.parameters[name]]
            is_text = column.dtype.kind not in "ifb"
            has_all &= (column == (as_text(value) if is_text else value)).fillna(False).astype(bool)
        return has_all

    def point(self, row: int, names: Sequence[str] | None = None) -> str:
        """Return a row's point in words such as "n=64 tile=8". By default, it names the parameters that vary."""
        if names is None:
            names = self.varying
        values = self.values(row)
        return describe({name: values[name] for name in names})

    def point_in_sentence(self, row: int) -> str:
        """Return a row's point in words that are never empty, as a sentence needs them."""
        return self.point(row) or _ONLY_POINT

    def point_on_device(self, row: int, without_parameters: str = _ONLY_POINT) -> str:
        """Return a row's point in words, with its device if the table has several."""
        point = self.point(row) or without_parameters
        device = self.device_among_several(row)
        return f"{point} on {printable(device)}".lstrip() if device else point

    def device_among_several(self, row: int) -> str | None:
        """Return a row's device, unless it has none or the table has no other."""
        device = self.frame.at[row, "device"]
        return device if isinstance(device, str) and self.frame["device"].nunique() > 1 else None

    def evaluate(self, expression: Expression, frame: pd.DataFrame) -> Any:
        """Return the value of one of the campaign's expressions at each row of a frame with this table's columns."""
        columns = {**self.users_metrics, **self.derived, **self.parameters}
        return evaluate(expression, frame, columns, self.goal)


@dataclass(frozen=True)
class RankedTable(Table):
    """A ranked table also holds each point's place. A part that is cut from it keeps the places of the whole."""

    ranking: Ranking
    spread: pd.Series  # by row, the spread of the objective's metric
    speedups: Speedups | None  # None unless the campaign has a baseline
    whole_per_call: "RankedTable | None"  # the uncut table ranked by time per call, if a problem leaves that open

    @cached_property
    def per_call(self) -> "RankedTable | None":
        """Return the points whose problems leave open what `duration` means, ranked by the time of one call."""
        if not self.whole_per_call:
            return None
        rows = self.frame.index[self.by_row(self.points.has_unexplained_calls)]
        return None if rows.empty else self.whole_per_call.with_rows(rows)

    @cached_property
    def leads(self) -> pd.Series:
        """Return, by row, whether it is the row that stands for a point which can win."""
        return self.by_row(self.ranking.leading_row) == self.frame.index

    @cached_property
    def objective_by_row(self) -> pd.Series:
        return self.by_row(self.ranking.objective)

    @cached_property
    def rank_by_row(self) -> pd.Series:
        return self.by_row(self.ranking.rank)

    @cached_property
    def leading_rows(self) -> pd.Index:
        """Return one row for each point: the leading rows of those that can win, then the first rows of the rest."""
        rows = self.leads.sort_values(ascending=False, kind="stable").index
        return rows[~self.kernels.point[rows].duplicated().to_numpy()]

    @cached_property
    def summaries(self) -> dict[str, pd.Series]:
        """Return, by row, those of SUMMARIES that this table has."""
        summaries = {
            "spread": self.spread.reindex(self.frame.index),
            **self._duration_summaries(),
            "objective": self.objective_by_row,
        }
        if self.goal.others:
            summaries["pareto"] = self.by_row(self.ranking.is_on_front)
        if self.speedups:
            summaries["speedup"] = self.by_row(self.speedups.value)
            summaries["speedup_low"] = self.by_row(self.speedups.low)
            summaries["speedup_high"] = self.by_row(self.speedups.high)
            summaries["verdict"] = self.by_row(self.speedups.verdict)
        return summaries

    @property
    def dull_summaries(self) -> list[str]:
        """Return the summaries that would tell a reader nothing that another column does not."""
        kernels = self.kernels
        is_worth_showing = {
            "calls": (kernels.calls > 1).any(),
            "total": (kernels.calls > 1).any(),
            "repeats": (kernels.repeats > 1).any(),
            "share": (kernels.share < 1).any(),
            "objective": kernels.point.nunique() > 1 and self._objective_differs_from_its_metric(),
            "speedup_low": False,
            "speedup_high": False,
        }
        return [name for name in is_worth_showing if not is_worth_showing[name]]

    def _objective_differs_from_its_metric(self) -> bool:
        """Return whether summing kernels or trimming repeats has made the objective differ from every column."""
        metric = self.kernels.total if self.is_total_time else self.frame.get(self.objective, np.nan)
        metric = pd.to_numeric(metric, errors="coerce")  # a campaign may have named text as its objective
        return bool(((self.objective_by_row / metric - 1).abs() > _ROUNDING_FRACTION).any())

    def public(self, metrics: Sequence[str] | None = None, *, extremes: bool = False) -> pd.DataFrame:
        """Return the table as users get it, with all metrics or these. `extremes` adds each one's least and most."""
        frame = self.frame
        metrics = self.metrics if metrics is None else [self.metric(name) for name in metrics]

        # A column that is added twice keeps its first place.
        columns = {heading: frame[column] for column, heading in self.headings.items()}
        columns |= {name: frame[name] for name in LEADING_COLUMNS}
        if self.is_by_shape:
            columns["shape"] = frame["shape"]
        for metric in metrics:
            columns[metric] = frame[metric]
            if extremes:
                columns |= self._extremes_of(metric)
            if metric == self.objective:
                columns |= self._summary_columns("spread")
            if metric == "duration":
                columns |= self._summary_columns(*_DURATION_SUMMARIES)
        if self.record_keys:
            columns |= self._summary_columns("repeats")
        columns |= {name: frame[name] for name in TRAILING_COLUMNS}
        columns |= self._summary_columns("objective")
        if "duration" in metrics:
            columns |= self._summary_columns("spread")
        columns |= self._summary_columns(*_BASELINE_SUMMARIES, "pareto")
        return without_categories(pd.DataFrame({name: values.reindex(frame.index) for name, values in columns.items()}))

    def _summary_columns(self, *names: str) -> dict[str, pd.Series]:
        """Return those of these summaries that the table has, under the names of their columns."""
        return {self.summary_column(name): self.summaries[name] for name in names if name in self.summaries}

    def _extremes_of(self, metric: str) -> dict[str, pd.Series]:
        """Return a metric's least and most over all calls and repeats. A word or a derived metric has neither."""
        is_measured = metric in self.repeats["metric"].cat.categories
        if not is_measured or self.frame[metric].dtype.kind != "f":
            return {}
        by_row = self.repeats[self.repeats["metric"] == metric].groupby("row")
        least, most = self.extreme_columns(metric)
        return {least: by_row["min"].min(), most: by_row["max"].max()}
