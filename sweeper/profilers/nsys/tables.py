"""The tables of `nsys stats`. Each is known by its header, and adds its rows to a run."""

import itertools
import re

from sweeper.errors import SweeperError
from sweeper.passes import SUMMARY, TRACE
from sweeper.profilers import unified_memory
from sweeper.profilers.calls import Subject
from sweeper.profilers.columns import count_in
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import activity_kind, device_model, shape_of
from sweeper.profilers.sums import CallSums
from sweeper.profilers.units import base_unit, in_base
from sweeper.text.files import heading
from sweeper.text.numbers import Numbers

Row = dict[str, str]

FAULT_COLUMNS = {
    "totalcpupagefaults": unified_memory.CPU_FAULTS,
    "totalgpupagefaults": unified_memory.GPU_FAULTS,
    "cpupagefaults": unified_memory.CPU_FAULTS,
}
_SAME = {
    "average": "avg",
    "minimum": "min",
    "maximum": "max",
    "operation": "name",
    "range": "name",
    "kernelname": "name",
}
_SAME |= dict.fromkeys(("instances", "numcalls", "calls", "operations", "kernelinstances"), "count")
_LAUNCH = {"reg/trd": "registers", "stcsmem": "static_shared_memory", "dymsmem": "dynamic_shared_memory"}
_SIZES = [f"{what}{axis}" for what in ("grd", "blk") for axis in "xyz"]
_NUMERIC = (
    "percent",
    "totaltime",
    "count",
    "avg",
    "med",
    "min",
    "max",
    "stddev",
    "start",
    "duration",
    "corrid",
    "ctx",
    "strm",
)
# A line with as many cells, and as many numbers in the right columns, is no line of the program's.
_CELLS_OF_A_ROW = 4
_NUMBERS_OF_A_ROW = 2
_OF_THE_HOST = re.compile("mpi|osrt|operating|openmp|opengl|vulkan|syscall")

# The tables by the columns that they must have. um_sum is not among them, since it lists only ten addresses.
_FORMS = (
    {"totaltime", "count", "name"},
    {"duration", "grdx", "name"},
    {"totalcpupagefaults", "totalgpupagefaults"},
    {"cpupagefaults", "cpuinstructionaddress"},
)


def _column(printed: str) -> tuple[str, str]:
    """'Avg (ns)' and the older 'Average' are both avg, in nanoseconds."""
    match = re.fullmatch(r"(.*?)\s*(?:\((.*)\))?", printed)
    name, unit = (heading(match[1]), (match[2] or "").strip()) if match else ("", "")
    return "percent" if unit == "%" else _SAME.get(name, name), unit


def is_header(names: set[str]) -> bool:
    columns = {_column(name)[0] for name in names}
    is_nvprofs = "avgsize" in columns  # its summary of unified memory has a count, a total time and a name too
    return not is_nvprofs and any(form <= columns for form in _FORMS)


def _is_number(cell: str) -> bool:
    """Return whether a cell holds a number. It may be the program's, so it says nothing of the decimal mark."""
    return Numbers().read(cell) is not None


