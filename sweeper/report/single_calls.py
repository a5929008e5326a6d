"""This module gathers the page's data on single calls: a timeline, its extremes, and each kernel's distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.flags import row_flags
from sweeper.analysis.single_calls.lanes import gaps_in, lanes_of, places_of
from sweeper.analysis.single_calls.listing import calls_of
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.model import Flag, RowKind
from sweeper.profilers.timeline.bench_calls import of_median_call
from sweeper.profilers.timeline.gpu_activity import are_kernels, are_work
from sweeper.report.chosen_points import chosen_points
from sweeper.report.timeline import timeline_data
from sweeper.store.counted_rows import Current
from sweeper.text.short_names import shorten

# These keep the page small and its charts legible.
_MOST_POINTS = 12
_MOST_KERNELS = 12
_MOST_BARS = 180_000  # for all the points together
_LISTED_EXTREMES = 10
_NAME_CHARACTERS = 36


def calls_data(current: Current, table: RankedTable) -> dict[str, Any] | None:
    """Return the charts of some points' calls, each from the point's first repeat, or None if no calls are kept."""
    if not table.leads.any() or not (current.store.details / "calls").exists():
        return None
    rows = chosen_points(table, _MOST_POINTS)
    points = []
    for row in rows:
        calls = calls_of(current.store, current.live_rows, table, row, first_only=True)
        if len(calls):
            points.append(_of_point(table, row, calls, _MOST_BARS // len(rows)))
    if all(point["callCount"] < 2 for point in points):
        return None
    return {
        "points": points,
        "pointCount": int(table.leads.sum()),
        "hasChosenKernels": bool((current.run.config or {}).get("kernels")),
    }


def _of_point(table: RankedTable, row: int, calls: pd.DataFrame, most_bars: int) -> dict[str, Any]:
    short_names = shorten(calls["name"].unique(), _NAME_CHARACTERS)
    is_of_point = table.kernels.point == table.kernels.point[row]
    # Where a profiler rounds its starts, as nvprof's text does, the span is worked out but not the busy share.
    has_rounded_starts = bool(
        table.measured("gpu_span")[is_of_point].notna().any() and table.measured("gpu_busy")[is_of_point].isna().all()
    )
    has_starts = bool(calls["start"].notna().all() and are_work(calls).any())

    calls = calls.reset_index(drop=True)
    calls = calls.assign(place=places_of(calls))
    distributions = _distributions(calls, short_names)
    call_count = len(calls)
    timed = calls[are_work(calls) | _are_whole_calls(calls)]
    if has_starts:
        calls = of_median_call(calls)  # between the calls of `bench` lie its flushes
        calls = _from_first_on_gpu(calls)
        calls = calls.assign(lane=lanes_of(calls, has_exact_starts=not has_rounded_starts))
        timed = calls[are_work(calls)]
    return {
        "row": int(table.frame.index.get_loc(row)),
        "callCount": call_count,
        "rankCount": calls["rank"].nunique(),
        "isRepeated": bool(table.kernels.repeats[row] > 1),
        "isCapped": bool(row_flags.has_any(table, [Flag.CALLS_CAPPED])[is_of_point].any()),
        "hasRoundedStarts": has_rounded_starts,
        **distributions,
        "timeline": timeline_data(calls, short_names, most_bars) if has_starts else None,
        "workCount": len(timed),
        "slowest": _slowest_calls(timed, short_names, has_starts=has_starts),
        "gaps": _longest_gaps(timed, short_names) if has_starts else [],
    }


def _are_whole_calls(calls: pd.DataFrame) -> pd.Series:
    """Return which rows are calls that `bench` has timed as a whole, where no profiler saw their kernels."""
    return calls["kind"] == RowKind.PROCESS


def _from_first_on_gpu(calls: pd.DataFrame) -> pd.DataFrame:
    """Return the calls in order, each timed from its rank's first on the GPU, since ranks may have different clocks."""
    rank = calls["rank"].fillna(-1)
    origin = calls["start"].where(calls["kind"] != RowKind.NVTX).groupby(rank).transform("min")
    origin = origin.fillna(calls["start"].groupby(rank).transform("min"))  # a rank may have only ranges
    return calls.assign(start=calls["start"] - origin).sort_values("start", kind="stable")


def _distributions(calls: pd.DataFrame, short_names: Mapping[str, str]) -> dict[str, Any]:
    """Return the first duration and the quartiles of each of the longest kernels, in seconds, on the slowest rank."""
    kernels = calls[are_kernels(calls) | _are_whole_calls(calls)]
    if kernels["rank"].nunique() > 1:
        kernels = kernels[kernels["rank"] == kernels.groupby("rank")["duration"].sum().idxmax()]
    by_kernel = kernels.groupby("name", observed=True)["duration"]
    distributions = []
    for name in by_kernel.sum().nlargest(_MOST_KERNELS).index:
        durations = by_kernel.get_group(name).to_numpy()
        distributions.append(
            {
                "name": short_names[name],
                "calls": len(durations),
                "first": durations[0],
                "quantiles": np.quantile(durations, [0, 0.25, 0.5, 0.75, 1]).tolist(),
            }
        )
    return {"kernels": distributions, "kernelCount": by_kernel.ngroups}


def _slowest_calls(work: pd.DataFrame, short_names: Mapping[str, str], *, has_starts: bool) -> list[dict[str, Any]]:
    return [
        {
            "name": short_names[call.name],
            "call": int(call.call),
            "place": call.place,
            "start": call.start if has_starts else None,
            "duration": call.duration,
        }
        for call in work.nlargest(_LISTED_EXTREMES, "duration").itertuples()
    ]


def _longest_gaps(work: pd.DataFrame, short_names: Mapping[str, str]) -> list[dict[str, Any]]:
    gaps = gaps_in(work, _LISTED_EXTREMES).to_dict("records")
    return [gap | {"before": short_names[gap["before"]], "after": short_names[gap["after"]]} for gap in gaps]
