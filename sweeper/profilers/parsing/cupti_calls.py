"""This module reads every single call in an export of nvprof's or nsys's, with the NVTX ranges round it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweeper.model import RowKind
from sweeper.profilers.parsing.cupti_schema import (
    COPY_TABLES,
    DRIVER_API_TABLE,
    GRAPH_TABLE,
    MEMSET_NAME,
    MEMSET_TABLE,
    NANOSECONDS_PER_SECOND,
    RESOURCE_COLUMNS,
    RUNTIME_API_TABLE,
    SHAPE_COLUMNS,
    Devices,
    copy_name,
    process_of,
    shape_in,
    subject_on,
)
from sweeper.profilers.parsing.database import ABSENT, Database
from sweeper.profilers.timeline.call_table import CallLog, Subject
from sweeper.profilers.timeline.gpu_activity import GRAPH
from sweeper.profilers.timeline.nvtx_ranges import NvtxRange, open_ranges_at

_CALL_COLUMNS = {"start": "start", "end": "end", "stream": "streamId", "id": "correlationId", "process": "globalPid"}
_API_COLUMNS = {"start": "start", "id": "correlationId", "thread": "globalTid"}

_Keys = Mapping[str, int]  # the cells that tell one subject of a table from another, by their columns


@dataclass(frozen=True)
class KernelTables:
    """This says where an export has its kernels, and how to name them."""

    tables: Sequence[str]
    name_column: str  # holds a number that stands for a name
    names: Mapping[int, Any]  # by those numbers


def add_calls(
    log: CallLog,
    database: Database,
    *,
    kernels: KernelTables,
    devices: Devices,
    ranges: Sequence[NvtxRange],
    origin_ns: int = 0,
) -> None:
    """Log each kernel's call, graph, copy, memset and NVTX range. Their starts count from `origin_ns`."""
    reader = _CallReader(log, database, devices, ranges, origin_ns)
    reader.add_kernels(kernels)
    reader.add_graphs()
    reader.add_copies()
    for nvtx_range in ranges:
        log.add(
            Subject(RowKind.NVTX, nvtx_range.name),
            duration=(nvtx_range.end - nvtx_range.start) / NANOSECONDS_PER_SECOND,
            start=(nvtx_range.start - origin_ns) / NANOSECONDS_PER_SECOND,
        )


class _CallReader:
    """This copies the calls of an export's tables into a log, a whole table at a time."""

    def __init__(
        self, log: CallLog, database: Database, devices: Devices, ranges: Sequence[NvtxRange], origin_ns: int
    ) -> None:
        self._log = log
        self._database = database
        self._devices = devices
        self._origin_ns = origin_ns
        self._api_calls = _api_calls_with_ranges(database, ranges) if ranges else None

    def add_kernels(self, kernels: KernelTables) -> None:
        def subject_of(keys: _Keys) -> Subject:
            name = str(kernels.names.get(keys[kernels.name_column]))
            return self._subject(keys, RowKind.KERNEL, name, shape_in(keys))

        for table in kernels.tables:
            self._add_table(table, subject_of, [kernels.name_column, *SHAPE_COLUMNS], has_resources=True)

    def add_graphs(self) -> None:
        self._add_table(GRAPH_TABLE, lambda keys: self._subject(keys, RowKind.KERNEL, GRAPH))

    def add_copies(self) -> None:
        def subject_of(keys: _Keys) -> Subject:
            return self._subject(keys, RowKind.MEMCPY, copy_name(keys["copyKind"]))

        for table in COPY_TABLES:
            self._add_table(table, subject_of, ["copyKind"])
        self._add_table(MEMSET_TABLE, lambda keys: self._subject(keys, RowKind.MEMSET, MEMSET_NAME))

    def _subject(self, keys: _Keys, kind: RowKind, name: str, shape: str | None = None) -> Subject:
        return subject_on(self._devices.get(keys["deviceId"]), kind, name, shape)

    def _add_table(
        self,
        table: str,
        subject_of: Callable[[_Keys], Subject],
        subject_columns: Sequence[str] = (),
        *,
        has_resources: bool = False,
    ) -> None:
        """Log a table's calls. Those with the same device and `subject_columns` have the same subject."""
        key_columns = ["deviceId", *subject_columns]
        resource_columns = RESOURCE_COLUMNS if has_resources else {}
        columns = _CALL_COLUMNS | resource_columns | {column: column for column in key_columns}
        calls = self._database.whole_numbers(columns, table, "where end >= start")
        if calls.empty:
            return

        subject_of_call = calls.groupby(key_columns, sort=False).ngroup()
        distinct_keys = calls.loc[~subject_of_call.duplicated(), key_columns].to_dict("records")
        self._log.add_many(
            [subject_of(keys) for keys in distinct_keys],
            subject_of_call,
            self._ranges_round(calls),
            start=((calls["start"] - self._origin_ns) / NANOSECONDS_PER_SECOND).to_numpy(),
            duration=((calls["end"] - calls["start"]) / NANOSECONDS_PER_SECOND).to_numpy(),
            stream=calls["stream"].where(calls["stream"] >= 0).to_numpy(dtype=float),
            gpu=calls["deviceId"].where(calls["deviceId"] >= 0).to_numpy(dtype=float),
            process=calls["process"].to_numpy(),
            **{metric: calls[metric].to_numpy() for metric in resource_columns},
        )

    def _ranges_round(self, calls: pd.DataFrame) -> pd.Categorical | None:
        """Return the ranges that were open when the host asked for each call, which may run after they have closed."""
        if self._api_calls is None:
            return None
        return calls[["id", "process"]].merge(self._api_calls, how="left")["within"].array


def _api_calls_with_ranges(database: Database, ranges: Sequence[NvtxRange]) -> pd.DataFrame:
    """Return each API call's `id` and `process`, and `within` it the ranges that were open on its thread."""
    tables = [database.whole_numbers(_API_COLUMNS, table) for table in (RUNTIME_API_TABLE, DRIVER_API_TABLE)]
    api_calls = pd.concat(tables, ignore_index=True)
    starts = api_calls["start"].to_numpy()
    threads = api_calls["thread"].to_numpy()

    ranges_by_owner = defaultdict(list)
    for nvtx_range in ranges:
        ranges_by_owner[nvtx_range.owner].append(nvtx_range)

    within = np.full(len(api_calls), None, dtype=object)
    for thread, positions in api_calls.groupby("thread").indices.items():
        visible = ranges_by_owner[thread]
        if thread >= 0:
            visible = visible + ranges_by_owner[process_of(thread)]
        within[positions] = open_ranges_at(starts[positions], visible)

    processes = np.where(threads < 0, ABSENT, process_of(threads))
    with_ranges = api_calls[["id"]].assign(process=processes, within=pd.Categorical(within))
    return with_ranges.drop_duplicates(["id", "process"])
