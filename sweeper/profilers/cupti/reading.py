"""This module turns the library's trace into profiles. A trace that lacks anything gives only the reason."""

import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from sweeper.model import Profile, RowKind
from sweeper.passes import SUMMARY
from sweeper.profilers.cupti import diagnostics
from sweeper.profilers.cupti.tables import NAME_COLUMN, NAMES_TABLE, TraceTables
from sweeper.profilers.cupti.trace import CallKind, Trace, read_trace
from sweeper.profilers.parsing.cupti_calls import KernelTables, add_calls
from sweeper.profilers.parsing.cupti_processes import only_processes, ranks_in
from sweeper.profilers.parsing.cupti_schema import KERNEL_TABLE, NANOSECONDS_PER_SECOND, Device, process_of
from sweeper.profilers.parsing.cupti_sums import NATIVE_DURATION, add_copies, add_kernels
from sweeper.profilers.parsing.database import Database
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.sums import CallSums, Times
from sweeper.profilers.reading import LogReader
from sweeper.profilers.request import Request
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.timeline.nvtx_ranges import NvtxRange
from sweeper.profilers.timeline.point_ranges import split_by_point
from sweeper.text.numbers import Numbers

TRACE_SUFFIX = ".cupti"  # of the folder that has the files of each process

_KERNEL_NAME_SQL = f"(select value from {NAMES_TABLE} where id = {NAME_COLUMN})"


class CuptiReader(LogReader):
    """This reads the traces of sweeper's own library."""

    name = "cupti"
    may_miss_kernels = True

    def parse(self, text: str, numbers: Numbers) -> list[LoggedLaunch]:
        """Return no launch, since the library prints nothing."""
        return []

    def read_launch_file(self, path: Path, request: Request) -> list[Profile]:
        if path.suffix != TRACE_SUFFIX:
            return []
        trace = read_trace(path)
        loss = diagnostics.why_partial(trace)
        if loss:
            return [Profile(profiler=self.name, kind=SUMMARY, samples=(), diagnosis=loss)]
        if request.only_in_range:
            trace = trace.within_profiler_ranges()

        profiles = self.profiles(_launches_in(trace, as_one_process=request.has_parts))
        if not any(len(process.calls_of(CallKind.KERNEL)) for process in trace.processes):
            profile = profiles[0] if profiles else Profile(profiler=self.name, kind=SUMMARY, samples=())
            profiles = [replace(profile, diagnosis=diagnostics.why_empty(trace))]
        if not request.has_parts:
            return profiles
        return [part for profile in profiles for part in split_by_point(profile)]

    def tidy(self, path: Path, *, keep_reports: bool) -> None:
        """Remove the trace. Its calls are stored, and no other tool opens it."""
        if path.suffix == TRACE_SUFFIX:
            shutil.rmtree(path, ignore_errors=True)


def _launches_in(trace: Trace, *, as_one_process: bool) -> list[LoggedLaunch]:
    """Return one launch, or one for each rank where processes ran side by side."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.execute("begin")
        ranges = TraceTables(connection, trace, as_one_process=as_one_process).ranges
        database = Database(connection)
        ranks = ranks_in(database) if len(trace.processes) > 1 else []
        if len(ranks) < 2:
            return [_read_launch(database, trace, ranges)]

        launches = []
        for number, global_pids in enumerate(ranks):
            ranges_of_rank = [nvtx_range for nvtx_range in ranges if process_of(nvtx_range.owner) in global_pids]
            with only_processes(database, global_pids):
                launches.append(replace(_read_launch(database, trace, ranges_of_rank), process=number))
        return launches


def _read_launch(database: Database, trace: Trace, ranges: Sequence[NvtxRange]) -> LoggedLaunch:
    devices: dict[int, Device] = {}
    for process in trace.processes:
        devices |= process.notes.devices()

    sums = CallSums()
    add_kernels(sums, database, KERNEL_TABLE, _KERNEL_NAME_SQL, devices)
    add_copies(sums, database, devices)
    _add_range_times(sums, ranges)
    kernels = KernelTables(tables=[KERNEL_TABLE], name_column=NAME_COLUMN, names=trace.names)
    add_calls(sums.calls, database, kernels=kernels, devices=devices, ranges=ranges)
    return LoggedLaunch(passes={SUMMARY: sums})


def _add_range_times(sums: CallSums, ranges: Sequence[NvtxRange]) -> None:
    nanoseconds_by_name = defaultdict(list)
    for nvtx_range in ranges:
        nanoseconds_by_name[nvtx_range.name].append(nvtx_range.end - nvtx_range.start)
    for name, nanoseconds in nanoseconds_by_name.items():
        times = Times(
            count=len(nanoseconds),
            mean=sum(nanoseconds) / len(nanoseconds) / NANOSECONDS_PER_SECOND,
            low=min(nanoseconds) / NANOSECONDS_PER_SECOND,
            high=max(nanoseconds) / NANOSECONDS_PER_SECOND,
        )
        sums.add_times(Subject(RowKind.NVTX, name), times, native=NATIVE_DURATION)
