"""Numbers in any locale. Whether 4.096 is four or four thousand is decided per file, and never guessed."""

import math
import re
from collections.abc import Callable
from typing import TypeVar

from sweeper.errors import SweeperError
from sweeper.model import AsTyped, Value, as_text

T = TypeVar("T")

_GROUP_SPACE = re.compile(r"(?<=\d)[ '\u2019\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_NUMBER = re.compile(r"([+-]?)([0-9.,]*[0-9])([eE][+-]?[0-9]{1,3})?")
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[.,][0-9]{2,3})*[.,][0-9]{3}")  # 41,95,712 in India
_OTHER = {".": ",", ",": "."}


class Numbers:
    """Reads one file's numbers, and notes what they reveal about its decimal mark."""

    def __init__(self, decimal: str | None = None) -> None:
        self.decimal = decimal
        self.shown: set[str] = set()
        self.presumed: dict[str, str] = {}  # by separator: the decimal mark that the file's writer implies
        self.ambiguous: list[str] = []

    def read(self, cell: str, *, telling: bool = True) -> float | None:
        """The cell's value, or None if it is not a number. A cell that is not `telling` is no evidence."""
        if cell.isascii() and cell.isdigit() and len(cell) < 300:
            return float(cell)
        match = _NUMBER.fullmatch(_GROUP_SPACE.sub("", cell.strip()).replace("\u2212", "-"))
        if not match:
            return None
        sign, digits, exponent = match.groups("")
        separators = [character for character in digits if character in ".,"]
        decimal = "."
        if _AMBIGUOUS.fullmatch(digits) and not exponent and not _GROUP_SPACE.search(cell):
            self.ambiguous.append(cell)
            decimal = self.decimal or "."
        elif separators:
            decimal = _OTHER[separators[-1]] if separators.count(separators[-1]) > 1 else separators[-1]
            whole = digits.partition(decimal)[0]
            if separators.count(decimal) > 1 or (_OTHER[decimal] in whole and not _GROUPED.fullmatch(whole)):
                return None
            if telling:
                self.shown.add(decimal)
        value = float(sign + digits.replace(_OTHER[decimal], "").replace(decimal, ".") + exponent)
        return value if math.isfinite(value) else None

    def verdict(self) -> str | None:
        if len(self.shown) == 1:
            return next(iter(self.shown))
        implied = {self.presumed.get("," if "," in cell else ".") for cell in self.ambiguous}
        return implied.pop() if len(implied) == 1 and not self.shown else None


def with_numbers(parse: Callable[[Numbers], T], decimal: str | None, fix: str) -> T:
    """Parse a file, and again if its decimal mark turns out to be the comma and that matters."""
    numbers = Numbers(decimal)
    result = parse(numbers)
    if decimal or not numbers.ambiguous:
        return result
    decimal = numbers.verdict()
    if decimal is None:
        cell = numbers.ambiguous[0]
        raise SweeperError(
            f"the number '{cell}' is ambiguous: nothing in the file shows whether its "
            f"'{',' if ',' in cell else '.'}' is the decimal mark or groups thousands. {fix}"
        )
    return result if decimal == "." else parse(Numbers(decimal))


def typed(text: str) -> int | float | str:
    """A word from a command line or a path, as a number if it looks like one."""
    if re.fullmatch(r"[+-]?[0-9]{1,18}", text):
        return int(text)
    if re.fullmatch(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][+-]?[0-9]{1,2})?", text):
        return whole_if_large(float(text))
    return text


def whole_if_large(number: float) -> int | float:
    """1e6 is a count, and is stored as 1000000. A small 2.0 is a real number."""
    return int(number) if number.is_integer() and 100 <= abs(number) < 2**63 else number


def as_typed(text: str) -> Value:
    """A parameter's number or truth value, with its spelling. Counts such as 1e6 and 1_000 are written out."""
    value = text.lower() == "true" if text.lower() in ("true", "false") else typed(text.replace("_", ""))
    if re.fullmatch(r"[+-]?[0-9_]+", text):
        value = int(text.replace("_", ""))
    if isinstance(value, str):
        return text
    is_count = re.fullmatch(r"[-+.0-9]+[eE]\+?[0-9]+|[+-]?[0-9_]+_[0-9]{3}", text) and float(value).is_integer()
    return value if is_count or as_text(value) == text else AsTyped(text, value)
