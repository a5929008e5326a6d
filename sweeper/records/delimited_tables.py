"""This module finds the tables whose cells have a mark between them: CSV with any separator, and Markdown."""

import re
from collections.abc import Sequence

from sweeper.records.cells import ends_early, has_no_value, is_number, stands_for_number
from sweeper.records.headings import headings_of
from sweeper.records.tables import FoundTable, Unreadable, Wanted, quoted_line, title_above
from sweeper.text.files import DELIMITERS, cells

_MARKDOWN = "|"
_BARS = str.maketrans("│┃║", _MARKDOWN * 3)  # as tables that are drawn with boxes have them
_RULE = re.compile(r"[\s|:+=\u2500-\u257f-]*")  # also an empty line
_EMPHASIS = re.compile(r"(\*\*|\*|`)(.+)\1")
_ESCAPED_BAR = "\\|"
_STAND_IN_FOR_BAR = "\ue000"  # of the private use area, so no program prints it


def delimited_tables(lines: Sequence[str], wanted: Wanted) -> list[FoundTable]:
    """Return each such table that has what is wanted, and at least one row."""
    tables = []
    number = 0
    while number < len(lines):
        delimiter = _delimiter_of_header(lines[number], wanted)
        if not delimiter:
            number += 1
            continue
        header = _cells_of(_without_comment_mark(lines[number]), delimiter)
        rows, end = _rows_under(number, header, delimiter, lines, wanted)
        if rows:
            tables.append(FoundTable(header, rows, title_above(lines, number)))
        number = end if rows else number + 1
    return tables


def _without_comment_mark(line: str) -> str:
    return line.removeprefix("#")


def _cells_of(line: str, delimiter: str) -> list[str]:
    if delimiter != _MARKDOWN:
        return cells(line, delimiter)
    written = cells(line.translate(_BARS).replace(_ESCAPED_BAR, _STAND_IN_FOR_BAR), delimiter)
    return [_without_emphasis(cell).replace(_STAND_IN_FOR_BAR, _MARKDOWN) for cell in written]


def _without_emphasis(cell: str) -> str:
    match = _EMPHASIS.fullmatch(cell)
    return match[2] if match else cell


def _delimiter_of_header(line: str, wanted: Wanted) -> str | None:
    """Return the delimiter with which a line is the header of a wanted table, or None."""
    for delimiter in DELIMITERS:
        if delimiter not in line.translate(_BARS) or "\t\t" in line.rstrip():  # several tabs only align columns
            continue
        header = _cells_of(_without_comment_mark(line), delimiter)
        names = [cell for cell in header if cell]
        is_of_words = not all(map(is_number, names)) if wanted.written_keys else not any(map(is_number, names))
        if len(names) > 1 and is_of_words and wanted.fits(headings_of(header)):
            return delimiter
    return None


def _rows_under(
    header_number: int, header: Sequence[str], delimiter: str, lines: Sequence[str], wanted: Wanted
) -> tuple[list[list[str]], int]:
    """Return the rows under a header, and the number of the line where the table ends. Other lines are passed over."""
    width = len(header)
    least_width = width if delimiter == _MARKDOWN else _width_without_empty_end(header)  # a closing bar shows it whole
    rows: list[list[str]] = []
    width_of_other_table = None
    for number in range(header_number + 1, len(lines)):
        line = lines[number]
        row = _cells_of(line, delimiter)
        if _RULE.fullmatch(line) or line.startswith("# ") or (row and not any(row)):
            continue
        has_number = any(map(is_number, row))
        if not has_number and _delimiter_of_header(line, wanted) and (wanted.written_keys or len(row) == width):
            return rows, number

        if len(row) >= least_width and _width_without_empty_end(row) <= width:
            if rows and _is_header_of_other_table(row, rows[0], follows_gap=not lines[number - 1].strip()):
                return rows, number
            is_last_line = number == len(lines) - 1  # which then has no line end
            if is_last_line and has_number and _is_cut_off(line, row[: _width_without_empty_end(header)], rows):
                raise Unreadable(f"is cut off in {quoted_line(number, line)}")
            if has_number or _has_room_for_numbers(row, rows):
                rows.append([*row, *[""] * width][:width])
        elif len(row) > 1 and not has_number:
            width_of_other_table = len(row)
        elif len(row) != width_of_other_table and _starts_as_row(row, rows, width, line):
            how = "is cut off" if len(row) < width else "has more cells than headings"
            raise Unreadable(f"{how} in {quoted_line(number, line)}")
    return (rows if any(is_number(cell) for row in rows for cell in row) else []), len(lines)


def _is_cut_off(line: str, row: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether a last line with no line end has stopped within its last cell."""
    if line.rstrip().endswith(_MARKDOWN):
        return False
    return line.count('"') % 2 == 1 or ends_early(row, rows)


def _width_without_empty_end(row: Sequence[str]) -> int:
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def _cells_under_numbers(row: Sequence[str], model: Sequence[str]) -> list[str]:
    """Return the cells of a row that are in the columns where another row has numbers."""
    return [cell for cell, of_model in zip(row, model, strict=False) if is_number(of_model)]


def _has_room_for_numbers(row: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether a row with no number is still one of the table, such as "copy,n/a"."""
    if not rows:
        return any(map(has_no_value, row[1:]))
    return all(map(stands_for_number, _cells_under_numbers(row, rows[0])))


def _is_header_of_other_table(row: Sequence[str], model: Sequence[str], *, follows_gap: bool) -> bool:
    """Return whether a row has a different name in each of several columns of numbers. A remark has several words."""
    words = _cells_under_numbers(row, model)
    if not follows_gap and any(" " in word for word in words):
        return False
    return len(words) > 1 and len(set(words)) == len(words) and not any(map(stands_for_number, words))


def _starts_as_row(row: Sequence[str], rows: Sequence[Sequence[str]], width: int, line: str) -> bool:
    """Return whether a line with too few or too many cells is a damaged row, and not some other output."""
    if not rows:
        return (len(row) > 1 and any(map(is_number, row))) or line.startswith(_MARKDOWN)
    if not row:  # it is not valid CSV
        return False
    under_numbers = _cells_under_numbers(row, rows[0])
    if under_numbers:
        return is_number(under_numbers[0])
    return len(row) > 1 and (row[0] == rows[-1][0] or 2 * len(row) > width)
