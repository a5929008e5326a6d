"""nvprof's tables, in text and CSV. Each is known by its header, and turns a line into entries."""

import re
from dataclasses import dataclass

from sweeper.errors import SweeperError
from sweeper.passes import METRICS, SUMMARY, TRACE
from sweeper.profilers.calls import CallLog, Subject
from sweeper.profilers.columns import Columns, damaged
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import activity_kind, device_model, shape_of
from sweeper.profilers.sums import CallSums
from sweeper.profilers.units import base_unit, in_base, quantity
from sweeper.text.files import find_header, heading
from sweeper.text.numbers import Numbers

KILO = 1024
_GAP = re.compile(r"\s{2,}|\t")
_FIRST_CELL = re.compile(r"GPU activities|API calls|.+ \([0-9]+\)")  # of a row, and of no program's line
_LAUNCH = (
    ("registers", ("registersperthread", "regs*")),
    ("static_shared_memory", ("staticsmem", "ssmem*")),
    ("dynamic_shared_memory", ("dynamicsmem", "dsmem*")),
)

Row = dict[str, str]


@dataclass(slots=True)
class Entry:
    subject: Subject
    metric: str
    native: str
    unit: str
    mean: float | None
    count: int = 1
    extremes: tuple[float | None, float | None] | None = None
    printed: str = ""
    call: tuple[float | None, str | None] | None = None  # the start and the stream, if it is one call's duration

    def add_to(self, sums: CallSums) -> None:
        if self.call and self.mean is not None:
            sums.calls.add(self.subject, self.mean, *self.call)
        if self.mean is None:
            sums.add_missing(self.subject, self.metric, self.printed)
        else:
            level = self.printed if self.printed.endswith(")") else None
            sums.add(self.subject, self.metric, self.unit, self.mean, self.native, self.count, self.extremes, level)


class Table:
    pass_kind = SUMMARY

    def __init__(self, line: str, header: list[str], delimiter: str | None, numbers: Numbers) -> None:
        self.cells = Columns(delimiter, header, numbers) if delimiter else None
        self.line, self.delimiter, self.numbers = line, delimiter, numbers
        self.header = self.cells.header if self.cells else header
        self.columns = tuple(map(heading, self.header))
        self.has_events = "eventname" in self.columns
        self.units: Row = {}
        self.device: str | None = None
        self.kernel: str | None = None
        self.api = self.begun = False

    def read(self, line: str, *, cut_off: bool) -> list[Entry]:
        parts = self.cells.split(line) if self.cells else self.split(line)
        row = dict(zip(self.columns, parts, strict=False))
        words = parts if self.delimiter else line.split()
        units_only = any(words) and all(re.fullmatch(r"|%|[mun]?s|[KMGT]?B(/s)?", word) for word in words)
        if units_only and not self.begun:
            self.units = row if self.delimiter else self._units_by_position(line)
        entries = self.entries(row) if len(parts) >= len(self.columns) and not units_only else []
        if self.cells and (self.cells.is_too_long(parts) or (1 < len(parts) < len(self.columns) - 1 and not cut_off)):
            named = any(re.search("[A-Za-z]", entry.subject.name) for entry in entries)
            if named or _FIRST_CELL.fullmatch(parts[0]):
                raise damaged(line)
        return entries

    def _units_by_position(self, line: str) -> Row:
        ends = {match.end(): heading(match[0]) for match in re.finditer(r"\S+(?: \S+)*", self.line)}
        return {ends[match.end()]: match[0] for match in re.finditer(r"\S+", line) if match.end() in ends}

    def read_ahead(self, lines: Lines, calls: CallLog) -> list[Entry]:
        return []

    def split(self, line: str) -> list[str]:
        return _GAP.split(line.strip(), len(self.columns) - 1)

    def entries(self, row: Row) -> list[Entry]:
        raise NotImplementedError

    def value(self, row: Row, column: str) -> tuple[float | None, str]:
        return quantity(row.get(column, ""), self.numbers, self.units.get(column, ""), KILO)

    def count(self, row: Row, column: str) -> int:
        return int(self.numbers.read(row[column]) or 0)


