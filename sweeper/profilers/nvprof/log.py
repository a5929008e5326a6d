"""This module parses nvprof's text and CSV logs, by finding which launch and which table each line belongs to."""

import re

from sweeper.model import RowKind
from sweeper.passes import SUMMARY
from sweeper.profilers.nvprof.entries import Entries, PageEvents
from sweeper.profilers.nvprof.headers import table_begun_by
from sweeper.profilers.nvprof.table import Table
from sweeper.profilers.parsing.complaints import is_complaint
from sweeper.profilers.parsing.damage import last_call_lost
from sweeper.profilers.parsing.lines import Lines
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.page_events import EventCounts
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.vocabulary import unified_memory
from sweeper.profilers.vocabulary.kernel_names import device_model
from sweeper.text.numbers import Numbers

# A log has one of nvprof's messages, or two headings of one of its tables. A spreadsheet may have moved those apart.
CLUE = (
    r"==[0-9]+== |======== |(calls|invocations)\b.{0,200}\bavg\b|avg\b.{0,200}\b(calls|invocations)\b"
    r"|start\b.{0,400}\bduration\b|duration\b.{0,400}\bstart\b|stream\W+kernel|kernel\W+(context|stream)"
)

_MESSAGE = re.compile(r"==(?:(?P<pid>[0-9]+)==|======) (?P<text>.*)")
# nvprof names the command when the process starts, and again above the results.
_COMMAND = re.compile(
    r"(?:(?P<at_start>\w+ is profiling process [0-9]+, command)|Profiling application): (?P<command>.*)"
)
_NOTHING_STARTED = re.compile("Error: (application not found|no application)")
_DEVICE = re.compile(r'Device "(?P<model>.+)"')
_KERNEL = re.compile(r"\s*Kernel: (?P<name>.+)")
_CPU_TOTAL = re.compile(r"\W*Total (?P<event>CPU [A-Za-z ]+|remote mappings \w+ CPU): (?P<count>[0-9]{1,18})\b")

_MAX_LAUNCHES_AT_ONCE = 1000  # bounds the search for a process's launch in a long log; the number is a judgement
_COLUMNS_THAT_TELL_TABLES_APART = 5  # counted from the first


def parse_log(text: str, numbers: Numbers) -> list[LoggedLaunch]:
    """Return the launches in a log. It may hold several, one after another or with their lines interleaved."""
    return _Parser(text, numbers).parse()


