"""Reading the SQLite files that nvprof and nsys export. Both record CUPTI's activities, under different names."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError
from sweeper.profilers.calls import Subject
from sweeper.profilers.names import shape_of
from sweeper.profilers.sums import CallSums
from sweeper.profilers.timeline import GRAPH

SQLITE = b"SQLite format 3"
TIMES = "count(*), avg(end - start), min(end - start), max(end - start)"
LAUNCH = "gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory"

COPY_TABLES = ("CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMCPY2")
MEMSET_TABLE, MEMSET = "CUPTI_ACTIVITY_KIND_MEMSET", "[CUDA memset]"
GRAPH_TABLE = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"  # has each launch of a CUDA graph whose kernels were not traced
THREAD_BITS = 24  # a globalTid is a globalPid with the thread in these
PROCESS_OF_THREAD = f"globalTid >> {THREAD_BITS} << {THREAD_BITS}"
_COPIES = ("", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP")
_UNIFIED_COPIES = {11: "HtoD", 12: "DtoH", 13: "DtoD"}

Devices = dict[int, tuple[str, str]]  # the model and architecture, by number


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = {row[0] for row in connection.execute("select name from sqlite_master")}

    def columns(self, table: str) -> set[str]:
        return {row[1] for row in self._connection.execute(f"pragma table_info({table})")}

    def whole_numbers(self, columns: Mapping[str, str], table: str, rest: str = "") -> pd.DataFrame:
        """Under new names, of a table that may be long. What it lacks is -1."""
        has = self.columns(table) | {"rowid"}
        listed = ", ".join(f"coalesce({column}, -1)" if column in has else "-1" for column in columns.values())
        parts = [np.empty((0, len(columns)), dtype=np.int64)]
        if table in self.tables:
            cursor = self._connection.execute(f"select {listed} from {table} {rest}")
            while rows := cursor.fetchmany(100_000):
                parts.append(np.array(rows, dtype=np.int64))
        return pd.DataFrame(np.concatenate(parts), columns=list(columns))

    def select(self, columns: str, table: str, rest: str = "") -> list[Any]:
        """No rows where the table is absent, as empty ones often are."""
        return (
            self._connection.execute(f"select {columns} from {table} {rest}").fetchall() if table in self.tables else []
        )

    @contextmanager
    def only_processes(self, global_pids: Collection[int]) -> Iterator[None]:
        """Hide the activities and ranges of all other processes, behind views that have the names of their tables."""
        listed = ", ".join(str(int(pid)) for pid in global_pids)
        views = []
        for table in self.tables:
            columns = (
                self.columns(table) if table.startswith(("CUPTI_ACTIVITY_KIND_", "CUDA_UM_", "NVTX_EVENTS")) else set()
            )
            if columns & {"globalPid", "globalTid"}:
                process = "globalPid" if "globalPid" in columns else PROCESS_OF_THREAD
                rows = f"select * from main.{table} where {process} in ({listed})"
                self._connection.execute(f"create temp view {table} as {rows}")
                views.append(table)
        try:
            yield
        finally:
            for view in views:
                self._connection.execute(f"drop view temp.{view}")


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield Database(connection)
    except (sqlite3.Error, TypeError, ValueError, OverflowError) as error:  # a damaged row has values of any type
        raise SweeperError(f"this SQLite file is damaged or cut short ({error}). Export it again.") from None


def add_times(sums: CallSums, subject: Subject, times: list[Any]) -> None:
    count, mean, low, high = times
    sums.add(subject, "duration", "s", mean / 1e9, "end - start", count, (low / 1e9, high / 1e9))


def add_kernels(sums: CallSums, database: Database, table: str, name: str, devices: Devices) -> None:
    """`name` is SQL for a kernel's name."""
    columns = LAUNCH.split(", ")[6:]
    for row in database.select(
        f"{name}, deviceId, {LAUNCH}, {TIMES}", table, f"where end >= start group by 1, deviceId, {LAUNCH}"
    ):
        subject = Subject("kernel", str(row[0]), shape_of(row[2:5], row[5:8]), *devices.get(row[1], (None, None)))
        add_times(sums, subject, row[11:])
        metrics = ("registers", "static_shared_memory", "dynamic_shared_memory")
        for metric, native, value in zip(metrics, columns, row[8:11], strict=True):
            sums.add(subject, metric, "", float(value), native, row[11])


def add_graphs(sums: CallSums, database: Database, devices: Devices) -> None:
    for device, *times in database.select(f"deviceId, {TIMES}", GRAPH_TABLE, "where end >= start group by 1"):
        add_times(sums, Subject("kernel", GRAPH, None, *devices.get(device, (None, None))), times)


def copy_name(kind: int) -> str:
    if kind in _UNIFIED_COPIES:
        return f"[CUDA Unified Memory memcpy {_UNIFIED_COPIES[kind]}]"
    return f"[CUDA memcpy {_COPIES[kind] if 0 < kind < len(_COPIES) else kind}]"


def add_copies(sums: CallSums, database: Database, devices: Devices) -> None:
    for table in COPY_TABLES:
        for kind, device, *times in database.select(f"copyKind, deviceId, {TIMES}", table, "group by 1, 2"):
            add_times(sums, Subject("memcpy", copy_name(kind), None, *devices.get(device, (None, None))), times)
    for device, *times in database.select(f"deviceId, {TIMES}", MEMSET_TABLE, "group by 1"):
        add_times(sums, Subject("memset", MEMSET, None, *devices.get(device, (None, None))), times)
