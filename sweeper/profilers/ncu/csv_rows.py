"""This module knows the columns of ncu's CSV pages, and reads or checks the cells of one row."""

import re

from sweeper.profilers.ncu.advice import Advice
from sweeper.profilers.ncu.kernel_call import DURATION, KernelCall, Place
from sweeper.profilers.ncu.raw_page import RawPage
from sweeper.profilers.parsing.cells import Row, count_in
from sweeper.profilers.parsing.columns import DelimitedColumns
from sweeper.profilers.vocabulary.kernel_names import shape_of
from sweeper.text.files import find_header, heading
from sweeper.text.numbers import Numbers

_NUMBERED_COLUMNS = ("id", "processid")
_COLUMNS_THAT_IDENTIFY_A_CALL = ("id", "processid", "kernelname", "gridsize", "blocksize", "device")
_VALUE_COLUMNS = ("minimum", "maximum", "average", "metricvalue")  # a page has the first three, or the last
# A cell of ranges is like this: 71 "<default domain>:solve:none:none" "CCCL:thrust::sort:none:none"
_RANGE_NAME = re.compile(r'"(?:[0-9]+:)?[^:"]*:(.*?):(?:none|\w*(?i:int|float|double)[0-9]*):')


class CsvPage:
    """This is a CSV table of ncu's. The raw page has a row for each call, and the others one for each metric."""

    def __init__(self, delimited: DelimitedColumns, numbers: Numbers) -> None:
        self.delimited = delimited
        self.columns = [heading(cell) for cell in delimited.header]
        self.units: list[str] = []  # the raw page has them in a row of their own
        self.raw = None if "metricname" in self.columns else RawPage(delimited.header, numbers)
        # A row that reaches this column has all that it needs. Any later columns are only for advice.
        self.last_needed_column = next(
            (column for column in ("metricvalue", "average") if column in self.columns), self.columns[-1]
        )
        self._range_columns = [column for column in self.columns if "start/stop" in column]
        self._range_columns += [column for column in self.columns if "push/pop" in column]

    @classmethod
    def begun_by(cls, line: str, numbers: Numbers) -> "CsvPage | None":
        """Return a new page if the line is the header of one."""
        header = find_header(line, _is_header) if "name" in line.lower() else None
        if not header:
            return None
        delimiter, headings = header
        if delimiter == ",":
            numbers.presumed[","] = "."  # ncu never prints three decimals, so 1,234 is a thousand and more
        return cls(DelimitedColumns(delimiter, headings, numbers), numbers)

    def lost_cell(self, row: Row) -> str | None:
        """Return the heading of a cell that a row has lost, of those without which its call cannot be counted."""
        are_numbers = [row[column].isdigit() for column in _NUMBERED_COLUMNS if column in row]
        if not any(are_numbers):  # the line is the units, the header again, or the program's
            return None
        if not all(are_numbers):
            return "ID" if row.get("kernelname") else None
        if not row.get("kernelname"):
            return "Kernel Name"
        if "invocations" in row and not count_in(row["invocations"], Numbers()):
            return "Invocations"
        is_row_of_duration = DURATION.fullmatch(row.get("metricname", ""))
        duration = row[self.last_needed_column] if is_row_of_duration else row.get("gputimeduration.sum")
        return "Duration" if duration == "" else None

    def place_of(self, row: Row, order: int) -> Place:
        ranges = []
        for column in self._range_columns:
            ranges += _RANGE_NAME.findall(row.get(column, ""))
        return Place(order=order, stream=row.get("stream"), ranges=ranges)


def _is_header(columns: set[str]) -> bool:
    return "kernelname" in columns and ("metricname" in columns or "id" in columns)


def is_call(row: Row) -> bool:
    """Return whether a row names a kernel, and has numbers in the columns that number calls and processes."""
    return bool(row.get("kernelname")) and all(row[column].isdigit() for column in _NUMBERED_COLUMNS if column in row)


def identity_of(row: Row) -> list[str | None]:
    """Return the cells that are the same in all the rows of one call, and differ in those of the next."""
    return [row.get(column) for column in _COLUMNS_THAT_IDENTIFY_A_CALL]


def shape_in(row: Row) -> str | None:
    """Return a call's shape. A size with no brackets is only the product of its three dimensions, and gives none."""
    grid = row.get("gridsize", "")
    block = row.get("blocksize", "")
    return shape_of(grid, block) if "(" in grid and "(" in block else None


def add_row_to(call: KernelCall, row: Row, numbers: Numbers) -> None:
    """Give a call the advice or the metric in a row of the details page or the per-kernel summary."""
    if row.get("ruledescription"):
        saving_percent = None
        if row.get("estimatedspeeduptype") == "global":  # a local estimate is not of the whole kernel
            saving_percent = Numbers().read(row.get("estimatedspeedup", "").replace(",", "."))
        call.advice.append(Advice(rule=row.get("rulename"), text=row["ruledescription"], saving_percent=saving_percent))
    if row.get("metricname"):
        cells = [row[column] for column in _VALUE_COLUMNS if column in row]
        section = row.get("sectionname", "")
        call.read_cells(row["metricname"], row.get("metricunit", ""), cells, numbers, section=section)
