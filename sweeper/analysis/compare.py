"""Two sets of results, point by point and kernel by kernel: is the change real?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis import flags, objective
from sweeper.analysis.caveats import caveats_of
from sweeper.analysis.directions import higher_is_better, require_direction
from sweeper.analysis.recapturing import captures_behind, recaptured
from sweeper.analysis.statistics import Estimate, verdicts
from sweeper.analysis.table import RankedTable, Table
from sweeper.analysis.versions import Version, differences
from sweeper.errors import SweeperError, counted, did_you_mean
from sweeper.frames import Mask, without_categories
from sweeper.model import TIME_PER_CALL, TOTAL_TIME, as_text, point_id
from sweeper.profilers.names import normalised, without_arguments
from sweeper.text.display import listed

_LISTED = 20


@dataclass(frozen=True)
class Comparison:
    """What `compare` found, ready to be shown."""

    frame: pd.DataFrame
    metric: str
    unit: str
    summary: list[str]
    warnings: list[str]
    regressed: bool
    failures: list[tuple[str, str]]  # points that worked in A, each with why it fails in B


@dataclass(frozen=True)
class _Side:
    """A version, with its table."""

    label: str
    table: RankedTable
    fixed: Sequence[str]


def _free(version: _Side) -> dict[str, str]:
    """The parameters that points are matched by, each with its column."""
    return {name: column for name, column in version.table.parameters.items() if name not in version.fixed}


def _point_keys(version: _Side) -> pd.Series:
    frame, free = version.table.frame, _free(version)
    if not version.fixed:
        return frame["point_id"].astype(object)
    rows = frame[list(free.values())].to_numpy(dtype=object)
    return pd.Series([point_id(dict(zip(free, row, strict=True))) for row in rows], frame.index, dtype=object)


def _keyed(version: _Side, metric: str, *, by_point: bool) -> pd.DataFrame:
    frame = version.table.frame
    if not (frame["status"] == "ok").any():
        raise SweeperError(f"{version.label} has no point that worked. `sweeper status` says why.")
    if metric not in version.table.units:
        raise SweeperError(f"{version.label} has no metric '{metric}'.{did_you_mean(metric, version.table.units)}")
    if frame[metric].dtype.kind != "f":
        raise SweeperError(f"'{metric}' is a word, not a number. Choose another --metric.")
    frame = frame[(frame["status"] == "ok") & frame[metric].notna() & (version.table.leads | (not by_point))]
    keys = without_categories(frame[["name", "device", "profiler"]])
    keys = keys.assign(row=frame.index, point_id=_point_keys(version)[frame.index].to_numpy())
    # A process matches whatever its program is called, and a kernel whatever its arguments, unless it is overloaded.
    names = [normalised(without_arguments(name)) for name in keys["name"]]
    keys["key"] = np.where((version.table.kernels.kind[frame.index] == "process") | by_point, "", names)
    overloaded = keys.duplicated(["point_id", "device", "profiler", "key"], keep=False)
    keys.loc[overloaded, "key"] = keys.loc[overloaded, "name"].map(normalised)
    return keys.fillna({"device": "", "profiler": ""})


def _read_alike(a: Version, b: Version, metric: str | None) -> tuple[Version, list[str]]:
    """Return A with its output read by B's captures, and what there is to say of that.

    Another store may be of a program that prints in another way. It keeps its own captures unless B's can read it.
    """
    of_a, of_b = (captures_behind(metric or b.goal.objective, b.goal, [side.current.run]) for side in (a, b))
    read = recaptured(a.rows, of_b, [a.current.store])
    if a.current.store.path == b.current.store.path or not read.unread:
        return replace(a, rows=read.rows), list(read.notes)
    differing = [name for name in of_b if name in of_a and of_a[name] != of_b[name]]
    return a, [f"capture.{name} differs between A and B." for name in differing]


def compare(
    first: Version, second: Version, metric: str | None, threshold: float, better: str | None = None
) -> Comparison:
    """`better` is "higher" or "lower", where the user has said which is."""
    goal, metric = second.goal.for_metric(metric)
    second = replace(second, goal=goal)
    first, warnings = _read_alike(first, second, metric)
    warnings += differences(first, second)
    for version in (first, second):
        warnings += [f"{version.label}: {caveat}" for caveat in caveats_of(version.whole)]
    a, b = (_Side(version.label, version.table(), version.fixed) for version in (first, second))
    if _free(a).keys() != _free(b).keys():
        names = [", ".join(_free(version)) or "none" for version in (a, b)]
        raise SweeperError(
            f"The parameters of {a.label} ({names[0]}) and of {b.label} ({names[1]}) differ, so no points match."
        )
    for side in (a, b):
        warnings += [f"{side.label}: {advice}" for advice in flags.advice(side.table, flags.OF_UNTIMED_WORK)]
    in_total = not metric and b.table.is_total_time  # as the objective, more calls are worse too
    is_time_open = not metric and goal.objective == "duration"
    by_point = bool(a.fixed or b.fixed) and not metric  # variants seldom have the same kernels
    metric = metric or b.table.objective
    left, right = (_keyed(version, metric, by_point=by_point) for version in (a, b))
    several = [name for name in ("device", "profiler") if max(left[name].nunique(), right[name].nunique()) > 1]
    pairs = right.merge(left, on=["point_id", "key", *several], suffixes=("", "_a"))
    failing = _failing(a, b, left["point_id"])
    if pairs.empty and failing.empty:
        why = _what_differs(a, b, left, right)
        raise SweeperError(
            f"{a.label} and {b.label} have no point and kernel in common with a value of {metric}. {why}"
        )

    def estimates(table: Table, rows: pd.Series, *, in_total: bool) -> Estimate:
        if not by_point:
            values = objective.by_repeat(table, metric, in_total=in_total)
        elif metric == "duration":
            meaning = TOTAL_TIME if in_total else TIME_PER_CALL
            values = objective.of_points(replace(table, goal=table.goal.with_time_as(meaning)))
        else:
            values = objective.of_points(table)
        return objective.estimates(table, values)[rows.to_numpy()]

    before = estimates(a.table, pairs["row_a"], in_total=in_total)
    after = estimates(b.table, pairs["row"], in_total=in_total)
    change = after.log() - before.log()
    runs = [*first.current.stored.runs, *second.current.stored.runs]
    maximize = better == "higher" if better else require_direction(metric, higher_is_better(metric, b.table, runs))
    verdict, margin = verdicts(change, threshold, maximize=maximize)
    regressed = bool((verdict == "worse").any()) or not failing.empty
    question = []
    is_disputed = np.zeros(len(pairs), dtype=bool)
    if is_time_open:
        call_before = estimates(a.table, pairs["row_a"], in_total=False)
        call_change = estimates(b.table, pairs["row"], in_total=False).log() - call_before.log()
        is_disputed = _is_disputed(change, call_change, threshold)
        if is_disputed.any():
            call_verdict, _ = verdicts(call_change, threshold, maximize=maximize)
            regressed |= bool((call_verdict[is_disputed] == "worse").any())
            verdict = np.where(is_disputed, "undecided", verdict)
            question = [_which_time(change[is_disputed], call_change[is_disputed])]
    both_zero = (before.value == 0) & (after.value == 0)

    frame = without_categories(b.table.frame.loc[pairs["row"], [*b.table.parameters.values(), "name", *several]])
    frame = frame.rename(columns={name: f"param_{name}" for name in ("ratio", "verdict")}).assign(
        **{f"{metric}_a": before.value, f"{metric}_b": after.value},
        ratio=np.where(both_zero, 1.0, np.exp(change.value)),
        ratio_low=np.exp(change.value - margin),
        ratio_high=np.exp(change.value + margin),
        verdict=np.where(both_zero, "same", verdict),
    )
    summary = [_counts(frame, f"total {metric}" if in_total else metric, threshold, maximize=maximize), *question]
    summary += _how_to_decide(frame[~is_disputed], change.variance[~is_disputed])
    for side, keys, column in ((a, left, "row_a"), (b, right, "row")):
        summary += _unmatched(side, keys[~keys["row"].isin(pairs[column])])
    for row in failing.drop_duplicates("point_id").index[:_LISTED]:
        summary.append(
            f"Now {failing.at[row, 'status']} in {b.label}: {b.table.point(row)}: {failing.at[row, 'message']}"
        )
    failures = [(b.table.point(row), str(why)) for row, why in failing.drop_duplicates("point_id")["message"].items()]
    return Comparison(frame, metric, b.table.units.get(metric, ""), summary, warnings, regressed, failures)


def _what_differs(a: _Side, b: _Side, left: pd.DataFrame, right: pd.DataFrame) -> str:
    if left.empty or right.empty:
        return f"{a.label if left.empty else b.label} has none that counts."
    first, second = a.table.frame.loc[left["row"]], b.table.frame.loc[right["row"]]
    columns = {name: (first[column], second[_free(b)[name]]) for name, column in _free(a).items()}
    if left["point_id"].isin(right["point_id"]).any():
        columns = {"the kernel": (left["name"], right["name"])} | {
            k: (left[k], right[k]) for k in ("device", "profiler")
        }
    apart = [
        f"{name} is {listed(list(map(as_text, x.unique().tolist())), 4)} in A, and "
        f"{listed(list(map(as_text, y.unique().tolist())), 4)} in B"
        for name, (x, y) in columns.items()
        if not set(x) & set(y)
    ]
    if not apart:
        return "They have the same values, but in other combinations."
    hint = " To compare across a parameter, write DIR@name=value for each side." if columns.keys() & _free(a) else ""
    return f"They differ in this: {'. And '.join(apart)}.{hint}"


def _failing(a: _Side, b: _Side, worked: pd.Series) -> pd.DataFrame:
    """Return B's rows at the points that worked in A, and that now fail or leave part of their work untimed."""
    frame = b.table.frame
    points = _point_keys(b)
    untimed_before = _point_keys(a)[flags.has_any(a.table, flags.OF_UNTIMED_WORK)]
    has_failed = frame["status"] != "ok"
    is_untimed = flags.has_any(b.table, flags.NOT_RANKED) & ~points.isin(untimed_before) & ~has_failed
    reason = "part of its work was not timed (" + frame["flags"].astype(str) + ")"
    described = frame.assign(
        status=frame["status"].mask(is_untimed, "incomplete"), message=frame["message"].mask(is_untimed, reason)
    )
    return described[(has_failed | is_untimed) & points.isin(worked)]


