"""This module parses ncu's logs, by finding which command, process and call each line belongs to.

It reads the details page, the raw page and the per-kernel summary, as text or CSV.
"""

import re

from sweeper.config.sections import Calls
from sweeper.errors import SweeperError
from sweeper.profilers.ncu import csv_rows, text_rows
from sweeper.profilers.ncu.advice import Advice
from sweeper.profilers.ncu.command_output import CommandOutput
from sweeper.profilers.ncu.csv_rows import CsvPage
from sweeper.profilers.ncu.kernel_call import KernelCall
from sweeper.profilers.ncu.raw_page import Kernel, RawPage
from sweeper.profilers.parsing.cells import Row
from sweeper.profilers.parsing.complaints import is_complaint
from sweeper.profilers.parsing.damage import last_call_lost, lost_cell_error, mismatch_error
from sweeper.profilers.parsing.lines import Lines
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.timeline.point_ranges import bench_call_in, part_of, users_ranges
from sweeper.text.files import heading
from sweeper.text.numbers import Numbers

_PROCESS = re.compile(r"\[(?P<pid>[0-9]+)\] .*@\S+\s*")
_DEVICE = re.compile(r"\s*Device [0-9]+, CC (?P<capability>[0-9.]+)\s*")
_NVTX_RANGE = re.compile(r"\s+<[0-9]+,(?P<name>.*)>\s*")
_START_OF_ADVICE = re.compile(r" +(OPT|INF|WRN)   ")
_INDENT_OF_ADVICE = " " * 10  # of each line after its first
_SOURCE_PAGE = re.compile(r"\W*(Address|Line No|#)\W+(Address\W+)?Source\b")


def parse_log(
    text: str, numbers: Numbers, calls: Calls | None = None, *, has_parts: bool = False
) -> list[LoggedLaunch]:
    """Return the launches in a log.

    The last two arguments apply to the raw page as CSV, which is what a live launch writes. `calls` chooses among each
    kernel's rows. With `has_parts`, each point and each region within a process becomes a launch of its own.
    """
    return _Parser(text, numbers, calls, has_parts=has_parts).parse()


