"""These functions write quantities, points, long names and lists for people to read."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sweeper.hashing import digest
from sweeper.model import Value, as_text

Scale = tuple[float, str]  # what to divide a value by, and the unit or prefix that it then has

_TIME_SCALES = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
_SI_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))
_RATE_UNITS = ("B/s", "Hz", "FLOP/s")
_MIN_SCALED_BYTES = 1e6  # smaller sizes, such as a block's shared memory, matter to the byte

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_ARGUMENT_LIST = re.compile(r"(?<=[\w>])\([^()]*\)$")
_KEPT_END_CHARACTERS = 10  # of a name whose middle is cut out, since instances of a template differ at the end
_HASH_CHARACTERS = 4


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
    return f"{value / divisor:.{significant_digits}g}{space}{scaled_unit}"


def printable(text: str) -> str:
    """Return a text with its control characters escaped, so that it cannot move a cursor or break a table's row."""
    if text.isprintable():
        return text
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0]).strip("'"), text)


def describe(values: Mapping[str, Value | None]) -> str:
    """Return a point's values as a text such as "blocks=64 threads=32", leaving out those that are null."""
    return printable(" ".join(f"{name}={as_text(value)}" for name, value in values.items() if value is not None))


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    """Return, for each kernel's name, a form of at most `width` characters that is still distinct from the others."""
    short_names = {name: _cut_to(name, width) for name in names}
    uses = Counter(short_names.values())
    for name, short_name in short_names.items():
        if short_name != name and uses[short_name] > 1:
            ending = f"...#{digest(name, length=_HASH_CHARACTERS)}"
            short_names[name] = short_name[: width - len(ending)] + ending
    return short_names


def _cut_to(name: str, width: int) -> str:
    """Shorten a kernel's name by its return type and arguments first, and by its middle if that is not enough."""
    if len(name) <= width:
        return name
    bare_name = _ARGUMENT_LIST.sub("", name.removeprefix("void "))
    if len(bare_name) <= width:
        return bare_name
    ending = f"...{bare_name[-_KEPT_END_CHARACTERS:]}"
    return bare_name[: width - len(ending)] + ending


def listed(items: Sequence[str], most: int) -> str:
    """Return a text such as "a; b; and others", which names no more than `most` items."""
    if len(items) > most:
        return "; ".join([*items[:most], "and others"])
    return "; ".join(items)


def have_changed(names: Sequence[str], most: int = 4) -> str:
    """Return a clause such as "app and env have changed"."""
    subjects = list(names)
    if len(names) > most + 1:  # "1 others" would be no shorter than the name itself
        subjects = [*names[:most], f"{len(names) - most:,} others"]
    if len(subjects) == 1:
        return f"{subjects[0]} has changed"
    return f"{', '.join(subjects[:-1])} and {subjects[-1]} have changed"
