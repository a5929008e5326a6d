"""The tables of `nsys stats`, as text or CSV, old and new."""

import re

from sweeper.errors import SweeperError
from sweeper.passes import SUMMARY, TRACE, PassKind
from sweeper.profilers.calls import Subject
from sweeper.profilers.columns import Columns, damaged
from sweeper.profilers.diagnoses import is_complaint
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import activity_kind, device_model, shape_of
from sweeper.profilers.sums import CallSums, LoggedRun
from sweeper.profilers.units import base_unit, in_base
from sweeper.text.files import find_header, heading
from sweeper.text.numbers import Numbers

_RULER = re.compile(r"\s*-{2,}(?: +-{2,}){3,}\s*")
_TITLE = re.compile(r"Executing '\w+' stats|\*\* .*\(\w+\):|^[A-Z][\w /-]+ Statistics\b.*|with \[.*\w+\.py")
_NEW_RUN = re.compile(r"Collecting data\.\.\.|Generating '.*\.qdstrm'")
_SAME = {
    "average": "avg",
    "minimum": "min",
    "maximum": "max",
    "operation": "name",
    "range": "name",
    "kernelname": "name",
}
_SAME |= dict.fromkeys(("instances", "numcalls", "calls", "operations", "kernelinstances"), "count")
_LAUNCH = {"reg/trd": "registers", "stcsmem": "static_shared_memory", "dymsmem": "dynamic_shared_memory"}
_SIZES = [f"{what}{axis}" for what in ("grd", "blk") for axis in "xyz"]


def _column(printed: str) -> tuple[str, str]:
    """'Avg (ns)' and the older 'Average' are both avg, in nanoseconds."""
    match = re.fullmatch(r"(.*?)\s*(?:\((.*)\))?", printed)
    name, unit = (heading(match[1]), (match[2] or "").strip()) if match else ("", "")
    return "percent" if unit == "%" else _SAME.get(name, name), unit


def _is_header(names: set[str]) -> bool:
    columns = {_column(name)[0] for name in names}
    return {"totaltime", "count", "name"} <= columns or {"duration", "grdx", "name"} <= columns


class _Table:
    def __init__(self, header: list[str], title: str, numbers: Numbers) -> None:
        self.columns = [_column(name)[0] for name in header]
        self.units = {name: unit.lower() if "s" in unit.lower()[-3:] else unit for name, unit in map(_column, header)}
        self.printed = dict(zip(self.columns, header, strict=True))
        self.pass_kind = TRACE if "grdx" in self.columns else SUMMARY
        self.title, self.numbers = title.lower(), numbers

    def kind(self, row: dict[str, str]) -> str | None:
        name, label = row["name"], heading(self.printed["name"])
        counted = heading(self.printed.get("count", ""))
        if label == "range" or "nvtx" in self.title:
            return "nvtx" if label == "range" else None
        if "openacc" in self.title or (counted == "numcalls" and re.search(r"@\S+:[0-9]+$", name)):
            return "openacc"
        if "api" in row.get("category", "").lower() or counted in ("numcalls", "calls"):
            return "api" if re.match(r"cu(da)?[A-Z]", name) else None  # the others are the OS's and MPI's
        return None if re.search("mpi|osrt|operating|openmp|opengl|vulkan", self.title) else activity_kind(name)

    def number(self, row: dict[str, str], column: str, unit: str = "") -> float | None:
        value = self.numbers.read(row.get(column, ""))
        return None if value is None else in_base(value, base_unit(self.units.get(column) or unit)[0])

    def add(self, sums: CallSums, row: dict[str, str], kind: str) -> None:
        count, total = int(self.number(row, "count") or 0), self.number(row, "totaltime", "ns")
        if count > 0 and total is not None:
            self.number(row, "percent")  # always has one decimal, which shows the file's decimal mark
            subject = Subject(kind, row["name"], shape_of(row.get("gridxyz"), row.get("blockxyz")))
            extremes = self.number(row, "min", "ns"), self.number(row, "max", "ns")
            sums.add(subject, "duration", "s", total / count, self.printed["totaltime"], count, extremes)
        elif self.pass_kind is TRACE and (duration := self.number(row, "duration", "ns")) is not None:
            subject = self.add_calls(sums, row, 1, duration, duration, duration)
            sums.calls.add(subject, duration, self.number(row, "start", "ns"), row.get("strm"))

    def add_calls(
        self, sums: CallSums, row: dict[str, str], count: int, mean: float, low: float, high: float
    ) -> Subject:
        sizes = [size and int(size) for size in (self.number(row, column) for column in _SIZES)]
        device = device_model(row.get("device", ""))
        subject = Subject(activity_kind(row["name"]), row["name"], shape_of(sizes[:3], sizes[3:]), device)
        sums.add(subject, "duration", "s", mean, self.printed["duration"], count, (low, high))
        for column, metric in _LAUNCH.items():
            if (value := self.number(row, column)) is not None:
                sums.add(subject, metric, "", value, self.printed[column], count)
        return subject

    def add_ahead(self, sums: CallSums, lines: Lines) -> None:
        factor = base_unit(self.units["duration"] or "ns")[0]
        keys = ["name", "device", *_SIZES, *_LAUNCH]
        for block in lines.take_calls(self.columns, keys, self.numbers):
            subjects = [
                self.add_calls(sums, row, count, *(in_base(time, factor) for time in times))
                for row, count, *times in block.groups
            ]
            block.add_to(sums.calls, subjects, factor, base_unit(self.units.get("start") or "ns")[0])


