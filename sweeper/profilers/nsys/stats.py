"""The output of `nsys stats`, as text or CSV, old and new: which run, and which table, each line belongs to."""

import re

from sweeper.passes import SUMMARY, TRACE, PassKind
from sweeper.profilers import unified_memory
from sweeper.profilers.calls import Subject
from sweeper.profilers.columns import (
    Columns,
    count_in,
    cut_short,
    damaged,
    lacking,
    last_call_lost,
    without_marked_note,
)
from sweeper.profilers.diagnoses import is_complaint
from sweeper.profilers.lines import Lines
from sweeper.profilers.nsys.tables import FAULT_COLUMNS, Row, Table, is_header
from sweeper.profilers.nsys.text_rows import RULE, by_gaps, by_rule, column_starts, text_row
from sweeper.profilers.sums import LoggedRun
from sweeper.text.files import find_header
from sweeper.text.numbers import Numbers

_TITLE = re.compile(r"Executing '\w+' stats|\*\* .*\(\w+\):|^[A-Z][\w /-]+ Statistics\b.*|with \[.*\w+\.py")
_NEW_RUN = re.compile(r"Collecting data\.\.\.|Generating '.*\.qdstrm'")
_IN_A_HEADER = re.compile("total ?time|duration|page ?faults", re.IGNORECASE)
# The header of a report that is not read, such as that of the sizes of copies. With --quiet, no title comes before it.
_OTHER_HEADER = re.compile(r"(?=[^0-9]*$)(?:.*?\((?:[mun]?s|[KMG]i?B)\)){2}.*")


class _Log:
    def __init__(self, text: str, numbers: Numbers) -> None:
        self.lines = Lines(text)
        self.numbers = numbers
        self.runs = [LoggedRun()]
        self.events = unified_memory.EventCounts()
        self.title = ""  # of the next table
        self.table: Table | None = None
        self.is_begun = False  # the table has had a row
        self.delimited: Columns | None = None
        self.starts: list[int] = []  # of the columns of a text table that has its rule
        self.sources: dict[tuple[int, PassKind, str], Table] = {}  # the table that each run takes each kind from

    def read(self) -> None:
        previous = ""
        for line in self.lines:
            if not line.strip():
                continue
            if RULE.fullmatch(line):
                self._rule(line, without_marked_note(previous))
            elif _IN_A_HEADER.search(line) and self._header(line):
                pass
            elif _TITLE.search(line):
                self.table = None
                self.title = line
            elif _NEW_RUN.search(line) and (self.runs[-1].passes or self.runs[-1].messages):
                self.table = None
                self.runs.append(LoggedRun())
            elif "SKIPPED:" in line and is_complaint(line):
                self.runs[-1].messages.append(line)
            elif self.table and _OTHER_HEADER.fullmatch(line):
                self.table = None
            elif self.table:
                self._row(self.table, line)
            previous = line
        self.events.close()

    def _begin(self, header: list[str], delimited: Columns | None = None) -> None:
        self.table = Table(header, self.title, self.numbers)
        self.delimited = delimited
        self.starts = []
        self.is_begun = False

    def _header(self, line: str) -> bool:
        """Begin a table if the line is the header of one, and return whether it is."""
        if found := find_header(line, is_header):
            delimited = Columns(*found, self.numbers)
            self._begin(delimited.header, delimited)
            self.title = ""
            if delimited.delimiter == ",":
                self.numbers.presumed["."] = "."  # its CSV ignores the locale
            return True
        spaced = by_gaps(without_marked_note(line))
        if is_header(set(spaced)):
            self._begin(spaced)  # a rule may follow
            return True
        return False

    def _rule(self, rule: str, header_line: str) -> None:
        starts = column_starts(rule, header_line)
        ruled = by_rule(header_line, starts) or []
        spaced = by_gaps(header_line)
        if is_header(set(spaced)) and len(spaced) >= len(starts):
            self._begin(spaced)
            self.starts = starts if len(spaced) == len(starts) else []
        elif is_header(set(ruled)):
            self._begin(ruled)
            self.starts = starts
        elif is_header(set(spaced)):
            self._begin(spaced)
        else:
            self.table = None
        self.title = ""

    def _row(self, table: Table, line: str) -> None:
        if self.delimited:
            cells = self.delimited.split(line)
            row = dict(zip(table.columns, cells, strict=False))
            fits = not self.delimited.is_too_long(cells) and ("name" in row or table.counts_faults)
        else:
            row, fits = text_row(table, line, self.starts)
        if table.counts_faults:
            self._add_faults(table, row)
            return
        if not table.resembles_row(row):
            return

        kind = table.kind(row)
        lost = table.lacking_in(row)
        is_unnamed_range = kind == "nvtx" and fits and not row["name"]
        if fits and not lost:
            if kind:
                self._add(table, row, kind)
        elif self.lines.is_cut_off and not row.get("name") and table.pass_kind is TRACE:
            self.runs[-1].messages.append(last_call_lost(line))
        elif table.is_stored and not is_unnamed_range:
            self._refuse(table, line, row, lost if fits else None)

    def _refuse(self, table: Table, line: str, row: Row, lost: str | None) -> None:
        """Raise the error for a damaged row. `lost` is the heading of its unreadable cell, if that is all it lacks."""
        if self.lines.is_cut_off and not row.get("name"):
            raise cut_short(line)
        if lost:
            raise lacking(line, lost)
        if not re.search("[A-Za-z]", line) and (self.delimited or len(row) != len(table.columns) - 1):
            return  # numbers that the program printed
        if table.needs_rule and not self.delimited and not self.starts:
            raise table.lost_its_rule()
        raise damaged(line)

    def _enter(self, signature: object) -> None:
        """Note that the table has a row. A table that the run has had already belongs to the next run."""
        if not self.is_begun and signature in self.runs[-1].tables:
            self.runs.append(LoggedRun())
        self.runs[-1].tables.add(signature)
        self.is_begun = True

    def _is_source(self, table: Table, subject: str) -> bool:
        """Return whether the run takes something from this table. Some reports tell of the same calls again."""
        return self.sources.setdefault((len(self.runs), table.pass_kind, subject), table) is table

    def _add(self, table: Table, row: Row, kind: str) -> None:
        self._enter((table.signature, kind == "openacc"))
        sums = self.runs[-1].sums(table.pass_kind)
        if self._is_source(table, kind):
            table.add(sums, row, kind)
        is_plain_csv = self.delimited and self.delimited.delimiter == "," and not self.delimited.has_index
        if table.pass_kind is TRACE and is_plain_csv:
            table.add_ahead(sums, self.lines)

    def _add_faults(self, table: Table, row: Row) -> None:
        if len(row) < 2:  # a line of the program's
            return
        for column, name in FAULT_COLUMNS.items():
            # A count has no decimals, so whatever parts its digits groups thousands.
            faults = count_in(re.sub(r"[.,](?=[0-9]{3})", "", row.get(column, "")), Numbers())
            if faults is not None:
                self._enter(table.signature)
                if self._is_source(table, name):
                    self.events.add(self.runs[-1].sums(SUMMARY), Subject("memcpy", name), faults)


def parse(text: str, numbers: Numbers) -> list[LoggedRun]:
    log = _Log(text, numbers)
    log.read()
    return log.runs
