"""ncu's details, raw and per-kernel summary pages, as text or CSV."""

import re

from sweeper.profilers.diagnoses import is_complaint
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import shape_of
from sweeper.profilers.ncu.calls import Call, classified
from sweeper.profilers.sums import LoggedRun
from sweeper.text.files import cells, find_header, heading
from sweeper.text.numbers import Numbers

_PROCESS = re.compile(r"\[([0-9]+)\] (.*)@\S+\s*")
_KERNEL = re.compile(
    r"\s*(?P<name>\S.*?)(?: (?P<grid>\([0-9, ]+\))x(?P<block>\([0-9, ]+\)))?(?:, [0-9]{4}-\w+-[0-9]+ [0-9:]+)?"
    r"(?:, Block Size [0-9]+, Grid Size [0-9]+)?(?P<rest>(?:, (?:Context|Stream|Device|CC|Invocations) [0-9.]+)+)"
    r"\s*"
)
_OLD_SUMMARY = re.compile(r"\s*(?:Kernel: )?(?P<name>\S.*?), Block Size .*, (?P<count>[0-9]+) invocations\s*")
# The details page has these figures only within its advice.
_EXCESS = re.compile(r"uncoalesced (global|shared) accesses resulting in a total of \S+ excessive (\w+) \(([0-9]+)%")
_RULER = re.compile(r"\s*-{3,}(?: +-{3,}){2,}\s*")


class _Log:
    def __init__(self, numbers: Numbers) -> None:
        self.numbers = numbers
        self.batch: dict[str | None, LoggedRun] = {}  # the processes of one ncu command
        self.messages: list[str] = []
        self.found: list[LoggedRun] = []
        self.pid: str | None = None
        self.call: Call | None = None
        self.identity: object = None
        self.delimiter, self.header, self.columns, self.units = ",", list[str](), list[str](), list[str]()
        self.capability, self.section, self.spans = "", "", list[int]()

    def read(self, line: str) -> None:
        if line.lstrip('"').startswith("==") or ("==" in line and is_complaint(line)):
            if "Connected to process" in line and (self.batch or self.call or self.ended):
                self.end_batch()
            self.messages.append(line)
        elif self.header and self._csv_row(cells(line, self.delimiter)):
            pass
        elif "name" in line.lower() and (found := find_header(line, self._is_header)):
            self._begin_tables()
            self.delimiter, self.header = found
            self.columns, self.units = [heading(cell) for cell in self.header], []
            if self.delimiter == ",":
                self.numbers.presumed[","] = "."  # ncu never prints three decimals
        else:
            self._text_line(line)
        if self.call and "excessive" in line and (advice := _EXCESS.search(line)):
            self.call.values[f"excessive_{advice[1]}_{advice[2]}", "%"] = (float(advice[3]),)

    @property
    def ended(self) -> bool:
        """Whether the messages so far close a run that printed no table."""
        return any("error code" in line or "No kernels were" in line for line in self.messages[-5:])

    @staticmethod
    def _is_header(names: set[str]) -> bool:
        return "kernelname" in names and ("metricname" in names or "id" in names)

    def _begin_tables(self) -> None:
        self._end_call()
        if self.batch:
            self.end_batch()

    def _end_call(self) -> None:
        if self.call:
            self.call.add_to(self.batch.setdefault(self.pid, LoggedRun(self.pid)))
        self.call, self.identity, self.spans = None, None, []

    def end_batch(self) -> None:
        self._end_call()
        for run in self.batch.values() or [LoggedRun()]:
            run.messages = self.messages
            self.found.append(classified(run))
        self.batch, self.messages = {}, []

    def _csv_row(self, parts: list[str]) -> bool:
        row = dict(zip(self.columns, parts, strict=False))
        long = "metricname" in self.columns
        last = next((name for name in ("metricvalue", "average") if name in self.columns), self.columns[-1])
        if last not in row:
            return False
        if not row.get("kernelname"):
            self.units = self.units or (parts if any(parts) else [])
            return True
        if (
            not all(row.get(column, "0").isdigit() for column in ("id", "processid"))
            or heading(row["kernelname"]) == "kernelname"
        ):
            return False
        shape = shape_of(*(row.get(key, "") if "(" in row.get(key, "") else "" for key in ("gridsize", "blocksize")))
        identity = [row.get(key) for key in ("id", "processid", "kernelname", "gridsize", "blocksize", "device")]
        if not self.call or not long or identity != self.identity:
            self._end_call()
            count = int(self.numbers.read(row.get("invocations", "1")) or 1)
            self.call, self.identity = Call(row["kernelname"], shape, row.get("cc", ""), count), identity
            self.pid = row.get("processid")
        if not long:
            for name, unit, cell in zip(self.header, self.units or [""] * len(parts), parts, strict=False):
                if re.search(r"\w_\w", name) and (":" not in name or name.startswith("breakdown:")):
                    self.call.read("", name, unit, [cell], self.numbers)
        elif row.get("metricname"):
            values = [row[key] for key in ("minimum", "maximum", "average", "metricvalue") if key in row]
            self.call.read(
                row.get("sectionname", ""), row["metricname"], row.get("metricunit", ""), values, self.numbers
            )
        return True

    def _text_line(self, line: str) -> None:
        if _RULER.fullmatch(line):
            self.spans = [match.end() for match in re.finditer("-+", line)]
        elif not line.strip():
            pass
        elif process := _PROCESS.fullmatch(line):
            self._end_call()
            if process[1] in self.batch:
                self.end_batch()
            self.pid, self.header = process[1], []
        elif gpu := re.fullmatch(r"\s*Device [0-9]+, CC ([0-9.]+)\s*", line):
            self.capability = gpu[1]
        elif re.search(r", (Context|Device|Invocations) [0-9]", line) and (kernel := _KERNEL.fullmatch(line)):
            self._end_call()
            facts = dict(re.findall(r"(\w+) ([0-9.]+)", kernel["rest"]))
            count = int(self.numbers.read(facts.get("Invocations", "1")) or 1)
            self.call = Call(
                kernel["name"], shape_of(kernel["grid"], kernel["block"]), facts.get("CC", self.capability), count
            )
            self.numbers.presumed[","] = "."
        elif line.rstrip().endswith("invocations") and (kernel := _OLD_SUMMARY.fullmatch(line)):
            self._end_call()
            self.call = Call(kernel["name"], count=int(kernel["count"]))
        elif line.lstrip().startswith("Section: "):
            self.section, self.spans = line.partition(": ")[2].strip(), []
        elif self.call and self.spans and (parts := self._by_ruler(line)):
            self.call.read(self.section, parts[0], parts[1], parts[2:], self.numbers)
        elif is_complaint(line):
            self.messages.append(line)

    def _by_ruler(self, line: str) -> list[str] | None:
        """A row's values end where the dashes do, which sets it apart from advice and from the program's output."""
        if (
            self.spans[-1] not in (len(line), len(line.rstrip()))
            or len(self.spans) not in (3, 5)
            or any(line[at] != " " for at in self.spans[:-1])
        ):
            return None
        parts = [line[start:end].strip() for start, end in zip([0, *self.spans], self.spans, strict=False)]
        prose = " " in parts[1] or re.match(r"(OPT|INF|WRN|ERR)  ", parts[0])
        return None if prose or not parts[0] or parts[0] == "Metric Name" else parts


def parse(text: str, numbers: Numbers) -> list[LoggedRun]:
    log = _Log(numbers)
    for line in Lines(text):
        log.read(line)
    log.end_batch()
    return log.found
