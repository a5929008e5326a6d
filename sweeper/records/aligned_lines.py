"""This module says which words of a line of aligned columns stand under which heading."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sweeper.records.cells import PLUS_MINUS, is_number
from sweeper.text.quantities import UNITS

_UNIT = "(?: (?:{})(?!\\S))?".format("|".join(map(re.escape, UNITS)))
_NUMBER = rf"[-+.]?[0-9][^\s±]*{_UNIT}"
_CELL = re.compile(rf"{_NUMBER}(?: *(?:{PLUS_MINUS}) *{_NUMBER})?(?!\S)|\S+")  # "12.5 ms ± 0.3 ms" is one cell
_HEADING = re.compile(r"\S+(?: [(\[][^()\[\]]*[)\]])*")  # and so is "Min (sec)"
_PHRASE = re.compile(r"\S+(?: \S+)*")


class Piece(NamedTuple):
    """A piece is some text of a line, with where it starts and ends."""

    text: str
    start: int
    end: int


class Split(NamedTuple):
    """A split has a line's cell for each heading. A column with no heading has one with no text."""

    headings: list[Piece]
    cells: list[str]


def _pieces(pattern: re.Pattern[str], line: str) -> list[Piece]:
    return [Piece(match[0], match.start(), match.end()) for match in pattern.finditer(line)]


def cells_in(line: str) -> list[Piece]:
    return _pieces(_CELL, line)


def phrases_in(line: str) -> list[Piece]:
    """Return the parts of a line that have two spaces or more between them."""
    return _pieces(_PHRASE, line)


def split_by_header(header: str, line: str) -> Split | None:
    """Return the headings that a line shows a header to have, with its cells, or None if the two do not fit.

    A single space may part two headings or the words of one, so only a row can tell. Places are the best evidence where
    edges line up exactly, and the number of cells is the next best.
    """
    words = _pieces(_HEADING, header)
    cells = cells_in(line)
    columns = _columns_by_place(words, cells, may_join_headings=True)
    if columns and all(column.shares_an_edge for column in columns):
        return _as_split(columns)
    readings = [(words, cells), (phrases_in(header), phrases_in(line))]
    if _has_name_under_single_word(header, line):  # its further word must not be set against another heading's
        readings.reverse()
    for headings, pieces in readings:
        if len(pieces) == len(headings):
            return Split(headings, [piece.text for piece in pieces])
    is_aligned = len(phrases_in(header)) > 1
    return _as_split(columns) if columns and is_aligned else None


def _has_name_under_single_word(header: str, line: str) -> bool:
    """Return whether a line has a phrase such as "triad add" where the header has one word."""
    for heading, phrase in zip(phrases_in(header), phrases_in(line), strict=False):
        words = phrase.text.split()
        if len(words) > 1 and not any(map(is_number, words)) and _HEADING.fullmatch(heading.text):
            return True
    return False


def _cells_with_whole_names(line: str) -> list[Piece]:
    """Return a line's cells, with words that only a space parts as one."""
    cells: list[Piece] = []
    for cell in cells_in(line):
        if cells and _are_one_phrase([cells[-1], cell]) and not is_number(cells[-1].text) and not is_number(cell.text):
            start = cells.pop().start
            cells.append(Piece(line[start : cell.end], start, cell.end))
        else:
            cells.append(cell)
    return cells


def cells_in_order(headings: Sequence[Piece], line: str) -> list[str] | None:
    """Return a line's cells if it has one for each heading, wherever they stand."""
    for pieces in (cells_in(line), phrases_in(line), _cells_with_whole_names(line)):
        if len(pieces) == len(headings):
            return [piece.text for piece in pieces]
    return None


def cells_by_place(headings: Sequence[Piece], line: str) -> list[str] | None:
    """Return what a line has under each heading, which may be nothing. Return None if it does not keep to them."""
    columns = _columns_by_place(headings, cells_in(line), may_join_headings=False)
    return _as_split(columns).cells if columns and len(columns) == len(headings) else None


@dataclass
class _Column:
    """A column has the headings and the cells that overlap."""

    headings: list[Piece] = field(default_factory=list)
    cells: list[Piece] = field(default_factory=list)

    @property
    def is_aligned_right(self) -> bool:
        if not self.headings or not self.cells:
            return False
        return self.headings[-1].end == self.cells[-1].end and self.headings[0].start != self.cells[0].start

    @property
    def shares_an_edge(self) -> bool:
        if not self.headings:  # it is the first, and numbers the rows
            return True
        if not self.cells:
            return False
        return self.headings[0].start == self.cells[0].start or self.headings[-1].end == self.cells[-1].end


def _columns_by_place(
    headings: Sequence[Piece], cells: Sequence[Piece], *, may_join_headings: bool
) -> list[_Column] | None:
    columns: list[_Column] = []
    for column in _overlapping(headings, cells):
        if columns and _belong_together(columns[-1], column, may_join_headings=may_join_headings):
            columns[-1].headings += column.headings
            columns[-1].cells += column.cells
        else:
            columns.append(column)

    for position, column in enumerate(columns):
        has_several_numbers = len(column.cells) > 1 and all(is_number(cell.text) for cell in column.cells)
        spans_headings = len(column.headings) > 1 and not (may_join_headings and _are_one_phrase(column.headings))
        if has_several_numbers or spans_headings or (position and not column.headings):
            return None
    return columns


def _overlapping(headings: Sequence[Piece], cells: Sequence[Piece]) -> list[_Column]:
    marked = [*((piece, True) for piece in headings), *((piece, False) for piece in cells)]
    columns: list[_Column] = []
    end = 0
    for piece, is_heading in sorted(marked, key=lambda pair: pair[0].start):
        if piece.start >= end:
            columns.append(_Column())
        (columns[-1].headings if is_heading else columns[-1].cells).append(piece)
        end = max(end, piece.end)
    return columns


def _are_one_phrase(pieces: Sequence[Piece]) -> bool:
    return all(right.start - left.end == 1 for left, right in itertools.pairwise(pieces))


def _belong_together(left: _Column, right: _Column, *, may_join_headings: bool) -> bool:
    """Return whether one of two neighbours only has a further word of the other's heading, or of its cell."""
    if may_join_headings and left.headings and right.headings and not (left.cells and right.cells):
        return not left.is_aligned_right and _are_one_phrase([left.headings[-1], right.headings[0]])
    if left.cells and right.cells and not (left.headings and right.headings):
        return _are_one_phrase([left.cells[-1], right.cells[0]])
    return False


def _as_split(columns: Sequence[_Column]) -> Split:
    headings = []
    for column in columns:
        if column.headings:
            text = " ".join(piece.text for piece in column.headings)
            headings.append(Piece(text, column.headings[0].start, column.headings[-1].end))
        else:
            headings.append(Piece("", 0, column.cells[-1].end))
    return Split(headings, [" ".join(piece.text for piece in column.cells) for column in columns])
