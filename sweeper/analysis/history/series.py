"""The series of each point and kernel, from the stores' rows, through the same table and estimator as `show`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper.analysis import flags, objective
from sweeper.analysis.caveats import differences_in_words
from sweeper.analysis.directions import higher_is_better, require_direction
from sweeper.analysis.history import gate, steps
from sweeper.analysis.history.measurements import invocations, measurements_in, occasions, stored_in, warm_ups
from sweeper.analysis.pivot import pivot
from sweeper.analysis.recapturing import captures_behind, recaptured
from sweeper.analysis.selection import select
from sweeper.analysis.statistics import THRESHOLD, Reals
from sweeper.analysis.table import Table
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import Mask, group_numbers
from sweeper.model import CPU, TIME_OBJECTIVES, TIME_PER_CALL, TOTAL_TIME, Goal
from sweeper.profilers.names import normalised, without_arguments
from sweeper.profilers.timeline import WARMUP_DURATION
from sweeper.space.expression import Expression
from sweeper.store.current import Current, open_current
from sweeper.store.entries import ENTRY_COLUMNS, Stored, is_launched
from sweeper.store.folder import Store
from sweeper.store.labelled import campaigns_labelled, under_label
from sweeper.store.layout import Layout
from sweeper.store.runs import RunKind

_CALLS_VARY = (
    "The number of calls differs between runs, and these are their totals. If the program loops for a fixed time, add "
    f"--metric {TIME_PER_CALL}; if it splits its work, add --metric {TOTAL_TIME}. Either can be the "
    "campaign's objective."
)


@dataclass(frozen=True)
class Total:
    """A point's kernels together, where they have changed."""

    gone: list[int]  # rows
    new: list[int]
    check: steps.Check


@dataclass
class History:
    """How one metric went from run to run, in a series for each point and kernel."""

    table: Table  # a row for each run of a point and kernel
    invoked: pd.DataFrame  # by run_id, oldest first
    series: list[np.ndarray]  # the rows of each, oldest first
    per_call: dict[int, Reals]  # by series: the time of one call, where the calls vary and `duration` is left open
    values: Reals  # by row, as are the next four
    order: np.ndarray  # the place in `invoked`
    occasion: np.ndarray  # shared by the shards and machines of one sweep
    is_latest: Mask  # it is of the latest run
    registers: Reals
    warm_ups: list[dict[str, int]]  # by run
    sound: pd.DataFrame  # the rows of all series: their run, point, device, profiler, occasion and kernel's key
    chosen: pd.DataFrame  # likewise, all the rows of the chosen points, each with whether it `has_value`
    latest: Current
    latest_alone: Callable[[], Table]  # makes the table of only the latest run's measurements
    label: str | None  # that the latest run must have
    notes: list[str]
    metric: str
    in_total: bool
    direction: bool | None  # whether higher is better, if that is known
    threshold: float

    @property
    def maximize(self) -> bool:
        """Return the metric's direction, for a verdict. Raise the question if it is not known."""
        return require_direction(self.metric, self.direction)

    @cached_property
    def failing(self) -> list[int]:
        """Return the rows of the latest run at points that worked before, and that now fail."""
        last = (
            self.chosen[self.chosen["is_latest"]].sort_values("run").drop_duplicates(["point", "device"], keep="last")
        )
        has_failed = ~last["status"].isin(["ok", "invalid"]) & last["point"].isin(self.sound["point"])
        return list(last.index[has_failed])

    @cached_property
    def unjudged(self) -> list[str]:
        """Return why the gate has not judged the whole latest run, if it has not."""
        reasons = gate.what_is_missing(self.latest, self.table, self.chosen, self.metric, self.label)
        reasons += [*self._slower_only_per_call(), *self._untimed_work()]
        return reasons or ([] if self.checks or self.failing else ["the latest run has no result to judge"])

    def _untimed_work(self) -> list[str]:
        """Return a clause if a point of the latest run seems faster only because a kernel or its time has gone."""
        latest_rows = [rows[-1] for rows in self.series if self.is_latest[rows[-1]] and self.values[rows[0]] > 0]
        is_zero = (self.values[latest_rows] <= 0) & (self.unit == "s")
        suspects = dict.fromkeys(np.array(latest_rows)[is_zero], flags.ZERO_TIME)
        shrunk = [total for total in self.totals if total.gone]
        if shrunk:  # beside its own earlier runs, any point that has lost a kernel would be flagged
            alone = self.latest_alone()
            flagged = alone.frame[flags.has_any(alone, flags.OF_UNTIMED_WORK)].set_index("point_id")["flags"].to_dict()
            points = self.sound.loc[[total.gone[0] for total in shrunk], "point"]
            for row in self.sound.index[self.sound["is_latest"] & self.sound["point"].isin(points)]:
                if self.table.frame.at[row, "point_id"] in flagged:
                    suspects[row] = flagged[self.table.frame.at[row, "point_id"]]
        return [
            f"at {self.table.point(row) or 'the only point'} part of the work was not timed ({flag})"
            for row, flag in list(suspects.items())[:1]
        ]

    def _slower_only_per_call(self) -> list[str]:
        """Return a clause if a kernel's calls have become slower and fewer, as in a loop of fixed length."""
        passed = [
            number for number in self.per_call if number in self.checks and self.checks[number].verdict != "worse"
        ]
        checks = steps.check([self.per_call[number] for number in passed], self.threshold, maximize=self.maximize)
        for number, check in zip(passed, checks, strict=True):
            if check.verdict == "worse":
                point = self.table.point(self.series[number][-1]) or "the only point"
                return [
                    f"at {point} a call takes {check.ratio:.3g}x as long, but there are fewer. Say which time counts"
                ]
        return []

    @cached_property
    def fits(self) -> list[steps.Fit]:
        return steps.fit([self.values[rows] for rows in self.series], self.threshold)

    @cached_property
    def checks(self) -> dict[int, steps.Check]:
        """By series, of those that the latest run measured."""
        chosen = [at for at, rows in enumerate(self.series) if self.is_latest[rows[-1]]]
        found = steps.check([self.values[self.series[at]] for at in chosen], self.threshold, maximize=self.maximize)
        return dict(zip(chosen, found, strict=True))

    @cached_property
    def totals(self) -> list[Total]:
        """Of the points whose kernels in the latest run are not those of the run before."""
        rows = self.sound[self.table.kernels.kind[self.sound.index] == "kernel"]
        rows = rows.assign(place=group_numbers(rows, ["point", "device", "profiler"]))
        rows = rows[rows["place"].isin(rows.loc[rows["is_latest"], "place"])]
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
        return bool(self.failing or self.unjudged) or any(each.verdict == "worse" for each in checks)

    @property
    def unit(self) -> str:
        return self.table.units[self.metric]


