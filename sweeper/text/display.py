"""Quantities, points and long names, written for people."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from sweeper.model import Value, as_text, digest

_TIME = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def scale_for(typical: float, unit: str) -> tuple[float, str]:
    """The divisor and unit that make values of about this size easy to read."""
    if unit == "ratio":
        return 0.01, "%"
    if unit == "s":
        return next((step for step in _TIME if abs(typical) >= step[0]), _TIME[-1])
    if unit in ("B/s", "Hz", "FLOP/s") or (unit == "B" and abs(typical) >= 1e6):
        factor, prefix = next((step for step in _PREFIXES if abs(typical) >= step[0]), _PREFIXES[-1])
        return factor, prefix + unit
    return 1.0, unit


def quantity(value: float, unit: str) -> str:
    if math.isnan(value):
        return "n/a"
    factor, shown = scale_for(value, unit)
    return f"{value / factor:.{4 if unit else 6}g}{shown if shown in ('', '%') else ' ' + shown}"


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or break a table's row."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def describe(values: Mapping[str, Value | None]) -> str:
    return printable(" ".join(f"{name}={as_text(value)}" for name, value in values.items() if value is not None))


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    """Kernel names of at most `width` characters, still distinct from one another."""
    short = {}
    for name in names:
        text = name if len(name) <= width else re.sub(r"(?<=[\w>])\([^()]*\)$", "", name.removeprefix("void "))
        short[name] = text if len(text) <= width else f"{text[: width - 13]}...{text[-10:]}"
    taken = list(short.values())
    return {
        name: f"{text[: width - 8]}...#{digest(name, length=4)}" if text != name and taken.count(text) > 1 else text
        for name, text in short.items()
    }


def listed(items: Sequence[str], most: int) -> str:
    return "; ".join([*items[:most], "and others"] if len(items) > most else items)


def have_changed(names: Sequence[str], most: int = 4) -> str:
    """Return a clause such as "app and env have changed"."""
    shown = [*names[:most], f"{len(names) - most:,} others"] if len(names) > most + 1 else list(names)
    if len(shown) == 1:
        return f"{shown[0]} has changed"
    return f"{', '.join(shown[:-1])} and {shown[-1]} have changed"
