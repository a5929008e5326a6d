"""nvprof's summaries: of times, and of unified memory."""

import re

from sweeper.errors import SweeperError
from sweeper.profilers import unified_memory
from sweeper.profilers.calls import Subject
from sweeper.profilers.columns import without_remark
from sweeper.profilers.names import activity_kind, device_model
from sweeper.profilers.nvprof.table import (
    API_CALL,
    NO_UNITS,
    TIME,
    Entries,
    Entry,
    Events,
    Row,
    Table,
    UnreadableError,
    first_lacking,
)

_SUMMARY_CELLS = ("time(%)", "time", "calls", "name")
_TIMES_OF_A_ROW = 3  # of a summary's four; a line with as many is no line of the program's
_SIZES_OF_A_ROW = 3  # likewise, of the four in the summary of unified memory


class Summary(Table):
    """A table with a row for all the calls of each kernel, copy, API function or range."""

    group = ""
    in_range = False

    def split(self, line: str) -> list[str]:
        match = re.fullmatch(r"\s*(?:([A-Za-z][\w ()]*):)?\s*([0-9.,]+%?)((?:\s+\S+){5})\s+(\S.*?)\s*", line)
        if not match:
            return []
        name = match[4] if match[1] == "Range" else without_remark(match[4])
        parts = [match[2], *match[3].split(), name]
        return [match[1] or "", *parts] if "type" in self.columns else parts

    def resembles_row(self, row: Row) -> bool:
        if group := row.get("type"):
            return group.lower().startswith(("gpu activities", "api calls")) and any(map(row.get, _SUMMARY_CELLS))
        times = [row.get(column, "") for column in ("time", "avg", "min", "max")]
        if self.units and self.delimiter:
            return self.numbers_among(times) >= _TIMES_OF_A_ROW
        return sum(bool(re.fullmatch(self.time_pattern(), cell)) for cell in times) >= _TIMES_OF_A_ROW

    def resembles_text_row(self, line: str) -> bool:
        if re.match(r"\s*(GPU activities|API calls):\s+[0-9]", line):
            return True
        times = sum(bool(re.fullmatch(self.time_pattern(), word)) for word in line.split())
        return times >= _TIMES_OF_A_ROW and bool(re.match(r"\s*[0-9]+[.,][0-9]{2}%?\s", line))

    def entries(self, row: Row) -> Entries:
        total, unit = self.value(row, "time")
        count = self.count(row, "calls")
        name = unified_memory.stored_name(row["name"])
        if total and count and not unit and not self.units and row["time"][-1].isdigit():
            raise SweeperError(NO_UNITS)
        if total is None or unit != "s" or count < 1 or not name:
            if self.resembles_row(row) and (total != 0 or count):
                raise UnreadableError(first_lacking({"Calls": count, "Name": name}) or "Time")
            return []
        if "type" not in row and not self.begun and API_CALL.fullmatch(name):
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
    """The summary of migrations, of the GPU's page faults, and of thrashing, throttling and remote mappings."""

    def split(self, line: str) -> list[str]:
        return line.split(None, len(self.columns) - 1)

    def resembles_row(self, row: Row) -> bool:
        sizes = sum(bool(re.fullmatch(r"-|[0-9.,]+[KMGT]?B", cell)) for cell in row.values())
        return sizes >= _SIZES_OF_A_ROW and any(re.fullmatch(TIME, cell) for cell in row.values())

    def resembles_text_row(self, line: str) -> bool:
        return bool(re.match(rf"\s*(?:[0-9]+\s+)?(?:(?:-|[0-9.]+[KMGT]?B)\s+){{4}}{TIME}(?!\S)", line))

    def entries(self, row: Row) -> Entries:
        count = self.count(row, "count")
        name = row.get("name") or row.get("", "")
        size = self.value(row, "totalsize")[0]
        time = self.seconds(row, "totaltime")
        is_migration = not unified_memory.is_fault(unified_memory.name_of(name))
        if self.delimiter and not is_migration:
            # For these rows, nvprof's CSV has its figures one column too far to the right, in that column's unit.
            if not row["count"]:
                count = round(size or 0)
                size = None
            elif not row["totalsize"]:
                time = None
        if not count or not name:
            if self.resembles_row(row) and row["count"] != "0":
                raise UnreadableError("Name" if count else "Count")
            return []

        device = device_model(row.get("device", "")) or self.device
        subject = Subject("memcpy", unified_memory.name_of(name), device=device)
        entries: Entries = []
        if size:
            sizes = self.value(row, "minsize")[0], self.value(row, "maxsize")[0]
            entries.append(Entry(subject, "bytes", "Total Size", "B", size / count, count, sizes))
        if time:
            entries.append(Entry(subject, "duration", "Total Time", "s", time / count, count, (None, None)))
        if not is_migration:
            entries.append(Events(subject, count))
        return entries
