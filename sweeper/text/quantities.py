"""A number as a program prints it or a user types it, perhaps with a unit: 1.0D-6, 768 us, 1.2 TFLOP/s."""

import math
import re

from sweeper.text.numbers import Numbers

_SMALL = {"": 1.0, "m": 1e-3, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "n": 1e-9}
_SMALL_WORDS = {"": 1.0, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
_LARGE = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BYTES = _LARGE | {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}
_BITS = {prefix: factor / 8 for prefix, factor in _BYTES.items()}
_KINDS = (
    (_SMALL, "s sec secs", "s"),
    (_SMALL_WORDS, "second seconds", "s"),
    ({"": 60.0}, "min minute minutes", "s"),
    ({"": 3600.0}, "h hour hours", "s"),
    (_BYTES, "B byte bytes Byte Bytes", "B"),
    (_BYTES, "B/s Bps B/sec byte/s bytes/s Byte/s Bytes/s Bytes/sec bytes/sec", "B/s"),
    (_BITS, "b/s bps bit/s bits/s bits/sec", "B/s"),
    (_LARGE, "FLOP/s FLOPS FLOPs Flop/s Flops flop/s flops", "FLOP/s"),
    (_LARGE, "Hz", "Hz"),
    (_LARGE | _SMALL, "W", "W"),
    (_LARGE | _SMALL, "J", "J"),
    ({"": 1.0}, "%", "%"),
)
# For each spelling, the factor and the base unit.
UNITS = {
    prefix + name: (factor, base)
    for prefixes, names, base in _KINDS
    for name in names.split()
    for prefix, factor in prefixes.items()
}
_QUANTITY = re.compile(r"(.*[0-9]\.?)\s*[(\[]?([^0-9()\[\]]*)[)\]]?")


def read_quantity(printed: str, numbers: Numbers) -> tuple[float, str] | None:
    """In its base unit. None unless it is a finite number, with no unit or one that is known."""
    match = _QUANTITY.fullmatch(printed.strip().rstrip(",;."))
    if not match or (match[2] and match[2] not in UNITS):
        return None
    digits = match[1].rstrip(".").lower().replace("d", "e").replace(".e", "e").replace("_", "")  # Fortran writes 1.D-6
    if (value := numbers.read(digits)) is None:
        return None
    factor, unit = UNITS.get(match[2], (1.0, ""))
    value = value if factor == 1 else float(f"{value * factor:.15g}")
    return (value, unit) if math.isfinite(value) else None
