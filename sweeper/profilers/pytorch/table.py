"""This module finds the tables that `prof.key_averages().table()` printed in a log, and reads their cells."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from sweeper.errors import SweeperError
from sweeper.profilers.parsing.columns import DelimitedColumns
from sweeper.profilers.parsing.damage import cut_short_error, mismatch_error
from sweeper.profilers.parsing.lines import Lines
from sweeper.profilers.parsing.units import base_unit
from sweeper.text.files import find_header
from sweeper.text.numbers import Numbers

CLUE = r"self[ _]cpu[ _](?:total )?%.*cpu[ _]time[ _]avg"

_HEADER = re.compile(CLUE, re.IGNORECASE)
_CPU_HEADINGS = "self cpu % self cpu cpu total % cpu total cpu time avg"
_GPU_HEADINGS = "self cuda self cuda % cuda total cuda time avg"

_TIME = r"[0-9]+(?:[.,][0-9]+)? ?[mu\u00b5\u03bc]?s"
_SHARE = r"(?:-?[0-9.,]+ ?%?|NaN)"
_MEMORY = r"-?[0-9.,]+ [KMG]?B"
_ROW = re.compile(
    rf"(?P<name>.*?) ?(?<!\S){_SHARE} -?{_TIME} {_SHARE} (?P<cpu_total>{_TIME}) (?P<cpu_mean>{_TIME})"
    rf" (?P<gpu_self>-?{_TIME}) {_SHARE} (?P<gpu_total>{_TIME}) (?P<gpu_mean>{_TIME})"
    rf"(?: {_MEMORY})* (?P<calls>[0-9]{{1,15}})(?: .*)?",  # shapes, FLOPs or a place in the source may follow
    re.IGNORECASE,
)
_PART_OF_ROW = re.compile(rf"[0-9] ?% -?{_TIME}", re.IGNORECASE)
_TOTAL = re.compile(rf"Self (?P<device>CPU|CUDA) time total: (?P<time>{_TIME})", re.IGNORECASE)
_NUMBER_AND_UNIT = re.compile(r"(?P<whole>-?[0-9]+)[.,]?(?P<decimals>[0-9]*) ?(?P<unit>.*)")
_TOO_COARSE = re.compile(r"(?<!\S)0[.,]000s")


class Time(NamedTuple):
    """This is a time in seconds, with how far the true time may be from it, since the table rounds it."""

    seconds: float
    error: float

    def agrees_with(self, other: "Time") -> bool:
        """Return whether two times differ by no more than their rounding."""
        return abs(self.seconds - other.seconds) <= self.error + other.error


def sum_of(times: list[Time]) -> Time:
    """Return the sum of some rounded times."""
    return Time(seconds=sum(time.seconds for time in times), error=sum(time.error for time in times))


@dataclass(frozen=True)
class Row:
    """A row tells of all the calls of one operator, API function, annotation, kernel or copy."""

    name: str
    calls: int
    cpu_total: Time
    gpu_self: Time  # for a row of the host, this is the work that it asked for itself
    gpu_total: Time  # and this includes the work of the operators within it

    @property
    def is_on_gpu(self) -> bool:
        return self.cpu_total.seconds == 0 and self.gpu_self.seconds > 0

    def plus(self, other: "Row") -> "Row":
        """Return one row for the calls of two."""
        return Row(
            name=self.name,
            calls=self.calls + other.calls,
            cpu_total=sum_of([self.cpu_total, other.cpu_total]),
            gpu_self=sum_of([self.gpu_self, other.gpu_self]),
            gpu_total=sum_of([self.gpu_total, other.gpu_total]),
        )


@dataclass
class Table:
    """A table is the rows that were printed, and the totals below them, which include the rows that were not."""

    has_gpu_columns: bool
    on_host: dict[str, Row] = field(default_factory=dict)  # by name
    on_gpu: dict[str, Row] = field(default_factory=dict)
    cpu_total: Time | None = None
    gpu_total: Time | None = None

    def add(self, row: Row) -> None:
        """Add a row. A name has several where it was cut short, or where the calls are grouped by their inputs."""
        rows = self.on_gpu if row.is_on_gpu else self.on_host
        rows[row.name] = rows[row.name].plus(row) if row.name in rows else row


def tables_in(text: str, numbers: Numbers) -> list[Table]:
    """Return each table in a log. Of one with no columns for the GPU, only that is noted."""
    tables: list[Table] = []
    open_table: Table | None = None
    columns: DelimitedColumns | None = None
    lines = Lines(text)
    for line in lines:
        if _HEADER.search(line):
            delimited = find_header(line, lambda headings: "cputimeavg" in headings)
            columns = DelimitedColumns(*delimited, numbers) if delimited else None
            tables.append(_table_under(_with_single_spaces(line, columns)))
            open_table = tables[-1] if tables[-1].has_gpu_columns else None
        elif open_table:
            _add_line(open_table, _with_single_spaces(line, columns), is_cut_off=lines.is_cut_off)
            if open_table.gpu_total:
                open_table = None
    return tables


def _with_single_spaces(line: str, columns: DelimitedColumns | None) -> str:
    """Return a line with one space between its cells, however it was saved."""
    is_delimited = columns is not None and columns.delimiter in line
    cells = columns.split(line) if columns and is_delimited else [line]
    return " ".join(" ".join(cells).split())


def _table_under(header: str) -> Table:
    headings = header.lower().replace("_", " ")
    if "self cuda %" not in headings:
        return Table(has_gpu_columns=False)
    if f"{_CPU_HEADINGS} {_GPU_HEADINGS}" not in headings or "# of calls" not in headings:
        raise SweeperError("its table of PyTorch's has lost or moved columns. Import it as PyTorch printed it.")
    return Table(has_gpu_columns=True)


def _add_line(table: Table, line: str, *, is_cut_off: bool) -> None:
    """Add a row or a total to a table. Rules, places in the source and the program's own lines are passed over."""
    total = _TOTAL.search(line)
    if total and total["device"].upper() == "CPU":
        table.cpu_total = _time_in(total["time"])
    elif total:
        table.gpu_total = _time_in(total["time"])
    elif _PART_OF_ROW.search(line):
        if is_cut_off:  # even its number of calls may have lost digits
            raise cut_short_error(line)
        table.add(_row_in(line))


