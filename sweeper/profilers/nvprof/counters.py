"""This module reads nvprof's tables of metrics and events: that with a row for each kernel, and that for each call."""

import re

from sweeper.model import RowKind
from sweeper.passes import METRICS
from sweeper.profilers.nvprof.entries import UNKNOWN_EXTREMES, Entries, Figure
from sweeper.profilers.nvprof.table import FIRST_CELL, LostCellError, Table, first_lost, numbers_among
from sweeper.profilers.parsing.cells import Row
from sweeper.profilers.timeline.call_table import Subject
from sweeper.profilers.vocabulary.kernel_names import device_model

_VALUE_COLUMNS = ("min", "max", "avg")  # a table of events may have a total after them
_WORD = re.compile(r"(?:Idle|Low|Mid|High|Max) \([0-9]+\)|\S+")  # a level such as Low (3) is one word
_NO_VALUE = re.compile(r"<\w+>|-?nan|-?inf|n/a", re.IGNORECASE)  # nvprof's ways to say that it has none
# With aggregation off, a counter has a value for each instance of its unit, such as each multiprocessor.
_NAME_WITH_INSTANCES = re.compile(r"(?P<counter>\w+) \([0-9]+ instances\)")
_TEXT_ROW_WITH_INSTANCES = re.compile(
    r"\s*(?P<count>[0-9]+)\s+(?P<name>\w+ \([0-9]+ instances\))\s[^\[]*\[(?P<values>.*)\]\s*"
)
_COLUMNS_THAT_IDENTIFY_A_CALL = ("device", "context", "stream", "kernel", "correlationid")


class Counters(Table):
    """This is the table with a row for each metric or event of each kernel."""

    pass_kind = METRICS

    def split_text(self, line: str) -> list[str]:
        """Return a row's cells, taken from both its ends. A description has spaces and may be cut, so it is dropped."""
        instances = _TEXT_ROW_WITH_INSTANCES.fullmatch(line)
        if instances and self.columns[-1] == "avg":
            return self._padded([instances["count"], instances["name"]], [",".join(instances["values"].split())])

        words = _WORD.findall(line)
        value_count = len(_VALUE_COLUMNS)
        if "total" in self.columns:
            value_count += 1
        if len(words) < 2 + value_count:
            return []
        count, name, *rest = words
        if not count.isdigit() or not re.fullmatch(r"\w+", name):
            return []
        return self._padded([count, name], rest[-value_count:])

    def _padded(self, first_cells: list[str], last_cells: list[str]) -> list[str]:
        """Return a whole row, with empty cells between its first and its last."""
        empty_cells = [""] * (len(self.columns) - len(first_cells) - len(last_cells))
        return [*first_cells, *empty_cells, *last_cells]

    def resembles_row(self, row: Row) -> bool:
        return bool(re.fullmatch(r".+ \([0-9]+\)", row.get("device", "")) and row.get("avg"))

    def resembles_text_row(self, line: str) -> bool:
        ends_under_header = len(line.rstrip()) == len(self.header_line.rstrip())
        has_name = bool(re.match(r"\s+(\S+\s+)?[a-z]", line))
        last_words = line.split()[-len(_VALUE_COLUMNS) :]
        return ends_under_header and has_name and numbers_among(last_words) == len(_VALUE_COLUMNS)

    def entries(self, row: Row) -> Entries:
        kernel = row.get("kernel") or self.kernel  # a text table names it on a line above its rows
        count = self.count(row, "invocations")
        name = row.get("metricname") or row.get("eventname")
        if not kernel or not name or count < 1:
            if self.resembles_row(row) and row["invocations"] != "0":
                raise LostCellError(first_lost({"Invocations": count, "Kernel": kernel}, otherwise="name"))
            return []

        subject = Subject(RowKind.KERNEL, kernel, device=self.device_of(row))
        with_instances = _NAME_WITH_INSTANCES.fullmatch(name)
        if with_instances:
            return self._instance_figures(subject, with_instances["counter"], row["avg"].split(","), count)

        mean, unit = self.quantity(row, "avg")
        if mean is None and not _NO_VALUE.fullmatch(row["avg"]):
            if self.delimited and numbers_among([row["min"], row["max"]]) == 2:
                raise LostCellError("Avg")
            return []
        figure = Figure(
            subject=subject,
            metric=name,
            native=name,
            unit=unit,
            mean=mean,
            count=count,
            extremes=self.extremes(row),
            printed=row["avg"],
        )
        return [figure]

    def _instance_figures(self, subject: Subject, counter: str, cells: list[str], count: int) -> Entries:
        """Return a figure for each instance of a counter, with names such as "sm_efficiency (0)"."""
        figures: Entries = []
        for instance, cell in enumerate(cells):
            name = f"{counter} ({instance})"
            mean, unit = self.quantity_in(cell.strip())
            figures.append(
                Figure(
                    subject=subject,
                    metric=name,
                    native=name,
                    unit=unit,
                    mean=mean,
                    count=count,
                    extremes=UNKNOWN_EXTREMES,
                )
            )
        return figures


class CounterTrace(Table):
    """This is the table with a row for each call, and a column for each metric or event."""

    pass_kind = METRICS
    lists_calls = True

    def entries(self, row: Row) -> Entries:
        if not row["context"].isdigit():
            if row["stream"].isdigit() and FIRST_CELL.fullmatch(row["device"]):
                raise LostCellError("Context")
            return []
        if not row["kernel"]:
            raise LostCellError("Kernel")

        subject = Subject(RowKind.KERNEL, row["kernel"], device=device_model(row["device"]))
        figures: Entries = []
        for name, column in zip(self.header, self.columns, strict=True):
            if name and column not in _COLUMNS_THAT_IDENTIFY_A_CALL:
                mean, unit = self.quantity(row, column)
                figures.append(
                    Figure(subject=subject, metric=name.lower(), native=name, unit=unit, mean=mean, printed=row[column])
                )
        return figures