class Summary(Table):
    group = ""
    in_range = False

    def split(self, line: str) -> list[str]:
        match = re.fullmatch(r"\s*(?:([A-Za-z][\w ()]*):)?\s*([0-9.,]+%?)((?:\s+\S+){5})\s+(.+?)\s*", line)
        if not match:
            return []
        parts = [match[2], *match[3].split(), match[4]]
        return [match[1] or "", *parts] if "type" in self.columns else parts

    def entries(self, row: Row) -> list[Entry]:
        (total, unit), count, name = self.value(row, "time"), self.count(row, "calls"), row["name"]
        if total and count and not unit and not self.units:
            raise SweeperError(
                "its times have no units. Put back the row of units that nvprof printed under the header."
            )
        if total is None or unit != "s" or count < 1 or not name:
            return []
        if "type" not in row and not self.begun and re.fullmatch(r"cu(da)?[A-Z]\w+", name):
            self.api = True  # old releases put API calls in a table of their own
        self.group = row.get("type", "").lower() or self.group or ("api" if self.api else "gpu")
        self.in_range |= self.group.startswith("range")
        kinds = {"gpu": activity_kind(name), "api": "api", "openacc": "openacc", "range": "nvtx"}
        kind = next((kind for prefix, kind in kinds.items() if self.group.startswith(prefix)), None)
        if kind is None or (self.in_range and kind != "nvtx"):  # a range lists the activities within it again
            return []
        low, high = self.value(row, "min")[0], self.value(row, "max")[0]
        mean = total / count  # Avg is cut to whole nanoseconds
        if low is not None and high and low <= high:
            mean = min(max(mean, low), high)
        return [Entry(Subject(kind, name, device=self.device), "duration", "Time", "s", mean, count, (low, high))]


class UnifiedMemory(Table):
    def split(self, line: str) -> list[str]:
        return line.split(None, len(self.columns) - 1)

    def entries(self, row: Row) -> list[Entry]:
        count, name = self.count(row, "count"), row.get("name") or row.get("", "")
        device = device_model(row.get("device", "")) or self.device
        subject = Subject("memcpy", f"[CUDA Unified Memory {name}]", device=device)
        (size, _), (time, unit) = self.value(row, "totalsize"), self.value(row, "totaltime")
        sizes = self.value(row, "minsize")[0], self.value(row, "maxsize")[0]
        found = [Entry(subject, "bytes", "Total Size", "B", size / count, count, sizes)] if count and size else []
        if count and time and unit == "s":
            found.append(Entry(subject, "duration", "Total Time", "s", time / count, count, (None, None)))
        return found


class Counters(Table):
    """Metrics or events. Descriptions hold spaces and may be cut, so text rows are read from both ends."""

    pass_kind = METRICS

    def split(self, line: str) -> list[str]:
        words = re.findall(r"(?:Idle|Low|Mid|High|Max) \([0-9]+\)|\S+", line)
        values = 3 + ("total" in self.columns)
        if len(words) < 2 + values or not words[0].isdigit() or not re.fullmatch(r"\w+", words[1]):
            return []
        return [*words[:2], *[""] * (len(self.columns) - 2 - values), *words[-values:]]

    def entries(self, row: Row) -> list[Entry]:
        kernel, count = row.get("kernel") or self.kernel, self.count(row, "invocations")
        name = row.get("metricname") or row.get("eventname")
        if not kernel or not name or count < 1:
            return []
        subject = Subject("kernel", kernel, device=device_model(row.get("device", "")) or self.device)
        if instances := re.fullmatch(r"(\w+) \([0-9]+ instances\)", name):
            parts = enumerate(row["avg"].split(","))
            each = [(f"{instances[1]} ({index})", self.value({"": cell.strip()}, "")) for index, cell in parts]
            return [Entry(subject, name, name, unit, mean, count, (None, None)) for name, (mean, unit) in each]
        mean, unit = self.value(row, "avg")
        if mean is None and not re.fullmatch(r"<\w+>|-?nan|-?inf|n/a", row["avg"], re.IGNORECASE):
            return []
        extremes = self.value(row, "min")[0], self.value(row, "max")[0]
        return [Entry(subject, name, name, unit, mean, count, extremes, row["avg"])]


