"""This module reads single lines of ncu's text pages: those that begin a call, and the rows of its metrics."""

import re
from dataclasses import dataclass

from sweeper.profilers.ncu.kernel_call import KernelCall, Place
from sweeper.profilers.vocabulary.kernel_names import shape_of
from sweeper.text.numbers import Numbers

RULE = re.compile(r"\s*-{3,}(?: +-{3,}){2,}\s*")

# For example: blur(float *) (8, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
_CALL = re.compile(
    r"\s*(?P<name>\S.*?)(?: (?P<grid>\([0-9, ]+\))x(?P<block>\([0-9, ]+\)))?(?:, [0-9]{4}-\w+-[0-9]+ [0-9:]+)?"
    r"(?:, Block Size [0-9]+, Grid Size [0-9]+)?(?P<facts>(?:, (?:Context|Stream|Device|CC|Invocations) [0-9.]+)+)"
    r"\s*"
)
_IN_EVERY_CALL = re.compile(r", (Context|Device|Invocations) [0-9]")  # rules out most lines quickly
_OLD_SUMMARY = re.compile(r"\s*(?:Kernel: )?(?P<name>\S.*?), Block Size .*, (?P<count>[0-9]+) invocations\s*")

_ADVICE_MARK = r"(?:OPT|INF|WRN|ERR)  "
_NUMBER = r"[-+]?[0-9][0-9.,]*"
_UNIT = r"%|\w+/[\w/]+|[mun]?s(?:econd)?|[KMG]?(?:byte|hz)|cycle|inst|block|warp|thread|sector|request|SM"
_ROW_WITHOUT_RULE = re.compile(
    rf"\s{{0,8}}(?!{_ADVICE_MARK})(?P<label>\S.*?)(?: +(?P<unit>{_UNIT}))?"
    rf"(?P<values>(?: +{_NUMBER}){{3}}| {{2,}}{_NUMBER})\s*"
)
_COLUMN_COUNTS = (3, 5)  # a label and a unit, and then one value or three


@dataclass(frozen=True)
class MetricRow:
    """This is a row of a text table, whose values are one, or else a minimum, a maximum and an average."""

    label: str
    unit: str
    values: list[str]


def call_begun_by(line: str, numbers: Numbers, *, capability: str, order: int) -> KernelCall | None:
    """Return a new call if the line is the heading of one. `capability` applies if the line does not give it."""
    heading = _CALL.fullmatch(line) if _IN_EVERY_CALL.search(line) else None
    if not heading:
        return None
    numbers.presumed[","] = "."  # ncu never prints three decimals, so 1,234 is a thousand and more
    facts = dict(re.findall(r"(\w+) ([0-9.]+)", heading["facts"]))
    call = KernelCall(
        name=heading["name"],
        shape=shape_of(heading["grid"], heading["block"]),
        capability=facts.get("CC", capability),
    )
    if "Invocations" in facts:  # the per-kernel summary has no single calls
        call.count = int(numbers.read(facts["Invocations"]) or 1)
    else:
        call.places = [Place(order=order, stream=facts.get("Stream"))]
    return call


def old_summary_begun_by(line: str) -> KernelCall | None:
    """Return a kernel's calls if the line is their heading on the per-kernel summary of an old release."""
    heading = _OLD_SUMMARY.fullmatch(line) if line.rstrip().endswith("invocations") else None
    if not heading:
        return None
    return KernelCall(name=heading["name"], count=int(heading["count"]))


def column_ends(rule: str) -> list[int]:
    return [dashes.end() for dashes in re.finditer("-+", rule)]


def row_by_rule(line: str, ends: list[int]) -> MetricRow | None:
    """Return a line as a row if its values end where the dashes do, as advice and the program's output do not."""
    if len(ends) not in _COLUMN_COUNTS or ends[-1] not in (len(line), len(line.rstrip())):
        return None
    if any(line[end] != " " for end in ends[:-1]):
        return None
    starts = [0, *ends[:-1]]
    label, unit, *values = (line[start:end].strip() for start, end in zip(starts, ends, strict=True))
    is_prose = " " in unit or re.match(_ADVICE_MARK, label)
    if is_prose or label in ("", "Metric Name"):
        return None
    return MetricRow(label=label, unit=unit, values=values)


def row_without_rule(line: str) -> MetricRow | None:
    """Return a line as a row of a table whose dashes were filtered out, if it is indented and ends with its values."""
    match = _ROW_WITHOUT_RULE.fullmatch(line) if line.startswith(" ") else None
    if not match:
        return None
    return MetricRow(label=match["label"], unit=match["unit"] or "", values=match["values"].split())