def _needed(rows: pd.DataFrame, goal: Goal, metric: str) -> pd.DataFrame:
    known = [*rows["metric"].cat.categories, *goal.derived_metrics, "wall_time", *TIME_OBJECTIVES]
    if (name := metric.removeprefix("captured_").removeprefix("derived_")) not in known and metric not in known:
        raise SweeperError(f"There is no metric '{metric}' in these results.{did_you_mean(metric, known)}")
    used = {name for text in goal.derive.values() for name in Expression.parse(text).names}
    wanted = rows["metric"].isin([metric, name, "duration", WARMUP_DURATION, "registers", *used]) | (
        rows["status"] != "ok"
    )
    return rows if wanted.all() else rows[wanted]


def _kernel_keys(table: Table) -> np.ndarray:
    """As in `compare`: a process goes by its point, and a kernel by its name; by its arguments too if overloaded."""
    codes, names = pd.factorize(table.frame["name"])
    short = pd.factorize(np.array([normalised(without_arguments(name)) for name in names], dtype=object))[0][codes]
    keys = np.where(table.kernels.kind == "process", -1, short)
    overloaded = table.kernels.point.to_frame().assign(key=keys).duplicated(keep=False).to_numpy()
    return np.asarray(np.where(np.isin(keys, keys[overloaded]), len(names) + codes, keys))


def _series(found: pd.DataFrame) -> list[np.ndarray]:
    """Devices that took turns each have a series. A GPU that replaced another carries its series on."""
    found["series"] = group_numbers(found, ["point", "key", "on_host", "is_wall"])
    found["own"] = group_numbers(found, ["series", "device", "profiler"])
    if found["own"].max() > found["series"].max():
        found["own"] = group_numbers(found.sort_values("run"), ["own"])
        spans = found.groupby(["series", "own"], as_index=False)["occasion"].agg(["min", "max"]).sort_values("min")
        overlapping = spans.loc[spans["min"] <= spans.groupby("series")["max"].shift(), "series"]
        found["own"] = found["own"].where(found["series"].isin(overlapping), -1)
    ordered = found.sort_values(["series", "own", "run"])
    starts = (ordered["series"].diff() != 0) | (ordered["own"].diff() != 0)
    return list(np.split(ordered.index.to_numpy(), np.flatnonzero(starts)[1:]))


def _per_call_where_calls_vary(table: Table, series: list[np.ndarray]) -> dict[int, Reals]:
    """Return the time of one call in each run, for the series whose number of calls is not always the same."""
    calls = table.kernels.all_calls.sort_index().to_numpy()
    if not (calls > 1).any():
        return {}
    times = objective.estimates(table, objective.by_repeat(table, "duration")).value
    return {number: times[rows] for number, rows in enumerate(series) if np.ptp(calls[rows]) > 0}


def _builds_of(rows: pd.DataFrame) -> pd.Series:
    """Return what a point's static rows share with its launches: the point, its key, and what its build read."""
    revisions = rows["revision"].astype(object).map(lambda revision: ".".join(revision.split(".")[:3]))
    return rows["point_id"].astype(object) + revisions


