"""This module reads nvprof's summaries: that of times, and that of unified memory."""

import re

from sweeper.errors import SweeperError
from sweeper.model import RowKind
from sweeper.profilers.nvprof.entries import UNKNOWN_EXTREMES, Entries, Figure, PageEvents
from sweeper.profilers.nvprof.table import (
    API_FUNCTION,
    NO_UNITS,
    TIME_WITH_UNIT,
    LostCellError,
    Table,
    first_lost,
    numbers_among,
)
from sweeper.profilers.parsing.cells import Row, without_remark
from sweeper.profilers.parsing.sums import Extremes
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.vocabulary import unified_memory
from sweeper.profilers.vocabulary.kernel_names import activity_kind

# A row has four times, or four sizes. A line with this many is taken for a row, and not for the program's output.
_MIN_TIMES_OF_A_ROW = 3
_MIN_SIZES_OF_A_ROW = 3

_TEXT_ROW = re.compile(
    r"\s*(?:(?P<type>[A-Za-z][\w ()]*):)?\s*(?P<percent>[0-9.,]+%?)(?P<figures>(?:\s+\S+){5})\s+(?P<name>\S.*?)\s*"
)
_MIGRATION_TEXT_ROW = re.compile(rf"\s*(?:[0-9]+\s+)?(?:(?:-|[0-9.]+[KMGT]?B)\s+){{4}}{TIME_WITH_UNIT.pattern}(?!\S)")
_KIND_OF_SECTION = {"api": RowKind.API, "openacc": RowKind.OPENACC, "range": RowKind.NVTX}  # by how its name starts


class Summary(Table):
    """This is the table with a row for all the calls of each kernel, copy, API function or range."""

    _section = ""  # such as "gpu activities"; a text table names it only in the section's first row
    _is_of_a_range = False

    def split_text(self, line: str) -> list[str]:
        match = _TEXT_ROW.fullmatch(line)
        if not match:
            return []
        name = match["name"]
        if match["type"] != "Range":  # a range's name may hold anything
            name = without_remark(name)
        cells = [match["percent"], *match["figures"].split(), name]
        if "type" in self.columns:
            cells.insert(0, match["type"] or "")
        return cells

    def resembles_row(self, row: Row) -> bool:
        if row.get("type"):
            has_a_figure = any(row.get(column) for column in ("time(%)", "time", "calls", "name"))
            return has_a_figure and row["type"].lower().startswith(("gpu activities", "api calls"))
        times = [row.get(column, "") for column in ("time", "avg", "min", "max")]
        if self.units and self.delimited:
            return numbers_among(times) >= _MIN_TIMES_OF_A_ROW
        return sum(map(self.looks_like_time, times)) >= _MIN_TIMES_OF_A_ROW

    def resembles_text_row(self, line: str) -> bool:
        if re.match(r"\s*(GPU activities|API calls):\s+[0-9]", line):
            return True
        starts_with_percentage = bool(re.match(r"\s*[0-9]+[.,][0-9]{2}%?\s", line))
        return starts_with_percentage and sum(map(self.looks_like_time, line.split())) >= _MIN_TIMES_OF_A_ROW

    def entries(self, row: Row) -> Entries:
        total, unit = self.quantity(row, "time")
        count = self.count(row, "calls")
        name = unified_memory.stored_name(row["name"])
        if total and count and self.lacks_unit(row["time"], unit):
            raise SweeperError(NO_UNITS)
        if total is None or unit != "s" or count < 1 or not name:
            was_never_called = total == 0 and not count
            if self.resembles_row(row) and not was_never_called:
                raise LostCellError(first_lost({"Calls": count, "Name": name}, otherwise="Time"))
            return []

        self._note_section(row, name)
        kind = self._kind_in_section(name)
        if kind is None:
            return []
        extremes = self.extremes(row)
        figure = Figure(
            subject=Subject(kind, name, device=self.device),
            metric="duration",
            native="Time",
            unit="s",
            mean=_clamped(total / count, extremes),  # nvprof's own Avg is cut to whole nanoseconds
            count=count,
            extremes=extremes,
        )
        return [figure]

    def _note_section(self, row: Row, name: str) -> None:
        """Keep track of the section that a row is in."""
        if "type" not in row and not self.has_had_a_row and API_FUNCTION.fullmatch(name):
            self.is_of_api_calls = True  # old releases have no sections, and put API calls in a table of their own
        if row.get("type"):
            self._section = row["type"].lower()
        elif not self._section:
            self._section = "api" if self.is_of_api_calls else "gpu"
        if self._section.startswith("range"):
            self._is_of_a_range = True

    def _kind_in_section(self, name: str) -> RowKind | None:
        """Return the kind of a row in the current section, or None if such rows are not stored."""
        if self._is_of_a_range and not self._section.startswith("range"):
            return None  # a range's table lists the activities within the range again
        if self._section.startswith("gpu"):
            return activity_kind(name)
        for start, kind in _KIND_OF_SECTION.items():
            if self._section.startswith(start):
                return kind
        return None


def _clamped(mean: float, extremes: Extremes) -> float:
    """Return a mean within its extremes, beyond which the rounding of a printed total can put it."""
    low, high = extremes
    if low is None or not high or low > high:
        return mean
    return min(max(mean, low), high)


class UnifiedMemory(Table):
    """This is the summary of migrations, of the GPU's page faults, and of thrashing, throttling and remote mappings."""

    def split_text(self, line: str) -> list[str]:
        return line.split(None, len(self.columns) - 1)

    def resembles_row(self, row: Row) -> bool:
        sizes = sum(bool(re.fullmatch(r"-|[0-9.,]+[KMGT]?B", cell)) for cell in row.values())
        return sizes >= _MIN_SIZES_OF_A_ROW and any(map(TIME_WITH_UNIT.fullmatch, row.values()))

    def resembles_text_row(self, line: str) -> bool:
        return bool(_MIGRATION_TEXT_ROW.match(line))

    def entries(self, row: Row) -> Entries:
        count = self.count(row, "count")
        total_bytes = self.value(row, "totalsize")
        total_seconds = self.seconds(row, "totaltime")
        event = row.get("name") or row.get("", "")  # the names' column may have no heading
        name = unified_memory.name_of(event)
        is_fault = unified_memory.is_fault(name)
        if self.delimited and is_fault:
            # For these rows, nvprof's CSV has its figures one column too far to the right, in that column's unit.
            if not row["count"]:
                count = round(total_bytes or 0)
                total_bytes = None
            elif not row["totalsize"]:
                total_seconds = None
        if not count or not event:
            if self.resembles_row(row) and row["count"] != "0":
                raise LostCellError("Name" if count else "Count")
            return []

        subject = Subject(RowKind.MEMCPY, name, device=self.device_of(row))
        entries: Entries = []
        if total_bytes:
            entries.append(self._size_figure(subject, row, total_bytes, count))
        if total_seconds:
            entries.append(self._time_figure(subject, total_seconds, count))
        if is_fault:
            entries.append(PageEvents(subject, count))
        return entries

    def _size_figure(self, subject: Subject, row: Row, total_bytes: float, count: int) -> Figure:
        return Figure(
            subject=subject,
            metric="bytes",
            native="Total Size",
            unit="B",
            mean=total_bytes / count,
            count=count,
            extremes=(self.value(row, "minsize"), self.value(row, "maxsize")),
        )

    def _time_figure(self, subject: Subject, total_seconds: float, count: int) -> Figure:
        return Figure(
            subject=subject,
            metric="duration",
            native="Total Time",
            unit="s",
            mean=total_seconds / count,
            count=count,
            extremes=UNKNOWN_EXTREMES,
        )
