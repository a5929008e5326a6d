"""This module reads nvprof's reports, the .nvvp and .nvprof files, which are SQLite databases."""

from collections.abc import Mapping
from typing import Any

from sweeper.model import RowKind
from sweeper.passes import METRICS, SUMMARY
from sweeper.profilers.parsing.complaints import NO_KERNELS
from sweeper.profilers.parsing.cupti_calls import KernelTables, add_calls
from sweeper.profilers.parsing.cupti_schema import (
    ACTIVITY,
    DRIVER_API_TABLE,
    KERNEL_TABLE,
    NANOSECONDS_PER_SECOND,
    RUNTIME_API_TABLE,
    Device,
    Devices,
)
from sweeper.profilers.parsing.cupti_sums import NATIVE_DURATION, add_copies, add_kernels
from sweeper.profilers.parsing.database import Database
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.sums import CallSums, Times
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.timeline.nvtx_ranges import NvtxRange
from sweeper.profilers.vocabulary import unified_memory

_STRING_TABLE = "StringTable"
_COMMAND_STRING_ID = 1
_NAME_SQL = f"(select value from {_STRING_TABLE} where {_STRING_TABLE}._id_ = name)"  # the text of a row's `name`
_KERNEL_TABLES = (f"{ACTIVITY}CONCURRENT_KERNEL", KERNEL_TABLE)
_COUNTER_TABLES = (f"{ACTIVITY}METRIC", f"{ACTIVITY}EVENT")
_OPENACC_TABLES = (f"{ACTIVITY}OPENACC_LAUNCH", f"{ACTIVITY}OPENACC_OTHER")
_PAGE_EVENTS = {  # by CUPTI's number for the kind of counter
    3: unified_memory.CPU_FAULTS,
    4: unified_memory.GPU_FAULTS,
    5: unified_memory.name_of("page thrash"),
    6: unified_memory.name_of("page throttle"),
    7: unified_memory.name_of("remote map"),
}


def is_export(database: Database) -> bool:
    """Return whether nvprof wrote a database."""
    return _STRING_TABLE in database.tables


def has_unnamed_records(database: Database) -> bool:
    """Return whether a report has counters or OpenACC events, which are under numbers that only nvprof can name."""
    return any(database.has_rows(table) for table in (*_COUNTER_TABLES, *_OPENACC_TABLES))


def parse_export(database: Database) -> LoggedLaunch:
    """Return the launch in a report, with its kernels, copies, page faults and NVTX ranges."""
    strings = {row["_id_"]: row["value"] for row in database.select("_id_, value", _STRING_TABLE)}
    devices = _devices(database)
    ranges = _nvtx_ranges(database, strings)

    sums = CallSums()
    for table in _KERNEL_TABLES:
        add_kernels(sums, database, table, _NAME_SQL, devices)
    has_kernels = bool(sums)
    add_copies(sums, database, devices)
    _add_page_events(sums, database)
    for nvtx_range in ranges:
        seconds = Times.of_one_call((nvtx_range.end - nvtx_range.start) / NANOSECONDS_PER_SECOND)
        sums.add_times(Subject(RowKind.NVTX, nvtx_range.name), seconds, native=NATIVE_DURATION)
    add_calls(
        sums.calls,
        database,
        kernels=KernelTables(tables=_KERNEL_TABLES, name_column="name", names=strings),
        devices=devices,
        ranges=ranges,
        origin_ns=_first_start(database),
    )

    has_replayed_kernels = any(database.has_rows(table) for table in _COUNTER_TABLES)
    return LoggedLaunch(
        command=strings.get(_COMMAND_STRING_ID),
        messages=[] if has_kernels else [NO_KERNELS.cause],
        passes={METRICS if has_replayed_kernels else SUMMARY: sums},
    )


def _devices(database: Database) -> Devices:
    columns = f"id, {_NAME_SQL} as model, computeCapabilityMajor as major, computeCapabilityMinor as minor"
    rows = database.select(columns, f"{ACTIVITY}DEVICE")
    return {row["id"]: Device(model=row["model"], arch=f"sm_{row['major']}{row['minor']}") for row in rows}


def _nvtx_ranges(database: Database, strings: Mapping[int, Any]) -> list[NvtxRange]:
    """Return the program's ranges. A range is two markers with one id, of which only the first has the name."""
    columns = "min(timestamp) as opened, max(timestamp) as closed, max(name) as name_id"
    rows = database.select(columns, f"{ACTIVITY}MARKER", "group by id having count(*) = 2")
    return [
        NvtxRange(start=row["opened"], end=row["closed"], name=str(strings.get(row["name_id"], ""))) for row in rows
    ]


def _add_page_events(sums: CallSums, database: Database) -> None:
    """Count the events of unified memory. A record of the GPU's faults is a group, and its value is their number.

    They are rows of the kind memcpy, as the migrations that they cause are.
    """
    columns = "counterKind, count(*) as records, total(value) as total_value"
    for row in database.select(columns, f"{ACTIVITY}UNIFIED_MEMORY_COUNTER", "group by counterKind"):
        name = _PAGE_EVENTS.get(row["counterKind"])
        if name:
            events = row["total_value"] if name == unified_memory.GPU_FAULTS else row["records"]
            sums.add(Subject(RowKind.MEMCPY, name), unified_memory.metric_of(name), "", float(events))


def _first_start(database: Database) -> int:
    """Return when the program first used CUDA, in nanoseconds, since nvprof's clock does not start at 0."""
    starts = []
    for table in (*_KERNEL_TABLES, RUNTIME_API_TABLE, DRIVER_API_TABLE, f"{ACTIVITY}MEMCPY"):
        starts += [row["earliest"] for row in database.select("min(start) as earliest", table) if row["earliest"]]
    return min(starts, default=0)
