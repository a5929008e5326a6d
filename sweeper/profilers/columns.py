"""The rows of a delimited table, as a tool printed them or as pandas, Markdown or a lost quote left them."""

import re

from sweeper.errors import SweeperError
from sweeper.text.files import cells
from sweeper.text.numbers import Numbers

_WHOLE_FLOAT = re.compile(r'[0-9]\.0"?(?:[,;\t]|$)')


def damaged(line: str) -> SweeperError:
    return SweeperError(
        f"it is damaged: the row '{line.strip()[:120]}' does not match its header. Its quotes or some of its cells may "
        "have been lost; import the file as the tool wrote it."
    )


def _is_open(cell: str) -> bool:
    return cell.count("(") > cell.count(")") or cell.count("<") > cell.count(">")


def _without_markdown(cell: str) -> str:
    return re.sub(r"\\([_*<>\[\]|])", r"\1", re.sub(r"^(`+|\*\*)(.*)\1$", r"\2", cell)).strip()


class Columns:
    def __init__(self, delimiter: str, header: list[str], numbers: Numbers) -> None:
        self.delimiter, self._numbers = delimiter, numbers
        self.has_index = header[0] in ("", "Unnamed: 0")  # pandas' row numbers, or Markdown's first bar
        self.header = list(map(_without_markdown, header[self.has_index :]))

    def split(self, line: str) -> list[str]:
        parts = cells(line, self.delimiter)[self.has_index :]
        if self.delimiter == "|":
            parts = list(map(_without_markdown, parts))
        if self.delimiter == "," and '"' not in line and ("(" in line or "<" in line):
            parts = self._rejoined(parts)
        if _WHOLE_FLOAT.search(line):  # pandas writes 41 as 41.0 in a column that has an empty cell
            parts = [self._whole(cell) for cell in parts]
        return parts

    def _whole(self, cell: str) -> str:
        return cell[:-2] if re.fullmatch(r"[0-9]+\.0", cell) and self._numbers.read(cell) is not None else cell

    @staticmethod
    def _rejoined(parts: list[str]) -> list[str]:
        """A comma within brackets belongs to a name or a shape, unless the brackets never close."""
        joined: list[str] = []
        for cell in parts:
            joined.append(f"{joined.pop()}, {cell}" if joined and _is_open(joined[-1]) else cell)
        return parts if joined and _is_open(joined[-1]) else joined

    def is_too_long(self, parts: list[str]) -> bool:
        return any(parts[len(self.header) :])
