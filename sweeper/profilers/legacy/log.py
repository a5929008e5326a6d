"""This module parses the log of the profiler that CUDA_PROFILE=1 turned on, in its CSV and key-value forms.

Each line is one call. A copy's line leaves out the kernels' columns, so in CSV only its times are sure to be under
their own headings.
"""

import re

from sweeper.model import RowKind
from sweeper.passes import SUMMARY
from sweeper.profilers.parsing.cells import Row, is_number
from sweeper.profilers.parsing.damage import last_call_lost, lost_cell_error
from sweeper.profilers.parsing.lines import Lines
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.units import in_base
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.vocabulary.kernel_names import activity_kind, shape_of
from sweeper.text.files import cells, find_header
from sweeper.text.numbers import Numbers

_DEVICE = re.compile(r'"?# CUDA_DEVICE(?:_NAME)? [0-9]+ (?P<model>[^,;"]+)')
_KEY_AND_VALUE = re.compile(r"(\w+)=\[ ?([^\]]*?) ?\]")
_METHOD = re.compile(r"[A-Za-z_$][\w$.]*")  # the name of a kernel or a copy
_TIMESTAMP = re.compile(r"[0-9a-fA-F]{12,16}")  # nanoseconds, in hexadecimal
_NOT_A_METRIC = re.compile(r"method|streamid|memtransfer(dir|hostmemtype)|.*timestamp|(grid|threadblock)size[xyz]?")
_MICROSECOND = 1e-6  # the unit of gputime and cputime


def parse_log(text: str, numbers: Numbers) -> list[LoggedLaunch]:
    """Return the launches in a log. Each header of the CSV form begins one."""
    return _Parser(text, numbers).parse()


class _Parser:
    """This goes through a log line by line, and remembers the device and the header that apply."""

    def __init__(self, text: str, numbers: Numbers) -> None:
        self._lines = Lines(text)
        self._numbers = numbers
        self._launches: list[LoggedLaunch] = []
        self._device: str | None = None
        self._delimiter = ","
        self._columns: list[str] = []
        self._first_timestamp = 0  # of the current launch, or 0 until it has one

    def parse(self) -> list[LoggedLaunch]:
        for line in self._lines:
            self._read_line(line)
        return self._launches

    def _read_line(self, line: str) -> None:
        device = _DEVICE.match(line)
        if device:
            self._device = device["model"].strip()
            return
        if self._read_header(line):
            return
        if "method=[" in line:
            self._read_keys_and_values(line)
        elif self._columns and not line.startswith("#"):
            self._read_csv_row(line)

    def _read_header(self, line: str) -> bool:
        """Begin a launch if the line is a header, and return whether it is."""
        if "gputime" not in line.lower():
            return False
        header = find_header(line, lambda headings: {"method", "gputime"} <= headings)
        if not header:
            return False
        self._delimiter, headings = header
        self._columns = [heading.lower() for heading in headings]
        self._launches.append(LoggedLaunch())
        self._first_timestamp = 0
        if self._delimiter == ",":  # as the tool wrote it, and so with a decimal point
            self._numbers.presumed["."] = "."
        return True

    def _read_keys_and_values(self, line: str) -> None:
        if not self._launches:
            self._launches.append(LoggedLaunch())
        self._numbers.presumed["."] = "."
        self._read_call(line, {key.lower(): value for key, value in _KEY_AND_VALUE.findall(line)})

    def _read_csv_row(self, line: str) -> None:
        values = cells(line, self._delimiter)
        row = dict(zip(self._columns, values, strict=False))
        is_short_kernel = len(values) < len(self._columns) and activity_kind(row.get("method", "")) is RowKind.KERNEL
        if not (self._lines.is_cut_off and is_short_kernel):
            self._read_call(line, row)
        elif is_number(row.get("gputime", "")):  # it is a call, but its last number may have lost digits
            self._launches[-1].messages.append(last_call_lost(line))

    def _read_call(self, line: str, row: Row) -> None:
        _raise_if_damaged(line, row)
        name = row.get("method", "")
        if not _METHOD.fullmatch(name):
            return
        microseconds = self._numbers.read(row.get("gputime", ""))
        if microseconds is None:
            return

        kind = activity_kind(name)
        is_kernel = kind is RowKind.KERNEL
        shape = shape_of(_sizes(row, "gridsize"), _sizes(row, "threadblocksize")) if is_kernel else None
        subject = Subject(kind, name, shape=shape, device=self._device)
        self._launches[-1].sums(SUMMARY).calls.add(
            subject,
            in_base(microseconds, _MICROSECOND),
            start=self._start_in_seconds(row.get("gpustarttimestamp", "")),
            stream=row.get("streamid") if is_kernel else None,
        )
        self._add_metrics(subject, row)

    def _start_in_seconds(self, timestamp: str) -> float | None:
        """Return how long after the launch's first call this one began."""
        if not _TIMESTAMP.fullmatch(timestamp):
            return None
        nanoseconds = int(timestamp, 16)
        if not self._first_timestamp:
            self._first_timestamp = nanoseconds
        return (nanoseconds - self._first_timestamp) / 1e9

    def _add_metrics(self, subject: Subject, row: Row) -> None:
        sums = self._launches[-1].sums(SUMMARY)
        for column, cell in row.items():
            if not _is_metric(column, subject.kind):
                continue
            value = self._numbers.read(cell)
            if value is None:
                continue
            if column in ("gputime", "cputime"):
                sums.add(subject, column, "s", in_base(value, _MICROSECOND))
            else:
                sums.add(subject, column, "", value)


def _is_metric(column: str, kind: RowKind) -> bool:
    """Return whether a column holds a figure of this kind of call. A copy has only its times."""
    if column.endswith("time"):
        return True
    return kind is RowKind.KERNEL and bool(column) and not _NOT_A_METRIC.fullmatch(column)


def _sizes(row: Row, column: str) -> object:
    """Return the sizes of a grid or a block, which are in one cell or else in one for each axis."""
    if row.get(column):
        return row[column]
    return [row.get(column + axis) for axis in "xyz"]


def _raise_if_damaged(line: str, row: Row) -> None:
    """Raise an error for a call that has lost its name or its time on the GPU. Its time on the CPU shows it is one."""
    if not is_number(row.get("cputime", "")):
        return
    has_time = is_number(row.get("gputime", ""))
    if has_time and not row.get("method"):
        raise lost_cell_error(line, "method")
    if not has_time and _METHOD.fullmatch(row.get("method", "")):
        raise lost_cell_error(line, "gputime")
