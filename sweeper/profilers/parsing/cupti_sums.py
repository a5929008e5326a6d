"""This module has SQLite sum the kernels, graphs and copies of an export of nvprof's or nsys's."""

import sqlite3

from sweeper.model import RowKind
from sweeper.profilers.parsing.cupti_schema import (
    COPY_TABLES,
    GRAPH_TABLE,
    MEMSET_NAME,
    MEMSET_TABLE,
    NANOSECONDS_PER_SECOND,
    RESOURCE_COLUMNS,
    SHAPE_COLUMNS,
    Devices,
    copy_name,
    shape_in,
    subject_on,
)
from sweeper.profilers.parsing.database import Database
from sweeper.profilers.parsing.sums import CallSums, Times
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.timeline.gpu_activity import GRAPH

NATIVE_DURATION = "end - start"
# A query that groups calls selects these columns, for `add_times` to read.
TIMES = "count(*) as calls, avg(end - start) as mean_ns, min(end - start) as min_ns, max(end - start) as max_ns"


def add_times(sums: CallSums, subject: Subject, row: sqlite3.Row) -> None:
    """Add the durations of a group of calls, from a row that has the columns of TIMES."""
    seconds = Times(
        count=row["calls"],
        mean=row["mean_ns"] / NANOSECONDS_PER_SECOND,
        low=row["min_ns"] / NANOSECONDS_PER_SECOND,
        high=row["max_ns"] / NANOSECONDS_PER_SECOND,
    )
    sums.add_times(subject, seconds, native=NATIVE_DURATION)


def add_kernels(sums: CallSums, database: Database, table: str, name_sql: str, devices: Devices) -> None:
    """Add the times and resources of each kernel in each of its shapes. `name_sql` gives a kernel's name."""
    keys = ", ".join(["deviceId", *SHAPE_COLUMNS, *RESOURCE_COLUMNS.values()])
    columns = f"{name_sql} as kernel_name, {keys}, {TIMES}"
    for row in database.select(columns, table, f"where end >= start group by kernel_name, {keys}"):
        subject = subject_on(devices.get(row["deviceId"]), RowKind.KERNEL, str(row["kernel_name"]), shape_in(row))
        add_times(sums, subject, row)
        for metric, column in RESOURCE_COLUMNS.items():
            sums.add(subject, metric, "", float(row[column]), native=column, count=row["calls"])


def add_graphs(sums: CallSums, database: Database, devices: Devices) -> None:
    """Add the times of the CUDA graphs that were traced as a whole, which count as one kernel."""
    for row in database.select(f"deviceId, {TIMES}", GRAPH_TABLE, "where end >= start group by deviceId"):
        add_times(sums, subject_on(devices.get(row["deviceId"]), RowKind.KERNEL, GRAPH), row)


def add_copies(sums: CallSums, database: Database, devices: Devices) -> None:
    """Add the times of the copies in each direction, and of the memsets."""
    for table in COPY_TABLES:
        for row in database.select(f"copyKind, deviceId, {TIMES}", table, "group by copyKind, deviceId"):
            add_times(sums, subject_on(devices.get(row["deviceId"]), RowKind.MEMCPY, copy_name(row["copyKind"])), row)
    for row in database.select(f"deviceId, {TIMES}", MEMSET_TABLE, "group by deviceId"):
        add_times(sums, subject_on(devices.get(row["deviceId"]), RowKind.MEMSET, MEMSET_NAME), row)
