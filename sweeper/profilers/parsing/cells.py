"""This module reads single cells of a table: their counts, and their names without the notes that people add."""

import re

from sweeper.text.numbers import Numbers

Row = dict[str, str]  # a line's cells, by the normalised headings of their columns

GAP = re.compile(r"\s{2,}|\t")  # between two cells of a text table; no kernel's name holds one
_MARK_OF_A_NOTE = re.compile(r"(?<=\S)\s+(?:<-+|<==+|\u2190|#|//)\s")


def is_number(cell: str) -> bool:
    """Return whether a cell holds a number. It may be the program's, so it is no evidence of the decimal mark."""
    return Numbers().read(cell) is not None


def count_in(cell: str, numbers: Numbers) -> int | None:
    """Return a cell's number of calls, or None if it holds no such number."""
    count = numbers.read(cell)
    if count is None or count < 0:
        return None
    # Until the file's decimal mark is settled, 1.500 is read as one and a half.
    may_be_thousands = numbers.ambiguous[-1:] == [cell]
    return int(count) if count.is_integer() or may_be_thousands else None


def without_remark(name: str) -> str:
    """Return the last cell of a row of text, without a note that someone has written after it."""
    return GAP.split(without_marked_note(name.strip()), maxsplit=1)[0]


def without_marked_note(text: str) -> str:
    """Return some text up to an arrow or a comment's mark."""
    return _MARK_OF_A_NOTE.split(text, maxsplit=1)[0]
