"""This module reads the rows of one table of `nsys stats`: a summary, the GPU trace, or the totals of page faults."""

import itertools
import re

from sweeper.model import RowKind
from sweeper.passes import SUMMARY, TRACE
from sweeper.profilers.nsys.headers import Column
from sweeper.profilers.parsing.cells import Row, count_in, is_number
from sweeper.profilers.parsing.lines import Lines
from sweeper.profilers.parsing.sums import CallSums, Times
from sweeper.profilers.parsing.units import base_unit, in_base
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.vocabulary import unified_memory
from sweeper.profilers.vocabulary.kernel_names import activity_kind, device_model, device_number, shape_of
from sweeper.text.files import heading
from sweeper.text.numbers import Numbers

_FAULTS_OF_COLUMN = {
    "totalcpupagefaults": unified_memory.CPU_FAULTS,
    "totalgpupagefaults": unified_memory.GPU_FAULTS,
    "cpupagefaults": unified_memory.CPU_FAULTS,
}
_RESOURCE_OF_COLUMN = {"reg/trd": "registers", "stcsmem": "static_shared_memory", "dymsmem": "dynamic_shared_memory"}
_GRID_COLUMNS = ("grdx", "grdy", "grdz")
_BLOCK_COLUMNS = ("blkx", "blky", "blkz")
_SAME_FOR_LIKE_CALLS = ("name", "device", *_GRID_COLUMNS, *_BLOCK_COLUMNS, *_RESOURCE_OF_COLUMN)
_NUMBERS_IN_A_SUMMARY = ("percent", "totaltime", "count", "avg", "med", "min", "max", "stddev")
_NUMBERS_IN_A_TRACE = ("start", "duration", "corrid", "ctx", "strm")

# A line with this many cells, and this many numbers in the right columns, is taken for a row and not for the
# program's output. Both are a judgement.
_MIN_CELLS_OF_A_ROW = 4
_MIN_NUMBERS_OF_A_ROW = 2

_TITLE_OF_HOST_WORK = re.compile("mpi|osrt|operating|openmp|opengl|vulkan|syscall")
_CUDA_FUNCTION = re.compile(r"cu(da)?[A-Z]")
_SOURCE_LINE = re.compile(r"@\S+:[0-9]+$")  # ends the name of an OpenACC event
_DEFAULT_TIME_UNIT = "ns"  # older releases print no unit


