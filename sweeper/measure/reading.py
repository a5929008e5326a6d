"""This module holds the values that were read from a launch's output, and tests a campaign's checks on them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sweeper.config.template import Values
from sweeper.errors import SweeperError
from sweeper.measure import printed_records
from sweeper.model import RowKind, Sample
from sweeper.records.reading import Record
from sweeper.space.expression import Expression

Line = str | None  # the name that a capture's group `name` has matched, or None for a capture without that group


class Quantity(NamedTuple):
    """A quantity is a printed number in its base unit, or a printed text."""

    value: float | str
    unit: str


@dataclass
class Reading:
    """A reading holds what one launch printed or returned."""

    values: dict[str, dict[Line, Quantity]] = field(default_factory=dict)  # by capture, and then by line
    problems: dict[str, str] = field(default_factory=dict)  # why a capture has no value
    decimals: dict[str, list[str | None]] = field(default_factory=lambda: defaultdict(list))  # a side table's columns
    records: list[Record] = field(default_factory=list)
    why_no_records: str | None = None

    def note_decimal_mark(self, capture: str, *, shown: str | None, guessed: str | None) -> None:
        """Record the decimal mark that a capture's matches have shown, or a number whose mark had to be guessed."""
        self.decimals["capture"].append(capture)
        self.decimals["shown"].append(shown)
        self.decimals["guessed"].append(guessed)

    def samples(self, program: str) -> list[Sample]:
        """Return a sample for each value. One that belongs to no line belongs to the program's process."""
        samples = []
        for metric, quantities in self.values.items():
            for line, (value, unit) in quantities.items():
                kind = RowKind.PROCESS if line is None else RowKind.LINE
                name = program if line is None else line
                if isinstance(value, str):
                    samples.append(Sample(kind, name, metric, unit="", text=value))
                else:
                    samples.append(Sample.single(kind, name, metric, unit, value))
        return [*samples, *printed_records.samples_of(self.records, program)]


def failed_check(checks: Iterable[Expression], reading: Reading, values: Values) -> str | None:
    """Return a message about the first check that fails, at a point with these values, or None if all hold."""
    for check in checks:
        fields = sorted(check.names - {*values, *reading.values})
        for line, captured in _inputs_by_line(check, reading):
            if fields and reading.records:
                failure = _failure_in_records(check, fields, reading.records, values, captured)
                if failure:
                    return failure
            elif not check.value({**values, **captured}):
                return _describe_failure(check, line, captured)
    return None


def _failure_in_records(
    check: Expression, fields: Sequence[str], records: Sequence[Record], values: Values, captured: Values
) -> str | None:
    """Return a message about the first record that fails a check. One that lacks any of its fields has not passed."""
    for record in records:
        label = str(record) or None
        inputs = dict(captured)
        for name in fields:
            value = record.value_of(name)
            if value is None:
                return f"{_describe_failure(check, label, captured={})}: it has no value of {name}"
            inputs[name] = value
        try:
            has_passed = check.value({**values, **inputs})
        except SweeperError:  # the program has printed a word in place of a number
            has_passed = False
        if not has_passed:
            return _describe_failure(check, label, inputs)
    return None


def _inputs_by_line(check: Expression, reading: Reading) -> Iterator[tuple[Line, Values]]:
    """Yield each printed line that has every capture which a check uses, with those values.

    A capture that is not tied to a line applies to every line.
    """
    captures = sorted(check.names & reading.values.keys())
    lines: list[Line] = [line for name in captures for line in reading.values[name] if line is not None]
    if not lines:
        lines = [None]
    for line in dict.fromkeys(lines):
        captured = {}
        for name in captures:
            quantities = reading.values[name]
            quantity = quantities.get(line, quantities.get(None))
            if quantity:
                captured[name] = quantity.value
        if len(captured) == len(captures):
            yield line, captured


def _describe_failure(check: Expression, line: Line, captured: Values) -> str:
    """Return a message such as "check 'err < 1' fails for copy: err = 3"."""
    message = f"check '{check.text}' fails"
    if line is not None:
        message += f" for {line}"
    pairs = []
    for name, value in captured.items():
        pairs.append(f"{name} = {value}" if isinstance(value, str) else f"{name} = {value:.9g}")
    if pairs:
        message += ": " + ", ".join(pairs)
    return message
