"""The wide table: a row for each measurement and kernel, a column for each metric."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import without_categories
from sweeper.model import LINE, Goal
from sweeper.space.expression import Evaluated, Expression
from sweeper.text.display import describe

KINDS = ("kernel", "process", "memcpy", "memset", "api", "openacc", "nvtx", LINE)
LEADING = ("name", "device", "profiler", "arch", "status")
TRAILING = ("shape", "flags", "message")
OF_TIME = ("spread", "repeats", "calls", "total", "share")
OF_BASELINE = ("speedup", "speedup_low", "speedup_high", "verdict")
SUMMARIES = (
    *OF_TIME,
    "objective",
    "pareto",
    *OF_BASELINE,
)  # held with a leading _, since a metric may have such a name


@dataclass
class Table:
    frame: pd.DataFrame  # columns that start with _ are for bookkeeping
    parameters: dict[str, str]  # the column of each
    units: dict[str, str]  # of each metric
    repeats: pd.DataFrame  # row, metric, repeat, count, mean, min, max: what the averages were taken over
    goal: Goal
    renamed: dict[str, str]  # the column of each captured or derived metric whose name was taken
    activities: pd.DataFrame  # measurement, kind, name, calls, total, share: all that a profiler timed
    derived: dict[str, str] = field(default_factory=dict)  # the column of each derived value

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

    def unit_of(self, objective: str) -> str:
        return self.units.get(self.renamed.get(objective, objective), "")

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

    def only(self, measurements: pd.Series) -> "Table":
        """With all the rows of these points, and no others."""
        return replace(self, frame=self.frame[self.frame["_measurement"].isin(measurements)])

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

    @property
    def dull_summaries(self) -> list[str]:
        """Those that would tell a reader nothing that another column does not."""
        frame = self.frame
        # Unless kernels are summed or repeats are trimmed, the objective is in another column already.
        plain = frame["_total"] if self.objective == "duration" else frame.get(self.objective, np.nan)
        differs = frame["_measurement"].nunique() > 1 and ((frame["_objective"] / plain - 1).abs() > 1e-6).any()
        says_more = {name: (frame[f"_{name}"] > 1).any() for name in ("calls", "repeats")}
        says_more |= {"total": says_more["calls"], "share": (frame["_share"] < 1).any(), "objective": differs}
        return [*(name for name, more in says_more.items() if not more), "speedup_low", "speedup_high"]

    def summary_column(self, name: str) -> str:
        """A parameter or a metric of the same name comes first."""
        return f"{name}_" if name in (*self.parameters.values(), *self.units) else name

    def public(self, metrics: Sequence[str] | None = None, *, extremes: bool = False) -> pd.DataFrame:
        frame = self.frame
        shown = {name: frame[name] for name in (*self.parameters.values(), *self.derived.values(), *LEADING)}
        summaries = {name: {self.summary_column(name): frame.get(f"_{name}")} for name in SUMMARIES}
        for metric in self.metrics if metrics is None else map(self.metric, metrics):
            shown[metric] = frame[metric]
            if extremes and metric in self.repeats["metric"].cat.categories and frame[metric].dtype.kind == "f":
                by = self.repeats[self.repeats["metric"] == metric].groupby("row")
                shown |= {f"{metric}_min": by["min"].min(), f"{metric}_max": by["max"].max()}
            beside = ["spread"] if metric == self.objective else []
            for name in (*beside, *(OF_TIME[1:] if metric == "duration" else ())):
                shown |= summaries[name]
        shown |= {name: frame[name] for name in TRAILING}
        for name in (
            "objective",
            "spread",
            *(OF_BASELINE if self.goal.baseline else ()),
            *(["pareto"] if self.goal.others else ()),
        ):
            if name != "spread" or "duration" in shown:
                shown |= summaries[name]
        return without_categories(pd.DataFrame({name: column.reindex(frame.index) for name, column in shown.items()}))
