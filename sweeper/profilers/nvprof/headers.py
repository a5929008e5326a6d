"""Knows each of nvprof's tables by its header, in text and CSV."""

import re

from sweeper.profilers.columns import GAP
from sweeper.profilers.nvprof.counters import Counters, CounterTrace
from sweeper.profilers.nvprof.summaries import Summary, UnifiedMemory
from sweeper.profilers.nvprof.table import Table
from sweeper.profilers.nvprof.trace import Trace
from sweeper.text.files import find_header, heading
from sweeper.text.numbers import Numbers

_TABLES: tuple[tuple[type[Table], set[str]], ...] = (
    (Summary, {"time", "calls", "avg", "min", "max", "name"}),
    (Counters, {"invocations", "metricname", "min", "max", "avg"}),
    (Counters, {"invocations", "eventname", "min", "max", "avg"}),
    (Trace, {"start", "duration", "name"}),
    (CounterTrace, {"device", "context", "stream", "kernel"}),
    (UnifiedMemory, {"count", "avgsize", "totalsize", "totaltime"}),
)


def find_table(line: str, numbers: Numbers) -> Table | None:
    if not re.search("name|kernel|total ?time", line, re.IGNORECASE):
        return None

    def form(headings: set[str]) -> type[Table] | None:
        return next((table for table, needed in _TABLES if needed <= headings), None)

    delimiter, header = find_header(line, form) or (None, GAP.split(line.strip()))
    if delimiter is None and not form(set(map(heading, header))):
        header = re.sub(r"(Metric|Event) (?=Name|Desc)", r"\1", line).split()  # its spaces were squeezed
    table = form(set(map(heading, header)))
    while table and not header[-1] and (table is not UnifiedMemory or heading(header[-2]) != "totaltime"):
        header.pop()  # a spreadsheet pads each row to the widest
    if table and delimiter in (None, ","):
        numbers.presumed["."] = "."  # nvprof ignores the locale
    return table(line, header, delimiter, numbers) if table else None
