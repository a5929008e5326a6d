"""nsys's SQLite export."""

import contextlib
import re
import shlex
import sqlite3
from dataclasses import replace
from pathlib import Path

from sweeper.passes import SUMMARY
from sweeper.profilers import unified_memory
from sweeper.profilers.calls import Subject
from sweeper.profilers.database import (
    PROCESS_OF_THREAD,
    TIMES,
    Database,
    Devices,
    add_copies,
    add_graphs,
    add_kernels,
    add_times,
)
from sweeper.profilers.database_calls import add_calls
from sweeper.profilers.diagnoses import NO_KERNELS
from sweeper.profilers.nsys.processes import ranks_in
from sweeper.profilers.sums import CallSums, LoggedRun

_KIND = "CUPTI_ACTIVITY_KIND_"
_START_END = 60  # such a range is open in all threads
_RANGES = "59, 60, 70, 71"  # NVTX push/pop and start/end ranges, and the same from NVTXT files
_PAGE_FAULTS = {  # the table of each kind, and SQL for their number
    unified_memory.CPU_FAULTS: ("CUDA_UM_CPU_PAGE_FAULT_EVENTS", "count(*)"),
    unified_memory.GPU_FAULTS: ("CUDA_UM_GPU_PAGE_FAULT_EVENTS", "sum(numberOfPageFaults)"),
}


def _string(column: str) -> str:
    return f"(select value from StringIds where StringIds.id = {column})"


def _devices(database: Database) -> Devices:
    """Activities carry CUDA's number for a GPU, which CUDA_VISIBLE_DEVICES makes differ from the machine's."""
    if not {"name", "computeMajor"} <= database.columns("TARGET_INFO_GPU"):
        return {}
    rows = database.select("id, name, computeMajor, computeMinor", "TARGET_INFO_GPU")
    gpus = {number: (name, f"sm_{major}{minor}") for number, name, major, minor in rows}
    numbered = database.select("cudaId, gpuId", "TARGET_INFO_CUDA_DEVICE")
    return {cuda: gpus[gpu] for cuda, gpu in numbered if gpu in gpus} or gpus


def _command(database: Database) -> str | None:
    where = "where name = 'PROCESS_0:COMMAND' or name like 'PROCESS_0:ARGUMENT%' order by name like '%ARG%', rowid"
    return shlex.join(str(row[0]) for row in database.select("value", "META_DATA_CAPTURE", where)) or None


def _add_page_faults(sums: CallSums, database: Database) -> None:
    for name, (table, count) in _PAGE_FAULTS.items():
        for (faults,) in database.select(count, table):
            if faults:
                sums.add(Subject("memcpy", name), unified_memory.PAGE_FAULTS, "", float(faults))


def runs_in(database: Database) -> list[LoggedRun]:
    """Return one run, or one for each rank where processes ran side by side."""
    ranks = ranks_in(database)
    if len(ranks) < 2:
        return [parse(database)]
    runs = []
    for number, global_pids in enumerate(ranks):
        with database.only_processes(global_pids):
            runs.append(replace(parse(database), process=number))
    return runs


def parse(database: Database) -> LoggedRun:
    sums, devices = CallSums(), _devices(database)
    name = _string("demangledName")
    if "mangledName" in database.columns(f"{_KIND}KERNEL"):
        name = f"coalesce({_string('mangledName')}, {name})"
    add_kernels(sums, database, f"{_KIND}KERNEL", name, devices)
    add_graphs(sums, database, devices)
    messages = [] if sums else [NO_KERNELS.cause]
    add_copies(sums, database, devices)
    _add_page_faults(sums, database)
    for call, *times in database.select(f"{_string('nameId')}, {TIMES}", f"{_KIND}RUNTIME", "group by nameId"):
        add_times(sums, Subject("api", re.sub(r"_v[0-9]+$", "", str(call))), times)
    for table in ("OPENACC_LAUNCH", "OPENACC_DATA", "OPENACC_OTHER"):
        columns = f"{_string('nameId')}, {_string('srcFile')}, lineNo, {TIMES}"
        for event, source, line, *times in database.select(columns, _KIND + table, "group by 1, 2, 3"):
            where = f"@{source.rpartition('/')[2]}:{line}" if source else ""
            add_times(sums, Subject("openacc", f"{event}{where}"), times)
    label = f"coalesce({_string('textId')}, text)" if "textId" in database.columns("NVTX_EVENTS") else "text"
    ended = f"end is not null and eventType in ({_RANGES})"
    for text, *times in database.select(f"{label}, {TIMES}", "NVTX_EVENTS", f"where {ended} group by 1"):
        add_times(sums, Subject("nvtx", text or "(unnamed)"), times)
    of_process = f"case eventType when {_START_END} then {PROCESS_OF_THREAD} else globalTid end"
    thread = of_process if "globalTid" in database.columns("NVTX_EVENTS") else "-1"
    ranges = database.select(f"start, end, coalesce({label}, '(unnamed)'), {thread}", "NVTX_EVENTS", f"where {ended}")
    kernels = f"{_KIND}KERNEL"
    column = "mangledName" if "mangledName" in database.columns(kernels) else "demangledName"
    column = "demangledName" if database.select("1", kernels, f"where {column} is null limit 1") else column
    names = dict(database.select(f"{column}, {name}", kernels, "group by 1"))
    add_calls(sums.calls, database, [kernels], column, names, devices, ranges)
    return LoggedRun(None, _command(database), messages, {SUMMARY: sums})


def remove_environment(path: Path) -> None:
    """nsys records all of it, secrets too: by name, and as text with NUL between the variables.

    It also records what the program printed, which sweeper keeps itself, without any hidden values.
    """
    statements = (
        "delete from META_DATA_CAPTURE where name like '%environ%'",
        "delete from TARGET_INFO_SYSTEM_ENV where name like '%environ%'",
        "update StringIds set value = '' where instr(cast(value as blob), x'00')",
        "update StringIds set value = '' where id in (select contentId from ProcessStreams)",
        "vacuum",
    )
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        for statement in statements:
            with contextlib.suppress(sqlite3.Error):  # not every export has each table
                database.execute(statement)
