"""Two sets of results, point by point and kernel by kernel: is the change real?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis import objective
from sweeper.analysis.statistics import verdicts
from sweeper.analysis.table import Table
from sweeper.analysis.versions import Version, differences
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.frames import without_categories
from sweeper.profilers.names import normalised, without_arguments
from sweeper.text.display import listed

_LISTED = 20


@dataclass(frozen=True)
class Comparison:
    frame: pd.DataFrame
    metric: str
    unit: str
    summary: list[str]
    warnings: list[str]
    regressed: bool


def _keyed(version: Version, metric: str) -> pd.DataFrame:
    frame = version.table.frame
    if not (frame["status"] == "ok").any():
        raise SweeperError(f"{version.label} has no point that worked. `sweeper status` says why.")
    if metric not in version.table.units:
        raise SweeperError(f"{version.label} has no metric '{metric}'.{did_you_mean(metric, version.table.units)}")
    if frame[metric].dtype.kind != "f":
        raise SweeperError(f"'{metric}' is a word, not a number. Choose another --metric.")
    frame = frame[(frame["status"] == "ok") & frame[metric].notna()]
    keys = without_categories(frame[["point_id", "name", "device", "profiler"]]).assign(row=frame.index)
    # A process matches whatever its program is called, and a kernel whatever its arguments, unless it is overloaded.
    keys["key"] = np.where(
        frame["_kind"] == "process", "", [normalised(without_arguments(name)) for name in keys["name"]]
    )
    overloaded = keys.duplicated(["point_id", "device", "profiler", "key"], keep=False)
    keys.loc[overloaded, "key"] = keys.loc[overloaded, "name"].map(normalised)
    return keys.fillna({"device": "", "profiler": ""})


def compare(a: Version, b: Version, metric: str | None, threshold: float) -> Comparison:
    if a.table.parameters.keys() != b.table.parameters.keys():
        names = [", ".join(version.table.parameters) or "none" for version in (a, b)]
        raise SweeperError(
            f"The parameters of {a.label} ({names[0]}) and of {b.label} ({names[1]}) differ, so no points match."
        )
    goal = b.table.goal
    in_total = not metric and goal.objective == "duration"  # as the objective, more calls are worse too
    metric = metric or b.table.objective
    left, right = _keyed(a, metric), _keyed(b, metric)
    several = [name for name in ("device", "profiler") if max(left[name].nunique(), right[name].nunique()) > 1]
    pairs = right.merge(left, on=["point_id", "key", *several], suffixes=("", "_a"))
    failing = b.table.frame[(b.table.frame["status"] != "ok") & b.table.frame["point_id"].isin(left["point_id"])]
    if pairs.empty and failing.empty:
        raise SweeperError(f"{a.label} and {b.label} have no point and kernel in common with a value of {metric}.")
    before, after = (
        objective.estimates(table, objective.by_repeat(table, metric, in_total=in_total))[pairs[column].to_numpy()]
        for table, column in ((a.table, "row_a"), (b.table, "row"))
    )
    change = after.log() - before.log()
    maximize = goal.maximize if metric == b.table.objective else _more_is_better(metric, b.table)
    verdict, margin = verdicts(change, threshold, maximize=maximize)
    both_zero = (before.value == 0) & (after.value == 0)

    frame = without_categories(b.table.frame.loc[pairs["row"], [*b.table.parameters.values(), "name", *several]])
    frame = frame.rename(columns={name: f"param_{name}" for name in ("ratio", "verdict")}).assign(
        **{f"{metric}_a": before.value, f"{metric}_b": after.value},
        ratio=np.where(both_zero, 1.0, np.exp(change.value)),
        ratio_low=np.exp(change.value - margin),
        ratio_high=np.exp(change.value + margin),
        verdict=np.where(both_zero, "same", verdict),
    )
    summary = _summary(frame, change.variance, f"total {metric}" if in_total else metric, threshold, maximize=maximize)
    for version, keys, column in ((a, left, "row_a"), (b, right, "row")):
        summary += _unmatched(version, keys[~keys["row"].isin(pairs[column])])
    for row in failing.drop_duplicates("point_id").index[:_LISTED]:
        summary.append(
            f"Now {failing.at[row, 'status']} in {b.label}: {b.table.point(row)}: {failing.at[row, 'message']}"
        )
    regressed = bool((verdict == "worse").any()) or not failing.empty
    return Comparison(frame, metric, b.table.units.get(metric, ""), summary, differences(a, b), regressed)


def _more_is_better(metric: str, table: Table) -> bool:
    rate = metric in table.goal.derived_metrics and any(
        f"/{time}" in table.goal.derive[metric].replace(" ", "").replace("(", "") for time in ("duration", "wall_time")
    )
    return rate or metric == "ipc" or (table.units[metric] in ("ratio", "%", "B/s") and "stall" not in metric)


def _summary(frame: pd.DataFrame, variance: Any, metric: str, threshold: float, *, maximize: bool) -> list[str]:
    counts = ", ".join(
        f"{(frame['verdict'] == name).sum():,} {name}" for name in ("better", "worse", "same", "undecided")
    )
    lines = [
        f"{counts}. The geometric mean of B / A is {np.exp(np.log(frame['ratio']).mean()):.4g} "
        f"({metric}, {'higher' if maximize else 'lower'} is better, threshold {threshold * 100:g}%)."
    ]
    undecided = frame["verdict"] == "undecided"
    if (undecided & frame["ratio"].isna()).any():
        lines.append("A value of 0 or less has no ratio, and stays undecided.")
    if (undecided & np.isnan(variance) & frame["ratio"].notna()).any():
        lines.append("One repeat cannot tell a change from noise. Run both with repeats=10 or repeats=auto.")
    elif undecided.any():
        lines.append("To settle the undecided, run both again with more repeats, or raise --threshold.")
    return lines


def _unmatched(version: Version, keys: pd.DataFrame) -> list[str]:
    first = keys[: _LISTED + 1].itertuples()
    named = [f"{version.table.point(each.row)} {without_arguments(each.name)[:60]}".strip() for each in first]
    return [f"Only in {version.label} ({counted(len(keys), 'row')}): {listed(named, _LISTED)}"] if named else []
