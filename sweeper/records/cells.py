"""This module reads the number in one cell, which may have a unit and a ±."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from sweeper.text.numbers import Numbers
from sweeper.text.quantities import UNITS, in_base_unit, read_quantity

PLUS_MINUS = r"±|\+/?-"

_NO_VALUE = {"", "-", "--", "n/a", "na", "nan", "-nan", "inf", "-inf", "null"}  # in any letter case
_PLUS_MINUS = re.compile(rf"\s*\(?(?:{PLUS_MINUS})\s*")
_WITH_UNKNOWN_UNIT = re.compile(r"(\S*[0-9]) ([^\W\d][^\s\d]*)")  # as in 1200 tok/s
_WITH_MULTIPLIER = re.compile(r"(\S*[0-9]) ?([kKMGTP]|[KMGT]i|x|)(/s|)")  # as in 159.7G, 1.2Gi/s and 1.5x
_FAILURE = re.compile(
    r"(oom|out of memory|fail(ed|ure)?|err(or)?|skip(ped)?|time(d )?out|(un|not )supported|crash(ed)?)\b.*",
    re.IGNORECASE,
)
_START_OF_NUMBER = re.compile(r"[<>~≈]?[-+]?\.?[0-9]")
_UNFINISHED_NUMBER = re.compile(r"-?[0-9.]+(\.|[eE][+-]?)")
_CACHED_CELLS = 4096  # each cell is asked about several times while its line is placed
_UNIT_AT_END = re.compile(r".*[0-9]\s*([^\s\d]+)")


@dataclass(frozen=True)
class Amount:
    """An amount is a cell's number in its base unit. A unit that is not known stays as it was written."""

    value: float
    unit: str
    plus_minus: float | None = None


def has_no_value(cell: str) -> bool:
    """Return whether a cell is empty, or has one of the marks that stand where a number is missing."""
    return cell.strip().casefold() in _NO_VALUE


@lru_cache(_CACHED_CELLS)
def is_number(cell: str) -> bool:
    return read_amount(cell, Numbers()) is not None


def stands_for_number(cell: str) -> bool:
    """Return whether a cell is fit for a column of numbers."""
    return has_no_value(cell) or is_number(cell)


def tells_of_failure(cell: str) -> bool:
    """Return whether a cell has a word such as OOM or skipped, which programs print where they have no result."""
    return bool(_FAILURE.fullmatch(cell))


def stands_for_result(cell: str) -> bool:
    """Return whether a cell has a number, or says that there is none."""
    return stands_for_number(cell) or tells_of_failure(cell)


def starts_as_number(cell: str) -> bool:
    """Return whether a cell is a number, or is meant as one, as <0.1 and 0.5* are."""
    return bool(_START_OF_NUMBER.match(cell))


def are_headings(cells: Sequence[str]) -> bool:
    """Return whether the cells that a line has in a table's columns of numbers are the headings of another table."""
    if any(map(stands_for_number, cells)) or all(map(tells_of_failure, cells)):
        return False
    return len(set(cells)) == len(cells)


def ends_early(last_row: Sequence[str], rows_above: Sequence[Sequence[str]]) -> bool:
    """Return whether a row's last cell is empty or has lost digits. Only fixed decimals can show the latter."""
    cell = last_row[-1]
    above = [row[len(last_row) - 1] for row in rows_above]
    if not cell:
        return not above or any(above)  # unless the column is empty in every row
    if _UNFINISHED_NUMBER.fullmatch(cell):
        return True
    decimals = {_count_decimals(other) for other in above}
    is_padded = len(decimals) == 1 and any(other.endswith("0") for other in above)
    return is_padded and is_number(cell) and _count_decimals(cell) < decimals.pop()


def _count_decimals(cell: str) -> int:
    return len(cell.partition(".")[2])


def read_amount(cell: str, numbers: Numbers, column_unit: str = "") -> Amount | None:
    """Return the amount in a cell such as "12.5 ± 0.3 ms", or None. `column_unit` serves where the cell has no unit."""
    written, *rest = _PLUS_MINUS.split(cell.strip(), maxsplit=1)
    if not rest:
        return _read_plain(written, numbers, column_unit)

    written_error = rest[0].rstrip(")")
    error_unit = _unit_in(written_error)
    is_relative = error_unit == "%" and _unit_in(written) != "%" and column_unit != "%"
    shared_unit = _unit_in(written) or ("" if is_relative else error_unit) or column_unit
    amount = _read_plain(written, numbers, shared_unit)
    error = _read_plain(written_error, numbers, shared_unit)
    if amount is None or error is None:
        return amount
    plus_minus = abs(amount.value) * error.value / 100 if is_relative else error.value
    return Amount(amount.value, amount.unit, plus_minus)


def with_unit(value: float, unit: str) -> Amount:
    """Return the amount of a number whose unit was written apart from it."""
    if unit not in UNITS:
        return Amount(value, unit)
    return Amount(*in_base_unit(value, unit))


def _unit_in(written: str) -> str:
    match = _UNIT_AT_END.fullmatch(written)
    return match[1] if match else ""


def _read_plain(written: str, numbers: Numbers, default_unit: str) -> Amount | None:
    quantity = read_quantity(written, numbers)
    if quantity:
        value, unit = quantity
        return Amount(value, unit) if unit else with_unit(value, default_unit)

    match = _WITH_MULTIPLIER.fullmatch(written)
    number = numbers.read(match[1]) if match else None
    if match and number is not None:
        product, _ = in_base_unit(number, match[2].removesuffix("x") + "B")  # bytes have every such prefix
        return Amount(product, match[3]) if match[3] else with_unit(product, default_unit)

    match = _WITH_UNKNOWN_UNIT.fullmatch(written)
    number = numbers.read(match[1]) if match else None
    return Amount(number, match[2]) if match and number is not None else None
