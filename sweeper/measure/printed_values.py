"""This module reads the numbers and texts that a program prints for `capture`, or that a function returns."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sweeper.config.secrets import HIDDEN
from sweeper.config.sections import Capture
from sweeper.config.template import Values
from sweeper.errors import did_you_mean
from sweeper.measure import printed_records
from sweeper.measure.reading import Line, Quantity, Reading, failed_check
from sweeper.measure.records_source import RecordsSource
from sweeper.model import Flag, Status, Verdict
from sweeper.process.host_protocol import RETURNED_MARK
from sweeper.process.output import GAP
from sweeper.process.returned_values import LONGEST_TEXT_CHARACTERS
from sweeper.records.tables import Unreadable
from sweeper.specs.passes import ReadingSpec
from sweeper.text.numbers import Numbers
from sweeper.text.quantities import read_quantity

_RETURNED_LINE = re.compile(rf"^{RETURNED_MARK}(\{{.*\}})$", re.MULTILINE)

# These limits are by judgement.
_MOST_LINES = 10_000  # names for one capture in one launch, since each becomes a row
_MATCHES_AS_EVIDENCE = 101  # of one line; so many are looked at to tell a decimal comma from a decimal point
_QUOTED_MATCH_CHARACTERS = 50
_QUOTED_FAILURE_CHARACTERS = 200

# These choices of `take` use every match. The others, which are first, last and text, use one.
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "sum": math.fsum,
    "mean": lambda amounts: math.fsum(amounts) / len(amounts),
}


class _Unreadable(Exception):
    """A capture has no value, and the message says why."""


class Matches:
    """This class gathers the matches in one launch's output, which may come in several parts."""

    def __init__(self, spec: ReadingSpec) -> None:
        self._spec = spec
        self._texts: dict[str, dict[Line, list[str]]] = {name: {} for name in spec.capture}  # by capture, then by line
        self._failure: str | None = None  # the text that `fail_if` has matched
        self.why_invalid: str | None = None  # it quotes what `invalid_if` has matched
        self._returned: dict[str, float | str] = {}

    def search(self, text: str, until: int | None = None) -> int:
        """Gather the matches that start before `until`, or all of them if it is None.

        Return where the next part must start, so that no sum or mean counts a match twice.
        """
        if until is None:
            until = len(text) + 1
        next_start = until
        for name, capture in self._spec.capture.items():
            end_of_last_match = self._search_for(name, capture, text, until)
            if capture.take in _AGGREGATES:
                next_start = max(next_start, end_of_last_match)

        if self._spec.of_function:
            for match in _RETURNED_LINE.finditer(text):
                self._returned = json.loads(match[1])
            text = _RETURNED_LINE.sub("", text)  # that line is sweeper's, so `fail_if` must not see it
        failure = self._spec.fail_if.search(text) if self._spec.fail_if else None
        if failure:
            self._failure = failure[0]
        invalidity = self._spec.invalid_if.search(text) if self._spec.invalid_if else None
        if invalidity:
            self.why_invalid = f"the output matches invalid_if: {_quoted(invalidity[0])}"
        return next_start

    def read(self, decimals: Mapping[str, str] | None = None, records: RecordsSource | None = None) -> Reading:
        """Return the values of the matches, and the records in a source.

        `decimals` are the decimal marks that other launches show, by capture.
        """
        reading = Reading()
        if records:
            self._read_records(reading, records)
        self._read_returned(reading, records)
        for name, capture in self._spec.capture.items():
            mark_of_other_launches = decimals.get(name) if decimals else None
            try:
                self._read_capture(reading, name, capture, mark_of_other_launches)
            except _Unreadable as problem:
                reading.problems[name] = str(problem)
        return reading

    def verdict(self, reading: Reading, values: Values) -> Verdict:
        """Judge a launch by what it printed, at a point with these values."""
        if self._failure is not None:
            return Verdict(Status.WRONG, f"the output matches fail_if: {_quoted(self._failure)}")

        if reading.why_no_records:
            return Verdict(Status.WRONG, reading.why_no_records)

        for name, problem in reading.problems.items():
            if name in self._spec.required:
                return Verdict(Status.WRONG, problem)

        failure = failed_check(self._spec.check, reading, values)
        if failure:
            return Verdict(Status.WRONG, failure)

        if reading.problems:  # only values that nothing depends on are missing
            first_problem = next(iter(reading.problems.values()))
            return Verdict(Status.OK, first_problem, flags=(Flag.MISSING_CAPTURE,))
        return Verdict()

    def _search_for(self, name: str, capture: Capture, text: str, until: int) -> int:
        """Gather one capture's matches, and return where the last of them ends."""
        texts_by_line = self._texts[name]
        end = 0
        for match in capture.pattern.finditer(text):
            if match.start() >= until:
                break
            end = match.end()
            line = _line_of(capture, match)
            if line not in texts_by_line and len(texts_by_line) > _MOST_LINES:
                continue  # one line past the limit is enough to tell that it was passed
            texts = texts_by_line.setdefault(line, [])
            if len(texts) >= _MATCHES_AS_EVIDENCE and capture.take not in _AGGREGATES:
                texts.pop()  # so only the first matches and the very last are kept
            texts.append(_text_of(capture, match))
        return end

    def _read_records(self, reading: Reading, source: RecordsSource) -> None:
        without_returned_line = replace(source, text=_RETURNED_LINE.sub("", source.text))
        try:
            reading.records = printed_records.records_in(without_returned_line, self._spec)
        except Unreadable as problem:
            reading.why_no_records = printed_records.message_on(source, str(problem))

        in_checks = {name for check in self._spec.check for name in check.names}
        for name in set(self._spec.required).intersection(self._spec.returned) - in_checks:  # the objective needs these
            word = printed_records.word_in_place_of_numbers(name, reading.records)
            if word:
                reading.problems[name] = printed_records.message_on(source, f"has no number for {name}, only '{word}'")

    def _read_returned(self, reading: Reading, records: RecordsSource | None) -> None:
        """Add what the function has returned to a reading, and note each name that neither it nor the records give."""
        given = {*self._returned, *printed_records.fields_of(reading.records)}
        for name in sorted(set(self._spec.returned) - given):
            if records:
                reading.problems[name] = printed_records.message_on_missing_field(records, name, reading.records)
            else:
                reading.problems[name] = f"the function returned no {name}.{did_you_mean(name, self._returned)}"
        for name, value in self._returned.items():
            if isinstance(value, str) or math.isfinite(value):
                metric = "returned_duration" if name == "duration" else name  # `duration` is the measured one
                reading.values[metric] = {None: Quantity(value, unit="")}
            else:
                reading.problems[name] = f"{name} is {value}, not a finite number"

    def _read_capture(self, reading: Reading, name: str, capture: Capture, mark_of_other_launches: str | None) -> None:
        """Add one capture's value on each line to a reading, or raise _Unreadable."""
        texts_by_line = self._texts[name]
        if not texts_by_line:
            raise _Unreadable(f"the output does not match capture.{name}")
        if len(texts_by_line) > _MOST_LINES:
            raise _Unreadable(f"capture.{name} names more than {_MOST_LINES:,} lines")
        if capture.take == "text":
            reading.values[name] = {line: _last_as_text(texts) for line, texts in texts_by_line.items()}
            return

        # The campaign's own word on the decimal mark comes first, then this launch's evidence, and then that of others.
        mark_shown = _decimal_mark_in(texts_by_line)
        numbers = Numbers(capture.decimal or mark_shown or mark_of_other_launches)
        reading.values[name] = {
            line: _take_number(name, capture.take, texts, numbers) for line, texts in texts_by_line.items()
        }
        guessed = _guessed_number(numbers)
        if not capture.decimal and (mark_shown or guessed):
            reading.note_decimal_mark(name, shown=mark_shown, guessed=guessed)


