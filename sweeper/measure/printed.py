"""Reads the numbers that a program prints, and checks them: `capture`, `check` and `fail_if`."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sweeper.config.secrets import HIDDEN
from sweeper.config.sections import Capture
from sweeper.config.template import Values
from sweeper.errors import did_you_mean
from sweeper.model import LINE, Sample, Verdict
from sweeper.process.host import RETURNED
from sweeper.process.output import GAP
from sweeper.space.expression import Expression
from sweeper.specs.passes import ReadingSpec
from sweeper.text.numbers import Numbers
from sweeper.text.quantities import read_quantity

MISSING = "missing_capture"
_RETURNED = re.compile(rf"^{RETURNED}(\{{.*\}})$", re.MULTILINE)
MAX_LINES = 10_000  # names for one capture in one launch

_OF_ALL: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "sum": math.fsum,
    "mean": lambda values: math.fsum(values) / len(values),
}


@dataclass
class Reading:
    """What one launch printed. Values go by their capture, and then by their line's name or None."""

    values: dict[str, dict[str | None, tuple[float | str, str]]] = field(default_factory=dict)  # each with its unit
    problems: dict[str, str] = field(default_factory=dict)  # why a capture has no value
    decimals: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))  # for the side table

    def samples(self, program: str) -> list[Sample]:
        found = []
        for metric, by_line in self.values.items():
            for line, (value, unit) in by_line.items():
                kind, name = ("process", program) if line is None else (LINE, line)
                if isinstance(value, str):
                    found.append(Sample(kind, name, metric, unit="", text=value))
                else:
                    found.append(Sample.single(kind, name, metric, unit, value))
        return found


class Matches:
    """Gathers the matches in one launch's output, which may come in several parts."""

    def __init__(self, spec: ReadingSpec) -> None:
        self._spec = spec
        self.found: dict[str, dict[str | None, list[str]]] = {name: {} for name in spec.capture}
        self._failure: str | None = None
        self._returned: dict[str, float | str] = {}

    def search(self, text: str, until: int | None = None) -> int:
        """For matches that start before `until`. Returns where the next part must start, so as to repeat none."""
        resume = until = len(text) + 1 if until is None else until
        for name, capture in self._spec.capture.items():
            by_line = self.found[name]
            for match in capture.pattern.finditer(text):
                if match.start() >= until:
                    break
                resume = max(resume, match.end()) if capture.take in _OF_ALL else resume
                line = (match[capture.name_group] or "").strip() if capture.name_group else None
                unit = match[capture.unit_group] or "" if capture.unit_group else ""
                kept = by_line.setdefault(line, []) if line in by_line or len(by_line) <= MAX_LINES else []
                if len(kept) > 100 and capture.take not in _OF_ALL:  # the first few still show the decimal mark
                    kept.pop()
                kept.append((match[capture.value_group] or match[0]) + unit)
        if self._spec.of_function:
            for match in _RETURNED.finditer(text):
                self._returned = json.loads(match[1])
            text = _RETURNED.sub("", text)
        if self._spec.fail_if and (failure := self._spec.fail_if.search(text)):
            self._failure = failure[0]
        return resume

    def read(self, decimals: Mapping[str, str] | None = None) -> Reading:
        """`decimals` are the marks that other launches have shown, by capture."""
        reading = Reading()
        for name in sorted(set(self._spec.returned) - self._returned.keys()):
            reading.problems[name] = f"the function returned no {name}.{did_you_mean(name, self._returned)}"
        for name, value in self._returned.items():
            if isinstance(value, str) or math.isfinite(value):
                reading.values["returned_duration" if name == "duration" else name] = {None: (value, "")}
            else:
                reading.problems[name] = f"{name} is {value}, not a finite number"
        for name, capture in self._spec.capture.items():
            if not self.found[name]:
                reading.problems[name] = f"the output does not match capture.{name}"
            elif len(self.found[name]) > MAX_LINES:
                reading.problems[name] = f"capture.{name} names more than {MAX_LINES:,} lines"
            elif capture.take == "text":
                reading.values[name] = {line: (each[-1].strip()[:1000], "") for line, each in self.found[name].items()}
            else:
                self._read_numbers(reading, name, capture, (decimals or {}).get(name))
        return reading

    def _read_numbers(self, reading: Reading, name: str, capture: Capture, shown_elsewhere: str | None) -> None:
        evidence = Numbers()
        for printed in (printed for each in self.found[name].values() for printed in each[:101]):
            read_quantity(printed, evidence)
        shown = evidence.verdict()
        numbers, values = Numbers(capture.decimal or shown or shown_elsewhere), {}
        for line, each in self.found[name].items():
            taken = each if capture.take in _OF_ALL else [each[0 if capture.take == "first" else -1]]
            read = [read_quantity(printed, numbers) for printed in taken]
            if None in read:
                odd = taken[read.index(None)].strip()[:50]
                reading.problems[name] = f"{name} is '{odd}', not a finite number"
                return
            amounts, units = zip(*filter(None, read), strict=True)
            if len(set(units)) > 1:
                reading.problems[name] = f"the matches of {name} have units that cannot be compared"
                return
            values[line] = _OF_ALL.get(capture.take, min)(list(amounts)), units[0]
        reading.values[name] = dict(values.items())
        guessed = None if numbers.decimal else max(numbers.ambiguous, key=lambda cell: "," in cell, default=None)
        if (shown or guessed) and not capture.decimal:
            for column, value in (("capture", name), ("shown", shown), ("guessed", guessed)):
                reading.decimals[column].append(value)

    def verdict(self, reading: Reading, values: Values) -> Verdict:
        """Judge a launch by what it printed."""
        if self._failure is not None:
            return Verdict("wrong", f"the output matches fail_if: {' '.join(self._failure.split())[:200]}")

        for name, problem in reading.problems.items():
            if name in self._spec.required:
                return Verdict("wrong", problem)

        for check in self._spec.check:
            for line, captured in _inputs_by_line(check, reading):
                if not check.value({**values, **captured}):
                    return Verdict("wrong", _describe_failure(check, line, captured))

        if reading.problems:  # only numbers that nothing depends on are missing
            return Verdict("ok", next(iter(reading.problems.values())), (MISSING,))
        return Verdict()


