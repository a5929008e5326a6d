"""Lines and delimited cells from a text file."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from sweeper.errors import SweeperError

DELIMITERS = ",;\t|"


def read_text(path: Path) -> str:
    """In UTF-8, UTF-16 or Windows-1252."""
    from ftfy import guess_bytes

    try:
        return guess_bytes(path.read_bytes())[0].removeprefix("\ufeff")
    except UnicodeError as error:
        raise SweeperError(f"{path} is damaged or cut short: {error}.") from None
    except OSError as error:
        raise SweeperError(f"{path}: {error.strerror}.") from None


def cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, trimmed. A line that is not valid CSV has none."""
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return []


def heading(cell: str) -> str:
    """A column's name without the differences of case and spacing that editing brings."""
    return re.sub(r"[\s_]+", "", cell).casefold()


def find_header(line: str, accept: Callable[[set[str]], object]) -> tuple[str, list[str]] | None:
    """The delimiter and cells of a line whose headings satisfy `accept`."""
    for delimiter in DELIMITERS:
        if delimiter in line:
            found = cells(line, delimiter)
            if accept({heading(cell) for cell in found}):
                return delimiter, found
    return None