def _registers(frame: pd.DataFrame, stored: pd.DataFrame, runs: pd.DataFrame) -> Reals:
    """By the profiler, or else the most that the static pass found in any of the point's kernels."""
    static = stored[(stored["metric"] == "registers") & ~is_launched(stored)]
    found = frame.get("registers", pd.Series(np.nan, frame.index))
    if len(static):
        most = static["mean"].groupby(_builds_of(static)).max()
        found = found.fillna(pd.Series(most.reindex(_builds_of(runs)).to_numpy()))
    return np.asarray(found, dtype=float)


def _with_its_label(latest: Current, earlier_stores: Sequence[Store], whole: Stored) -> Current:
    """Return the latest run together with all the others that have its label."""
    label = latest.run.label
    if latest.run.kind is RunKind.IMPORT:
        return latest
    others = [Stored.read(store, ENTRY_COLUMNS) for store in earlier_stores if campaigns_labelled(label, store.runs)]
    return under_label(label, [*others, latest.stored], whole) or latest


def history_of(
    directories: Sequence[str | Path],
    metric: str | None = None,
    threshold: float = THRESHOLD,
    where: Sequence[str] = (),
    kernel: str | None = None,
    *,
    better: str | None = None,
    label: str | None = None,
) -> History:
    """`better` is "higher" or "lower", where the user has said which is. `label` is what the latest run must have."""
    stores = list(map(Store.open, directories))
    if not stores:
        raise SweeperError("Name a store, or several in order.")
    layout = Layout.joined({store.shown: store.layout for store in stores})
    latest = open_current(stores[-1])
    goal, metric = latest.goal.for_metric(metric)
    differences = differences_in_words(latest)
    stored = stored_in(stores, layout, latest.stored)
    if not (stored.rows["status"] == "ok").any():
        raise SweeperError("No point has worked in any run. `sweeper status` says why.")
    latest = _with_its_label(latest, stores[:-1], stored)
    invoked = invocations(stores, stored.rows["run_id"].cat.categories)
    measured = measurements_in(stored, invoked, latest)
    captures = captures_behind(metric or goal.objective, goal, [*stored.runs, latest.run])
    read = recaptured(_needed(measured.rows, goal, metric or goal.objective), captures, stores)

    # To the table, each measurement of a point is a point.
    rows = read.rows.assign(point_id=pd.Categorical.from_codes(read.rows["run"], measured.table.index.astype(str)))
    table = pivot(rows, list(layout.parameters), goal)
    table_in_order = table.with_rows(table.frame.index.sort_values())
    frame = table_in_order.frame
    in_total = not metric and table.is_total_time
    is_time_open = not metric and goal.objective == "duration"
    metric = table.renamed.get(metric, metric) if metric else table.objective
    if metric not in table.units or frame[metric].dtype.kind != "f":
        raise SweeperError(f"No launch has a number for {metric}. Choose another --metric.")
    values = objective.estimates(table, objective.by_repeat(table, metric, in_total=in_total)).value

    run = frame["point_id"].cat.codes.to_numpy()
    of_rows = measured.table.iloc[run].reset_index(drop=True)
    occasion = occasions(stores, measured.table, invoked)[run]
    is_latest = of_rows["is_latest"].to_numpy()
    if not any(part.record.run.pass_sets for part in latest.parts):  # an import, or a run whose record is lost
        order = of_rows["order"].to_numpy()
        has_label = invoked["label"].to_numpy()[order] == latest.run.label
        if has_label.any():
            order = np.where(has_label, order, -1)
        is_latest = occasion == occasion[order.argmax()]
    facts = frame[["device", "profiler", "status"]].assign(
        run=run,
        point=of_rows["point_id"].cat.codes,
        point_id=of_rows["point_id"],
        key=_kernel_keys(table_in_order),
        occasion=occasion,
        is_latest=is_latest,
        on_host=frame["device"] == CPU,
        is_wall=table_in_order.kernels.is_wall & (metric == "duration"),
        has_value=(frame["status"] == "ok") & np.isfinite(values),
    )
    of_points = select(table, where, None, [], False, None)
    sound = facts.loc[select(of_points, [], kernel, [], False, None).frame.index]
    sound = sound[sound["has_value"]].copy()
    if sound.empty:
        raise SweeperError(
            f"No point that worked has a value of {metric}{' and is chosen' if where or kernel else ''}."
        )
    series = _series(sound)
    per_call = _per_call_where_calls_vary(table, series) if is_time_open else {}
    return History(
        table=table,
        invoked=invoked,
        series=series,
        per_call=per_call,
        values=values,
        order=of_rows["order"].to_numpy(),
        occasion=occasion,
        is_latest=is_latest,
        registers=_registers(frame, stored.rows, of_rows),
        warm_ups=warm_ups(rows, len(measured.table)),
        sound=sound,
        chosen=facts.loc[of_points.frame.index],
        latest=latest,
        latest_alone=lambda: pivot(rows[rows["run"].isin(run[is_latest])], list(layout.parameters), goal),
        label=label,
        notes=[*read.notes, *differences, *([_CALLS_VARY] if per_call else [])],
        metric=metric,
        in_total=in_total,
        direction=better == "higher" if better else higher_is_better(metric, table, stored.runs),
        threshold=threshold,
    )
