"""This module turns a trace's annotations into ranges, and finds those that are round each piece of work on the GPU."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.profilers.pytorch.events import Events, Role
from sweeper.profilers.pytorch.names import STEP
from sweeper.profilers.timeline.nvtx_ranges import NvtxRange, open_ranges_at

_NANOSECONDS_PER_MICROSECOND = 1000

_Thread = tuple[str, str]


def annotations_in(events: Events) -> pd.DataFrame:
    """Return each annotation once. Its copy on a stream counts only where the host has none of that name."""
    names_on_host = {series.name for series in events.series if series.role is Role.ANNOTATION}
    is_copy = np.array(
        [series.role is Role.GPU_ANNOTATION and series.name in names_on_host for series in events.series]
    )
    annotations = events.of(Role.ANNOTATION, Role.GPU_ANNOTATION)
    return annotations[~is_copy[annotations["series"]]]


def ranges_round(events: Events, work: pd.DataFrame, requests: pd.DataFrame) -> pd.Categorical:
    """Return the path of ranges for each row of `work`. `requests` has the API call of each, under the same index.

    Work belongs to the ranges that were open when the host asked for it, though it may run after they have closed.
    Where that finds none, as when the trace lacks the API call, it belongs to the annotations on its own stream.
    """
    paths = pd.Series(None, work.index, dtype=object)
    on_host = _ranges_by_thread(events, Role.ANNOTATION)
    if on_host and len(requests):
        forward_thread = _forward_thread(events, requests)
        paths[requests.index] = _paths_at(
            events, requests, lambda thread: _seen_from(thread, on_host, events.backward_threads, forward_thread)
        )

    on_streams = _ranges_by_thread(events, Role.GPU_ANNOTATION)
    if on_streams:
        without_range = work[paths.isna()]
        # An annotation ends with its last call, so a call's middle is within it however the times were rounded.
        middles = without_range.assign(start=without_range["start"] + without_range["duration"] / 2)
        paths[middles.index] = _paths_at(events, middles, lambda stream: on_streams.get(stream, []))
    return pd.Categorical(paths)


def _ranges_by_thread(events: Events, role: Role) -> dict[_Thread, list[NvtxRange]]:
    annotations = events.of(role)
    starts = _in_nanoseconds(annotations["start"])
    ends = starts + _in_nanoseconds(annotations["duration"])
    ranges = defaultdict(list)
    for number, start, end in zip(annotations["series"].tolist(), starts.tolist(), ends.tolist(), strict=True):
        series = events.series[number]
        ranges[series.thread].append(NvtxRange(start=start, end=end, name=series.name))
    return dict(ranges)


def _forward_thread(events: Events, requests: pd.DataFrame) -> _Thread | None:
    """Return the thread that calls `backward`, taken to be the one besides autograd's that asks for the most work."""
    counts: dict[_Thread, int] = defaultdict(int)
    for number, count in requests["series"].value_counts().items():
        thread = events.series[number].thread
        if thread not in events.backward_threads:
            counts[thread] += count
    return max(counts, key=lambda thread: counts[thread], default=None)


def _seen_from(
    thread: _Thread,
    ranges_by_thread: dict[_Thread, list[NvtxRange]],
    backward_threads: set[_Thread],
    forward_thread: _Thread | None,
) -> list[NvtxRange]:
    """Return the ranges that a thread works within: the steps of any thread, and its own.

    autograd runs a backward pass on a thread of its own while the caller waits, so the caller's ranges count there too.
    """
    seen = []
    for owner, ranges in ranges_by_thread.items():
        if owner == thread or (thread in backward_threads and owner == forward_thread):
            seen += ranges
        else:
            seen += [nvtx_range for nvtx_range in ranges if nvtx_range.name == STEP]
    return seen


def _paths_at(
    events: Events, rows: pd.DataFrame, ranges_of: Callable[[_Thread], Sequence[NvtxRange]]
) -> NDArray[np.object_]:
    """Return the path of the ranges that are open at the start of each of some events, on its thread."""
    thread_of_series, threads = pd.factorize(pd.Series([series.thread for series in events.series]))
    starts = _in_nanoseconds(rows["start"])
    paths = np.full(len(rows), None, dtype=object)
    for thread, positions in rows.groupby(thread_of_series[rows["series"]]).indices.items():
        paths[positions] = open_ranges_at(starts[positions], ranges_of(threads[thread]))
    return paths


def _in_nanoseconds(microseconds: pd.Series) -> NDArray[np.int64]:
    nanoseconds: NDArray[np.int64] = np.rint(microseconds.to_numpy() * _NANOSECONDS_PER_MICROSECOND).astype(np.int64)
    return nanoseconds
