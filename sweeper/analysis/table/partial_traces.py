"""Finds the launches whose trace is known to lack calls. Their totals are too low, so they are never ranked."""

import numpy as np
import pandas as pd

from sweeper.frames import Mask, holds_for
from sweeper.model import Flag, RowKind
from sweeper.profilers.timeline.first_calls import WARMUP_DURATION
from sweeper.profilers.vocabulary.metric_names import BENCH_UNITS, OF_TIMELINE
from sweeper.store.counted_rows import has_flag

METRICS_OF_TRACE = ("duration", WARMUP_DURATION, *OF_TIMELINE, *BENCH_UNITS)  # a lost call changes these

# Earlier releases stored such a launch without the flag, and with one of these texts in its message.
EARLIER_WARNING_OF_LOST_RECORDS = "Totals are incomplete"
_EARLIER_WARNINGS = (
    EARLIER_WARNING_OF_LOST_RECORDS,
    "The trace lacks some calls",
    "Some profiling data are not recorded",
    "so that call and any later ones are missing",
)


def are_partial(rows: pd.DataFrame) -> Mask:
    """Return which long rows are from a launch whose trace lacks calls."""
    has_earlier_warning = holds_for(rows["message"], lambda text: any(warning in text for warning in _EARLIER_WARNINGS))
    return has_flag(rows, Flag.PARTIAL_TRACE) | has_earlier_warning


def without_needless_times(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the long rows without the times from partial traces, at the points that have a whole one too."""
    is_partial = are_partial(rows)
    if not is_partial.any():
        return rows
    can_do_without = rows["measurement"].isin(_points_that_can_do_without(rows, is_partial))
    is_needless = is_partial & can_do_without & rows["metric"].isin(METRICS_OF_TRACE)
    return rows[~is_needless].reset_index(drop=True)


def points_resting_on_them(rows: pd.DataFrame) -> set[int]:
    """Return the points whose kernels' times cannot be had without a partial trace."""
    is_partial = are_partial(rows)
    if not is_partial.any():
        return set()
    timed_points = set(rows.loc[_is_kernel_time(rows), "measurement"])
    return timed_points - _points_that_can_do_without(rows, is_partial)


def _points_that_can_do_without(rows: pd.DataFrame, is_partial: Mask) -> set[int]:
    """Return the points whose kernels' times can be had from whole traces alone.

    Ranks are compared within each repeat, so another trace of one rank cannot stand in for its partial one.
    """
    is_kernel_time = _is_kernel_time(rows)
    with_whole_trace = set(rows.loc[is_kernel_time & ~is_partial, "measurement"])
    with_partial_rank = set(rows.loc[is_kernel_time & is_partial & rows["rank"].notna(), "measurement"])
    return with_whole_trace - with_partial_rank


def _is_kernel_time(rows: pd.DataFrame) -> Mask:
    """Return which rows have a kernel's time, by the profiler that gives their point its time."""
    is_duration = (rows["kind"] == RowKind.KERNEL) & (rows["metric"] == "duration") & rows["mean"].notna()
    return np.asarray(is_duration & rows["by_lead_profiler"])
