"""ncu's details, raw and per-kernel summary pages, as text or CSV."""

import re
from collections import Counter

from sweeper.config.sections import Calls
from sweeper.errors import SweeperError
from sweeper.profilers.columns import Columns, count_in, damaged, lacking, last_call_lost
from sweeper.profilers.diagnoses import is_complaint
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import shape_of
from sweeper.profilers.ncu.advice import Advice
from sweeper.profilers.ncu.calls import DURATION, Call, Place, classified, ranges_in
from sweeper.profilers.ncu.raw import RawPage
from sweeper.profilers.parts import part_of, users_ranges
from sweeper.profilers.sums import LoggedRun
from sweeper.text.files import find_header, heading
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
_SOURCE_PAGE = re.compile(r"\W*(Address|Line No|#)\W+(Address\W+)?Source\b")
_NUMBER = r"[-+]?[0-9][0-9.,]*"
_UNIT = r"%|\w+/[\w/]+|[mun]?s(?:econd)?|[KMG]?(?:byte|hz)|cycle|inst|block|warp|thread|sector|request|SM"
_ROW = re.compile(
    rf"\s{{0,8}}(?!(?:OPT|INF|WRN|ERR)  )(\S.*?)(?: +({_UNIT}))?((?: +{_NUMBER}){{3}}| {{2,}}{_NUMBER})\s*"
)
_ADVICE = re.compile(r" +(OPT|INF|WRN)   ")
_RULER = re.compile(r"\s*-{3,}(?: +-{3,}){2,}\s*")


