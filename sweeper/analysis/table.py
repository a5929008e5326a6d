"""The wide table: a row for each measurement and kernel, a column for each metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import without_categories
from sweeper.model import Goal
from sweeper.space.expression import Evaluated, Expression
from sweeper.text.display import describe

KINDS = ("kernel", "process", "memcpy", "memset", "api", "openacc", "nvtx")
LEADING = ("name", "device", "profiler", "arch", "status")
TRAILING = ("shape", "flags", "message")
SUMMARIES = ("spread", "repeats", "calls", "objective")  # held with a leading _, since a metric may have such a name


@dataclass
class Table:
    frame: pd.DataFrame  # columns that start with _ are for bookkeeping
    parameters: dict[str, str]  # the column of each
    units: dict[str, str]  # of each metric
    repeats: pd.DataFrame  # row, metric, repeat, count, mean, min, max: what the averages were taken over
    goal: Goal
    renamed: dict[str, str]  # the column of each captured or derived metric whose name was taken

    @cached_property
    def varying(self) -> list[str]:
        found = [name for name, column in self.parameters.items() if self.frame[column].nunique(dropna=False) > 1]
        return found or list(self.parameters)

    @property
    def problem_columns(self) -> list[str]:
        """Points compete with those that agree with them in these."""
        return ["device", "profiler", *(self.parameters[name] for name in self.goal.per)]

    @property
    def objective(self) -> str:
        """The column of the metric that the objective is made from."""
        return self.renamed.get(self.goal.objective, self.goal.objective)

    @property
    def metrics(self) -> list[str]:
        """Those worth a column. Where nothing else was timed, `duration` is the wall time already."""
        repeated = "wall_time" in self.units and self.frame["wall_time"].equals(self.frame.get("duration"))
        return [name for name in self.units if name != "wall_time" or not repeated or name == self.objective]

    def metric(self, name: str) -> str:
        if name not in self.units:
            raise SweeperError(f"There is no metric '{name}' in these results.{did_you_mean(name, self.units)}")
        return name

    def point(self, row: int, names: Sequence[str] | None = None) -> str:
        """A row's point in words; by default, by the parameters that vary."""
        cells = {name: self.frame.at[row, self.parameters[name]] for name in (self.varying if names is None else names)}
        return describe({name: np.asarray(cell).item() for name, cell in cells.items() if pd.notna(cell)})

    def evaluate(self, expression: Expression, frame: pd.DataFrame) -> Any:
        """One of the campaign's expressions, over the rows of a frame; NaN where something it needs is missing."""
        columns: dict[str, Any] = {}
        for name in expression.names:
            if name in self.goal.derive:
                values = self.evaluate(Expression.parse(self.goal.derive[name]), frame)
            else:
                column = self.parameters.get(name) or self.renamed.get(name, name)
                values = frame.get(column, pd.Series(np.nan, frame.index)).to_numpy()
            columns[name] = Evaluated(values.astype(str) if values.dtype == object else values, pd.isna(values))
        result = expression.evaluate(columns)
        values = np.broadcast_to(result.values, len(frame))
        return values if values.dtype.kind == "U" else np.where(result.undefined, np.nan, values)

    def summary_column(self, name: str) -> str:
        """A parameter or a metric of the same name comes first."""
        return f"{name}_" if name in (*self.parameters.values(), *self.units) else name

    def public(self, metrics: Sequence[str] | None = None, *, extremes: bool = False) -> pd.DataFrame:
        frame = self.frame
        shown = {name: frame[name] for name in (*self.parameters.values(), *LEADING)}
        for metric in self.metrics if metrics is None else map(self.metric, metrics):
            shown[metric] = frame[metric]
            if extremes and metric in self.repeats["metric"].cat.categories and frame[metric].dtype.kind == "f":
                by = self.repeats[self.repeats["metric"] == metric].groupby("row")
                shown |= {f"{metric}_min": by["min"].min(), f"{metric}_max": by["max"].max()}
            if metric == "duration":
                shown |= {self.summary_column(name): frame[f"_{name}"] for name in ("spread", "repeats", "calls")}
        shown |= {name: frame[name] for name in TRAILING} | {self.summary_column("objective"): frame["_objective"]}
        return without_categories(pd.DataFrame({name: column.reindex(frame.index) for name, column in shown.items()}))
