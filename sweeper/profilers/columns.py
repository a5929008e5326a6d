"""The rows of a delimited table, as a tool printed them or as pandas, Markdown or a lost quote left them."""

import re

from sweeper.errors import SweeperError
from sweeper.text.files import cells
from sweeper.text.numbers import Numbers

CUT_SHORT = "the log ends within the row"
GAP = re.compile(r"\s{2,}|\t")  # between two cells of a text table; no kernel's name holds one
_END_SHOWN = 100  # characters
_MARK_OF_A_NOTE = re.compile(r"(?<=\S)\s+(?:<-+|<==+|\u2190|#|//)\s")
_WHOLE_FLOAT = re.compile(r'[0-9]\.0"?(?:[,;\t]|$)')


def damaged(line: str) -> SweeperError:
    return SweeperError(
        f"it is damaged: the row '{_shown(line)}' does not match its header. Its quotes or some of its cells may "
        "have been lost; import the file as the tool wrote it."
    )


def lacking(line: str, what: str) -> SweeperError:
    """Return the error for a row that has lost a cell without which it cannot be counted."""
    return SweeperError(
        f"it is damaged: the row '{_shown(line)}' has no readable {what}. Import the file as the tool wrote it."
    )


def cut_short(line: str) -> SweeperError:
    return SweeperError(f"it is damaged: it ends within the row '{_shown(line)}'. Import the whole file.")


def last_call_lost(line: str) -> str:
    """Return the message of a run whose table of calls ends within a row. The calls before that row are sound."""
    return f"{CUT_SHORT} '{_shown(line)}', so that call and any later ones are missing"


def _shown(line: str) -> str:
    """Return a row without its padding. A long one keeps both ends, since its name may be at either."""
    row = " ".join(line.split())
    return row if len(row) <= 2 * _END_SHOWN else f"{row[:_END_SHOWN]} ... {row[-_END_SHOWN:]}"


def count_in(cell: str, numbers: Numbers) -> int | None:
    """Return a cell's number of calls, or None if it holds no such number."""
    count = numbers.read(cell)
    if count is None or count < 0:
        return None
    # Until the file's decimal mark is settled, 1.500 is read as one and a half.
    return int(count) if count.is_integer() or numbers.ambiguous[-1:] == [cell] else None


def without_remark(name: str) -> str:
    """Return the last cell of a row of text, without a note that someone has written after it."""
    return GAP.split(without_marked_note(name.strip()), maxsplit=1)[0]


def without_marked_note(text: str) -> str:
    """Return some text up to an arrow or a comment's mark."""
    return _MARK_OF_A_NOTE.split(text, maxsplit=1)[0]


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
