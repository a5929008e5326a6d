"""This module sums ncu's raw page as CSV, which has a row for each call and hundreds of columns.

To be quick, it collects the rows of like calls, and sums them a column at a time.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeper.profilers.ncu.kernel_call import CALL_TIME, DURATION, Figure, KernelCall, Place, number_in
from sweeper.profilers.parsing.units import base_unit, in_base
from sweeper.profilers.vocabulary.metric_names import is_rate, mean_of_rate
from sweeper.text.numbers import Numbers

# Calls that differ in these metrics have different shapes or devices, so they are never summed together.
_IDENTIFYING = re.compile(
    r"launch__(grid|block)_dim|device__attribute_(display_name|compute_capability)", re.IGNORECASE
)
_NOT_PLAIN = re.compile(r"[^0-9.\n]|\.(?![0-9]{2}\n)|\n[.\n]")  # anything but digits, perhaps with two decimals

_Values = NDArray[np.float64]


class Kernel(NamedTuple):
    """This identifies the kernel that a row is a call of."""

    pid: str | None
    name: str
    shape: str | None
    capability: str


@dataclass(slots=True)
class _Row:
    """This is one call that waits to be summed."""

    cells: list[str]
    place: Place


class RawPage:
    """This collects the rows of a raw page, and gives them back as a few sums of like calls."""

    def __init__(self, header: Sequence[str], numbers: Numbers) -> None:
        self._header = header
        self._numbers = numbers
        self._metric_columns = [column for column, heading in enumerate(header) if _is_metric(heading)]
        self._identifying_columns = [column for column in self._metric_columns if _IDENTIFYING.match(header[column])]
        self._duration_column = self._first_column(DURATION)
        self._call_time_column = self._first_column(CALL_TIME)
        self._rows: dict[tuple[Kernel, tuple[str, ...]], list[_Row]] = defaultdict(list)

    def _first_column(self, pattern: re.Pattern[str]) -> int | None:
        matching = (column for column in self._metric_columns if pattern.fullmatch(self._header[column].lower()))
        return next(matching, None)

    def add(self, kernel: Kernel, cells: list[str], place: Place) -> None:
        identifying_cells = tuple(cells[column] for column in self._identifying_columns)
        self._rows[kernel, identifying_cells].append(_Row(cells, place))

    def take(self, units: Sequence[str]) -> Iterator[tuple[str | None, KernelCall]]:
        """Yield the sums of the calls so far, each with its process, and forget their rows."""
        groups = self._rows
        self._rows = defaultdict(list)
        padded_units = [*units, *[""] * len(self._header)]  # the row of units may be short, or lost
        for (kernel, _), rows in groups.items():
            for call in self._summed(kernel, rows, padded_units):
                yield kernel.pid, call

    def _summed(self, kernel: Kernel, rows: list[_Row], units: Sequence[str]) -> Iterator[KernelCall]:
        """Yield one sum of some rows, or several if a column has different words in it, or numbers beside gaps."""
        call = KernelCall(name=kernel.name, shape=kernel.shape, capability=kernel.capability, count=len(rows))
        cells_by_column = list(zip(*(row.cells for row in rows), strict=False))
        call_times = self._call_times(cells_by_column)
        for column in self._metric_columns:
            cells = cells_by_column[column]
            metric = self._header[column]
            unit = units[column]
            if cells.count(cells[0]) == len(cells):
                call.read_cells(metric, unit, [cells[0]], self._numbers)
                continue

            values = self._values(cells)
            if values is None:
                for alike in _split_by_words(rows, column):
                    yield from self._summed(kernel, alike, units)
                return
            call.set_value(metric, unit, _figure_of(metric, unit, values, call_times))
            if column == self._duration_column:
                _note_durations(rows, values, unit)
        call.places = [row.place for row in rows]
        yield call

    def _call_times(self, cells_by_column: Sequence[Sequence[str]]) -> _Values | None:
        """Return the times of several calls, by which their rates are weighted, if each has one."""
        if self._call_time_column is None:
            return None
        cells = cells_by_column[self._call_time_column]
        if len(cells) < 2:
            return None
        times = self._values(cells)
        return times if times is not None and (times > 0).all() else None

    def _values(self, cells: Sequence[str]) -> _Values | None:
        """Return the numbers in a column, or None if any cell has none."""
        if not _NOT_PLAIN.search("\n".join(["", *cells, "0"])):  # then NumPy can read them all at once
            with_decimals = next((cell for cell in cells if "." in cell), "")
            self._numbers.read(with_decimals)  # it is evidence of the file's decimal mark
            return np.array(cells, dtype=float)
        value_of_cell = {cell: number_in(cell, self._numbers) for cell in dict.fromkeys(cells)}
        if None in value_of_cell.values():
            return None
        return np.array([value_of_cell[cell] for cell in cells])


def _is_metric(heading: str) -> bool:
    """Return whether a column holds a metric. Those of NVTX have underscores in their headings too, but also colons."""
    if not re.search(r"\w_\w", heading):
        return False
    return ":" not in heading or heading.startswith("breakdown:")


def _figure_of(metric: str, unit: str, values: _Values, call_times: _Values | None) -> Figure:
    """Return the mean and extremes of a metric over some calls. A rate may be weighted by their times."""
    _, base = base_unit(unit)
    weights = call_times if is_rate(metric, base) else None
    mean = mean_of_rate(by_calls=float(values.mean()), by_time=float(np.average(values, weights=weights)))
    return Figure(mean, extremes=(float(values.min()), float(values.max())))


def _note_durations(rows: list[_Row], durations: _Values, unit: str) -> None:
    """Give each call its own duration, which the sum would lose."""
    factor, _ = base_unit(unit)
    for row, duration in zip(rows, durations, strict=True):
        row.place.duration = in_base(float(duration), factor)


def _split_by_words(rows: list[_Row], column: int) -> list[list[_Row]]:
    """Return the rows in groups: one for each word in a column, and one for all that have a number there."""
    by_word: dict[str | None, list[_Row]] = defaultdict(list)
    for row in rows:
        cell = row.cells[column]
        has_number = number_in(cell, Numbers()) is not None
        by_word[None if has_number else cell].append(row)
    return list(by_word.values())
