"""This module turns the events of a trace into the sums and the single calls of one launch."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError
from sweeper.model import RowKind
from sweeper.passes import SUMMARY
from sweeper.profilers.parsing.cupti_schema import MEMSET_NAME
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.sums import CallSums, Times
from sweeper.profilers.pytorch.devices import Gpus
from sweeper.profilers.pytorch.events import Events, Role, Series, whole_number
from sweeper.profilers.pytorch.names import copy_name
from sweeper.profilers.pytorch.ranges import annotations_in, ranges_round
from sweeper.profilers.pytorch.trace_file import Trace
from sweeper.profilers.timeline.call_table import CallLog, Subject
from sweeper.profilers.vocabulary.kernel_names import shape_of

_MICROSECONDS_PER_SECOND = 1e6
# These functions of HIP's take a grid in threads, and a trace does not say whether that has been turned into blocks.
_TAKE_GRID_IN_THREADS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")


def launch_in(trace: Trace) -> LoggedLaunch:
    """Return the launch that a trace tells of. API calls are only summed, as those of the other tools are."""
    events = trace.events
    _refuse_several_processes(events)
    gpus = Gpus(trace.header)
    work = events.of(Role.KERNEL, Role.COPY, Role.MEMSET)
    api_calls = events.of(Role.API)
    annotations = annotations_in(events)
    requests = _requests_of(work, api_calls)
    series = _without_doubtful_grids(events.series, work, requests)
    subjects = [_subject_of(one_series, gpus) for one_series in series]

    sums = CallSums()
    for rows in (work, api_calls, annotations):
        _add_sums(sums, rows, series, subjects)
    _add_sizes(sums, work, subjects)
    _add_work(sums.calls, work, series, subjects, ranges_round(events, work, requests))
    _add_calls(sums.calls, annotations, subjects)
    return LoggedLaunch(passes={SUMMARY: sums})


def _refuse_several_processes(events: Events) -> None:
    """Refuse traces that were merged for viewing. A kernel's event does not name its process, so ranks would add up."""
    processes = {str(series.pid) for series in events.series if series.role is Role.API}
    if len(processes) > 1:
        raise SweeperError(
            f"it is merged from the traces of {len(processes)} processes, whose kernels cannot be told apart. Import "
            "the trace that each process wrote."
        )


def _requests_of(work: pd.DataFrame, api_calls: pd.DataFrame) -> pd.DataFrame:
    """Return the API call that asked for each piece of work, under that work's index. A graph's kernels share one."""
    api_calls = api_calls[api_calls["correlation"] > 0].drop_duplicates("correlation")
    positions = pd.Index(api_calls["correlation"]).get_indexer(work["correlation"])
    has_request = positions >= 0
    return api_calls.iloc[positions[has_request]].set_axis(work.index[has_request])


def _without_doubtful_grids(all_series: Sequence[Series], work: pd.DataFrame, requests: pd.DataFrame) -> list[Series]:
    """Return the series, with no grid for a kernel that was launched in a way that leaves its grid's unit open."""
    doubtful_functions = [number for number, series in enumerate(all_series) if series.name in _TAKE_GRID_IN_THREADS]
    doubtful_requests = requests[requests["series"].isin(doubtful_functions)]
    doubtful_kernels = set(work.loc[doubtful_requests.index, "series"])
    return [
        series._replace(grid=()) if number in doubtful_kernels else series for number, series in enumerate(all_series)
    ]


def _subject_of(series: Series, gpus: Gpus) -> Subject:
    """Return what a series measures. Copies and memsets get the names that they have under the other tools."""
    if series.role is Role.API:
        return Subject(RowKind.API, series.name)
    if series.role in (Role.ANNOTATION, Role.GPU_ANNOTATION):
        return Subject(RowKind.NVTX, series.name)

    gpu = gpus.numbered(_gpu_number(series))
    if series.role is Role.MEMSET:
        return Subject(RowKind.MEMSET, MEMSET_NAME, device=gpu.model, arch=gpu.arch)
    if series.role is Role.COPY:
        return Subject(RowKind.MEMCPY, copy_name(series.name), device=gpu.model, arch=gpu.arch)
    shape = shape_of(series.grid, series.block)
    return Subject(RowKind.KERNEL, series.name, shape=shape, device=gpu.model, arch=gpu.arch)


def _gpu_number(series: Series) -> int | None:
    return whole_number(series.pid if series.device is None else series.device)


def _stream_number(series: Series) -> int | None:
    stream = whole_number(series.stream)
    return whole_number(series.tid) if stream is None else stream


def _add_sums(sums: CallSums, rows: pd.DataFrame, series: Sequence[Series], subjects: Sequence[Subject]) -> None:
    """Add the times of some events, and the resources of those that are kernels."""
    times = rows.groupby("series")["duration"].agg(["count", "mean", "min", "max"])
    for number, count, mean, low, high in times.itertuples():
        microseconds = Times(count=count, mean=mean, low=low, high=high)
        sums.add_times(subjects[number], microseconds.in_seconds(1 / _MICROSECONDS_PER_SECOND), native="dur")
        if series[number].role is Role.KERNEL:
            _add_resources(sums, series[number], subjects[number], count)


def _add_resources(sums: CallSums, kernel: Series, subject: Subject, count: int) -> None:
    """Add a kernel's registers and shared memory. Kineto gives the static and the dynamic memory only as one sum.

    Its "est. achieved occupancy %" is left out: that is worked out from the grid, and no counter has measured it.
    """
    registers = whole_number(kernel.registers)
    if registers is not None:
        sums.add(subject, "registers", "", float(registers), native="registers per thread", count=count)
    shared_bytes = whole_number(kernel.shared_memory)
    if shared_bytes is not None:
        sums.add(subject, "shared_memory", "B", float(shared_bytes), native="shared memory", count=count)


def _add_sizes(sums: CallSums, work: pd.DataFrame, subjects: Sequence[Subject]) -> None:
    """Add how many bytes the copies and memsets have."""
    sizes = work.dropna(subset="bytes").groupby("series")["bytes"].agg(["count", "mean", "min", "max"])
    for number, count, mean, low, high in sizes.itertuples():
        sums.add(subjects[number], "bytes", "B", mean, count=count, extremes=(low, high))


def _add_work(
    log: CallLog, work: pd.DataFrame, series: Sequence[Series], subjects: Sequence[Subject], within: pd.Categorical
) -> None:
    """Log the kernels, copies and memsets, each with its stream, its GPU and the ranges round it."""
    streams = np.array([_stream_number(one_series) for one_series in series], dtype=float)
    gpus = np.array([_gpu_number(one_series) for one_series in series], dtype=float)
    _add_calls(log, work, subjects, within, stream=streams[work["series"]], gpu=gpus[work["series"]])


def _add_calls(
    log: CallLog,
    rows: pd.DataFrame,
    subjects: Sequence[Subject],
    within: pd.Categorical | None = None,
    **columns: np.ndarray,
) -> None:
    if rows.empty:
        return
    subject_of_call, series_numbers = pd.factorize(rows["series"])
    log.add_many(
        [subjects[number] for number in series_numbers],
        subject_of_call,
        within,
        start=(rows["start"].round(3) / _MICROSECONDS_PER_SECOND).to_numpy(),  # a trace has whole nanoseconds
        duration=(rows["duration"] / _MICROSECONDS_PER_SECOND).to_numpy(),
        **columns,
    )
