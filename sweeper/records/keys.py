"""This module gives a column of keys its type, and writes a record's keys as the text that the store has."""

import json
import math
import re
from collections.abc import Collection, Mapping, Sequence

from sweeper.model import Value, as_text
from sweeper.records.tables import Cell
from sweeper.text.numbers import Numbers
from sweeper.text.quantities import read_quantity

Keys = Mapping[str, Value | None]

NO_KEYS = "{}"  # as the store has them

_TRUTH_VALUES = {"true": True, "false": False}
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")  # 18 digits always fit in 64 bits
_LIKE_A_NAME = re.compile(r"0[0-9]+|.*[0-9][_dD][0-9].*")  # 007, 64_64 and 12d4 would lose something as numbers
_WITH_ONE_LETTER = re.compile(r"[0-9.]+[A-Za-z]")  # 7B is more likely a model than a number of bytes
_POWER_OF_TWO = re.compile(r"2\^[0-9]+ = ([0-9]+)")  # as NVBench prints an axis
_THOUSANDS_ONLY = {".": re.compile(r"[^,]*(,[0-9]{3})*([^,0-9][^,]*)?"), ",": re.compile(r".*")}  # by decimal mark
_LARGEST_EXACT_FLOAT = 2**53


def as_stored(keys: Keys) -> str:
    return json.dumps(keys, ensure_ascii=False)


def from_stored(text: str) -> dict[str, Value | None]:
    return dict(json.loads(text))


def identity(stored: str, *, without: Collection[str] = ()) -> str:
    """Return a text that is the same for the same keys, whatever their order and their types."""
    keys = sorted(from_stored(stored).items())
    return as_stored({name: as_text(value) for name, value in keys if value is not None and name not in without})


def typed_keys(cells: Sequence[Cell], decimal: str) -> list[Value | None]:
    """Return a column as numbers or as truth values if all its cells are, and otherwise as text. None is no value."""
    text_by_cell: dict[Cell, str] = {cell: as_text(cell) for cell in cells if cell is not None and cell != ""}
    value_by_cell: Mapping[Cell, Value | None] = text_by_cell
    texts = text_by_cell.values()
    if all(text.lower() in _TRUTH_VALUES for text in texts):
        value_by_cell = {cell: _TRUTH_VALUES[text.lower()] for cell, text in text_by_cell.items()}
    elif not all(map(_WITH_ONE_LETTER.fullmatch, texts)):
        numbers = {cell: _number_in(cell, decimal) for cell in text_by_cell}
        in_numbers = _numbers_as_text(text_by_cell, numbers) if None in numbers.values() else numbers
        stay_apart = len(set(in_numbers.values())) == len(in_numbers)  # the versions 1.1 and 1.10 would not
        if stay_apart:
            value_by_cell = in_numbers
    return [value_by_cell.get(cell) for cell in cells]


def _numbers_as_text(
    text_by_cell: Mapping[Cell, str], numbers: Mapping[Cell, int | float | None]
) -> Mapping[Cell, Value | None]:
    """Return a column that also has words. Its 4.0 is spelt 4, to be the same key as in a launch with no such word."""
    texts = dict(text_by_cell)
    for cell, number in numbers.items():
        if number is not None and not _WITH_ONE_LETTER.fullmatch(texts[cell]):
            texts[cell] = as_text(number)
    return texts


def _number_in(cell: Cell, decimal: str) -> int | float | None:
    if isinstance(cell, str):
        return _number_in_text(cell, decimal)
    if cell is None or isinstance(cell, bool) or (isinstance(cell, float) and not math.isfinite(cell)):
        return None
    return _whole_if_it_is(cell)


def _number_in_text(text: str, decimal: str) -> int | float | None:
    if _LIKE_A_NAME.fullmatch(text) or not _THOUSANDS_ONLY[decimal].fullmatch(text):  # a block of 16,16 is no number
        return None
    if _WHOLE_NUMBER.fullmatch(text):
        return int(text)
    power_of_two = _POWER_OF_TWO.fullmatch(text)
    if power_of_two:
        return int(power_of_two[1])
    quantity = read_quantity(text, Numbers(decimal))
    return _whole_if_it_is(quantity[0]) if quantity else None


def _whole_if_it_is(number: int | float) -> int | float:
    """Return 4096.0, as pandas prints a size, as 4096."""
    if isinstance(number, float) and number.is_integer() and abs(number) <= _LARGEST_EXACT_FLOAT:
        return int(number)
    return number
