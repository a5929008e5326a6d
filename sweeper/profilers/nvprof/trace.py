"""This module reads nvprof's traces, which have a row for each call, copy and event of unified memory."""

import re

from sweeper.errors import SweeperError
from sweeper.model import RowKind
from sweeper.passes import TRACE
from sweeper.profilers.nvprof.entries import Entries, Figure, PageEvents, SingleCall
from sweeper.profilers.nvprof.table import API_FUNCTION, NO_UNITS, LostCellError, Table
from sweeper.profilers.parsing.bulk_calls import CallBlock
from sweeper.profilers.parsing.cells import Row, count_in
from sweeper.profilers.parsing.damage import lost_cell_error
from sweeper.profilers.parsing.lines import Lines
from sweeper.profilers.parsing.sums import Times
from sweeper.profilers.parsing.units import base_unit, quantity
from sweeper.profilers.timeline.call_table import CallLog, Subject
from sweeper.profilers.vocabulary import unified_memory
from sweeper.profilers.vocabulary.kernel_names import activity_kind, device_model, device_number, shape_of
from sweeper.text.numbers import Numbers

_MAX_CELLS_LOST = 3  # from a line of a text trace that is still taken for a row; the number is a judgement
_RESOURCE_OF_COLUMN = {  # the first heading of each pair is that of CSV, and the second that of text
    "registersperthread": "registers",
    "regs*": "registers",
    "staticsmem": "static_shared_memory",
    "ssmem*": "static_shared_memory",
    "dynamicsmem": "dynamic_shared_memory",
    "dsmem*": "dynamic_shared_memory",
}
_SIZE_COLUMNS = ("gridx", "gridy", "gridz", "blockx", "blocky", "blockz")
_SAME_FOR_LIKE_CALLS = ("name", "device", "unifiedmemory", *_SIZE_COLUMNS, *_RESOURCE_OF_COLUMN)


