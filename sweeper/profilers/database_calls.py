"""Every call in an SQLite file of nvprof's or nsys's, with the NVTX ranges that it was launched in."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.profilers.calls import RESOURCES, CallLog, Subject, ranges_at
from sweeper.profilers.database import (
    COPY_TABLES,
    GRAPH_TABLE,
    LAUNCH,
    MEMSET,
    MEMSET_TABLE,
    THREAD_BITS,
    Database,
    Devices,
    copy_name,
)
from sweeper.profilers.names import shape_of
from sweeper.profilers.timeline import GRAPH

Range = tuple[int, int, str, int]  # start, end, name, and the thread or the whole process that it is open in

_SIZES, _RESOURCES = LAUNCH.split(", ")[:6], dict(zip(RESOURCES, LAUNCH.split(", ")[6:], strict=True))
_OF_CALL = {"start": "start", "end": "end", "stream": "streamId", "id": "correlationId", "process": "globalPid"}


def _process_of(thread: Any) -> Any:
    return thread >> THREAD_BITS << THREAD_BITS


def _launched_within(database: Database, ranges: Sequence[Range]) -> pd.DataFrame:
    """For each API call, by its process and id: the ranges that were open on its thread when it began."""
    columns = {"start": "start", "id": "correlationId", "thread": "globalTid"}
    tables = [database.whole_numbers(columns, f"CUPTI_ACTIVITY_KIND_{name}") for name in ("RUNTIME", "DRIVER")]
    api, by_thread = pd.concat(tables, ignore_index=True), defaultdict(list)
    for start, end, name, thread in ranges:
        by_thread[thread].append((start, end, name))
    within = np.full(len(api), None, dtype=object)
    for thread, at in api.groupby("thread").indices.items():
        within[at] = ranges_at(
            api["start"].to_numpy()[at], by_thread[thread] + (by_thread[_process_of(thread)] if thread >= 0 else [])
        )
    process = np.where(api["thread"] < 0, -1, _process_of(api["thread"].to_numpy()))
    return api[["id"]].assign(process=process, within=pd.Categorical(within)).drop_duplicates(["id", "process"])


def add_calls(
    log: CallLog,
    database: Database,
    kernel_tables: Sequence[str],
    name: str,
    names: Mapping[int, Any],
    devices: Devices,
    ranges: Sequence[Range],
    origin: int = 0,
) -> None:
    """`name` is the kernels' column that `names` has the text for. Starts count from `origin`, in nanoseconds."""
    launched = _launched_within(database, ranges) if ranges else None

    def add(table: str, keys: Sequence[str], subject: Callable[..., tuple[str, str, str | None]]) -> None:
        keys, resources = ["deviceId", *keys], _RESOURCES if table in kernel_tables else {}
        calls = database.whole_numbers(_OF_CALL | resources | {key: key for key in keys}, table, "where end >= start")
        if calls.empty:
            return
        which = calls.groupby(keys, sort=False).ngroup()
        distinct = calls.loc[~which.duplicated(), keys].to_numpy().tolist()
        log.add_many(
            [Subject(*subject(*rest), *devices.get(device, (None, None))) for device, *rest in distinct],
            which,
            None if launched is None else calls[["id", "process"]].merge(launched, how="left")["within"].array,
            start=((calls["start"] - origin) / 1e9).to_numpy(),
            duration=((calls["end"] - calls["start"]) / 1e9).to_numpy(),
            stream=calls["stream"].where(calls["stream"] >= 0).to_numpy(dtype=float),
            process=calls["process"].to_numpy(),
            **{metric: calls[metric].to_numpy() for metric in resources},
        )

    for table in kernel_tables:
        add(table, [name, *_SIZES], lambda at, *sizes: ("kernel", str(names.get(at)), shape_of(sizes[:3], sizes[3:])))
    add(GRAPH_TABLE, [], lambda: ("kernel", GRAPH, None))
    for table in COPY_TABLES:
        add(table, ["copyKind"], lambda kind: ("memcpy", copy_name(kind), None))
    add(MEMSET_TABLE, [], lambda: ("memset", MEMSET, None))
    for start, end, text, _ in ranges:
        log.add(Subject("nvtx", text), (end - start) / 1e9, (start - origin) / 1e9)
