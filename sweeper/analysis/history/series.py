"""The series of each point and kernel, from the stores' rows, through the same table and estimator as `show`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis import objective
from sweeper.analysis.compare import is_maximised
from sweeper.analysis.history import steps
from sweeper.analysis.history.runs import in_runs, invocations, occasions, stored_rows, warm_ups
from sweeper.analysis.pivot import pivot
from sweeper.analysis.selection import select
from sweeper.analysis.statistics import THRESHOLD, Reals
from sweeper.analysis.table import Table
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import group_numbers
from sweeper.model import Goal
from sweeper.profilers.names import normalised, without_arguments
from sweeper.space.expression import Expression
from sweeper.store.folder import Store
from sweeper.store.layout import Layout


@dataclass(frozen=True)
class Total:
    """A point's kernels together, where they have changed."""

    gone: list[int]  # rows
    new: list[int]
    check: steps.Check


@dataclass
class History:
    table: Table  # a row for each run of a point and kernel
    invoked: pd.DataFrame  # by run_id, oldest first
    series: list[np.ndarray]  # the rows of each, oldest first
    values: Reals  # by row, as are the next three
    order: np.ndarray  # the place in `invoked`
    occasion: np.ndarray  # shared by the shards and machines of one sweep
    registers: Reals
    warm_ups: list[dict[str, int]]  # by run
    sound: pd.DataFrame  # the rows of all series: their run, point, device, profiler, occasion and kernel's key
    failing: list[int]  # rows of the latest run, at points that worked before
    metric: str
    in_total: bool
    maximize: bool
    threshold: float

    @cached_property
    def fits(self) -> list[steps.Fit]:
        return steps.fit([self.values[rows] for rows in self.series], self.threshold)

    @cached_property
    def checks(self) -> dict[int, steps.Check]:
        """By series, of those that the latest run measured."""
        latest = self.occasion[self.order.argmax()]
        chosen = [at for at, rows in enumerate(self.series) if self.occasion[rows[-1]] == latest]
        found = steps.check([self.values[self.series[at]] for at in chosen], self.threshold, maximize=self.maximize)
        return dict(zip(chosen, found, strict=True))

    @cached_property
    def totals(self) -> list[Total]:
        """Of the points whose kernels in the latest run are not those of the run before."""
        rows = self.sound[self.table.frame.loc[self.sound.index, "_kind"] == "kernel"]
        rows = rows.assign(place=group_numbers(rows, ["point", "device", "profiler"]))
        rows = rows[rows["place"].isin(rows.loc[rows["occasion"] == self.occasion[self.order.argmax()], "place"])]
        age = rows.groupby("place")["run"].rank("dense", ascending=False)
        lone = rows[age <= 2].drop_duplicates(["place", "key"], keep=False)
        lone = lone[lone["place"].isin(rows.loc[age == 2, "place"])]
        sums = pd.Series(self.values[rows.index], rows.index).groupby([rows["place"], rows["run"]]).sum()
        series = [sums[place].to_numpy() for place in sorted(set(lone["place"]))]
        checks = steps.check(series, self.threshold, maximize=self.maximize)
        return [
            Total(
                own.index[age[own.index] == 2].tolist(),
                own.index[age[own.index] == 1].tolist(),
                check if self.in_total else steps.Check("undecided", reason=f"{self.metric} has no total to judge"),
            )
            for (_, own), check in zip(lone.groupby("place"), checks, strict=True)
        ]

    @property
    def regressed(self) -> bool:
        checks = [*self.checks.values(), *(each.check for each in self.totals)]
        return bool(self.failing) or any(each.verdict == "worse" for each in checks)

    @property
    def unit(self) -> str:
        return self.table.units[self.metric]


def _needed(rows: pd.DataFrame, goal: Goal, metric: str) -> pd.DataFrame:
    known = [*rows["metric"].cat.categories, *goal.derived_metrics, "wall_time"]
    if (name := metric.removeprefix("captured_").removeprefix("derived_")) not in known and metric not in known:
        raise SweeperError(f"There is no metric '{metric}' in these results.{did_you_mean(metric, known)}")
    used = {name for text in goal.derive.values() for name in Expression.parse(text).names}
    wanted = rows["metric"].isin([metric, name, "duration", "registers", *used]) | (rows["status"] != "ok")
    return rows if wanted.all() else rows[wanted]


def _kernel_keys(frame: pd.DataFrame) -> np.ndarray:
    """As in `compare`: a process goes by its point, and a kernel by its name; by its arguments too if overloaded."""
    codes, names = pd.factorize(frame["name"])
    short = pd.factorize(np.array([normalised(without_arguments(name)) for name in names], dtype=object))[0][codes]
    keys = np.where(frame["_kind"] == "process", -1, short)
    overloaded = frame[["_measurement"]].assign(key=keys).duplicated(keep=False).to_numpy()
    return np.asarray(np.where(np.isin(keys, keys[overloaded]), len(names) + codes, keys))