def _by_ruler(line: str, starts: list[int]) -> list[str]:
    return [line[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _by_gaps(line: str) -> list[str]:
    return re.split(r"\s{2,}", line.strip())


def parse(text: str, numbers: Numbers) -> list[LoggedRun]:
    runs, lines = [LoggedRun()], Lines(text)
    table, starts, begun = None, list[int](), False
    delimited: Columns | None = None
    title = previous = ""
    sources: dict[tuple[int, PassKind, str], _Table] = {}
    for line in lines:
        if _RULER.fullmatch(line):
            starts = [0, *[match.start() for match in re.finditer("-+", line)][1:]]
            header = _by_ruler(previous, starts)
            table = _Table(header, title, numbers) if _is_header(set(header)) else None
            delimited, title, begun = None, "", False
        elif re.search("total ?time|duration", line, re.IGNORECASE) and (found := find_header(line, _is_header)):
            delimited = Columns(*found, numbers)
            table, title, begun = _Table(delimited.header, title, numbers), "", False
            if delimited.delimiter == ",":
                numbers.presumed["."] = "."  # its CSV ignores the locale
        elif "  " in line and re.search("total ?time|duration", line, re.IGNORECASE) and _is_header({*_by_gaps(line)}):
            table, delimited, starts, begun = (
                _Table(_by_gaps(line), title, numbers),
                None,
                [],
                False,
            )  # a rule may follow
        elif _TITLE.search(line):
            table, title = None, line
        elif _NEW_RUN.search(line) and (runs[-1].passes or runs[-1].messages):
            table = None
            runs.append(LoggedRun())
        elif "SKIPPED:" in line and is_complaint(line):
            runs[-1].messages.append(line)
        elif table and line.strip():
            parts = delimited.split(line) if delimited else _by_ruler(line, starts) if starts else _by_gaps(line)
            row = dict(zip(table.columns, parts, strict=False))
            measured = Numbers().read(row.get("totaltime") or row.get("duration", "")) is not None
            if measured and len(parts) > 3 and not starts and not delimited and len(parts) != len(table.columns):
                raise SweeperError(
                    "a table has lost the dashes under its header, which its empty cells need. Put them back."
                )
            misfit = delimited and (delimited.is_too_long(parts) or ("name" not in row and not lines.is_cut_off))
            if misfit and measured and len(parts) > 3 and re.search("[A-Za-z]", line):
                raise damaged(line)
            if measured and row.get("name") and (kind := table.kind(row)):
                signature = (
                    tuple(table.printed.values()),
                    tuple(re.findall(r"\w+_sum\b", table.title)),
                    kind == "openacc",
                )
                if not begun and signature in runs[-1].tables:
                    runs.append(LoggedRun())
                runs[-1].tables.add(signature)
                begun = True
                # Some reports tell of the same calls again, by grid or together with others.
                if sources.setdefault((len(runs), table.pass_kind, kind), table) is table:
                    table.add(runs[-1].sums(table.pass_kind), row, kind)
                if table.pass_kind is TRACE and delimited and delimited.delimiter == "," and not delimited.has_index:
                    table.add_ahead(runs[-1].sums(TRACE), lines)
        previous = line if line.strip() else previous
    return runs