def _quoted(text: str) -> str:
    return " ".join(text.split())[:_QUOTED_FAILURE_CHARACTERS]


def _line_of(capture: Capture, match: re.Match[str]) -> Line:
    if not capture.name_group:
        return None
    return (match[capture.name_group] or "").strip()


def _text_of(capture: Capture, match: re.Match[str]) -> str:
    """Return a match's value followed by its unit. Where the value's group is empty, the whole match stands for it."""
    value = match[capture.value_group] or match[0]
    unit = match[capture.unit_group] if capture.unit_group else None
    return value + unit if unit else value


def _last_as_text(texts: Sequence[str]) -> Quantity:
    return Quantity(texts[-1].strip()[:LONGEST_TEXT_CHARACTERS], unit="")


def _decimal_mark_in(texts_by_line: Mapping[Line, Sequence[str]]) -> str | None:
    """Return the decimal mark that a capture's own matches show, as "12,5" does and "1,234" does not."""
    evidence = Numbers()
    for texts in texts_by_line.values():
        for text in texts[:_MATCHES_AS_EVIDENCE]:
            read_quantity(text, evidence)
    return evidence.verdict()


def _guessed_number(numbers: Numbers) -> str | None:
    """Return a number that was read by a guess at its decimal mark. One with a comma is the likelier to be misread."""
    if numbers.decimal:
        return None
    return max(numbers.ambiguous, key=lambda text: "," in text, default=None)


def _take_number(name: str, take: str, texts: Sequence[str], numbers: Numbers) -> Quantity:
    """Return the number that `take` makes of one line's matches, or raise _Unreadable."""
    if take == "first":
        texts = texts[:1]
    elif take == "last":
        texts = texts[-1:]

    amounts = []
    units = set()
    for text in texts:
        quantity = read_quantity(text, numbers)
        if quantity is None:
            raise _Unreadable(f"{name} is '{text.strip()[:_QUOTED_MATCH_CHARACTERS]}', not a finite number")
        amount, unit = quantity
        amounts.append(amount)
        units.add(unit)
    if len(units) > 1:
        raise _Unreadable(f"the matches of {name} have units that cannot be compared")
    value = _AGGREGATES[take](amounts) if take in _AGGREGATES else amounts[0]
    return Quantity(value, units.pop())


def matches_in_kept(spec: ReadingSpec, text: str, left_out: int) -> Matches | None:
    """Return the matches in a launch's kept output, or None if what was cut out of it might change the answer."""
    if HIDDEN in text:  # a secret was cut out
        return None
    text = text.replace("\r\n", "\n")
    matches = Matches(spec)
    if not left_out:
        matches.search(text)
        return matches

    head, tail = GAP.split(text, 1)
    head = head.rpartition("\n")[0]  # the lines on either side of the gap are not whole
    tail = tail.partition("\n")[2]
    if _could_middle_matter(spec, head, tail):
        return None
    matches.search(head)
    matches.search(tail)
    return matches


def _could_middle_matter(spec: ReadingSpec, head: str, tail: str) -> bool:
    """Return whether the reading of an output could depend on what lay between its two ends."""
    if spec.fail_if or spec.invalid_if:
        return True
    if spec.of_function and spec.returned and not _RETURNED_LINE.search(tail):
        return True
    return not all(_is_settled_by_ends(capture, head, tail) for capture in spec.capture.values())


def _is_settled_by_ends(capture: Capture, head: str, tail: str) -> bool:
    """Return whether the one match that a capture takes is in an end of the output."""
    if capture.name_group or capture.take in _AGGREGATES:
        return False
    return bool(capture.pattern.search(head if capture.take == "first" else tail))