class Trace(Table):
    """This is the GPU trace, or the API trace, which has no grid, or the two in one table."""

    pass_kind = TRACE
    lists_calls = True

    def resembles_row(self, row: Row) -> bool:
        is_mostly_there = len(row) * 2 > len(self.columns)
        return is_mostly_there and "device" in self.columns and self._has_start(row)

    def resembles_start_of_row(self, row: Row) -> bool:
        return len(row) > 1 and self._has_start(row)

    def resembles_text_row(self, line: str) -> bool:
        cells = self.split_text(line)
        is_mostly_there = len(cells) >= len(self.columns) - _MAX_CELLS_LOST
        return is_mostly_there and "device" in self.columns and self.looks_like_time(cells[0])

    def _has_start(self, row: Row) -> bool:
        value, unit = quantity(row.get("start", ""), Numbers(), self.units.get("start", ""))
        return value is not None and unit == "s"

    def entries(self, row: Row) -> Entries:
        name = _name_in(row)
        duration, unit = self.quantity(row, "duration")
        if duration is not None and self.lacks_unit(row["duration"], unit) and _is_on_gpu(row):
            raise SweeperError(NO_UNITS)
        if duration is None or unit != "s":
            return self._untimed_entries(row, name)
        if not name:
            raise LostCellError("Name")

        subject = _subject_of(row, name)
        if subject is None:
            return []
        entries = self._figures(subject, row, Times.of_one_call(duration))
        if subject.kind is not RowKind.API:
            start = self.seconds(row, "start")
            gpu = device_number(row.get("device", ""))
            entries.append(
                SingleCall(subject=subject, duration=duration, start=start, stream=row.get("stream"), gpu=gpu)
            )
        return entries + self._page_events(row, name, rows=1)

    def _untimed_entries(self, row: Row, name: str) -> Entries:
        """Return what a row with no duration holds. Only markers and events of unified memory may have none."""
        if unified_memory.is_event(name):
            return self._page_events(row, name, rows=1)
        if not _is_marker(name) and _is_on_gpu(row) and self._has_start(row):
            raise LostCellError("Duration")
        return []

    def read_ahead(self, lines: Lines, calls: CallLog) -> Entries:
        if not self.delimited:
            calls.has_exact_starts = False  # as text, a start has five digits
            return []
        duration_unit, unit = base_unit(self.units.get("duration", ""))
        if not self.delimited.is_plain_csv or unit != "s":
            return []
        entries: Entries = []
        for block in lines.take_calls(self.columns, _SAME_FOR_LIKE_CALLS, self.numbers):
            entries += self._read_block(block, calls, duration_unit)
        return entries

    def _read_block(self, block: CallBlock, calls: CallLog, duration_unit: float) -> Entries:
        """Return the figures of many rows, and log those of their calls that ran on the GPU."""
        entries: Entries = []
        on_gpu: list[Subject | None] = []
        for group in block.groups:
            name = _name_in(group.row)
            subject = _subject_of(group.row, name)
            if subject:
                entries += self._figures(subject, group.row, group.times.in_seconds(duration_unit))
                entries += self._page_events(group.row, name, rows=group.times.count)
            on_gpu.append(subject if subject and subject.kind is not RowKind.API else None)

        if any(on_gpu):
            start_unit, _ = base_unit(self.units.get("start", ""))
            block.add_to(calls, on_gpu, duration_unit=duration_unit, start_unit=start_unit)
        return entries

    def _figures(self, subject: Subject, row: Row, seconds: Times) -> Entries:
        """Return the duration of some like calls, and their registers and shared memory."""
        duration = Figure(
            subject=subject,
            metric="duration",
            native="Duration",
            unit="s",
            mean=seconds.mean,
            count=seconds.count,
            extremes=(seconds.low, seconds.high),
        )
        figures: Entries = [duration]
        for column, metric in _RESOURCE_OF_COLUMN.items():
            if column not in row:
                continue
            value, unit = self.quantity(row, column)
            if value is None:
                continue
            native = self.header[self.columns.index(column)]
            whole = round(value)  # a size that was printed in KB is not exact
            figures.append(
                Figure(subject=subject, metric=metric, native=native, unit=unit, mean=whole, count=seconds.count)
            )
        return figures

    def _page_events(self, row: Row, name: str, *, rows: int) -> Entries:
        """Return the faults or other events of some like rows. A row of the GPU's faults is a group, with its size."""
        if not unified_memory.is_event(name) or "memcpy" in name:
            return []
        events_per_row = 1
        if name == unified_memory.GPU_FAULTS:
            if "unifiedmemory" not in row:
                return []
            faults = count_in(row["unifiedmemory"], self.numbers)
            if faults is None:
                raise lost_cell_error(",".join(row.values()), "number of faults")
            events_per_row = faults
        return [PageEvents(Subject(RowKind.MEMCPY, name, device=_only_gpu(row)), rows * events_per_row)]


def _subject_of(row: Row, name: str) -> Subject | None:
    """Return what a row measures, or None if it is only a marker."""
    if unified_memory.is_event(name):
        return Subject(RowKind.MEMCPY, name, device=_only_gpu(row))
    if _is_marker(name):
        return None
    if "device" not in row or (not _is_on_gpu(row) and API_FUNCTION.match(name)):
        function = re.sub(r" \(.*\)$", "", name)  # a function that starts a kernel is followed by that kernel's name
        return Subject(RowKind.API, function)
    shape = shape_of(_sizes(row, "grid"), _sizes(row, "block"))
    return Subject(activity_kind(name), name, shape=shape, device=device_model(row["device"]))


def _name_in(row: Row) -> str:
    """Return the name in a trace's row, without the number that nvprof gives each call."""
    return unified_memory.stored_name(re.sub(r"(?:^| )\[[0-9]+\]$", "", row["name"]))


def _is_marker(name: str) -> bool:
    """Return whether a name is that of an NVTX marker or a sample of the clocks, which is in brackets but no copy."""
    return name.startswith("[") and activity_kind(name) is RowKind.KERNEL


def _sizes(row: Row, grid_or_block: str) -> object:
    """Return the sizes of a grid or a block. Text has them in one cell, and CSV in one for each axis."""
    in_one_cell = row.get(f"{grid_or_block}size")
    if in_one_cell:
        return in_one_cell
    return [row.get(grid_or_block + axis) for axis in "xyz"]


def _is_on_gpu(row: Row) -> bool:
    return row.get("device", "") not in ("", "-")


def _only_gpu(row: Row) -> str | None:
    """Return the device of an event of unified memory, unless it is the CPU or there are two."""
    if not _is_on_gpu(row) or row["device"] == "CPU" or "," in row["device"]:
        return None
    return device_model(row["device"])
