"""Reduces long rows to one value for each subject, metric and repeat: from one pass, one rank and all shapes."""

import math
import re

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.frames import group_numbers, holds_for, mapped
from sweeper.model import RowKind
from sweeper.profilers.timeline.first_calls import WARMUP_DURATION
from sweeper.profilers.vocabulary.metric_names import BENCH_MEDIAN, is_rate
from sweeper.store.entries import settings_in

# These columns say what a row of the table is about. `part` is 0, unless a kernel's shapes have been set apart.
SUBJECT = ["measurement", "kind", "name", "part"]
_ORIGIN_COLUMNS = ["pass_name", "repeat", "rank", "shape", "options", "by_lead_profiler"]
_VALUE_COLUMNS = ["metric", "unit", "text", "count", "mean", "min", "max"]

PRECEDENCE_OF_PASS = {name: kind.precedence for name, kind in passes.KINDS.items()}


def pool(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each metric from one pass, pooled over its shapes, and from the slowest rank.

    Besides `count`, `mean`, `min` and `max`, a duration has these columns:
    - `all_calls` and `total`, the number and the time of all its calls, those of the warm-up included;
    - `main_calls`, the number of calls of the shape that takes the most time;
    - `of_slowest_rank`, which is false for something that only faster ranks ran.
    """
    rows = rows[[*SUBJECT, *_ORIGIN_COLUMNS, *_VALUE_COLUMNS]]
    rows = rows[rows["mean"].notna() | rows["text"].notna()]
    count = rows["count"].fillna(1)
    rows = rows.assign(count=count, main_calls=count, mixed=False, of_slowest_rank=True)
    rows["cell"] = group_numbers(rows, [*SUBJECT, "metric"])  # the cell of the table that the value goes into

    some_cell_has_several_values = rows["cell"].max() + 1 < len(rows)
    if some_cell_has_several_values:
        rows = _pool_shapes(_from_the_preferred_pass(rows))
    rows = _with_totals(rows)
    if rows["rank"].notna().any():
        rows = _from_the_slowest_rank(rows)
    return rows.reset_index(drop=True)


def _from_the_preferred_pass(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's values from the pass of the highest precedence. The lead profiler wins a tie."""
    precedence = rows["pass_name"].map(PRECEDENCE_OF_PASS).astype(float)
    preference = 2 * precedence + rows["by_lead_profiler"]
    return rows[preference == preference.groupby(rows["cell"]).transform("max")]


def _pool_shapes(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row for all the shapes of a launch. A rate is weighted by time, and anything else by calls."""
    launch = group_numbers(rows, ["cell", "repeat", "rank"])
    if launch.is_unique:
        return rows
    has_several_shapes = launch.duplicated(keep=False)
    weight = rows["count"].astype(float)
    is_weighted_by_time = has_several_shapes & _are_kernel_rates(rows)
    if is_weighted_by_time.any():
        weight = weight.mask(is_weighted_by_time, _time_of_shapes(rows, is_weighted_by_time, launch))

    weighted = weight * rows["mean"]
    by_launch = rows.assign(weight=weight, weighted=weighted).groupby(launch)
    pooled_mean = by_launch["weighted"].transform("sum") / by_launch["weight"].transform("sum")
    is_main_shape = weighted == by_launch["weighted"].transform("max")
    rows = rows.assign(
        count=by_launch["count"].transform("sum"),
        main_calls=rows["count"].where(is_main_shape).groupby(launch).transform("max"),
        mean=np.where(has_several_shapes & rows["mean"].notna(), pooled_mean, rows["mean"]),
        min=by_launch["min"].transform("min"),
        max=by_launch["max"].transform("max"),
        mixed=by_launch["shape"].transform("nunique") > 1,
    )
    return rows[~launch.duplicated()]


def _are_kernel_rates(rows: pd.DataFrame) -> pd.Series:
    """Return which rows are a kernel's rate or ratio, as occupancy is, and not an amount, as bytes are."""
    quantity = group_numbers(rows, ["metric", "unit"])
    quantities = rows.loc[~quantity.duplicated(), ["metric", "unit"]].astype(object).fillna("")
    quantity_is_rate = np.array([is_rate(metric, unit) for metric, unit in quantities.itertuples(index=False)])
    return pd.Series(quantity_is_rate[quantity], rows.index) & (rows["kind"] == RowKind.KERNEL)


def _time_of_shapes(rows: pd.DataFrame, is_wanted: pd.Series, launch: pd.Series) -> pd.Series:
    """Return, for each wanted row, the time of all the calls of its kernel that have its shape.

    Where a launch has shapes that nothing timed, the threads that they started stand in for their times.
    """
    time = (rows["count"] * rows["mean"]).where(rows["metric"] == "duration")
    time = time.groupby(group_numbers(rows, [*SUBJECT, "shape"])).transform("mean")[is_wanted]
    all_shapes_are_timed = (time > 0).groupby(launch[is_wanted]).transform("all")
    threads = mapped(rows["shape"][is_wanted].astype("category"), threads_of).astype(float)
    return time.where(all_shapes_are_timed, rows["count"][is_wanted] * threads)


def threads_of(shape: str | None) -> float:
    """Return the number of threads of a shape such as "(8,1,1)x(64,1,1)", which is at least 1."""
    dimensions = re.findall("[0-9]+", shape or "")
    return max(1.0, math.prod(map(float, dimensions)))


def _with_totals(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with `all_calls` and `total`, and without those that only tell of the warm-up.

    The calls of a warm-up do their share of the work, so a total without them would favour the point with the fewest.
    """
    # A stored launch may have no rows for its warm-up. Its shapes are then not known, so no single shape gets it.
    warmup_calls = _warmup_calls_asked(rows).where(rows["part"] == 0, 0.0)
    warmup_time = warmup_calls * rows["mean"]
    warmup_main_calls = warmup_calls

    is_warmup = rows["metric"] == WARMUP_DURATION
    if is_warmup.any():
        launch = group_numbers(rows, [*SUBJECT, "repeat", "rank"])
        stored = rows[["count", "main_calls", "mean"]].where(is_warmup).groupby(launch).transform("max")
        warmup_time = (stored["count"] * stored["mean"]).fillna(warmup_time)
        warmup_main_calls = stored["main_calls"].fillna(warmup_calls)
        warmup_calls = stored["count"].fillna(warmup_calls)

    is_duration = rows["metric"] == "duration"
    rows = rows.assign(
        all_calls=(rows["count"] + warmup_calls).where(is_duration),
        main_calls=rows["main_calls"] + warmup_main_calls,
        total=(rows["count"] * rows["mean"] + warmup_time).where(is_duration),
    )
    return rows[~is_warmup] if is_warmup.any() else rows


def _warmup_calls_asked(rows: pd.DataFrame) -> pd.Series:
    """Return, for each row of a kernel, how many of its first calls were to be left out."""
    options = rows["options"].astype("category")
    if not holds_for(options, lambda text: "warmup_calls" in text).any():
        return pd.Series(0.0, rows.index)
    asked = mapped(options, lambda text: settings_in(text or "").get("warmup_calls", 0))
    return asked.astype(float).where((rows["kind"] == RowKind.KERNEL) & ~are_of_bench(rows), 0.0)


def are_of_bench(rows: pd.DataFrame) -> pd.Series:
    """Return which rows are of a point that has used `sweeper.bench`, and so tell of one call with no warm-up."""
    return rows["measurement"].isin(rows.loc[rows["metric"] == BENCH_MEDIAN, "measurement"])


def _from_the_slowest_rank(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each value from the rank whose kernels take longest, or else from the slowest that has it.

    Ranks run side by side, so a point takes as long as its slowest.
    """
    slowness = _slowness(rows)
    slowest_first = slowness.sort_values(list(slowness), ascending=False).index
    rows = rows.loc[slowest_first].drop_duplicates(["cell", "repeat"])

    rank = group_numbers(rows, ["rank"])
    launch = group_numbers(rows, ["measurement", "repeat"])
    is_kernel_time = (rows["kind"] == RowKind.KERNEL) & rows["total"].notna()
    slowest_rank = rank.where(is_kernel_time).groupby(launch).transform("first")
    return rows.assign(of_slowest_rank=(rank == slowest_rank) | slowest_rank.isna() | rows["rank"].isna())


def _slowness(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the keys by which the rows of slower ranks sort higher.

    A duration goes by its rank's kernel time in the same repeat. A counter comes from another launch, so it goes by
    that time over all the repeats. The figures of the timeline go by their rank's span.
    """
    rank_in_repeat = group_numbers(rows, ["measurement", "repeat", "rank"])
    rank_of_point = group_numbers(rows, ["measurement", "rank"])
    kernel_time = rows["total"].where(rows["kind"] == RowKind.KERNEL)
    time_in_repeat = kernel_time.groupby(rank_in_repeat).transform("sum")
    time_over_repeats = time_in_repeat.where(kernel_time.notna()).groupby(rank_of_point).transform("mean")
    rank_time = time_in_repeat.where(rows["total"].notna(), time_over_repeats).fillna(0)

    span = rows["mean"].where(rows["metric"] == "gpu_span").groupby(rank_in_repeat).transform("max")
    goes_by_span = (rows["kind"] == RowKind.PROCESS) & span.notna()
    return pd.DataFrame(
        {
            "rank_time": rank_time.mask(goes_by_span, span),
            "rank": -rows["rank"].astype(float).where(rank_time > 0),  # of equally slow ranks, the first is taken
            "row_time": rows["total"],
        }
    )