class CounterTrace(Table):
    pass_kind = METRICS

    def entries(self, row: Row) -> list[Entry]:
        if not row["context"].isdigit():
            return []
        subject = Subject("kernel", row["kernel"], device=device_model(row["device"]))
        found = []
        for name, column in zip(self.header, self.columns, strict=True):
            if name and column not in ("device", "context", "stream", "kernel", "correlationid"):
                mean, unit = self.value(row, column)
                found.append(Entry(subject, name.lower(), name, unit, mean, printed=row[column]))
        return found


class Trace(Table):
    """The GPU trace; or the API trace, which has no grid."""

    pass_kind = TRACE

    def entries(self, row: Row) -> list[Entry]:
        duration, unit = self.value(row, "duration")
        found = [] if duration is None or unit != "s" else self._calls(row, 1, duration, duration, duration)
        if found and found[0].subject.kind != "api":
            start, unit = self.value(row, "start")
            found[0].call = start if unit == "s" else None, row.get("stream")
        return found

    def read_ahead(self, lines: Lines, calls: CallLog) -> list[Entry]:
        calls.has_exact_starts &= bool(self.cells)  # as text, a start has five digits
        factor, unit = base_unit(self.units.get("duration", ""))
        if not self.cells or self.cells.has_index or self.delimiter != "," or unit != "s":
            return []
        keys = ["name", "device", *(f"{what}{axis}" for what in ("grid", "block") for axis in "xyz")]
        keys += [names[0] for _, names in _LAUNCH]
        found = []
        for block in lines.take_calls(self.columns, keys, self.numbers):
            groups = [
                self._calls(row, count, *(in_base(t, factor) for t in times)) for row, count, *times in block.groups
            ]
            found += [entry for entries in groups for entry in entries]
            if "device" in self.columns:
                block.add_to(
                    calls, [each[0].subject for each in groups], factor, base_unit(self.units.get("start", ""))[0]
                )
        return found

    def _calls(self, row: Row, count: int, mean: float, low: float, high: float) -> list[Entry]:
        name = re.sub(r" \[[0-9]+\]$", "", row["name"])
        if "device" not in row:
            name = re.sub(r" \(.*\)$", "", name)  # the kernel that a launch call started
            return (
                []
                if name[:1] in "["
                else [Entry(Subject("api", name), "duration", "Duration", "s", mean, count, (low, high))]
            )
        grid, block = (
            row.get(f"{what}size") or [row.get(f"{what}{axis}") for axis in "xyz"] for what in ("grid", "block")
        )
        subject = Subject(activity_kind(name), name, shape_of(grid, block), device_model(row["device"]))
        found = [Entry(subject, "duration", "Duration", "s", mean, count, (low, high))]
        for metric, names in _LAUNCH:
            for column in set(names) & set(row):
                value, unit = self.value(row, column)
                if value is not None:
                    found.append(
                        Entry(subject, metric, self.header[self.columns.index(column)], unit, round(value), count)
                    )
        return found


_TABLES: tuple[tuple[type[Table], set[str]], ...] = (
    (Summary, {"time", "calls", "avg", "min", "max", "name"}),
    (Counters, {"invocations", "metricname", "min", "max", "avg"}),
    (Counters, {"invocations", "eventname", "min", "max", "avg"}),
    (Trace, {"start", "duration", "name"}),
    (CounterTrace, {"device", "context", "stream", "kernel"}),
    (UnifiedMemory, {"count", "avgsize", "totalsize", "totaltime"}),
)


def find_table(line: str, numbers: Numbers) -> Table | None:
    if not re.search("name|kernel|total ?time", line, re.IGNORECASE):
        return None

    def form(headings: set[str]) -> type[Table] | None:
        return next((table for table, needed in _TABLES if needed <= headings), None)

    delimiter, header = find_header(line, form) or (None, _GAP.split(line.strip()))
    if delimiter is None and not form(set(map(heading, header))):
        header = re.sub(r"(Metric|Event) (?=Name|Desc)", r"\1", line).split()  # its spaces were squeezed
    table = form(set(map(heading, header)))
    while table and not header[-1] and (table is not UnifiedMemory or heading(header[-2]) != "totaltime"):
        header.pop()  # a spreadsheet pads each row to the widest
    if table and delimiter in (None, ","):
        numbers.presumed["."] = "."  # nvprof ignores the locale
    return table(line, header, delimiter, numbers) if table else None
