"""This module compares answers that are text, field by field: numbers within a tolerance, and other words exactly.

Which separators stand between the fields, how lines end, and empty lines do not count. An empty cell before a
field does, since it moves that field to another column.
"""

import contextlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sweeper.answers.tally import Incomparable, Tally, Tolerance, UnreadableAnswer, sizes_of_differences
from sweeper.errors import counted

_CHARACTERS_PER_BLOCK = 1 << 16
_FIELDS_PER_PIECE = 1 << 14
_SEPARATORS_AS_SPACES = str.maketrans(dict.fromkeys(",;:=|()[]{}\"'", " "))
# This matches a run of separators in which a comma or a semicolon follows another, or starts a line.
_GAP_WITH_EMPTY_CELL = re.compile(r"[,;\n][ \t\"]*[,;][,;\s\"]*")
_EMPTY_CELL = "<empty>"
# This matches the start of -0,5, whose sign would be lost if -0 were a number. Other commas or a decimal point next
# to it show that its comma only separates cells.
_NEGATIVE_FRACTION_WITH_COMMA = re.compile(r"(?<![\w.,])-0(?=,[0-9][\w+-]*([^\w.,+-]|,\s))")
_NEGATIVE_FRACTION = "<-0-before-a-decimal-comma>"
_LINE_BREAK = re.compile(r"\n\s*")
_NEW_LINE = "\0"  # this stands between the fields of two lines, and no text has it
# The second form is that of Microsoft's C library, and the others are complex numbers.
_NAN = re.compile(r"[+-]?(nan[qs]?|1\.#(ind|[qs]nan)0*|nan[+-]\S+j|(\S+[+-])?nanj)", re.IGNORECASE)
_MAY_HAVE_NAN = re.compile(r"nan|#ind")
# Digits with a leading zero may follow a decimal comma, where 1,5 and 1,05 differ, and so do 1,0e3 and 1,0e5. So
# they are compared as a word.
_NUMBER = re.compile(r"[+-]?(?!0[0-9]+$|0[0-9]*[de])([0-9]+\.?[0-9]*|\.[0-9]+)([de][+-]?[0-9]{1,3})?", re.IGNORECASE)
_CHARACTERS_OF_FRACTIONS = re.compile(r"[0-9.eE+ -]*")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_COMPLEX = re.compile(r"\S*[0-9.f]j")  # as Python and NumPy write one
_EXPONENT_WITHOUT_LETTER = re.compile(r"([+-]?[0-9]*\.[0-9]+)([+-][0-9]{3})")  # Fortran writes 1.0-100 for 1.0e-100
_FORTRANS_EXPONENT = str.maketrans("dD", "ee")
_LONGEST_QUOTE_CHARACTERS = 60  # a complex number from numpy.savetxt has up to 53


def require_text(path: Path) -> None:
    """Raise UnreadableAnswer unless a file starts as text with some field in it."""
    if next(_fields_in(path), None) is None:
        raise UnreadableAnswer("is empty")


def quotable_fields(text: str) -> list[str]:
    """Return all that a message about a mismatch could quote of some text in an answer."""
    return [field[:_LONGEST_QUOTE_CHARACTERS] for field in text.translate(_SEPARATORS_AS_SPACES).split()]


def _blocks_in(path: Path) -> Iterator[str]:
    """Yield a file's text with spaces for its separators, in blocks that each end with a whole field.

    A line break is put before the text, so that its first line starts as the others do.
    """
    rest = "\n"
    with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
        for text in iter(lambda: file.read(_CHARACTERS_PER_BLOCK), ""):
            if _NEW_LINE in text:
                raise UnreadableAnswer("is not UTF-8 text. If it is binary, verify needs its dtype, such as float32")
            text = _with_negative_fractions_named(rest + text)
            # The last field may go on in the next block, and the one before it may then prove to start a fraction.
            parts = text.translate(_SEPARATORS_AS_SPACES).rsplit(maxsplit=2)
            end = len(parts[0]) if len(parts) == 3 else 0
            rest = text[end:]
            yield _with_spaces(text[:end])
    rest = _with_negative_fractions_named(rest + "\n")
    end = len(rest.translate(_SEPARATORS_AS_SPACES).rstrip())
    yield _with_spaces(rest[:end])


def _with_negative_fractions_named(text: str) -> str:
    """Return some text with a word for each -0 that a decimal comma follows, so that it differs from 0."""
    return _NEGATIVE_FRACTION_WITH_COMMA.sub(_NEGATIVE_FRACTION, text) if "-0," in text else text


def _with_spaces(block: str) -> str:
    """Return a block with spaces for its separators, and a word for each empty cell that comes before a field."""
    if "," in block or ";" in block:
        block = _GAP_WITH_EMPTY_CELL.sub(_with_empty_cells_named, block)
    return block.translate(_SEPARATORS_AS_SPACES)