def _series(found: pd.DataFrame) -> list[np.ndarray]:
    """Devices that took turns each have a series. One that replaced another carries its series on."""
    found["series"] = group_numbers(found, ["point", "key"])
    found["own"] = group_numbers(found, ["series", "device", "profiler"])
    if found["own"].max() > found["series"].max():
        found["own"] = group_numbers(found.sort_values("run"), ["own"])
        spans = found.groupby(["series", "own"], as_index=False)["occasion"].agg(["min", "max"]).sort_values("min")
        overlapping = spans.loc[spans["min"] <= spans.groupby("series")["max"].shift(), "series"]
        found["own"] = found["own"].where(found["series"].isin(overlapping), -1)
    ordered = found.sort_values(["series", "own", "run"])
    starts = (ordered["series"].diff() != 0) | (ordered["own"].diff() != 0)
    return list(np.split(ordered.index.to_numpy(), np.flatnonzero(starts)[1:]))


def _registers(frame: pd.DataFrame, stored: pd.DataFrame, runs: pd.DataFrame) -> Reals:
    """By the profiler, or else the most that the static pass found in any of the point's kernels."""
    static = stored[(stored["metric"] == "registers") & ~stored["pass_name"].isin(passes.names(lambda k: k.launches))]
    found = frame.get("registers", pd.Series(np.nan, frame.index))
    if len(static):
        most = static.groupby(["point_id", "revision"], observed=True)["mean"].max()
        found = found.fillna(
            pd.Series(most.reindex(pd.MultiIndex.from_frame(runs[["point_id", "revision"]])).to_numpy())
        )
    return np.asarray(found, dtype=float)


def history_of(
    directories: Sequence[str | Path],
    metric: str | None = None,
    threshold: float = THRESHOLD,
    where: Sequence[str] = (),
    kernel: str | None = None,
) -> History:
    if not (stores := list(map(Store.open, directories))):
        raise SweeperError("Name a store, or several in order.")
    layout, goal = Layout.joined({store.shown: store.layout for store in stores}), stores[-1].goal
    in_total, stored = not metric and goal.objective == "duration", stored_rows(stores, layout)
    if not (stored["status"] == "ok").any():
        raise SweeperError("No point has worked in any run. `sweeper status` says why.")
    invoked = invocations(stores, stored["run_id"].cat.categories)
    runs, rows = in_runs(_needed(stored, goal, metric or goal.objective), invoked)

    # To the table, each run of a point is a point.
    rows = rows.assign(point_id=pd.Categorical.from_codes(rows["run"], runs.index))
    table = pivot(rows, list(layout.parameters), goal, ranked=False)
    metric, frame = table.renamed.get(metric, metric) if metric else table.objective, table.frame.sort_index()
    if metric not in table.units or frame[metric].dtype.kind != "f":
        raise SweeperError(f"No launch has a number for {metric}. Choose another --metric.")
    values = objective.estimates(table, objective.by_repeat(table, metric, in_total=in_total)).value
    run = frame["point_id"].cat.codes.to_numpy()
    own = runs.iloc[run].reset_index(drop=True)
    found = frame[["device", "profiler", "status"]].assign(
        run=run, point=own["point_id"].cat.codes, key=_kernel_keys(frame)
    )
    found["occasion"] = occasions(stores, runs, invoked)[run]
    latest, occasion = found["occasion"].iloc[own["order"].argmax()], found["occasion"].to_numpy()
    of_point = found.loc[select(table, where, None, [], False, None).frame.index]
    chosen = of_point.loc[
        select(replace(table, frame=frame.loc[of_point.index]), [], kernel, [], False, None).frame.index
    ]
    sound = chosen[(chosen["status"] == "ok") & np.isfinite(values[chosen.index])].copy()
    if sound.empty:
        raise SweeperError(
            f"No point that worked has a value of {metric}{' and is chosen' if where or kernel else ''}."
        )
    last = of_point[of_point["occasion"] == latest].sort_values("run").drop_duplicates(["point", "device"], keep="last")
    failing = last[~last["status"].isin(["ok", "invalid"]) & last["point"].isin(sound["point"])]
    return History(
        table,
        invoked,
        _series(sound),
        values,
        own["order"].to_numpy(),
        occasion,
        _registers(frame, stored, own),
        warm_ups(rows, len(runs)),
        sound,
        failing.index.tolist(),
        metric,
        in_total,
        is_maximised(metric, table),
        threshold,
    )
