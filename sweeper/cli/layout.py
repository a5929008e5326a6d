"""Lays out columns of text within a terminal's width. Headings and text wrap, and then the table folds."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

_GAP = "  "
_NARROWEST = 16  # that a column of text is wrapped to


@dataclass
class Column:
    head: str
    cells: list[str]
    is_number: bool

    @cached_property
    def widest(self) -> int:
        return max(map(len, self.cells), default=0)

    @property
    def pieces(self) -> list[str]:
        """Of its heading, between which a line may end."""
        return re.findall(r"[^_. ]{1,14}[_. ]*|[_. ]+", self.head)

    def width(self, text_at_most: int) -> int:
        cells = self.widest if self.is_number else min(self.widest, text_at_most)
        return max(3, cells, *(len(piece.rstrip()) for piece in self.pieces), min(len(self.head) // 4, 12))


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def fits(columns: Sequence[Column], width: int, text_at_most: int) -> bool:
    return _total([column.width(text_at_most) for column in columns]) <= width


def fitted(columns: Sequence[Column], width: int) -> list[str]:
    if fits(columns, width, _NARROWEST):
        most = next(most for most in range(width, _NARROWEST - 1, -1) if fits(columns, width, most))
        widths = [column.width(most) for column in columns]
        for at in sorted(range(len(columns)), key=lambda at: len(columns[at].head) - widths[at]):
            if 0 < len(columns[at].head) - widths[at] <= width - _total(widths):
                widths[at] = len(columns[at].head)
        return _lines(columns, widths)
    numbers = Column("row", [str(number + 1) for number in range(len(columns[0].cells))], True)
    parts = [[numbers]]
    for column in columns:
        if len(parts[-1]) > 1 and not fits([*parts[-1], column], width, _NARROWEST):
            parts.append([numbers])
        parts[-1].append(column)
    return [line for part in parts for line in ("", *_lines(part, [each.width(_NARROWEST) for each in part]))][1:]


def _heading(column: Column, width: int) -> list[str]:
    lines = [""]
    for piece in column.pieces:
        if len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def _lines(columns: Sequence[Column], widths: Sequence[int]) -> list[str]:
    sized = list(zip(columns, widths, strict=True))
    form = _GAP.join(f"%{width}s" if column.is_number else f"%-{width}s" for column, width in sized)
    heads = [_heading(column, width) for column, width in sized]
    rows = [*zip(*([""] * (max(map(len, heads)) - len(head)) + head for head in heads), strict=True)]
    rows.append(tuple("-" * width for width in widths))
    wraps = any(column.widest > width for column, width in sized)
    for row in zip(*(column.cells for column in columns), strict=True):
        if not wraps:
            rows.append(row)
            continue
        cells = [
            [cell] if len(cell) <= width else textwrap.wrap(cell, width)
            for cell, width in zip(row, widths, strict=True)
        ]
        rows += zip(*(cell + [""] * (max(map(len, cells)) - len(cell)) for cell in cells), strict=True)
    return [(form % row).rstrip() for row in rows]


def markdown(columns: Sequence[Column]) -> list[str]:
    widths = [max(3, len(column.head), column.widest) for column in columns]
    sized = list(zip(columns, widths, strict=True))
    form = " | ".join(f"%{width}s" if column.is_number else f"%-{width}s" for column, width in sized)
    rule = tuple("-" * (width - 1) + (":" if column.is_number else "-") for column, width in sized)
    rows = tuple(column.head for column in columns), rule, *zip(*(column.cells for column in columns), strict=True)
    return [f"| {form % row} |" for row in rows]
