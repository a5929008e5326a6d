"""nvprof's traces, with a row for each call, copy and event of unified memory."""

import re

from sweeper.errors import SweeperError
from sweeper.passes import TRACE
from sweeper.profilers import unified_memory
from sweeper.profilers.calls import CallLog, Subject
from sweeper.profilers.columns import count_in, lacking
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import activity_kind, device_model, shape_of
from sweeper.profilers.nvprof.table import (
    API_CALL,
    NO_UNITS,
    Entries,
    Entry,
    Events,
    Row,
    Table,
    UnreadableError,
)
from sweeper.profilers.units import base_unit, in_base, quantity
from sweeper.text.numbers import Numbers

_CELLS_LOST = 3  # at most, from a line of a text trace that is still taken for a row
_LAUNCH = (
    ("registers", ("registersperthread", "regs*")),
    ("static_shared_memory", ("staticsmem", "ssmem*")),
    ("dynamic_shared_memory", ("dynamicsmem", "dsmem*")),
)
_SHARED_BY_LIKE_CALLS = (
    *("name", "device", "unifiedmemory"),
    *(f"{what}{axis}" for what in ("grid", "block") for axis in "xyz"),
    *(names[0] for _, names in _LAUNCH),
)


class Trace(Table):
    """The GPU trace, the API trace, which has no grid, or the two in one table."""

    pass_kind = TRACE
    lists_calls = True

    def resembles_row(self, row: Row) -> bool:
        is_mostly_there = len(row) * 2 > len(self.columns)
        return is_mostly_there and "device" in self.columns and self._is_time(row.get("start", ""))

    def resembles_start_of_row(self, row: Row) -> bool:
        return len(row) > 1 and self._is_time(row.get("start", ""))

    def resembles_text_row(self, line: str) -> bool:
        cells = self.split(line)
        is_mostly_there = len(cells) >= len(self.columns) - _CELLS_LOST
        return is_mostly_there and "device" in self.columns and bool(re.fullmatch(self.time_pattern(), cells[0]))

    def _is_time(self, cell: str) -> bool:
        value, unit = quantity(cell, Numbers(), self.units.get("start", ""))
        return value is not None and unit == "s"

    def entries(self, row: Row) -> Entries:
        name = _name_in(row)
        duration, unit = self.value(row, "duration")
        if duration is not None and not unit and not self.units and row["duration"][-1].isdigit() and _is_on_gpu(row):
            raise SweeperError(NO_UNITS)
        if duration is None or unit != "s":
            if unified_memory.is_event(name):
                return self._events(row, 1)
            is_marker = name.startswith("[") and activity_kind(name) == "kernel"  # of NVTX, or a sample of the clocks
            if not is_marker and _is_on_gpu(row) and self._is_time(row["start"]):
                raise UnreadableError("Duration")
            return []
        if not name:
            raise UnreadableError("Name")

        entries = self._calls(row, 1, duration, duration, duration)
        if entries and entries[0].subject.kind != "api":
            entries[0].call = self.seconds(row, "start"), row.get("stream")
        return [*entries, *self._events(row, 1)] if unified_memory.is_event(name) else [*entries]

    def read_ahead(self, lines: Lines, calls: CallLog) -> Entries:
        calls.has_exact_starts &= bool(self.cells)  # as text, a start has five digits
        factor, unit = base_unit(self.units.get("duration", ""))
        if not self.cells or self.cells.has_index or self.delimiter != "," or unit != "s":
            return []
        entries: Entries = []
        for block in lines.take_calls(self.columns, _SHARED_BY_LIKE_CALLS, self.numbers):
            subjects = []
            for row, count, *times in block.groups:
                timed = self._calls(row, count, *(in_base(time, factor) for time in times))
                entries += [*timed, *self._events(row, count)]
                subjects.append(timed[0].subject if timed and timed[0].subject.kind != "api" else None)
            if any(subjects):
                block.add_to(calls, subjects, factor, base_unit(self.units.get("start", ""))[0])
        return entries

    def _events(self, row: Row, rows: int) -> Entries:
        """Return the faults or other events of some like rows. A row of the GPU's faults is a group, with its size."""
        name = _name_in(row)
        if not unified_memory.is_event(name) or "memcpy" in name:
            return []
        per_row = 1
        if name == unified_memory.GPU_FAULTS:
            if "unifiedmemory" not in row:
                return []
            faults = count_in(row["unifiedmemory"], self.numbers)
            if faults is None:
                raise lacking(",".join(row.values()), "number of faults")
            per_row = faults
        return [Events(Subject("memcpy", name, device=_only_gpu(row)), rows * per_row)]

    def _calls(self, row: Row, count: int, mean: float, low: float, high: float) -> list[Entry]:
        name = _name_in(row)
        if unified_memory.is_event(name):
            subject = Subject("memcpy", name, device=_only_gpu(row))
        elif name.startswith("[") and activity_kind(name) == "kernel":  # a marker
            return []
        elif "device" not in row or (not _is_on_gpu(row) and API_CALL.match(name)):
            subject = Subject("api", re.sub(r" \(.*\)$", "", name))  # a launch is followed by its kernel
        else:
            grid, block = (
                row.get(f"{what}size") or [row.get(f"{what}{axis}") for axis in "xyz"] for what in ("grid", "block")
            )
            subject = Subject(activity_kind(name), name, shape_of(grid, block), device_model(row["device"]))
        entries = [Entry(subject, "duration", "Duration", "s", mean, count, (low, high))]
        for metric, names in _LAUNCH:
            for column in set(names) & set(row):
                value, unit = self.value(row, column)
                if value is not None:
                    entries.append(
                        Entry(subject, metric, self.header[self.columns.index(column)], unit, round(value), count)
                    )
        return entries


def _name_in(row: Row) -> str:
    """Return the name in a trace's row, without the number that nvprof gives each call."""
    return unified_memory.stored_name(re.sub(r"(?:^| )\[[0-9]+\]$", "", row["name"]))


def _is_on_gpu(row: Row) -> bool:
    return row.get("device", "") not in ("", "-")


def _only_gpu(row: Row) -> str | None:
    """Return the device of an event of unified memory, unless it is the CPU or there are two."""
    if not _is_on_gpu(row) or row["device"] == "CPU" or "," in row["device"]:
        return None
    return device_model(row["device"])