def _with_empty_cells_named(gap: re.Match[str]) -> str:
    _, line_break, last_line = gap[0].rpartition("\n")
    separator_count = last_line.count(",") + last_line.count(";")
    empty_cells = separator_count if line_break else separator_count - 1  # else the first ends the field before
    return gap[0] + f" {_EMPTY_CELL} " * empty_cells


def _fields_in(path: Path) -> Iterator[str]:
    """Return a file's fields, with _NEW_LINE between those of two lines."""
    by_block = (_LINE_BREAK.sub(f" {_NEW_LINE} ", block).split() for block in _blocks_in(path))
    return itertools.dropwhile(_NEW_LINE.__eq__, itertools.chain.from_iterable(by_block))


def _place_of(path: Path, position: int) -> str:
    """Return where a file's field with some number from 0 is, as an editor would count its lines."""
    line_number = 0
    field_number = 0  # within that line
    for block in _blocks_in(path):
        for breaks_before, line in enumerate(block.split("\n")):
            if breaks_before:
                line_number += 1
                field_number = 0
            count = len(line.split())
            if position < count:
                return f"line {line_number:,}, field {field_number + position + 1:,}"
            position -= count
            field_number += count
    return f"the end of line {line_number:,}"


def _as_number(field: str) -> np.longdouble | complex:
    """Return a field's value in a type that holds large whole numbers too, or NaN if it is a word."""
    if _INFINITY.fullmatch(field):
        return np.longdouble(field)
    if _COMPLEX.fullmatch(field):
        with contextlib.suppress(ValueError):
            return complex(field)
    without_letter = _EXPONENT_WITHOUT_LETTER.fullmatch(field)
    if without_letter:
        field = without_letter.expand(r"\1e\2")
    digits = field.translate(_FORTRANS_EXPONENT)
    # A hash such as 7e88888 only looks like a number.
    is_number = _NUMBER.fullmatch(field) and math.isfinite(float(digits))
    return np.longdouble(digits if is_number else math.nan)


def _as_numbers(fields: np.ndarray) -> np.ndarray:
    """Return `_as_number` of each field. The usual ones, which all have a decimal point, are read far more quickly."""
    text = " ".join(fields)
    if _CHARACTERS_OF_FRACTIONS.fullmatch(text) and text.count(".") == len(fields):
        with contextlib.suppress(ValueError):
            numbers = fields.astype(np.float64)
            if np.isfinite(numbers).all():
                return numbers
    return np.array(list(map(_as_number, fields)))


def difference_of_texts(actual: Path, expected: Path, tolerance: Tolerance) -> str | None:
    """Return how one file's fields differ from another's, or None if they do not."""
    actual_fields = _fields_in(actual)
    expected_fields = _fields_in(expected)
    new_line = np.array(_NEW_LINE, dtype=object)  # as NumPy's own text, it would be empty
    tally = Tally()
    while True:
        actual_piece = np.array(list(itertools.islice(actual_fields, _FIELDS_PER_PIECE)), dtype=object)
        expected_piece = np.array(list(itertools.islice(expected_fields, _FIELDS_PER_PIECE)), dtype=object)
        if not len(actual_piece) and not len(expected_piece):
            return tally.in_words(lambda position: _place_of(actual, position))

        is_value = actual_piece != new_line
        if not np.array_equal(is_value, expected_piece != new_line):
            raise Incomparable(_describe_other_shape(actual, expected))
        _compare_piece(actual_piece[is_value], expected_piece[is_value], tolerance, tally)


def _compare_piece(actual: np.ndarray, expected: np.ndarray, tolerance: Tolerance, tally: Tally) -> None:
    is_doubtful = np.asarray(actual != expected, dtype=bool)
    if _MAY_HAVE_NAN.search(" ".join(actual).lower()):  # NaN is a mismatch even if both files have it
        is_doubtful |= np.array([bool(_NAN.fullmatch(field)) for field in actual], dtype=bool)
    doubtful = np.flatnonzero(is_doubtful)
    differs, sizes = sizes_of_differences(_as_numbers(actual[doubtful]), _as_numbers(expected[doubtful]), tolerance)
    positions = doubtful[differs]
    quoted = f"U{_LONGEST_QUOTE_CHARACTERS}"
    tally.add(
        len(actual), positions, actual[positions].astype(quoted), expected[positions].astype(quoted), sizes[differs]
    )


def _describe_other_shape(actual: Path, expected: Path) -> str:
    """Return the sizes of two files whose lines do not have the same numbers of fields, and where that first shows."""
    agreeing = 0
    for field, expected_field in zip(_fields_in(actual), _fields_in(expected), strict=False):
        if (field == _NEW_LINE) != (expected_field == _NEW_LINE):
            break
        agreeing += field != _NEW_LINE
    return f"its shape is {_shape_of(actual)} and not {_shape_of(expected)}, from {_place_of(actual, agreeing)} on"


def _shape_of(path: Path) -> str:
    counts = Counter(map(_NEW_LINE.__eq__, _fields_in(path)))
    lines = counts[True] + 1 if counts else 0
    return f"{counted(counts[False], 'value')} on {counted(lines, 'line')}"
