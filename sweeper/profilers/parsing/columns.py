"""This module splits the rows of a delimited table, as a tool printed them or as pandas or Markdown left them."""

import re

from sweeper.text.files import cells
from sweeper.text.numbers import Numbers

_INDEX_HEADINGS = ("", "Unnamed: 0")  # of pandas' row numbers, or of what stands before Markdown's first bar
_HAS_WHOLE_FLOAT = re.compile(r'[0-9]\.0"?(?:[,;\t]|$)')
_MARKDOWN_EMPHASIS = re.compile(r"^(`+|\*\*)(.*)\1$")
_MARKDOWN_ESCAPE = re.compile(r"\\([_*<>\[\]|])")


class DelimitedColumns:
    """This knows the header and the delimiter of a table, and splits its lines into the cells that the tool wrote."""

    def __init__(self, delimiter: str, header: list[str], numbers: Numbers) -> None:
        self.delimiter = delimiter
        self._numbers = numbers
        self._index_columns = 1 if header[0] in _INDEX_HEADINGS else 0
        self.header = [_without_markdown(cell) for cell in header[self._index_columns :]]

    @property
    def is_plain_csv(self) -> bool:
        """Return whether the table has commas and no column of row numbers, as reading in bulk needs."""
        return self.delimiter == "," and not self._index_columns

    def split(self, line: str) -> list[str]:
        """Return a line's cells, with what other programs did to them undone."""
        row = cells(line, self.delimiter)[self._index_columns :]
        if self.delimiter == "|":
            row = [_without_markdown(cell) for cell in row]
        has_lost_quotes = self.delimiter == "," and '"' not in line
        if has_lost_quotes and ("(" in line or "<" in line):
            row = _rejoined(row)
        if _HAS_WHOLE_FLOAT.search(line):
            row = [self._without_added_decimal(cell) for cell in row]
        return row

    def is_too_long(self, row: list[str]) -> bool:
        """Return whether a row has anything beyond the last column. A spreadsheet may add empty cells there."""
        return any(row[len(self.header) :])

    def _without_added_decimal(self, cell: str) -> str:
        """Return 41 for the 41.0 that pandas writes in a column that has an empty cell."""
        if not re.fullmatch(r"[0-9]+\.0", cell):
            return cell
        value = self._numbers.read(cell)  # it is evidence of the file's decimal mark
        return cell if value is None else cell.removesuffix(".0")


def _without_markdown(cell: str) -> str:
    plain = _MARKDOWN_EMPHASIS.sub(r"\2", cell)
    return _MARKDOWN_ESCAPE.sub(r"\1", plain).strip()


def _rejoined(pieces: list[str]) -> list[str]:
    """Return the cells of a row with no quotes, in which a comma within brackets belongs to a name or a shape.

    If the brackets never close, the pieces are left as they are.
    """
    row: list[str] = []
    for piece in pieces:
        if row and _has_open_bracket(row[-1]):
            row[-1] += f", {piece}"
        else:
            row.append(piece)
    if row and _has_open_bracket(row[-1]):
        return pieces
    return row


def _has_open_bracket(cell: str) -> bool:
    return cell.count("(") > cell.count(")") or cell.count("<") > cell.count(">")
