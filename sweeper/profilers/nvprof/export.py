"""nvprof's .nvvp and .nvprof files."""

from sweeper.passes import METRICS, SUMMARY
from sweeper.profilers import unified_memory
from sweeper.profilers.calls import Subject
from sweeper.profilers.database import Database, add_copies, add_kernels, add_times
from sweeper.profilers.database_calls import add_calls
from sweeper.profilers.diagnoses import NO_KERNELS
from sweeper.profilers.sums import CallSums, LoggedRun

_KIND = "CUPTI_ACTIVITY_KIND_"
_EVENTS = {  # by CUPTI's number for the kind of counter
    3: unified_memory.CPU_FAULTS,
    4: unified_memory.GPU_FAULTS,
    5: unified_memory.name_of("page thrash"),
    6: unified_memory.name_of("page throttle"),
    7: unified_memory.name_of("remote map"),
}


def _string(column: str) -> str:
    return f"(select value from StringTable where StringTable._id_ = {column})"


def _has_rows(database: Database, *kinds: str) -> bool:
    return any(database.select("1", _KIND + kind, "limit 1") for kind in kinds)


def has_unnamed_records(database: Database) -> bool:
    """Counters and OpenACC events are stored under numbers that only nvprof can name."""
    return _has_rows(database, "METRIC", "EVENT", "OPENACC_LAUNCH", "OPENACC_OTHER")


def _add_page_events(sums: CallSums, database: Database) -> None:
    """Count the events of unified memory. A record of the GPU's faults is a group, and its value is their number."""
    table = f"{_KIND}UNIFIED_MEMORY_COUNTER"
    for kind, records, values in database.select("counterKind, count(*), total(value)", table, "group by 1"):
        if name := _EVENTS.get(kind):
            events = values if name == unified_memory.GPU_FAULTS else records
            sums.add(Subject("memcpy", name), unified_memory.metric_of(name), "", float(events))


def parse(database: Database) -> LoggedRun:
    columns = f"id, {_string('name')}, computeCapabilityMajor, computeCapabilityMinor"
    devices = {row[0]: (row[1], f"sm_{row[2]}{row[3]}") for row in database.select(columns, f"{_KIND}DEVICE")}
    sums = CallSums()
    for table in ("CONCURRENT_KERNEL", "KERNEL"):
        add_kernels(sums, database, _KIND + table, _string("name"), devices)
    messages = [] if sums else [NO_KERNELS.cause]
    add_copies(sums, database, devices)
    _add_page_events(sums, database)
    # A range is two markers with one id, of which only the first has the name.
    markers = "min(timestamp), max(timestamp), max(name)"
    strings = dict(database.select("_id_, value", "StringTable"))
    ranges = []
    for start, end, name in database.select(markers, f"{_KIND}MARKER", "group by id having count(*) = 2"):
        add_times(sums, Subject("nvtx", str(strings.get(name, ""))), [1, *[end - start] * 3])
        ranges.append((start, end, str(strings.get(name, "")), -1))
    tables = [_KIND + table for table in ("CONCURRENT_KERNEL", "KERNEL", "RUNTIME", "DRIVER", "MEMCPY")]
    origin = min((first for table in tables for (first,) in database.select("min(start)", table) if first), default=0)
    add_calls(sums.calls, database, tables[:2], "name", strings, devices, ranges, origin)
    replayed = _has_rows(database, "METRIC", "EVENT")
    return LoggedRun(None, strings.get(1), messages, {METRICS if replayed else SUMMARY: sums})
