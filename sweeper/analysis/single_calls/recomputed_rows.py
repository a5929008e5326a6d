"""Works out new long rows from the stored calls, for the --warmup, --percentiles and --by-range of `show`."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper.analysis.single_calls.kept_calls import HOW_TO_GET_CALLS, read_calls
from sweeper.errors import SweeperError, counted
from sweeper.frames import mapped
from sweeper.model import Flag, RowKind
from sweeper.profilers.timeline import first_calls
from sweeper.profilers.timeline.bench_calls import of_median_call
from sweeper.profilers.timeline.call_table import WITHIN
from sweeper.profilers.timeline.first_calls import WARMUP_DURATION
from sweeper.specs.passes import as_options
from sweeper.store.counted_rows import Current, without_flag
from sweeper.store.entries import settings_in

log = logging.getLogger("sweeper")

_NO_RANGE = "(no range)"  # the name of the kernels that were called outside every NVTX range


def is_percentile(metric: str) -> bool:
    """Return whether a metric is a percentile of the durations of single calls, such as duration_p99."""
    return bool(re.fullmatch(r"duration_(median|p[0-9_]+)", metric))


def _name_of_percentile(percent: float) -> str:
    if percent == 50:
        return "duration_median"
    return f"duration_p{percent:g}".replace(".", "_")


def rows_from_calls(
    current: Current,
    warmup: int | None,
    percentiles: Sequence[float],
    range_depth: int | None,
    *,
    by_shape: bool = False,
) -> pd.DataFrame:
    """Return the long rows, changed as far as the single calls allow.

    `warmup` is how many first calls of each kernel to leave out, if not as many as the campaign did. `percentiles` are
    added as metrics. With a `range_depth`, kernels are grouped by their NVTX ranges, nested to that depth.
    """
    rows = current.rows
    all_calls = read_calls(current.store, rows)
    if all_calls.empty:
        raise SweeperError(f"{current.store.shown} has no single calls. {HOW_TO_GET_CALLS}")
    launches = rows[rows["launch_id"].isin(all_calls["launch_id"].unique())].drop_duplicates("launch_id")
    _warn_of_missing_calls(rows, launches)

    warmup_count = current.goal.warmup_calls if warmup is None else warmup
    calls = first_calls.after_warmup(all_calls, warmup_count)
    kernel_calls = calls[calls["kind"] == RowKind.KERNEL]
    by_range = range_depth is not None
    has_whole_calls = (calls["kind"] == RowKind.PROCESS).any()  # of `bench`, which have percentiles too
    if kernel_calls.empty and (warmup is not None or by_range or not has_whole_calls):
        raise SweeperError(f"--warmup: no kernel has more than {counted(warmup_count, 'call')}.")

    new_values = []
    if warmup is not None or by_range:
        warmup_calls = first_calls.warmup_calls(all_calls, warmup_count, ["launch_id"])
        if range_depth is not None:
            kernel_calls, warmup_calls = _named_by_range(kernel_calls, warmup_calls, range_depth)
            calls = kernel_calls
        new_values.append(_kernel_times(of_median_call(kernel_calls), "duration"))
        new_values.append(_kernel_times(warmup_calls, WARMUP_DURATION))
        rows = rows[~_are_replaced(rows, launches, kernel_calls, by_range=by_range)]
        launches = launches.assign(options=[_with_warmup(options, warmup_count) for options in launches["options"]])
    new_values += _percentiles(calls, percentiles, by_shape=by_shape)

    joined = pd.concat([rows, _as_long_rows(pd.concat(new_values), launches)], ignore_index=True)
    if warmup:  # the slow first calls that the flag warns of have been left out
        flags = joined["flags"].astype("category")
        joined["flags"] = mapped(flags, lambda text: without_flag(text, Flag.SLOW_FIRST_CALLS))
    text_columns = [column for column in rows if rows[column].dtype == "category"]
    return joined.astype(dict.fromkeys(text_columns, object)).astype(dict.fromkeys(text_columns, "category"))


def _warn_of_missing_calls(rows: pd.DataFrame, launches: pd.DataFrame) -> None:
    """Log which launches have only some of their calls kept, and which points have none. `launches` have some."""
    capped_count = launches["flags"].astype(object).str.contains(Flag.CALLS_CAPPED, na=False).sum()
    if capped_count:
        capped = counted(capped_count, "launch", "launches")
        log.warning(f"Of {capped}, only the first calls are kept, so these figures cover only those.")

    is_kernel_time = (rows["kind"] == RowKind.KERNEL) & (rows["metric"] == "duration")
    has_calls = rows["point_id"].isin(launches["point_id"])
    point_count = rows.loc[is_kernel_time & ~has_calls, "point_id"].nunique()
    if point_count:
        log.warning(f"No single calls are kept of {counted(point_count, 'point')}, whose rows are as they were stored.")


def _named_by_range(
    kernel_calls: pd.DataFrame, warmup_calls: pd.DataFrame, depth: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the counted calls and the warm-up's, each named after its range. Kernels with only a warm-up are gone."""
    warmup_calls = warmup_calls[warmup_calls["name"].isin(kernel_calls["name"].unique())]
    names = _range_names(pd.concat([kernel_calls, warmup_calls]), depth)
    return (
        kernel_calls.assign(name=names[kernel_calls.index], shape=None),
        warmup_calls.assign(name=names[warmup_calls.index], shape=None),
    )