class _Parser:
    """This goes through a log line by line, and remembers which launch and which table it is in."""

    def __init__(self, text: str, numbers: Numbers) -> None:
        self._lines = Lines(text)
        self._numbers = numbers
        self._launch = LoggedLaunch()
        self._launches = [self._launch]
        self._table: Table | None = None
        self._events = EventCounts()
        # A message may say these of the table whose header follows it.
        self._next_table_device: str | None = None
        self._next_table_is_of_api_calls = False

    def parse(self) -> list[LoggedLaunch]:
        for line in self._lines:
            self._read_line(line)
            if self._lines.is_cut_off and self._table and self._table.has_lost_last_call:
                self._launch.messages.append(last_call_lost(line))
        self._events.close()
        return self._launches

    def _read_line(self, line: str) -> None:
        """Offer a line to each kind of line's reader in turn. Each returns whether the line was of its kind."""
        is_read = (
            self._read_message(line)
            or self._read_cpu_total(line)
            or self._read_row(line)
            or self._read_header(line)
            or self._read_subheading(line)
        )
        if not is_read and is_complaint(line):
            self._launch.messages.append(line)

    def _read_message(self, line: str) -> bool:
        """Read a line such as "==123== Profiling result:", which may move on to another launch or end a table."""
        message = _MESSAGE.search(line) if "==" in line else None
        if not message:
            return False
        text = message["text"].rstrip(",;\t ")  # a spreadsheet pads it with empty cells
        names_command = _COMMAND.match(text)
        self._move_to_launch_of(message["pid"], text, names_command)
        self._launch.messages.append(line)

        if names_command:
            self._launch.command = _unquoted(names_command["command"].strip(), line)
        device = _DEVICE.match(text)
        if device:
            self._next_table_device = device_model(device["model"])
        is_title = text.endswith(":") or "result" in text
        if names_command or is_title:
            self._table = None
            self._next_table_is_of_api_calls = text.startswith("API calls")
        return True

    def _move_to_launch_of(self, pid: str | None, text: str, names_command: re.Match[str] | None) -> None:
        """Make the launch that a message is about the current one, and begin it if it is new."""
        if pid and pid != self._launch.pid:
            earlier = self._latest_launch_of(pid)  # several processes may write to one log at once
            if earlier is None:
                self._begin_launch(pid)
                return
            self._launch = earlier

        has_results = bool(self._launch.passes)
        if names_command:  # a later launch may have been given an earlier one's process number
            starts_again = bool(names_command["at_start"] and names_command["command"] and self._launch.command)
            if has_results or starts_again:
                self._begin_launch(pid)
        elif has_results and _NOTHING_STARTED.match(text):
            self._begin_launch(None)

    def _latest_launch_of(self, pid: str) -> LoggedLaunch | None:
        recent = self._launches[-_MAX_LAUNCHES_AT_ONCE:]
        return next((launch for launch in reversed(recent) if launch.pid == pid), None)

    def _begin_launch(self, pid: str | None) -> None:
        self._launch = LoggedLaunch(pid=pid)
        self._launches.append(self._launch)

    def _read_cpu_total(self, line: str) -> bool:
        """Read a line such as "Total CPU Page faults: 6", which follows the summary of unified memory."""
        total = _CPU_TOTAL.match(line) if "Total " in line else None
        if not total:
            return False
        name = unified_memory.name_of(total["event"].replace("Page", "page"))
        self._events.add(self._launch.sums(SUMMARY), Subject(RowKind.MEMCPY, name), int(total["count"]))
        return True

    def _read_row(self, line: str) -> bool:
        """Read a row of the current table, and any rows after it that can be read in bulk."""
        table = self._table
        if table is None:
            return False
        entries = table.read(line, cut_off=self._lines.is_cut_off)
        if not entries:
            return False
        if not table.has_had_a_row:
            table.has_had_a_row = True
            self._begin_launch_if_repeated(table, entries[0].subject)
        self._add(table, entries)
        self._add(table, table.read_ahead(self._lines, self._launch.sums(table.pass_kind).calls))
        return True

    def _begin_launch_if_repeated(self, table: Table, first_subject: Subject) -> None:
        """Begin a launch if the current one has had such a table, which is all that a log with no messages shows."""
        if first_subject.kind is RowKind.NVTX:  # each range has a table of its own
            return
        signature = (
            type(table),
            table.columns[:_COLUMNS_THAT_TELL_TABLES_APART],
            "eventname" in table.columns,
            first_subject.kind is RowKind.API,
            first_subject.device,
        )
        if signature in self._launch.seen:
            self._begin_launch(None)
        self._launch.seen.add(signature)

    def _add(self, table: Table, entries: Entries) -> None:
        sums = self._launch.sums(table.pass_kind)
        for entry in entries:
            if isinstance(entry, PageEvents):
                self._events.add(sums, entry.subject, entry.count)
            else:
                entry.add_to(sums)

    def _read_header(self, line: str) -> bool:
        table = table_begun_by(line, self._numbers)
        if table is None:
            return False
        table.device = self._next_table_device
        table.is_of_api_calls = self._next_table_is_of_api_calls
        self._table = table
        self._next_table_device = None
        self._next_table_is_of_api_calls = False
        return True

    def _read_subheading(self, line: str) -> bool:
        """Read a line within a text table that names the device or the kernel of the rows under it."""
        if self._table is None:
            return False
        device = _DEVICE.match(line)
        if device:
            self._table.device = device_model(device["model"])
            return True
        kernel = _KERNEL.match(line)
        if kernel:
            self._table.kernel = kernel["name"].strip()
            return True
        return False


def _unquoted(command: str, line: str) -> str:
    """Return a command as it was typed, if a spreadsheet has saved its line as one quoted cell."""
    if not line.startswith('"'):
        return command
    return command.rstrip('"').replace('""', '"')