def _row_in(line: str) -> Row:
    match = _ROW.fullmatch(line)
    if not match or not match["name"] or int(match["calls"]) == 0:
        raise mismatch_error(line)
    if _TOO_COARSE.search(line):
        raise SweeperError("its table of PyTorch's rounds times to 0.000s. Print it without time_unit.")
    calls = int(match["calls"])
    return Row(
        name=match["name"],
        calls=calls,
        cpu_total=_most_exact_total(match["cpu_total"], match["cpu_mean"], calls),
        gpu_self=_time_in(match["gpu_self"]),
        gpu_total=_most_exact_total(match["gpu_total"], match["gpu_mean"], calls),
    )


def _most_exact_total(total_cell: str, mean_cell: str, calls: int) -> Time:
    """Return the time of some calls, from whichever of their total and their mean has lost less to rounding."""
    mean = _time_in(mean_cell)
    from_mean = Time(seconds=mean.seconds * calls, error=mean.error * calls)
    return min(_time_in(total_cell), from_mean, key=lambda time: time.error)


def _time_in(cell: str) -> Time:
    """Return the time in a cell such as 2.500ms. PyTorch never groups digits, so either mark is a decimal one."""
    match = _NUMBER_AND_UNIT.fullmatch(cell.lower())
    assert match  # the cell has matched _TIME
    seconds_per_unit, _base = base_unit(match["unit"])
    number = float(f"{match['whole']}.{match['decimals']}")
    last_digit = 10.0 ** -len(match["decimals"])
    return Time(seconds=number * seconds_per_unit, error=last_digit / 2 * seconds_per_unit)
