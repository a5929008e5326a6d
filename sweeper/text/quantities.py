"""This module reads a number that may have a unit, as a program prints it: 1.0D-6, 768 us or 1.2 TFLOP/s."""

import math
import re
from collections.abc import Mapping

from sweeper.text.numbers import Numbers

# Each of these gives the factor that a prefix stands for.
_SMALL = {"": 1.0, "m": 1e-3, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "n": 1e-9}  # the micro sign, and Greek mu
_SMALL_IN_WORDS = {"": 1.0, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
_LARGE = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BYTES = _LARGE | {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}
_BITS = {prefix: factor / 8 for prefix, factor in _BYTES.items()}

_NUMBER_AND_UNIT = re.compile(r"(.*[0-9]\.?)\s*[(\[]?([^0-9()\[\]]*)[)\]]?")  # the unit may be in brackets
_EXACT_DIGITS = 15  # a float holds this many, and any more that a product has are rounding error


def _spellings(base_unit: str, names: str, prefixes: Mapping[str, float]) -> dict[str, tuple[float, str]]:
    """Return the factor and the base unit of each of some names, with each of some prefixes."""
    spellings = {}
    for name in names.split():
        for prefix, factor in prefixes.items():
            spellings[prefix + name] = (factor, base_unit)
    return spellings


# This gives the factor and the base unit of each spelling that is known.
UNITS = {
    **_spellings("s", "s sec secs", _SMALL),
    **_spellings("s", "second seconds", _SMALL_IN_WORDS),
    **_spellings("s", "min minute minutes", {"": 60.0}),
    **_spellings("s", "h hour hours", {"": 3600.0}),
    **_spellings("B", "B byte bytes Byte Bytes", _BYTES),
    **_spellings("B/s", "B/s Bps B/sec byte/s bytes/s Byte/s Bytes/s Bytes/sec bytes/sec", _BYTES),
    **_spellings("B/s", "b/s bps bit/s bits/s bits/sec", _BITS),
    **_spellings("FLOP/s", "FLOP/s FLOPS FLOPs Flop/s Flops flop/s flops", _LARGE),
    **_spellings("Hz", "Hz", _LARGE),
    **_spellings("W", "W", _LARGE | _SMALL),
    **_spellings("J", "J", _LARGE | _SMALL),
    **_spellings("%", "%", {"": 1.0}),
}


def read_quantity(printed: str, numbers: Numbers) -> tuple[float, str] | None:
    """Return a printed value in its base unit, and that unit. Return None if the number or its unit cannot be read."""
    match = _NUMBER_AND_UNIT.fullmatch(printed.strip().rstrip(",;."))
    if not match:
        return None
    number, unit = match.groups()
    if unit and unit not in UNITS:
        return None
    value = numbers.read(_in_plain_notation(number))
    if value is None:
        return None

    value, base_unit = in_base_unit(value, unit)
    return (value, base_unit) if math.isfinite(value) else None


def in_base_unit(value: float, unit: str) -> tuple[float, str]:
    """Return a value in its base unit, and that unit. `unit` is one of UNITS, or empty."""
    factor, base_unit = UNITS.get(unit, (1.0, ""))
    if factor != 1:
        value = float(f"{value * factor:.{_EXACT_DIGITS}g}")
    return value, base_unit


def _in_plain_notation(number: str) -> str:
    """Return a number without the forms that some languages print: Fortran's 1.D-6 and 5., and Python's 1_000."""
    return number.rstrip(".").lower().replace("d", "e").replace(".e", "e").replace("_", "")
