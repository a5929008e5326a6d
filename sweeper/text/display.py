"""These functions write quantities, points and lists for people to read."""

import math
import re
from collections.abc import Mapping, Sequence

from sweeper.model import Value, as_text

Scale = tuple[float, str]  # what to divide a value by, and the unit or prefix that it then has

_TIME_SCALES = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
_SI_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))
_RATE_UNITS = ("B/s", "Hz", "FLOP/s")
_MIN_SCALED_BYTES = 1e6  # smaller sizes, such as a block's shared memory, matter to the byte
_MOST_WRITTEN_WHOLE = 1e15  # a float does not hold all the digits of a greater number

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def scale_for(typical: float, unit: str) -> Scale:
    """Return the divisor and the unit that make values of about this size easy to read."""
    if unit == "ratio":
        return 0.01, "%"
    if unit == "s":
        return _largest_within(typical, _TIME_SCALES)
    if unit in _RATE_UNITS or (unit == "B" and abs(typical) >= _MIN_SCALED_BYTES):
        divisor, prefix = _largest_within(typical, _SI_PREFIXES)
        return divisor, prefix + unit
    return 1.0, unit


def _largest_within(value: float, scales: Sequence[Scale]) -> Scale:
    """Return the first of some falling scales that leaves the value at 1 or more, or else the last of them."""
    for divisor, name in scales:
        if abs(value) >= divisor:
            return divisor, name
    return scales[-1]


def quantity(value: float, unit: str) -> str:
    """Return a value in base units as a text such as "1.5 ms" or "62.5%"."""
    if math.isnan(value):
        return "n/a"
    divisor, scaled_unit = scale_for(value, unit)
    significant_digits = 4 if unit else 6
    space = "" if scaled_unit in ("", "%") else " "
    return f"{_without_exponent(value / divisor, significant_digits)}{space}{scaled_unit}"


def _without_exponent(number: float, significant_digits: int) -> str:
    """Return a number to some significant digits. One with more digits before its point is written whole."""
    text = f"{number:.{significant_digits}g}"
    if "e+" in text and abs(number) < _MOST_WRITTEN_WHOLE:
        return f"{number:,.0f}"
    return text


def printable(text: str) -> str:
    """Return a text with its control characters escaped, so that it cannot move a cursor or break a table's row."""
    if text.isprintable():
        return text
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0]).strip("'"), text)


def describe(values: Mapping[str, Value | None]) -> str:
    """Return a point's values as a text such as "blocks=64 threads=32", leaving out those that are null."""
    return printable(" ".join(f"{name}={as_text(value)}" for name, value in values.items() if value is not None))


def listed(items: Sequence[str], most: int, *, count: int | None = None, separator: str = "; ") -> str:
    """Return a text such as "a; b; and 3 more", which names no more than `most` items.

    A caller that has put only the first items of a long list into words gives the `count` of all of them.
    """
    named = items[:most]
    left_out = (len(items) if count is None else count) - len(named)
    if left_out > 0:
        return separator.join([*named, f"and {left_out:,} more"])
    return separator.join(named)


def joined_by_and(names: Sequence[str]) -> str:
    """Return words such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def have_changed(names: Sequence[str], most: int = 4) -> str:
    """Return a clause such as "app and env have changed"."""
    subjects = list(names)
    if len(names) > most + 1:  # "1 others" would be no shorter than the name itself
        subjects = [*names[:most], f"{len(names) - most:,} others"]
    if len(subjects) == 1:
        return f"{subjects[0]} has changed"
    return f"{', '.join(subjects[:-1])} and {subjects[-1]} have changed"