class Table:
    """One table of `nsys stats`, which knows its columns and their units."""

    def __init__(self, header: list[str], title: str, numbers: Numbers) -> None:
        self.columns = [_column(name)[0] for name in header]
        self.units = {name: unit.lower() if "s" in unit.lower()[-3:] else unit for name, unit in map(_column, header)}
        self.printed = dict(zip(self.columns, header, strict=True))
        self.pass_kind = TRACE if "grdx" in self.columns else SUMMARY
        self.title = title.lower()
        self.numbers = numbers
        self.signature = tuple(header), tuple(re.findall(r"\w+_sum\b", self.title))
        self.counts_faults = "name" not in self.columns
        self.is_stored = not _OF_THE_HOST.search(self.title)
        self.needs_rule = self.pass_kind is TRACE or "gridxyz" in self.columns
        self._numeric = [column for column in _NUMERIC if column in self.columns]

    def resembles_row(self, row: Row) -> bool:
        """Return whether enough of some cells are right for them to be a row, though others may be lost."""
        if len(row) < min(_CELLS_OF_A_ROW, len(self.columns) - 1):
            return False
        needed = min(_NUMBERS_OF_A_ROW, max(len(self._numeric) - 1, 1))  # a table may have been trimmed to few columns
        numbers = filter(_is_number, (row.get(column, "") for column in self._numeric))
        return len(list(itertools.islice(numbers, needed))) == needed

    def has_all_numbers(self, row: Row) -> bool:
        """Return whether each cell is in its column, as far as the numbers show."""
        if "gridxyz" in row:  # its three sizes have gaps between them
            return False
        return all(_is_number(row[column]) for column in self._numeric)

    def lacking_in(self, row: Row) -> str | None:
        """Return the heading of a cell that the row needs, and that is empty or unreadable."""
        time = "duration" if self.pass_kind is TRACE else "totaltime"
        if not _is_number(row.get(time, "")):
            return self.printed[time]
        if self.pass_kind is SUMMARY:
            count = count_in(row.get("count", ""), Numbers())
            if count is None or (count == 0 and Numbers().read(row[time])):
                return self.printed["count"]
        return None if row.get("name") else self.printed["name"]

    @staticmethod
    def lost_its_rule() -> SweeperError:
        return SweeperError(
            "a table has lost the dashes under its header, which its empty or spaced cells need. Put them back."
        )

    def kind(self, row: Row) -> str | None:
        name = row.get("name", "")
        label = heading(self.printed["name"])
        counted = heading(self.printed.get("count", ""))
        if label == "range" or "nvtx" in self.title:
            return "nvtx" if label == "range" else None
        if "openacc" in self.title or (counted == "numcalls" and re.search(r"@\S+:[0-9]+$", name)):
            return "openacc"
        if "api" in row.get("category", "").lower() or counted in ("numcalls", "calls"):
            return "api" if re.match(r"cu(da)?[A-Z]", name) else None  # the others are the OS's and MPI's
        return activity_kind(name) if self.is_stored else None

    def number(self, row: Row, column: str, unit: str = "") -> float | None:
        value = self.numbers.read(row.get(column, ""))
        return None if value is None else in_base(value, base_unit(self.units.get(column) or unit)[0])

    def add(self, sums: CallSums, row: Row, kind: str) -> None:
        count = int(self.number(row, "count") or 0)
        total = self.number(row, "totaltime", "ns")
        if count > 0 and total is not None:
            self.number(row, "percent")  # always has one decimal, which shows the file's decimal mark
            name = unified_memory.stored_name(row["name"])
            subject = Subject(kind, name, shape_of(row.get("gridxyz"), row.get("blockxyz")))
            extremes = self.number(row, "min", "ns"), self.number(row, "max", "ns")
            sums.add(subject, "duration", "s", total / count, self.printed["totaltime"], count, extremes)
        elif self.pass_kind is TRACE and (duration := self.number(row, "duration", "ns")) is not None:
            subject = self._add_calls(sums, row, 1, duration, duration, duration)
            sums.calls.add(subject, duration, self.number(row, "start", "ns"), row.get("strm"))

    def _add_calls(self, sums: CallSums, row: Row, count: int, mean: float, low: float, high: float) -> Subject:
        sizes = [size and int(size) for size in (self.number(row, column) for column in _SIZES)]
        device = device_model(row.get("device", ""))
        name = unified_memory.stored_name(row["name"])
        subject = Subject(activity_kind(name), name, shape_of(sizes[:3], sizes[3:]), device)
        sums.add(subject, "duration", "s", mean, self.printed["duration"], count, (low, high))
        for column, metric in _LAUNCH.items():
            if (value := self.number(row, column)) is not None:
                sums.add(subject, metric, "", value, self.printed[column], count)
        return subject

    def add_ahead(self, sums: CallSums, lines: Lines) -> None:
        factor = base_unit(self.units["duration"] or "ns")[0]
        keys = ["name", "device", *_SIZES, *_LAUNCH]
        for block in lines.take_calls(self.columns, keys, self.numbers):
            subjects = [
                self._add_calls(sums, row, count, *(in_base(time, factor) for time in times))
                for row, count, *times in block.groups
            ]
            block.add_to(sums.calls, subjects, factor, base_unit(self.units.get("start") or "ns")[0])
