"""nvprof's tables of metrics and events: by kernel, and by call."""

import re

from sweeper.passes import METRICS
from sweeper.profilers.calls import Subject
from sweeper.profilers.names import device_model
from sweeper.profilers.nvprof.table import (
    FIRST_CELL,
    Entries,
    Entry,
    Row,
    Table,
    UnreadableError,
    first_lacking,
)

_BY_INSTANCE = re.compile(r"\s*([0-9]+)\s+(\w+ \([0-9]+ instances\))\s[^\[]*\[(.*)\]\s*")


class Counters(Table):
    """Metrics or events. Descriptions hold spaces and may be cut, so text rows are read from both ends."""

    pass_kind = METRICS

    def split(self, line: str) -> list[str]:
        match = _BY_INSTANCE.fullmatch(line)
        if match and self.columns[-1] == "avg":
            return [match[1], match[2], *[""] * (len(self.columns) - 3), ",".join(match[3].split())]
        words = re.findall(r"(?:Idle|Low|Mid|High|Max) \([0-9]+\)|\S+", line)
        values = 3 + ("total" in self.columns)
        if len(words) < 2 + values or not words[0].isdigit() or not re.fullmatch(r"\w+", words[1]):
            return []
        return [*words[:2], *[""] * (len(self.columns) - 2 - values), *words[-values:]]

    def resembles_row(self, row: Row) -> bool:
        return bool(re.fullmatch(r".+ \([0-9]+\)", row.get("device", "")) and row.get("avg"))

    def resembles_text_row(self, line: str) -> bool:
        ends_under_header = len(line.rstrip()) == len(self.line.rstrip())
        has_name = bool(re.match(r"\s+(\S+\s+)?[a-z]", line))
        return ends_under_header and has_name and self.numbers_among(line.split()[-3:]) == 3

    def entries(self, row: Row) -> Entries:
        kernel = row.get("kernel") or self.kernel
        count = self.count(row, "invocations")
        name = row.get("metricname") or row.get("eventname")
        if not kernel or not name or count < 1:
            if self.resembles_row(row) and row["invocations"] != "0":
                raise UnreadableError(first_lacking({"Invocations": count, "Kernel": kernel}) or "name")
            return []
        subject = Subject("kernel", kernel, device=device_model(row.get("device", "")) or self.device)
        if instances := re.fullmatch(r"(\w+) \([0-9]+ instances\)", name):
            parts = enumerate(row["avg"].split(","))
            each = [(f"{instances[1]} ({index})", self.value({"": cell.strip()}, "")) for index, cell in parts]
            return [Entry(subject, name, name, unit, mean, count, (None, None)) for name, (mean, unit) in each]
        mean, unit = self.value(row, "avg")
        if mean is None and not re.fullmatch(r"<\w+>|-?nan|-?inf|n/a", row["avg"], re.IGNORECASE):
            if self.delimiter and self.numbers_among([row["min"], row["max"]]) == 2:
                raise UnreadableError("Avg")
            return []
        extremes = self.value(row, "min")[0], self.value(row, "max")[0]
        return [Entry(subject, name, name, unit, mean, count, extremes, row["avg"])]


class CounterTrace(Table):
    """A table with a row for each call, and a column for each metric or event."""

    pass_kind = METRICS
    lists_calls = True

    def entries(self, row: Row) -> Entries:
        if not row["context"].isdigit():
            if row["stream"].isdigit() and FIRST_CELL.fullmatch(row["device"]):
                raise UnreadableError("Context")
            return []
        if not row["kernel"]:
            raise UnreadableError("Kernel")
        subject = Subject("kernel", row["kernel"], device=device_model(row["device"]))
        found: Entries = []
        for name, column in zip(self.header, self.columns, strict=True):
            if name and column not in ("device", "context", "stream", "kernel", "correlationid"):
                mean, unit = self.value(row, column)
                found.append(Entry(subject, name.lower(), name, unit, mean, printed=row[column]))
        return found
