"""This module converts from the units that profilers print to base units: seconds, bytes and hertz."""

import functools
import re

from sweeper.text.numbers import Numbers

# Unicode has both a micro sign and a Greek mu.
_SECONDS_BY_PREFIX = {"": 1.0, "m": 1e-3, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "n": 1e-9}
_POWER_BY_PREFIX = {"": 0, "K": 1, "M": 2, "G": 3, "T": 4}
_TIME = re.compile(r"(?P<prefix>[mun\u00b5\u03bc]?)(?:s|sec|seconds?)")
_FREQUENCY = re.compile(r"(?P<prefix>[KMG]?)hz", re.IGNORECASE)
_SIZE = re.compile(r"(?P<prefix>[KMGT]?)(?P<binary>i?)(?:B|bytes?)", re.IGNORECASE)
_QUANTITY = re.compile(r"(?P<number>.*[0-9])\s*(?P<unit>[^0-9]*)")
_LEVEL = re.compile(r"[A-Za-z]+ \((?P<number>[0-9]+)\)")  # nvprof gives a utilization as Low (3)


@functools.lru_cache(maxsize=1024)
def base_unit(printed: str, kilo: int = 1000) -> tuple[float, str]:
    """Return the factor that converts a printed unit to its base unit, and that base unit.

    `kilo` is the number of bytes in a KB, which is 1,024 for nvprof and 1,000 for the Nsight tools.
    """
    numerator, _, denominator = printed.strip().replace("Bps", "B/s").partition("/")
    if numerator == "%":
        return 1.0, "%"

    time = _TIME.fullmatch(numerator)
    if time and not denominator:
        return _SECONDS_BY_PREFIX[time["prefix"]], "s"

    frequency = _FREQUENCY.fullmatch(numerator)
    if frequency:
        return 1000.0 ** _POWER_BY_PREFIX[frequency["prefix"].upper()], "Hz"

    per_time = _TIME.fullmatch(denominator)
    per_second = 1 / _SECONDS_BY_PREFIX[per_time["prefix"]] if per_time else 1.0
    size = _SIZE.fullmatch(numerator)
    if size:
        bytes_in_kilo = 1024 if size["binary"] else kilo
        factor = bytes_in_kilo ** _POWER_BY_PREFIX[size["prefix"].upper()] * per_second
        return factor, "B/s" if per_time else "B"
    return per_second, "Hz" if per_time else ""


def without_float_noise(value: float) -> float:
    """Return a value rounded to the 15 digits that a float always holds, since arithmetic disturbs the later ones."""
    return float(f"{value:.15g}")


def in_base(value: float, factor: float) -> float:
    """Return a value times its unit's factor, so that 50.912 us is exactly 5.0912e-05 s."""
    return value if factor == 1 else without_float_noise(value * factor)


def quantity(cell: str, numbers: Numbers, column_unit: str = "", kilo: int = 1000) -> tuple[float | None, str]:
    """Return the value and the base unit of a cell such as 12.5us, 98.7% or Low (3). The value is None if it has none.

    `column_unit` applies where the cell has no unit of its own.
    """
    level = _LEVEL.fullmatch(cell)
    if level:
        return float(level["number"]), ""

    match = _QUANTITY.fullmatch(cell)
    cell_unit = match["unit"] if match else ""
    factor, unit = base_unit(cell_unit or column_unit, kilo)
    value = numbers.read(match["number"]) if match else None
    if value is None:
        return None, unit
    return in_base(value, factor), unit