class _Parser:
    """This goes through a log line by line. A call is open until its last line is read, and then joins its launch."""

    def __init__(self, text: str, numbers: Numbers, wanted_calls: Calls | None, *, has_parts: bool) -> None:
        self._lines = Lines(text)
        self._numbers = numbers
        self._wanted_calls = wanted_calls
        self._has_parts = has_parts
        self._launches: list[LoggedLaunch] = []  # of the commands that have ended
        self._output = CommandOutput()
        self._has_source_page = False

        # These describe the open call.
        self._call: KernelCall | None = None
        self._pid: str | None = None
        self._advice: Advice | None = None  # whose next line may follow

        # These say where the parser is within CSV.
        self._page: CsvPage | None = None  # the latest, whose raw rows may still wait to be summed
        self._is_in_csv = False
        self._call_identity: list[str | None] | None = None

        # These say where it is within text.
        self._capability = ""
        self._section = ""
        self._column_ends: list[int] = []  # by the latest rule of dashes

    def parse(self) -> list[LoggedLaunch]:
        for line in self._lines:
            self._read_line(line)
        self._end_command()
        if self._has_source_page and not any(launch.passes for launch in self._launches):
            raise SweeperError(
                "it is ncu's source page, which has lines of code and no figures for whole kernels. "
                "Import the .ncu-rep, or print it with --page raw or --page details."
            )
        return self._launches

    def _read_line(self, line: str) -> None:
        """Offer a line to each kind of line's reader in turn. Each returns whether the line was of its kind."""
        if self._read_advice(line) or self._read_message(line) or self._read_csv_row(line) or self._read_header(line):
            return
        if _SOURCE_PAGE.match(line):
            self._has_source_page = True
        elif line.strip():
            is_read = self._read_text_heading(line) or self._read_text_of_call(line)
            if not is_read and is_complaint(line):
                self._output.messages.append(line)

    def _end_call(self) -> None:
        """Add the open call, and the rows of a raw page so far, to their launches."""
        if self._call:
            self._call.read_excess_from_advice()
            self._output.add_call(self._pid, self._call)
        if self._page and self._page.raw:
            for pid, call in self._page.raw.take(self._page.units):
                self._output.add_call(pid, call)
        self._call = None
        self._call_identity = None
        self._column_ends = []

    def _end_command(self) -> None:
        self._end_call()
        self._launches += self._output.launches()
        self._output = CommandOutput()

    def _read_message(self, line: str) -> bool:
        """Read a line such as "==PROF== Connected to process 7", which may begin the output of another command."""
        is_message = line.lstrip('"').startswith("==") or ("==" in line and is_complaint(line))
        if not is_message:
            return False
        if "Connected to process" in line and (self._call or self._output.is_under_way):
            self._end_command()
        self._output.messages.append(line)
        return True

    def _read_advice(self, line: str) -> bool:
        """Read the first or a further line of a piece of advice on a text page."""
        start = _START_OF_ADVICE.match(line)
        if self._call and start:
            self._advice = Advice(rule=None, text=line[start.end() :])
            self._call.advice.append(self._advice)
        elif self._advice and line.startswith(_INDENT_OF_ADVICE) and line.strip():
            self._advice.text += line
        else:
            self._advice = None
        return self._advice is not None

    # The following read CSV.

    def _read_header(self, line: str) -> bool:
        """Begin a page if the line is the header of one. A command prints one, so a second is another command's."""
        page = CsvPage.begun_by(line, self._numbers)
        if page is None:
            return False
        self._end_call()
        if self._output.has_results:
            self._end_command()
        self._page = page
        self._is_in_csv = True
        return True

    def _read_csv_row(self, line: str) -> bool:
        """Read a row of the current page, or raise an error if it is a damaged one."""
        page = self._page
        if page is None or not self._is_in_csv:
            return False
        cells = page.delimited.split(line)
        row = dict(zip(page.columns, cells, strict=False))
        if page.last_needed_column not in row:
            self._check_short_row(line, row)
            return False
        lost_cell = page.lost_cell(row)
        if lost_cell:
            raise lost_cell_error(line, lost_cell)
        if not row.get("kernelname"):
            if not page.units and any(cells):
                page.units = cells
            return True
        if not csv_rows.is_call(row) or heading(row["kernelname"]) == "kernelname":
            return False
        has_moved_cells = row.get("metricname") and row.get("rulename")  # a sound row has a metric or advice, not both
        if has_moved_cells or page.delimited.is_too_long(cells):
            raise mismatch_error(line)

        if page.raw:
            self._add_raw_row(page, page.raw, row, cells)
        else:
            csv_rows.add_row_to(self._call_of_row(page, row), row, self._numbers)
        return True

    def _check_short_row(self, line: str, row: Row) -> None:
        """Raise an error if a line with too few cells is a call's. Only the file's very last row may be lost."""
        if not csv_rows.is_call(row):
            return
        if self._lines.is_cut_off:
            self._output.messages.append(last_call_lost(line))
        elif re.search(r"[A-Za-z]", row["kernelname"]):  # or else it is numbers that the program printed
            raise mismatch_error(line)

    def _add_raw_row(self, page: CsvPage, raw: RawPage, row: Row, cells: list[str]) -> None:
        place = page.place_of(row, order=self._lines.position)
        pid = row.get("processid")
        wanted_calls = self._wanted_calls
        if self._has_parts:  # a call counts towards its point's region if it is within that, or else towards the point
            part = part_of(place.ranges)
            if part is None:
                return
            pid = self._output.pid_for(part)
            if bench_call_in(place.ranges):  # `bench` has chosen this call, and has skipped its own warm-up
                wanted_calls = None
            place.ranges = users_ranges(place.ranges)
        if self._output.count_call(pid, row["kernelname"], wanted_calls):
            kernel = Kernel(pid=pid, name=row["kernelname"], shape=csv_rows.shape_in(row), capability=row.get("cc", ""))
            raw.add(kernel, cells, place)

    def _call_of_row(self, page: CsvPage, row: Row) -> KernelCall:
        """Return the open call if a row of one metric belongs to it, or else begin the next."""
        identity = csv_rows.identity_of(row)
        if self._call and identity == self._call_identity:
            return self._call
        call = KernelCall(name=row["kernelname"], shape=csv_rows.shape_in(row), capability=row.get("cc", ""))
        if "invocations" in row:  # the per-kernel summary has no single calls
            call.count = int(self._numbers.read(row["invocations"]) or 1)
        else:
            call.places = [page.place_of(row, order=self._lines.position)]
        self._begin_call(call)
        self._call_identity = identity
        self._pid = row.get("processid")
        return call

    def _begin_call(self, call: KernelCall) -> None:
        self._end_call()
        self._call = call

    # The following read text.

    def _read_text_heading(self, line: str) -> bool:
        """Read a line that says what the lines under it are about: a process, a device or a call."""
        process = _PROCESS.fullmatch(line)
        if process:
            self._begin_process(process["pid"])
            return True
        device = _DEVICE.fullmatch(line)
        if device:
            self._capability = device["capability"]
            return True
        call = text_rows.call_begun_by(line, self._numbers, capability=self._capability, order=self._lines.position)
        if call is None:
            call = text_rows.old_summary_begun_by(line)
        if call:
            self._begin_call(call)
        return call is not None

    def _begin_process(self, pid: str) -> None:
        self._end_call()
        if self._output.has_process(pid):  # a command prints each process once
            self._end_command()
        self._pid = pid
        self._is_in_csv = False

    def _read_text_of_call(self, line: str) -> bool:
        """Read a line under a call's heading: a rule, a section's name, an NVTX range, or a row of metrics."""
        if text_rows.RULE.fullmatch(line):
            self._column_ends = text_rows.column_ends(line)
            return True
        if line.lstrip().startswith("Section: "):
            self._section = line.partition(": ")[2].strip()
            self._column_ends = []
            return True
        if self._call is None:
            return False

        nvtx_range = _NVTX_RANGE.fullmatch(line)
        if nvtx_range and self._call.places:
            self._call.places[0].ranges.append(nvtx_range["name"])
            return True
        row = text_rows.row_by_rule(line, self._column_ends) if self._column_ends else text_rows.row_without_rule(line)
        if row:
            self._call.read_cells(row.label, row.unit, row.values, self._numbers, section=self._section)
        return row is not None