def _is_disputed(of_total: Estimate, of_call: Estimate, threshold: float) -> Mask:
    """Return where the number of calls has changed, and the time of one tells another story than their total."""
    limit = np.log1p(threshold)
    total_direction = np.sign(of_total.value) * (np.abs(of_total.value) > limit)
    calls_have_changed = np.abs(of_total.value - of_call.value) > limit
    call_has_changed = np.abs(of_call.value) > limit
    return np.asarray(calls_have_changed & call_has_changed & (np.sign(of_call.value) != total_direction))


def _which_time(of_total: Estimate, of_call: Estimate) -> str:
    return (
        f"Which time counts? In {counted(len(of_total.value), 'row')} the number of calls has changed: in the first, "
        f"B / A is {np.exp(of_total.value[0]):.3g} by total time and {np.exp(of_call.value[0]):.3g} by time per call. "
        f"If the program loops for a fixed time, add --metric {TIME_PER_CALL}; if it splits its work, add --metric "
        f"{TOTAL_TIME}."
    )


def _counts(frame: pd.DataFrame, metric: str, threshold: float, *, maximize: bool) -> str:
    counts = ", ".join(
        f"{(frame['verdict'] == name).sum():,} {name}" for name in ("better", "worse", "same", "undecided")
    )
    return (
        f"{counts}. The geometric mean of B / A is {np.exp(np.log(frame['ratio']).mean()):.4g} "
        f"({metric}, {'higher' if maximize else 'lower'} is better, threshold {threshold * 100:g}%)."
    )


def _how_to_decide(frame: pd.DataFrame, variance: Any) -> list[str]:
    lines = []
    undecided = frame["verdict"] == "undecided"
    if (undecided & frame["ratio"].isna()).any():
        lines.append("A value of 0 or less has no ratio, and stays undecided.")
    if (undecided & np.isnan(variance) & frame["ratio"].notna()).any():
        lines.append("One repeat cannot tell a change from noise. Run both with repeats=10 or repeats=auto.")
    elif undecided.any():
        lines.append("To settle the undecided, run both again with more repeats, or raise --threshold.")
    return lines


def _unmatched(version: _Side, keys: pd.DataFrame) -> list[str]:
    first = keys[: _LISTED + 1].itertuples()
    named = [f"{version.table.point(each.row)} {without_arguments(each.name)[:60]}".strip() for each in first]
    return [f"Only in {version.label} ({counted(len(keys), 'row')}): {listed(named, _LISTED)}"] if named else []