def matches_in_kept(spec: ReadingSpec, text: str, left_out: int) -> Matches | None:
    """Return the matches in a launch's kept output, or None if what was cut out of it might change the answer."""
    if HIDDEN in text:
        return None
    text = text.replace("\r\n", "\n")
    matches = Matches(spec)
    if not left_out:
        matches.search(text)
        return matches
    head, tail = GAP.split(text, 1)
    head = head.rpartition("\n")[0]
    tail = tail.partition("\n")[2]
    decisive_end = {"first": head, "last": tail, "text": tail}
    for capture in spec.capture.values():
        if capture.name_group or not capture.pattern.search(decisive_end.get(capture.take, "")):
            return None
    if spec.fail_if or (spec.of_function and spec.returned and not _RETURNED.search(tail)):
        return None
    matches.search(head)
    matches.search(tail)
    return matches


def _inputs_by_line(check: Expression, reading: Reading) -> Iterator[tuple[str | None, Values]]:
    """Yield each printed line that has all the numbers which a check uses. A number of no line applies to each."""
    names = sorted(check.names & reading.values.keys())
    lines = [line for name in names for line in reading.values[name] if line is not None]
    for line in dict.fromkeys(lines) or [None]:
        captured = {}
        for name in names:
            quantity = reading.values[name].get(line) or reading.values[name].get(None)
            if quantity:
                captured[name] = quantity[0]
        if len(captured) == len(names):
            yield line, captured


def _describe_failure(check: Expression, line: str | None, captured: Values) -> str:
    message = f"check '{check.text}' fails"
    if line is not None:
        message += f" for {line}"
    shown = [
        f"{name} = {value if isinstance(value, str) else format(value, '.9g')}" for name, value in captured.items()
    ]
    return f"{message}: {', '.join(shown)}" if shown else message
