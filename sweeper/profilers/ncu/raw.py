"""ncu's raw page as CSV: a row for each call, with hundreds of columns. Like calls are summed a column at a time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeper.profilers.ncu.calls import CALL_TIME, DURATION, Call, Place
from sweeper.profilers.units import base_unit, in_base
from sweeper.profilers.vocabulary import is_rate, mean_of_rate
from sweeper.text.numbers import Numbers

_IDENTIFYING = re.compile(
    r"launch__(grid|block)_dim|device__attribute_(display_name|compute_capability)", re.IGNORECASE
)
_NOT_PLAIN = re.compile(r"[^0-9.\n]|\.(?![0-9]{2}\n)|\n[.\n]")  # anything but digits, perhaps with two decimals

Rows = list[list[Any]]  # the cells, and then the call's place


class RawPage:
    def __init__(self, header: Sequence[str], numbers: Numbers) -> None:
        self._header, self._numbers = header, numbers
        is_metric = (
            re.search(r"\w_\w", name) and (":" not in name or name.startswith("breakdown:")) for name in header
        )
        self._metrics = [at for at, wanted in enumerate(is_metric) if wanted]
        self._identifying = [at for at in self._metrics if _IDENTIFYING.match(header[at])]
        self._duration = next((at for at in self._metrics if DURATION.fullmatch(header[at].lower())), None)
        self._call_time = next((at for at in self._metrics if CALL_TIME.fullmatch(header[at].lower())), None)
        self._rows: dict[tuple[str | None, str, str | None, str, tuple[str, ...]], Rows] = defaultdict(list)

    def add(
        self, pid: str | None, name: str, shape: str | None, capability: str, parts: list[str], place: Place
    ) -> None:
        self._rows[pid, name, shape, capability, tuple(parts[at] for at in self._identifying)].append([*parts, place])

    def take(self, units: Sequence[str]) -> Iterator[tuple[str | None, Call]]:
        """The calls so far, each with its process."""
        groups, self._rows = self._rows, defaultdict(list)
        for (pid, name, shape, capability, _), rows in groups.items():
            for alike in self._summed(rows, [*units, *[""] * len(self._header)]):
                alike.name, alike.shape, alike.capability = name, shape, capability
                yield pid, alike

    def _summed(self, rows: Rows, units: Sequence[str]) -> Iterator[Call]:
        call, columns = Call("", count=len(rows)), list(zip(*rows, strict=False))
        times = self._times(columns)
        for at in self._metrics:
            column = columns[at]
            if column.count(column[0]) == len(column):
                call.read("", self._header[at], units[at], [column[0]], self._numbers)
            elif (values := self._values(column)) is not None:
                weights = times if is_rate(self._header[at], base_unit(units[at])[1]) else None
                mean = mean_of_rate(values.mean(), float(np.average(values, weights=weights)))
                call.set("", self._header[at], units[at], (values.min(), values.max(), mean))
                for row, value in zip(rows, values, strict=True) if at == self._duration else ():
                    row[-1].duration = in_base(float(value), base_unit(units[at])[0])
            else:  # words, or numbers beside gaps: each is summed apart
                apart = defaultdict(list)
                for row in rows:
                    apart[row[at] if Call.number(row[at], Numbers()) is None else None].append(row)
                yield from (each for part in apart.values() for each in self._summed(part, units))
                return
        call.places = [row[-1] for row in rows]
        yield call

    def _times(self, columns: Sequence[Sequence[str]]) -> NDArray[np.float64] | None:
        """Return the times of several calls, by which their rates are weighted, if each has one."""
        if self._call_time is None or len(columns[0]) < 2:
            return None
        times = self._values(columns[self._call_time])
        return times if times is not None and (times > 0).all() else None

    def _values(self, column: Sequence[str]) -> NDArray[np.float64] | None:
        if not _NOT_PLAIN.search("\n".join(["", *column, "0"])):
            self._numbers.read(next((cell for cell in column if "." in cell), ""))  # shows the decimal mark
            return np.array(column, dtype=float)
        read = {cell: Call.number(cell, self._numbers) for cell in dict.fromkeys(column)}
        return None if None in read.values() else np.array([read[cell] for cell in column])
