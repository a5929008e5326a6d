"""From rows to one value for each measurement, name, metric and repeat."""

import math
import re

import numpy as np
import pandas as pd

from sweeper.frames import group_numbers, holds_for, mapped
from sweeper.passes import KINDS
from sweeper.profilers.timeline import WARMUP_DURATION
from sweeper.profilers.vocabulary import is_rate
from sweeper.store.entries import settings_in

# What a row of the table is about. `part` is the same for all, unless a kernel's shapes have been set apart.
SUBJECT = ["measurement", "kind", "name", "part"]
_CARRIED = [*SUBJECT, "metric", "unit", "pass_name", "repeat", "rank", "shape", "text", "options"]


def pool(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each metric from one pass, pooled over its shapes, and from the slowest rank.

    Besides `count`, `mean`, `min` and `max`, a duration has these columns:
    - `all_calls` and `total`, the number and the time of all its calls, those of the warm-up included;
    - `main_calls`, the number of calls of the shape that takes the most time;
    - `of_slowest_rank`, which is false for something that only faster ranks ran.
    """
    rows = rows[[*_CARRIED, "own", "count", "mean", "min", "max"]]
    rows = rows[rows["mean"].notna() | rows["text"].notna()]
    count = rows["count"].fillna(1)
    rows = rows.assign(count=count, main_calls=count, mixed=False, of_slowest_rank=True)
    rows["cell"] = group_numbers(rows, [*SUBJECT, "metric"])
    if rows["cell"].max() + 1 < len(rows):
        precedence = rows["pass_name"].map({name: kind.precedence for name, kind in KINDS.items()}).astype(float)
        precedence = 2 * precedence + rows["own"]
        rows = _pool_shapes(rows[precedence == precedence.groupby(rows["cell"]).transform("max")])
    rows = _with_totals(rows)
    if rows["rank"].notna().any():
        rows = _slowest_rank(rows)
    return rows.reset_index(drop=True)


def _pool_shapes(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row for all the shapes of a launch. A rate is weighted by time, and anything else by calls."""
    launch = group_numbers(rows, ["cell", "repeat", "rank"])
    if launch.is_unique:
        return rows
    has_several = launch.duplicated(keep=False)
    weight = rows["count"].astype(float)
    of_rates = has_several & _are_rates(rows)
    if of_rates.any():
        weight = weight.mask(of_rates, _time_of_shapes(rows, of_rates, launch))

    by_launch = rows.assign(weight=weight, weighted=weight * rows["mean"]).groupby(launch)
    pooled_mean = by_launch["weighted"].transform("sum") / by_launch["weight"].transform("sum")
    is_main_shape = weight * rows["mean"] == by_launch["weighted"].transform("max")
    return rows.assign(
        count=by_launch["count"].transform("sum"),
        main_calls=rows["count"].where(is_main_shape).groupby(launch).transform("max"),
        mean=np.where(has_several & rows["mean"].notna(), pooled_mean, rows["mean"]),
        min=by_launch["min"].transform("min"),
        max=by_launch["max"].transform("max"),
        mixed=by_launch["shape"].transform("nunique") > 1,
    )[~launch.duplicated()]


def _are_rates(rows: pd.DataFrame) -> pd.Series:
    quantity = group_numbers(rows, ["metric", "unit"])
    distinct = rows.loc[~quantity.duplicated(), ["metric", "unit"]].astype(object).fillna("")
    answers = np.array([is_rate(metric, unit) for metric, unit in distinct.itertuples(index=False)])
    return pd.Series(answers[quantity], rows.index) & (rows["kind"] == "kernel")


def _time_of_shapes(rows: pd.DataFrame, wanted: pd.Series, launch: pd.Series) -> pd.Series:
    """Return, for each wanted row, the time of all the calls of its kernel that have its shape.

    Where a launch has shapes that nothing timed, the threads that they started stand in for their times.
    """
    time = (rows["count"] * rows["mean"]).where(rows["metric"] == "duration")
    time = time.groupby(group_numbers(rows, [*SUBJECT, "shape"])).transform("mean")[wanted]
    is_timed = (time > 0).groupby(launch[wanted]).transform("all")
    threads = mapped(rows["shape"][wanted].astype("category"), _threads_of).astype(float)
    return time.where(is_timed, rows["count"][wanted] * threads)


def _threads_of(shape: str | None) -> float:
    return max(1.0, math.prod(map(float, re.findall("[0-9]+", shape or ""))))


def _with_totals(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with `all_calls` and `total`, and without those that only tell of the warm-up.

    The calls of a warm-up do their share of the work, so a total without them would favour the point with the fewest.
    """
    is_warmup = rows["metric"] == WARMUP_DURATION
    # A stored launch may have no rows for its warm-up, whose shapes are then not known.
    warmup_calls = _warmup_calls_asked(rows).where(rows["part"] == 0, 0.0)
    warmup_time = warmup_calls * rows["mean"]
    warmup_main_calls = warmup_calls
    if is_warmup.any():
        launch = group_numbers(rows, [*SUBJECT, "repeat", "rank"])
        stated = rows[["count", "main_calls", "mean"]].where(is_warmup).groupby(launch).transform("max")
        warmup_time = (stated["count"] * stated["mean"]).fillna(warmup_time)
        warmup_main_calls = stated["main_calls"].fillna(warmup_calls)
        warmup_calls = stated["count"].fillna(warmup_calls)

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
    return asked.astype(float).where(rows["kind"] == "kernel", 0.0)


def _slowest_rank(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each value from the rank whose kernels take longest, or else from the slowest that has it.

    Ranks run side by side, so a point takes as long as that one. A counter comes from the rank that is slowest over
    all the repeats, and the timeline from the rank with the longest span.
    """
    kernel_time = rows["total"].where(rows["kind"] == "kernel")
    in_launch = kernel_time.groupby(group_numbers(rows, ["measurement", "repeat", "rank"])).transform("sum")
    typical = in_launch.where(kernel_time.notna()).groupby(group_numbers(rows, ["measurement", "rank"]))
    rank_time = in_launch.where(rows["total"].notna(), typical.transform("mean")).fillna(0)

    span = rows["mean"].where(rows["metric"] == "gpu_span")
    rank_span = span.groupby(group_numbers(rows, ["measurement", "repeat", "rank"])).transform("max")
    slowness = pd.DataFrame(
        {
            "of_rank": rank_time.mask((rows["kind"] == "process") & rank_span.notna(), rank_span),
            "rank": -rows["rank"].astype(float).where(rank_time > 0),  # of equally slow ranks, the first
            "of_row": rows["total"],
        }
    )
    rows = rows.loc[slowness.sort_values(list(slowness), ascending=False).index].drop_duplicates(["cell", "repeat"])

    rank = group_numbers(rows, ["rank"])
    launch = group_numbers(rows, ["measurement", "repeat"])
    slowest = rank.where((rows["kind"] == "kernel") & rows["total"].notna()).groupby(launch).transform("first")
    return rows.assign(of_slowest_rank=(rank == slowest) | slowest.isna() | rows["rank"].isna())