class _Log:
    def __init__(self, lines: Lines, numbers: Numbers, calls: Calls | None, has_parts: bool) -> None:
        self.lines, self.numbers, self.calls, self.has_parts = lines, numbers, calls, has_parts
        self.parts: dict[str, tuple[int, bool]] = {}  # by the name that each is given in place of its process's
        self.seen: Counter[tuple[str | None, str]] = Counter()  # each process's calls of each kernel
        self.table: Columns | None = None
        self.raw: RawPage | None = None
        self.batch: dict[str | None, LoggedRun] = {}  # the processes of one ncu command
        self.messages: list[str] = []
        self.found: list[LoggedRun] = []
        self.pid: str | None = None
        self.has_source_page = False
        self.call: Call | None = None
        self.advice: Advice | None = None  # whose next line may follow
        self.identity: object = None
        self.columns, self.units = list[str](), list[str]()
        self.range_columns: list[str] = []
        self.capability, self.section, self.spans = "", "", list[int]()

    def read(self, line: str) -> None:
        if self._advice_line(line):
            pass
        elif line.lstrip('"').startswith("==") or ("==" in line and is_complaint(line)):
            if "Connected to process" in line and (self.batch or self.call or self.seen or self.ended):
                self.end_batch()
            self.messages.append(line)
        elif self.table and self._csv_row(self.table, line):
            pass
        elif "name" in line.lower() and (found := find_header(line, self._is_header)):
            self._begin_tables()
            self.table = Columns(*found, self.numbers)
            self.columns, self.units = [heading(cell) for cell in self.table.header], []
            self.range_columns = [name for part in ("start/stop", "push/pop") for name in self.columns if part in name]
            self.raw = None if "metricname" in self.columns else RawPage(self.table.header, self.numbers)
            if self.table.delimiter == ",":
                self.numbers.presumed[","] = "."  # ncu never prints three decimals
        elif _SOURCE_PAGE.match(line):
            self.has_source_page = True
        else:
            self._text_line(line)
        if self.call and "excessive" in line and (advice := _EXCESS.search(line)):
            self.call.values[f"excessive_{advice[1]}_{advice[2]}", "%"] = (float(advice[3]),)

    def _advice_line(self, line: str) -> bool:
        if self.call and (first := _ADVICE.match(line)):
            self.advice = Advice(None, line[first.end() :])
            self.call.advice.append(self.advice)
        elif self.advice and line.startswith(" " * 10) and line.strip():
            self.advice.text += line
        else:
            self.advice = None
        return bool(self.advice)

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
        for pid, call in self.raw.take(self.units) if self.raw else ():
            call.add_to(self.batch.setdefault(pid, LoggedRun(pid)))
        self.call, self.identity, self.spans = None, None, []

    def end_batch(self) -> None:
        self._end_call()
        for run in self.batch.values() or [LoggedRun()]:
            run.messages, run.part = self.messages, self.parts.get(run.pid or "")
            self.found.append(classified(run))
        self.batch, self.messages, self.seen = {}, [], Counter()

    def _csv_row(self, table: Columns, line: str) -> bool:
        parts = table.split(line)
        row = dict(zip(self.columns, parts, strict=False))
        last = next((name for name in ("metricvalue", "average") if name in self.columns), self.columns[-1])
        is_call = row.get("kernelname") and all(row.get(column, "0").isdigit() for column in ("id", "processid"))
        if last not in row:
            if is_call and re.search(r"[A-Za-z]", row["kernelname"]) and not self.lines.is_cut_off:
                raise damaged(line)
            if is_call and self.lines.is_cut_off:
                self.messages.append(last_call_lost(line))
            return False
        if lost := self._lacking_in(row, last):
            raise lacking(line, lost)
        if not row.get("kernelname"):
            self.units = self.units or (parts if any(parts) else [])
            return True
        if not is_call or heading(row["kernelname"]) == "kernelname":
            return False
        if table.is_too_long(parts) or (row.get("metricname") and row.get("rulename")):
            raise damaged(line)
        shape = shape_of(*(row.get(key, "") if "(" in row.get(key, "") else "" for key in ("gridsize", "blocksize")))
        if self.raw:
            place, owners = self._place(row), [row.get("processid")]
            if self.has_parts:  # a call counts towards the whole of its point, or else towards its region
                part, place.ranges = part_of(place.ranges), users_ranges(place.ranges)
                owners = [str(part)] if part else []
                self.parts |= {str(part): part} if part else {}
            for owner in (each for each in owners if self._is_chosen(each, row["kernelname"])):
                self.raw.add(owner, row["kernelname"], shape, row.get("cc", ""), parts, place)
            return True
        identity = [row.get(key) for key in ("id", "processid", "kernelname", "gridsize", "blocksize", "device")]
        if not self.call or identity != self.identity:
            self._end_call()
            count = int(self.numbers.read(row.get("invocations", "1")) or 1)
            self.call, self.identity = Call(row["kernelname"], shape, row.get("cc", ""), count), identity
            self.call.places = [] if "invocations" in row else [self._place(row)]
            self.pid = row.get("processid")
        if row.get("ruledescription"):
            is_global = row.get("estimatedspeeduptype") == "global"
            saving = Numbers().read(row.get("estimatedspeedup", "").replace(",", ".")) if is_global else None
            self.call.advice.append(Advice(row.get("rulename"), row["ruledescription"], saving))
        if row.get("metricname"):
            values = [row[key] for key in ("minimum", "maximum", "average", "metricvalue") if key in row]
            self.call.read(
                row.get("sectionname", ""), row["metricname"], row.get("metricunit", ""), values, self.numbers
            )
        return True

    def _lacking_in(self, row: dict[str, str], value_column: str) -> str | None:
        """Return what a row of the table has lost, of the cells without which its call cannot be counted."""
        numbered = [row[column].isdigit() for column in ("id", "processid") if column in row]
        if not any(numbered):  # the units, the header again, or the program's
            return None
        if not all(numbered):
            return "ID" if row.get("kernelname") else None
        if not row.get("kernelname"):
            return "Kernel Name"
        if "invocations" in row and not count_in(row["invocations"], Numbers()):
            return "Invocations"
        times = [row.get("gputimeduration.sum")]
        if DURATION.fullmatch(row.get("metricname", "")):
            times = [row[value_column]]
        return "Duration" if "" in times else None

    def _place(self, row: dict[str, str]) -> Place:
        ranges = [name for column in self.range_columns for name in ranges_in(row.get(column, ""))]
        return Place(self.lines.at, row.get("stream"), ranges)

    def _is_chosen(self, pid: str | None, name: str) -> bool:
        self.seen[pid, name] += 1
        number = self.seen[pid, name] - (self.calls.skip if self.calls else 0)
        return number > 0 and not (self.calls and self.calls.count and number > self.calls.count)

    def _text_line(self, line: str) -> None:
        if _RULER.fullmatch(line):
            self.spans = [match.end() for match in re.finditer("-+", line)]
        elif not line.strip():
            pass
        elif process := _PROCESS.fullmatch(line):
            self._end_call()
            if process[1] in self.batch:
                self.end_batch()
            self.pid, self.table = process[1], None
        elif gpu := re.fullmatch(r"\s*Device [0-9]+, CC ([0-9.]+)\s*", line):
            self.capability = gpu[1]
        elif re.search(r", (Context|Device|Invocations) [0-9]", line) and (kernel := _KERNEL.fullmatch(line)):
            self._end_call()
            facts = dict(re.findall(r"(\w+) ([0-9.]+)", kernel["rest"]))
            count = int(self.numbers.read(facts.get("Invocations", "1")) or 1)
            self.call = Call(
                kernel["name"], shape_of(kernel["grid"], kernel["block"]), facts.get("CC", self.capability), count
            )
            self.call.places = [] if "Invocations" in facts else [Place(self.lines.at, facts.get("Stream"))]
            self.numbers.presumed[","] = "."
        elif self.call and self.call.places and (within := re.fullmatch(r"\s+<[0-9]+,(.*)>\s*", line)):
            self.call.places[0].ranges.append(within[1])
        elif line.rstrip().endswith("invocations") and (kernel := _OLD_SUMMARY.fullmatch(line)):
            self._end_call()
            self.call = Call(kernel["name"], count=int(kernel["count"]))
        elif line.lstrip().startswith("Section: "):
            self.section, self.spans = line.partition(": ")[2].strip(), []
        elif self.call and (parts := self._by_ruler(line) if self.spans else _without_ruler(line)):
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


def _without_ruler(line: str) -> list[str] | None:
    """A row of a table whose dashes were filtered out: a label, perhaps a unit, and one value or three."""
    match = _ROW.fullmatch(line) if line[:1] == " " else None
    return [match[1], match[2] or "", *match[3].split()] if match else None


def parse(text: str, numbers: Numbers, calls: Calls | None = None, *, has_parts: bool = False) -> list[LoggedRun]:
    """`calls` chooses among each kernel's rows on the raw page."""
    log = _Log(Lines(text), numbers, calls, has_parts)
    for line in log.lines:
        log.read(line)
    log.end_batch()
    if log.has_source_page and not any(run.passes for run in log.found):
        raise SweeperError(
            "it is ncu's source page, which has lines of code and no figures for whole kernels. Import the .ncu-rep, "
            "or print it with --page raw or --page details."
        )
    return log.found
