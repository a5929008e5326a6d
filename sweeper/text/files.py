"""These functions read a text file, and split its lines into cells."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from sweeper.errors import SweeperError

DELIMITERS = ",;\t|"
_BYTE_ORDER_MARK = "\ufeff"


def decode(content: bytes) -> str:
    """Return the text of some bytes in UTF-8, UTF-16 or Windows-1252, without a byte order mark."""
    from ftfy import guess_bytes  # it is slow to import, and most commands read no text file

    text, _encoding = guess_bytes(content)
    return text.removeprefix(_BYTE_ORDER_MARK)


def read_text(path: Path) -> str:
    """Return the text of a file in any encoding that `decode` reads. Raise an error that names the file."""
    try:
        return decode(path.read_bytes())
    except UnicodeError as error:
        raise SweeperError(f"{path} is damaged or cut short: {error}.") from None
    except OSError as error:
        raise SweeperError(f"{path}: {error.strerror}.") from None


def cells(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, without the spaces round them. A line that is not valid CSV has none."""
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def heading(cell: str) -> str:
    """Return a column's name without the differences of case and spacing that editing brings."""
    return re.sub(r"[\s_]+", "", cell).casefold()


def find_header(line: str, accept: Callable[[set[str]], object]) -> tuple[str, list[str]] | None:
    """Return a line's delimiter and cells, or None if no delimiter splits it into headings that satisfy `accept`."""
    for delimiter in DELIMITERS:
        if delimiter not in line:
            continue
        header = cells(line, delimiter)
        if accept({heading(cell) for cell in header}):
            return delimiter, header
    return None
