"""This module puts a trace into the tables that nsys's exports have, so that the same code reads both."""

import itertools
import sqlite3
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeper.profilers.cupti.notes import Note
from sweeper.profilers.cupti.ranges import closed_ranges
from sweeper.profilers.cupti.trace import CallKind, EventKind, ProcessTrace, Records, Trace
from sweeper.profilers.parsing.cupti_schema import (
    COPY_TABLES,
    KERNEL_TABLE,
    MEMSET_TABLE,
    RESOURCE_COLUMNS,
    RUNTIME_API_TABLE,
    SHAPE_COLUMNS,
    global_pid,
)
from sweeper.profilers.parsing.database import ABSENT
from sweeper.profilers.timeline.nvtx_ranges import NvtxRange

NAME_COLUMN = "nameId"
NAMES_TABLE = "Names"

_CORRELATION_BITS = 32  # of CUPTI's own numbers, which each process counts from 1
_ROWS_PER_INSERT = 100_000  # bounds the rows held as Python objects at once; the size is a judgement


class TraceTables:
    """This fills an empty database with a trace. Times count from the first thing that any process has recorded.

    With `as_one_process`, the ranges that span all threads of one process also span the work of the others.
    """

    def __init__(self, connection: sqlite3.Connection, trace: Trace, *, as_one_process: bool) -> None:
        self.ranges: list[NvtxRange] = []
        self._connection = connection
        self._names = trace.names
        self._origin = min(map(_first_time, trace.processes), default=0)
        self._threads_before = 0  # in the processes that have been added, so that each thread has its own number

        connection.execute(f"create table {NAMES_TABLE} (id integer primary key, value)")
        connection.executemany(f"insert into {NAMES_TABLE} values (?, ?)", trace.names.items())
        pids = [global_pid(0 if as_one_process else number) for number in range(len(trace.processes))]
        has_ranges = any(map(_has_ranges, trace.processes))
        for number, (process, pid) in enumerate(zip(trace.processes, pids, strict=True)):
            first_correlation = number << _CORRELATION_BITS
            self._add_calls(process, pid, first_correlation)
            self._add_start_of_cuda(process, pid)
            if has_ranges:
                self._add_ranges(process, pid)
                self._add_requests(process, pid, first_correlation)
            self._threads_before += int(process.events["thread"].max(initial=0))

    def _add_calls(self, process: ProcessTrace, pid: int, first_correlation: int) -> None:
        def columns_of(calls: Records) -> dict[str, Any]:
            return {
                "start": calls["start"] - self._origin,
                "end": calls["end"] - self._origin,
                "deviceId": calls["device"],
                "streamId": calls["stream"],
                "correlationId": calls["correlation"].astype(np.int64) + first_correlation,
                "globalPid": pid,
            }

        kernels = process.calls_of(CallKind.KERNEL)
        shapes = dict(zip(SHAPE_COLUMNS, (*kernels["grid"].T, *kernels["block"].T), strict=True))
        resources = {column: kernels[metric] for metric, column in RESOURCE_COLUMNS.items()}
        self._insert(KERNEL_TABLE, {**columns_of(kernels), NAME_COLUMN: kernels["name"], **shapes, **resources})

        copies = process.calls_of(CallKind.COPY)
        self._insert(COPY_TABLES[0], {**columns_of(copies), "copyKind": copies["copy_kind"]})
        self._insert(MEMSET_TABLE, columns_of(process.calls_of(CallKind.MEMSET)))

    def _add_start_of_cuda(self, process: ProcessTrace, pid: int) -> None:
        """Add the start of CUDA as a call of the API. By those, processes that run side by side are told apart."""
        if Note.STARTED in process.notes:
            time = np.array([int(process.notes.first(Note.STARTED))])
            self._add_api_calls(time, correlations=ABSENT, threads=pid)

    def _add_requests(self, process: ProcessTrace, pid: int, first_correlation: int) -> None:
        requests = process.events[process.events["kind"] == EventKind.REQUEST]
        threads = requests["thread"].astype(np.int64) + pid + self._threads_before
        self._add_api_calls(requests["time"], correlations=requests["key"] + first_correlation, threads=threads)

    def _add_api_calls(self, times: Records, *, correlations: Any, threads: Any) -> None:
        starts = times - self._origin
        columns = {"start": starts, "end": starts, "correlationId": correlations, "globalTid": threads}
        self._insert(RUNTIME_API_TABLE, columns)

    def _add_ranges(self, process: ProcessTrace, pid: int) -> None:
        if Note.ENDED not in process.notes:  # it has not used the GPU, and only some of its ranges were written
            return
        for start, end, name, thread in closed_ranges(process.events, self._names):
            if process.limited_to and not process.limited_to.hold_time(start):
                continue
            owner = pid if thread is None else pid + self._threads_before + thread
            self.ranges.append(NvtxRange(start=start - self._origin, end=end - self._origin, name=name, owner=owner))

    def _insert(self, table: str, columns: Mapping[str, Any]) -> None:
        """Add rows of whole numbers. A column is an array, or one number for all the rows."""
        count = len(columns["start"])
        if not count:
            return
        self._connection.execute(f"create table if not exists {table} ({', '.join(columns)})")
        statement = f"insert into {table} values ({', '.join(itertools.repeat('?', len(columns)))})"
        arrays = [np.broadcast_to(column, count) for column in columns.values()]
        for first in range(0, count, _ROWS_PER_INSERT):
            cells = [array[first : first + _ROWS_PER_INSERT].tolist() for array in arrays]
            self._connection.executemany(statement, zip(*cells, strict=True))


def _has_ranges(process: ProcessTrace) -> bool:
    return bool((process.events["kind"] != EventKind.REQUEST).any())


def _first_time(process: ProcessTrace) -> int:
    """Return the time at which a process started CUDA or first used NVTX. If it did neither, that is never."""
    times = [np.iinfo(np.int64).max, *process.events["time"][:1].tolist()]
    if Note.STARTED in process.notes:
        times.append(int(process.notes.first(Note.STARTED)))
    return int(min(times))
