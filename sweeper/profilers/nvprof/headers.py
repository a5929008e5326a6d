"""This module recognises each of nvprof's tables by its header, in text and CSV."""

import re
from collections.abc import Iterable

from sweeper.profilers.nvprof.counters import Counters, CounterTrace
from sweeper.profilers.nvprof.summaries import Summary, UnifiedMemory
from sweeper.profilers.nvprof.table import Table
from sweeper.profilers.nvprof.trace import Trace
from sweeper.profilers.parsing.cells import GAP
from sweeper.text.files import find_header, heading
from sweeper.text.numbers import Numbers

# Each kind of table is listed with the columns that it must have. The first that fits a header is taken.
_TABLES: tuple[tuple[type[Table], set[str]], ...] = (
    (Summary, {"time", "calls", "avg", "min", "max", "name"}),
    (Counters, {"invocations", "metricname", "min", "max", "avg"}),
    (Counters, {"invocations", "eventname", "min", "max", "avg"}),
    (Trace, {"start", "duration", "name"}),
    (CounterTrace, {"device", "context", "stream", "kernel"}),
    (UnifiedMemory, {"count", "avgsize", "totalsize", "totaltime"}),
)
_IN_EVERY_HEADER = re.compile("name|kernel|total ?time", re.IGNORECASE)  # rules out most lines quickly


def table_begun_by(line: str, numbers: Numbers) -> Table | None:
    """Return a new table if the line is the header of one."""
    if not _IN_EVERY_HEADER.search(line):
        return None
    delimiter, header = _split_header(line)
    table_class = _table_class_for(header)
    if table_class is None:
        return None
    if delimiter in (None, ","):  # as nvprof wrote it, and nvprof ignores the locale
        numbers.presumed["."] = "."
    return table_class(line, _without_padding(header, table_class), delimiter, numbers)


def _table_class_for(header: Iterable[str]) -> type[Table] | None:
    columns = set(map(heading, header))
    for table_class, needed in _TABLES:
        if needed <= columns:
            return table_class
    return None


def _split_header(line: str) -> tuple[str | None, list[str]]:
    """Return the delimiter of a line that may be a header, or None if it is text, and its headings."""
    delimited = find_header(line, _table_class_for)
    if delimited:
        return delimited
    by_gaps = GAP.split(line.strip())
    if _table_class_for(by_gaps):
        return None, by_gaps
    # If the gaps were squeezed to single spaces, the headings of two words must be joined before it is split.
    return None, re.sub(r"(Metric|Event) (?=Name|Desc)", r"\1", line).split()


def _without_padding(header: list[str], table_class: type[Table]) -> list[str]:
    """Return a header without the empty cells with which a spreadsheet pads each row to the widest."""
    width = len(header)
    while not header[width - 1]:
        width -= 1
    if table_class is UnifiedMemory and heading(header[width - 1]) == "totaltime":
        width += 1  # the next column has the names, though it may have no heading
    return header[:width]