def _range_names(calls: pd.DataFrame, depth: int) -> pd.Series:
    """Return the outermost `depth` ranges of each call as one name. A depth of 0 asks for the least that is useful."""
    ranges = calls["range"].cat.remove_unused_categories()
    paths = [path.split(WITHIN) for path in ranges.cat.categories]
    if not paths:
        raise SweeperError(
            "--by-range: no kernel was launched within an NVTX range. nsys and cupti record them, and ncu with --nvtx."
        )
    if depth == 0:
        depth = _least_telling_depth(paths)
    names = [WITHIN.join(path[:depth]) for path in paths]
    name_of_code = pd.Categorical(np.array([*names, _NO_RANGE], dtype=object))  # a null's code, -1, picks the last
    return pd.Series(name_of_code.take(ranges.cat.codes), calls.index)


def _least_telling_depth(paths: list[list[str]]) -> int:
    """Return the least depth at which some of these nested ranges differ, or else the greatest that any has."""
    greatest_depth = max(map(len, paths))
    for depth in range(1, greatest_depth):
        if len({tuple(path[:depth]) for path in paths}) > 1:
            return depth
    return greatest_depth


def _kernel_times(calls: pd.DataFrame, metric: str) -> pd.DataFrame:
    times = first_calls.kernel_times(calls, ["launch_id", "rank", "name", "shape"])
    return times.assign(kind=RowKind.KERNEL.value, metric=metric)


def _are_replaced(
    rows: pd.DataFrame, launches: pd.DataFrame, kernel_calls: pd.DataFrame, *, by_range: bool
) -> pd.Series:
    """Return which stored rows give way to the times that are worked out from the calls of these launches.

    Those are the kernels' times, and everything about a kernel that has no call left. By range, no kernel stays.
    """
    is_kernel_with_calls = (rows["kind"] == RowKind.KERNEL) & rows["point_id"].isin(launches["point_id"])
    if by_range:
        return is_kernel_with_calls
    stored_names = rows.loc[rows["launch_id"].isin(launches["launch_id"]), "name"]
    has_no_call_left = rows["name"].isin(stored_names) & ~rows["name"].isin(kernel_calls["name"].unique())
    return is_kernel_with_calls & (rows["metric"].isin(["duration", WARMUP_DURATION]) | has_no_call_left)


def _with_warmup(options: str, warmup_count: int) -> str:
    return as_options({**settings_in(options), "warmup_calls": warmup_count})


def _percentiles(calls: pd.DataFrame, percents: Sequence[float], *, by_shape: bool) -> list[pd.DataFrame]:
    """Return a frame for each percentile, with its value for each kernel or other activity of each launch."""
    keys = ["launch_id", "rank", "kind", "name"]
    if by_shape:
        keys.append("shape")
    durations = calls.groupby(keys, observed=True, dropna=False)["duration"]
    frames = []
    for percent in percents:
        values = durations.quantile(percent / 100).rename("mean").reset_index()
        frames.append(values.assign(metric=_name_of_percentile(percent), count=1))
    return frames


def _as_long_rows(times: pd.DataFrame, launches: pd.DataFrame) -> pd.DataFrame:
    """Return some times with the columns that all the rows of their launch share, such as its point and device."""
    times = times.astype({"launch_id": object}).assign(unit="s")
    sample_columns = [*times.columns.drop("launch_id"), "shape", "min", "max", "text"]
    shared = launches.drop(columns=sample_columns, errors="ignore")
    return times.merge(shared.astype({"launch_id": object}), on="launch_id")
