"""This module reads numbers: those of a file in any locale, and those that a user types.

Whether 4.096 is four or four thousand is decided once for each file, by its other numbers. It is never guessed.
"""

import math
import re
from collections.abc import Callable
from typing import TypeVar

from sweeper.errors import SweeperError
from sweeper.model import AsTyped, Value, as_text

Parsed = TypeVar("Parsed")

# In a file:
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '\u2019\u00a0\u2009\u202f](?=\d{3}(?!\d))")  # as in 1 024 and 1'024
_NUMBER = re.compile(r"([+-]?)([0-9.,]*[0-9])([eE][+-]?[0-9]{1,3})?")
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_WELL_GROUPED = re.compile(r"[0-9]{1,3}(?:[.,][0-9]{2,3})*[.,][0-9]{3}")  # India has groups of two: 41,95,712
_OTHER_MARK = {".": ",", ",": "."}
_MINUS_SIGN = "\u2212"
_MAX_PLAIN_DIGITS = 300  # a float overflows at 309 digits, so shorter numbers need no check

# In a word that a user types:
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")  # 18 digits always fit in 64 bits
_REAL = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][+-]?[0-9]{1,2})?")
_DIGITS_AND_UNDERSCORES = re.compile(r"[+-]?_*[0-9][0-9_]*")
_ABBREVIATED_COUNT = re.compile(r"[-+.0-9]+[eE]\+?[0-9]+|[+-]?[0-9_]+_[0-9]{3}")  # 1e6 or 1_000
_MIN_COUNT = 100  # by judgement, a smaller whole number such as 2.0 is meant as a real one
_INT64_LIMIT = 2**63


class Numbers:
    """A reader of one file's numbers, which notes what they reveal about the file's decimal mark."""

    def __init__(self, decimal: str | None = None) -> None:
        self.decimal = decimal  # the file's decimal mark, if it is known
        self.ambiguous: list[str] = []  # the cells, such as 4.096, whose value depends on that mark
        # A parser that knows which tool wrote the file fills this in. It maps the separator in an ambiguous cell to the
        # decimal mark that the tool then uses.
        self.presumed: dict[str, str] = {}
        self._marks_seen: set[str] = set()

    def read(self, cell: str, *, is_evidence: bool = True) -> float | None:
        """Return a cell's value, or None if it is not a finite number.

        With `is_evidence` false, the cell is not taken as evidence of the file's decimal mark.
        """
        if cell.isascii() and cell.isdigit() and len(cell) < _MAX_PLAIN_DIGITS:
            return float(cell)
        match = _NUMBER.fullmatch(_GROUPING_SPACE.sub("", cell.strip()).replace(_MINUS_SIGN, "-"))
        if not match:
            return None

        sign, digits, exponent = match.groups("")
        if _AMBIGUOUS.fullmatch(digits) and not exponent and not _GROUPING_SPACE.search(cell):
            self.ambiguous.append(cell)
            mark = self.decimal or "."
        elif digits.isdigit():
            mark = "."
        else:
            mark = _decimal_mark_in(digits)
            if not _is_well_formed(digits, mark):
                return None
            if is_evidence:
                self._marks_seen.add(mark)

        value = float(sign + digits.replace(_OTHER_MARK[mark], "").replace(mark, ".") + exponent)
        return value if math.isfinite(value) else None

    def verdict(self) -> str | None:
        """Return the decimal mark that the cells have shown, or else the presumed one. Return None if it is open."""
        marks: set[str | None] = set(self._marks_seen)
        if not marks:
            marks = {self.presumed.get(_separator_in(cell)) for cell in self.ambiguous}
        return marks.pop() if len(marks) == 1 else None


def _decimal_mark_in(digits: str) -> str:
    """Return the last separator of a number, unless it comes twice: it then groups thousands, and the other is it."""
    last_separator = digits.rstrip("0123456789")[-1]
    if digits.count(last_separator) > 1:
        return _OTHER_MARK[last_separator]
    return last_separator


def _is_well_formed(digits: str, mark: str) -> bool:
    """Return whether a number has its decimal mark at most once, and any other separators where thousands have them."""
    if digits.count(mark) > 1:
        return False
    whole_part = digits.partition(mark)[0]
    return _OTHER_MARK[mark] not in whole_part or bool(_WELL_GROUPED.fullmatch(whole_part))


def _separator_in(ambiguous_cell: str) -> str:
    return "," if "," in ambiguous_cell else "."


def with_numbers(parse: Callable[[Numbers], Parsed], decimal: str | None, fix: str) -> Parsed:
    """Parse a file, and parse it again if it has ambiguous numbers and its decimal mark turns out to be the comma.

    `decimal` is the mark if the user has given it. `fix` is what to tell the user if the file leaves it open.
    """
    numbers = Numbers(decimal)
    parsed = parse(numbers)
    if decimal or not numbers.ambiguous:
        return parsed

    mark = numbers.verdict()
    if mark is None:
        cell = numbers.ambiguous[0]
        raise SweeperError(
            f"the number '{cell}' is ambiguous: nothing in the file shows whether its "
            f"'{_separator_in(cell)}' is the decimal mark or groups thousands. {fix}"
        )
    if mark == ".":
        return parsed
    return parse(Numbers(mark))


def number_or_text(text: str) -> int | float | str:
    """Return a word from a command line or a path as a number if it looks like one, and otherwise as it is."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return whole_if_large(float(text))
    return text


def whole_if_large(number: float) -> int | float:
    """Return a number such as 1e6 as an integer, since it is a count. A small one such as 2.0 stays a real number."""
    if number.is_integer() and _MIN_COUNT <= abs(number) < _INT64_LIMIT:
        return int(number)
    return number


def as_typed(text: str) -> Value:
    """Return a parameter's value from its text, keeping a spelling such as 1.10 or True for the program to get.

    Counts such as 1e6 and 1_000 lose their spelling, since a program that reads an integer needs them written out.
    """
    value = _value_of_word(text)
    if isinstance(value, str):
        return text
    is_count = _ABBREVIATED_COUNT.fullmatch(text) and float(value).is_integer()
    if is_count or as_text(value) == text:
        return value
    return AsTyped(text, value)


def _value_of_word(text: str) -> Value:
    """Return the truth value or the number that a word spells, or else some text. Underscores may group digits."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _DIGITS_AND_UNDERSCORES.fullmatch(text):
        return int(text.replace("_", ""))
    return number_or_text(text.replace("_", ""))
