"""What nvprof's tables have in common, in text and CSV: cells, units, and the refusal of a damaged row."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sweeper.passes import SUMMARY
from sweeper.profilers.calls import CallLog, Subject
from sweeper.profilers.columns import GAP, Columns, count_in, cut_short, damaged, lacking
from sweeper.profilers.lines import Lines
from sweeper.profilers.sums import CallSums
from sweeper.profilers.units import quantity
from sweeper.text.files import heading
from sweeper.text.numbers import Numbers

KILO = 1024
FIRST_CELL = re.compile(r"GPU activities|API calls|.+ \([0-9]+\)")  # of a row, and of no program's line
_UNIT = re.compile(r"|%|[mun]?s|[KMGT]?B(/s)?")
TIME = r"[0-9][0-9.,e+-]*[mun]?s"
_BARE_TIME = r"[0-9][0-9.,e+-]{6,}"  # under a row of units, a time is printed eight characters wide
API_CALL = re.compile(r"cu(da)?[A-Z]\w+")
NO_UNITS = "its times have no units. Put back the row of units that nvprof printed under the header."

Row = dict[str, str]


@dataclass(slots=True)
class Entry:
    """One metric of one subject, as a row of a table gives it."""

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


@dataclass(slots=True)
class Events:
    """Some page faults or other events of unified memory, which are added up over their run."""

    subject: Subject
    count: int


Entries = list[Entry | Events]


class UnreadableError(Exception):
    """A row is one of its table's, but lacks the cell that the message names."""


class Table:
    """A table that a header has begun. Each subclass turns its own kind of row into entries."""

    pass_kind = SUMMARY
    lists_calls = False  # each row is one call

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
        self.has_lost_last_call = False

    def read(self, line: str, *, cut_off: bool) -> Entries:
        """Return what a line holds, which is nothing unless it is a row. Raise an error if it is a damaged one."""
        parts = self.cells.split(line) if self.cells else self.split(line)
        row = dict(zip(self.columns, parts, strict=False))
        if self._is_units(line, row):
            if not self.begun:
                self.units = row if self.delimiter else self._units_by_position(line)
            return []
        if len(parts) < len(self.columns):
            if self._is_part_of_a_row(line, row) or (cut_off and self.resembles_start_of_row(row)):
                self._refuse_short_row(line, cut_off=cut_off)
            return []

        is_too_long = bool(self.cells and self.cells.is_too_long(parts))
        try:
            entries = self.entries(row)
        except UnreadableError as error:
            raise damaged(line) if is_too_long else lacking(line, str(error)) from None
        if is_too_long:
            is_named = any(re.search("[A-Za-z]", entry.subject.name) for entry in entries)
            if is_named or FIRST_CELL.fullmatch(parts[0]):
                raise damaged(line)
        return entries

    def _is_units(self, line: str, row: Row) -> bool:
        """Return whether a line is the row of units. A column that a user has added may hold anything there."""
        if not self.delimiter:
            words = line.split()
        elif "time" in row or "duration" in row:
            words = [row[column] for column in ("time", "calls", "avg", "start", "duration") if column in row]
        else:
            words = list(row.values())
        return any(words) and all(map(_UNIT.fullmatch, words))

    def _is_part_of_a_row(self, line: str, row: Row) -> bool:
        """Return whether a line with too few cells is the table's own, and not the program's."""
        if not self.delimiter:
            return self.resembles_text_row(line)
        return len(row) > 1 and (bool(FIRST_CELL.fullmatch(row[self.columns[0]])) or self.resembles_row(row))

    def _refuse_short_row(self, line: str, *, cut_off: bool) -> None:
        if not cut_off:
            raise damaged(line)
        if not self.lists_calls:  # a summary's row may stand for most of the time
            raise cut_short(line)
        self.has_lost_last_call = True

    def resembles_row(self, row: Row) -> bool:
        """Return whether enough of some cells are right for them to be a row, though others may be lost."""
        return False

    def resembles_text_row(self, line: str) -> bool:
        """Return the same of a line of text that does not split into the table's columns."""
        return False

    def _units_by_position(self, line: str) -> Row:
        ends = {match.end(): heading(match[0]) for match in re.finditer(r"\S+(?: \S+)*", self.line)}
        return {ends[match.end()]: match[0] for match in re.finditer(r"\S+", line) if match.end() in ends}

    def resembles_start_of_row(self, row: Row) -> bool:
        """Return the same of the few cells with which a file ends."""
        return False

    def read_ahead(self, lines: Lines, calls: CallLog) -> Entries:
        return []

    def split(self, line: str) -> list[str]:
        return GAP.split(line.strip(), len(self.columns) - 1)

    def entries(self, row: Row) -> Entries:
        raise NotImplementedError

    def value(self, row: Row, column: str) -> tuple[float | None, str]:
        return quantity(row.get(column, ""), self.numbers, self.units.get(column, ""), KILO)

    def seconds(self, row: Row, column: str) -> float | None:
        value, unit = self.value(row, column)
        return value if unit == "s" else None

    def count(self, row: Row, column: str) -> int:
        return count_in(row[column], self.numbers) or 0

    def numbers_among(self, cells: Iterable[str]) -> int:
        """Return how many cells hold a number. They may be the program's, so they say nothing of the decimal mark."""
        return sum(quantity(cell, Numbers())[0] is not None for cell in cells)

    def time_pattern(self) -> str:
        return f"(?:{_BARE_TIME if self.units else TIME})"


def first_lacking(cells: Mapping[str, object]) -> str | None:
    """Return the heading of the first cell that has no value."""
    return next((column for column, value in cells.items() if not value), None)
