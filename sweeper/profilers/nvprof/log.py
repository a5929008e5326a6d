"""nvprof's text and CSV logs: which run, and which table, each line belongs to."""

import re

from sweeper.passes import SUMMARY
from sweeper.profilers import unified_memory
from sweeper.profilers.calls import Subject
from sweeper.profilers.columns import last_call_lost
from sweeper.profilers.diagnoses import is_complaint
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import device_model
from sweeper.profilers.nvprof.headers import find_table
from sweeper.profilers.nvprof.table import Entries, Events, Table
from sweeper.profilers.sums import LoggedRun
from sweeper.text.numbers import Numbers

# One of its messages, or two headings of one of its tables. A spreadsheet may have moved them apart.
CLUE = (
    r"==[0-9]+== |======== |(calls|invocations)\b.{0,200}\bavg\b|avg\b.{0,200}\b(calls|invocations)\b"
    r"|start\b.{0,400}\bduration\b|duration\b.{0,400}\bstart\b|stream\W+kernel|kernel\W+(context|stream)"
)

_MESSAGE = re.compile(r"==(?:([0-9]+)==|======) (.*)")
_START = re.compile(r"\w+ is profiling process [0-9]+, command: (.*)|Profiling application: (.*)")
_DEVICE = re.compile(r'Device "(.+)"')
_KERNEL = re.compile(r"\s*Kernel: (.+)")
_CPU_TOTAL = re.compile(r"\W*Total (CPU [A-Za-z ]+|remote mappings \w+ CPU): ([0-9]{1,18})\b")


class _Log:
    def __init__(self, text: str, numbers: Numbers) -> None:
        self.lines, self.numbers = Lines(text), numbers
        self.runs = [LoggedRun()]
        self.run = self.runs[0]
        self.table: Table | None = None
        self.device: str | None = None
        self.in_api_calls = False
        self.events = unified_memory.EventCounts()

    def read(self) -> None:
        for line in self.lines:
            if "==" in line and (message := _MESSAGE.search(line)):
                self._message(message[1], message[2].rstrip(",;\t "), line)
            elif "Total " in line and (total := _CPU_TOTAL.match(line)):
                self._add_cpu_total(total[1], int(total[2]))
            elif self.table and (entries := self.table.read(line, cut_off=self.lines.is_cut_off)):
                self._add(self.table, entries)
                self._add(self.table, self.table.read_ahead(self.lines, self.run.sums(self.table.pass_kind).calls))
            elif table := find_table(line, self.numbers):
                self.table, table.device, table.api = table, self.device, self.in_api_calls
                self.device, self.in_api_calls = None, False
            elif self.table and (device := _DEVICE.match(line)):
                self.table.device = device_model(device[1])
            elif self.table and (kernel := _KERNEL.match(line)):
                self.table.kernel = kernel[1].strip()
            elif is_complaint(line):
                self.run.messages.append(line)
            if self.lines.is_cut_off and self.table and self.table.has_lost_last_call:
                self.run.messages.append(last_call_lost(line))
        self.events.close()

    def _add_cpu_total(self, event: str, count: int) -> None:
        """Keep one of the lines that follow the summary of unified memory."""
        name = unified_memory.name_of(event.replace("Page", "page"))
        self.events.add(self.run.sums(SUMMARY), Subject("memcpy", name), count)

    def _begin(self, pid: str | None) -> None:
        self.run = LoggedRun(pid)
        self.runs.append(self.run)

    def _message(self, pid: str | None, text: str, line: str) -> None:
        start = _START.match(text)
        if pid and pid != self.run.pid:
            # Several processes may write to one log at once, and a later run may be given an earlier one's number.
            self.run = next((run for run in reversed(self.runs[-1000:]) if run.pid == pid), self.run)
        if (pid and pid != self.run.pid) or (start and (self.run.passes or (start[1] and self.run.command))):
            self._begin(pid)
        elif re.match("Error: (application not found|no application)", text) and self.run.passes:
            self._begin(None)
        if start:
            command = (start[1] or start[2] or "").strip()
            self.run.command = command.rstrip('"').replace('""', '"') if line.startswith('"') else command
        elif device := _DEVICE.match(text):
            self.device = device_model(device[1])
        if start or text.endswith(":") or "result" in text:
            self.table, self.in_api_calls = None, text.startswith("API calls")
        self.run.messages.append(line)

    def _add(self, table: Table, entries: Entries) -> None:
        if entries and not table.begun:
            table.begun, subject = True, entries[0].subject
            signature = type(table), table.columns[:5], subject.kind == "api", subject.device, table.has_events
            if signature in self.run.tables and subject.kind != "nvtx":
                self._begin(None)
            if subject.kind != "nvtx":
                self.run.tables.add(signature)
        for entry in entries:
            if isinstance(entry, Events):
                self.events.add(self.run.sums(table.pass_kind), entry.subject, entry.count)
            else:
                entry.add_to(self.run.sums(table.pass_kind))


def parse(text: str, numbers: Numbers) -> list[LoggedRun]:
    log = _Log(text, numbers)
    log.read()
    return log.runs
