"""This module lays out columns of text, as a table within a terminal's width or as Markdown.

Where a table is too wide, its headings and its text wrap. If that is not enough, it folds into several tables.
"""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

_GAP = "  "

# All of these are in characters, and are chosen by eye.
_MIN_COLUMN_WIDTH = 3  # which is also the least that Markdown's rule takes
_MIN_TEXT_WIDTH = 16  # text is never wrapped to less
_MAX_WIDTH_FOR_HEADING = 12  # a long heading widens its column up to this, so as to take no more than a few lines
_HEADING_LINES = 4
_HEADING_PIECE = re.compile(r"[^_. ]{1,14}[_. ]*|[_. ]+")

_Row = tuple[str, ...]


@dataclass
class Column:
    """A column is a heading and its cells, all as text. Numbers are set to the right, and are never wrapped."""

    heading: str
    cells: list[str]
    is_number: bool

    @cached_property
    def widest_cell(self) -> int:
        return max(map(len, self.cells), default=0)

    @cached_property
    def heading_pieces(self) -> list[str]:
        """Return the pieces of the heading between which a line may end."""
        return _HEADING_PIECE.findall(self.heading)

    def width(self, text_width: int) -> int:
        """Return the least width that this column needs if its heading wraps, and its text wraps at `text_width`."""
        for_cells = self.widest_cell if self.is_number else min(self.widest_cell, text_width)
        for_pieces = max((len(piece.rstrip()) for piece in self.heading_pieces), default=0)
        for_few_lines = min(len(self.heading) // _HEADING_LINES, _MAX_WIDTH_FOR_HEADING)
        return max(_MIN_COLUMN_WIDTH, for_cells, for_pieces, for_few_lines)


def fits(columns: Sequence[Column], width: int, text_width: int) -> bool:
    """Return whether some columns fit side by side in `width`, if their text wraps at `text_width`."""
    return _total([column.width(text_width) for column in columns]) <= width


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def table_lines(columns: Sequence[Column], width: int, label_count: int = 0) -> list[str]:
    """Return the lines of a table that fits in `width`, or of several with blank lines between them."""
    if fits(columns, width, _MIN_TEXT_WIDTH):
        return _lines(columns, _roomiest_widths(columns, width))

    lines: list[str] = []
    for part in _folded(columns, width, label_count):
        if lines:
            lines.append("")
        lines += _lines(part, [column.width(_MIN_TEXT_WIDTH) for column in part])
    return lines


def _roomiest_widths(columns: Sequence[Column], width: int) -> list[int]:
    """Give the room in `width` to the text first, and then to the headings that need least to stay on one line."""
    text_width = max(width, _MIN_TEXT_WIDTH)
    while not fits(columns, width, text_width):
        text_width -= 1
    widths = [column.width(text_width) for column in columns]

    shortfalls = [len(column.heading) - least for column, least in zip(columns, widths, strict=True)]
    for index in sorted(range(len(columns)), key=shortfalls.__getitem__):
        if 0 < shortfalls[index] <= width - _total(widths):
            widths[index] += shortfalls[index]
    return widths


def _folded(columns: Sequence[Column], width: int, label_count: int) -> list[list[Column]]:
    """Split some columns into tables that each fit.

    Each starts with the first `label_count` columns or else with the rows' numbers, by which to match them up.
    """
    labels = list(columns[:label_count])
    if not labels:
        row_numbers = [str(number) for number in range(1, len(columns[0].cells) + 1)]
        labels = [Column(heading="row", cells=row_numbers, is_number=True)]
    first, *others = columns[label_count:]
    parts = [[*labels, first]]
    for column in others:
        if fits([*parts[-1], column], width, _MIN_TEXT_WIDTH):
            parts[-1].append(column)
        else:
            parts.append([*labels, column])
    return parts


def _lines(columns: Sequence[Column], widths: Sequence[int]) -> list[str]:
    rows = _heading_rows(columns, widths)
    rows.append(tuple("-" * width for width in widths))
    body = zip(*(column.cells for column in columns), strict=True)
    if any(column.widest_cell > width for column, width in zip(columns, widths, strict=True)):
        for row in body:
            rows += _wrapped(row, widths)
    else:
        rows += body
    template = _row_template(columns, widths, _GAP)
    return [(template % row).rstrip() for row in rows]


def _heading_rows(columns: Sequence[Column], widths: Sequence[int]) -> list[_Row]:
    """Return the rows that hold the wrapped headings, all of which end on the last row."""
    headings = [_wrapped_heading(column, width) for column, width in zip(columns, widths, strict=True)]
    height = max(map(len, headings))
    padded = [[""] * (height - len(lines)) + lines for lines in headings]
    return list(zip(*padded, strict=True))


def _wrapped_heading(column: Column, width: int) -> list[str]:
    lines = [""]
    for piece in column.heading_pieces:
        if len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def _wrapped(row: _Row, widths: Sequence[int]) -> list[_Row]:
    """Return one row of the table as the several rows of text that its tallest cell needs."""
    cells = []
    for cell, width in zip(row, widths, strict=True):
        cells.append([cell] if len(cell) <= width else textwrap.wrap(cell, width))
    height = max(map(len, cells))
    padded = [lines + [""] * (height - len(lines)) for lines in cells]
    return list(zip(*padded, strict=True))


def _row_template(columns: Sequence[Column], widths: Sequence[int], separator: str) -> str:
    """Return a template for the % operator, which pads a whole row in one quick step."""
    fields = []
    for column, width in zip(columns, widths, strict=True):
        fields.append(f"%{width}s" if column.is_number else f"%-{width}s")
    return separator.join(fields)


def markdown_lines(columns: Sequence[Column]) -> list[str]:
    """Return the lines of a table in Markdown, padded so that it reads well as plain text too."""
    widths = [max(_MIN_COLUMN_WIDTH, len(column.heading), column.widest_cell) for column in columns]
    headings = tuple(column.heading for column in columns)
    rules = tuple(_markdown_rule(column, width) for column, width in zip(columns, widths, strict=True))
    body = zip(*(column.cells for column in columns), strict=True)
    template = _row_template(columns, widths, " | ")
    return [f"| {template % row} |" for row in (headings, rules, *body)]


def _markdown_rule(column: Column, width: int) -> str:
    last_character = ":" if column.is_number else "-"  # a colon sets the column to the right
    return last_character.rjust(width, "-")