class Table:
    """A table knows its columns and their units, judges whether a line is one of its rows, and adds rows to sums."""

    def __init__(self, header: list[str], title: str, numbers: Numbers) -> None:
        columns = [Column.headed(printed) for printed in header]
        self.columns = [column.name for column in columns]
        self._units = {column.name: column.unit for column in columns}
        self._headings = dict(zip(self.columns, header, strict=True))  # as they were printed
        self._title = title.lower()
        self._numbers = numbers
        self._number_columns = [
            column for column in (*_NUMBERS_IN_A_SUMMARY, *_NUMBERS_IN_A_TRACE) if column in self.columns
        ]

        self.pass_kind = TRACE if "grdx" in self.columns else SUMMARY
        self.counts_faults = "name" not in self.columns
        self.is_stored = not _TITLE_OF_HOST_WORK.search(self._title)
        # As text, a table with empty cells or with spaces within a cell can be split only by its rule of dashes.
        self.needs_rule = self.pass_kind is TRACE or "gridxyz" in self.columns
        report_names = re.findall(r"\w+_sum\b", self._title)
        self.signature = (tuple(header), tuple(report_names))  # is the same only for the same report

    def resembles_row(self, row: Row) -> bool:
        """Return whether enough of some cells are right for them to be a row, though others may be lost."""
        # A table may have been trimmed to few columns, and then one cell less than all of them is enough.
        if len(row) < min(_MIN_CELLS_OF_A_ROW, len(self.columns) - 1):
            return False
        needed = min(_MIN_NUMBERS_OF_A_ROW, max(len(self._number_columns) - 1, 1))
        numbers = filter(is_number, (row.get(column, "") for column in self._number_columns))
        return len(list(itertools.islice(numbers, needed))) == needed

    def has_all_numbers(self, row: Row) -> bool:
        """Return whether each cell is in its column, as far as the numbers show."""
        if "gridxyz" in row:  # its three sizes have gaps between them
            return False
        return all(is_number(row[column]) for column in self._number_columns)

    def lost_cell(self, row: Row) -> str | None:
        """Return the heading of a cell that the row needs, and that is empty or unreadable."""
        time_column = "duration" if self.pass_kind is TRACE else "totaltime"
        if not is_number(row.get(time_column, "")):
            return self._headings[time_column]
        if self.pass_kind is SUMMARY:
            count = count_in(row.get("count", ""), Numbers())
            has_time_without_calls = count == 0 and Numbers().read(row[time_column])
            if count is None or has_time_without_calls:
                return self._headings["count"]
        if not row.get("name"):
            return self._headings["name"]
        return None

    def kind_of(self, row: Row) -> RowKind | None:
        """Return what a row measures, or None if such rows are not stored. A table may have lost its title."""
        if heading(self._headings["name"]) == "range":
            return RowKind.NVTX
        if "nvtx" in self._title:  # the other NVTX reports list again what ran within the ranges
            return None

        name = row.get("name", "")
        count_heading = heading(self._headings.get("count", ""))
        if "openacc" in self._title or (count_heading == "numcalls" and _SOURCE_LINE.search(name)):
            return RowKind.OPENACC
        if "api" in row.get("category", "").lower() or count_heading in ("numcalls", "calls"):
            return RowKind.API if _CUDA_FUNCTION.match(name) else None  # the others are the system's and MPI's
        return activity_kind(name) if self.is_stored else None

    def faults_in(self, row: Row) -> list[tuple[str, int]]:
        """Return the counts in a row of page faults, each with the name that it is stored under."""
        counts = []
        for column, name in _FAULTS_OF_COLUMN.items():
            # A count has no decimals, so whatever separates its digits groups thousands.
            digits = re.sub(r"[.,](?=[0-9]{3})", "", row.get(column, ""))
            faults = count_in(digits, Numbers())
            if faults is not None:
                counts.append((name, faults))
        return counts

    def add_row(self, sums: CallSums, row: Row, kind: RowKind) -> None:
        """Add a row of a summary, or one call of a trace."""
        count = int(self._value(row, "count") or 0)
        total = self._seconds(row, "totaltime")
        if count > 0 and total is not None:
            self._add_summary_row(sums, row, kind, count, total)
        elif self.pass_kind is TRACE:
            self._add_call(sums, row)

    def add_rows_ahead(self, sums: CallSums, lines: Lines) -> None:
        """Add the calls that follow in a CSV trace in bulk, if there are many."""
        duration_unit = self._factor("duration", _DEFAULT_TIME_UNIT)
        start_unit = self._factor("start", _DEFAULT_TIME_UNIT)
        for block in lines.take_calls(self.columns, _SAME_FOR_LIKE_CALLS, self._numbers):
            subjects = []
            for group in block.groups:
                subject = self._subject_of_call(group.row)
                self._add_figures(sums, subject, group.row, group.times.in_seconds(duration_unit))
                subjects.append(subject)
            block.add_to(sums.calls, subjects, duration_unit=duration_unit, start_unit=start_unit)

    def _add_summary_row(self, sums: CallSums, row: Row, kind: RowKind, count: int, total_seconds: float) -> None:
        self._value(row, "percent")  # it always has one decimal, which is evidence of the file's decimal mark
        shape = shape_of(row.get("gridxyz"), row.get("blockxyz"))
        sums.add(
            Subject(kind, unified_memory.stored_name(row["name"]), shape=shape),
            "duration",
            "s",
            total_seconds / count,
            native=self._headings["totaltime"],
            count=count,
            extremes=(self._seconds(row, "min"), self._seconds(row, "max")),
        )

    def _add_call(self, sums: CallSums, row: Row) -> None:
        duration = self._seconds(row, "duration")
        if duration is None:
            return
        subject = self._subject_of_call(row)
        self._add_figures(sums, subject, row, Times.of_one_call(duration))
        gpu = device_number(row.get("device", ""))
        sums.calls.add(subject, duration, start=self._seconds(row, "start"), stream=row.get("strm"), gpu=gpu)

    def _subject_of_call(self, row: Row) -> Subject:
        name = unified_memory.stored_name(row["name"])
        shape = shape_of(self._sizes(row, _GRID_COLUMNS), self._sizes(row, _BLOCK_COLUMNS))
        return Subject(activity_kind(name), name, shape=shape, device=device_model(row.get("device", "")))

    def _add_figures(self, sums: CallSums, subject: Subject, row: Row, seconds: Times) -> None:
        """Add the duration of some like calls, and their registers and shared memory."""
        sums.add_times(subject, seconds, native=self._headings["duration"])
        for column, metric in _RESOURCE_OF_COLUMN.items():
            value = self._value(row, column)
            if value is not None:
                sums.add(subject, metric, "", value, native=self._headings[column], count=seconds.count)

    def _sizes(self, row: Row, columns: tuple[str, ...]) -> list[int]:
        sizes = [self._value(row, column) for column in columns]
        return [int(size) for size in sizes if size is not None]

    def _seconds(self, row: Row, column: str) -> float | None:
        return self._value(row, column, _DEFAULT_TIME_UNIT)

    def _value(self, row: Row, column: str, default_unit: str = "") -> float | None:
        """Return a cell's number in its base unit, or None if it has none."""
        value = self._numbers.read(row.get(column, ""))
        return None if value is None else in_base(value, self._factor(column, default_unit))

    def _factor(self, column: str, default_unit: str) -> float:
        """Return what converts a column's numbers to their base unit."""
        factor, _ = base_unit(self._units.get(column) or default_unit)
        return factor
