"""This module finds the tables whose cells have a mark between them: CSV with any separator, and Markdown."""

import re
from collections.abc import Iterator, Sequence

from sweeper.records.cells import are_headings, ends_early, has_no_value, is_number, stands_for_result, tells_of_failure
from sweeper.records.headings import headings_of, unit_under_heading, with_unit_in_brackets
from sweeper.records.tables import FoundTable, Unreadable, Wanted, quoted_line, titles_above
from sweeper.text.files import DELIMITERS, cells

_MARKDOWN = "|"
_BARS = str.maketrans("│┃║", _MARKDOWN * 3)  # as tables that are drawn with boxes have them
_RULE = re.compile(r"[\s|:+=\u2500-\u257f-]*")  # also an empty line
_EMPHASIS = re.compile(r"(\*\*|\*|`)(.+)\1")
_ESCAPED_BAR = "\\|"
_STAND_IN_FOR_BAR = "\ue000"  # of the private use area, so no program prints it
_MOST_LINES_OF_ROW = 50  # by judgement; a quote that is still open after so many was never meant to be closed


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
        units = _units_under(number, len(header), delimiter, lines)
        rows, end = _rows_under(number + 1 if units else number, header, delimiter, lines, wanted)
        if units:
            header = list(map(with_unit_in_brackets, header, units))
        if rows:
            tables.append(FoundTable(header, rows, titles_above(lines, number)))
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


def _units_under(header_number: int, width: int, delimiter: str, lines: Sequence[str]) -> list[str] | None:
    """Return the unit of each column, if the line under a header has units and no number."""
    if header_number + 1 == len(lines):
        return None
    row = _cells_of(_without_comment_mark(lines[header_number + 1]), delimiter)
    if len(row) != width or any(map(is_number, row)) or any(map(tells_of_failure, row)):
        return None
    units = list(map(unit_under_heading, row))
    return units if any(units) else None


def _rows_under(
    header_number: int, header: Sequence[str], delimiter: str, lines: Sequence[str], wanted: Wanted
) -> tuple[list[list[str]], int]:
    """Return the rows under a header, and the number of the line where the table ends. Other lines are passed over."""
    width = len(header)
    rows: list[list[str]] = []
    width_of_other_table = None
    rules_out_spaces = delimiter == "," and ", " not in lines[header_number]  # until a row has one after a comma
    for number, line in _lines_of_rows(lines, header_number + 1, delimiter, width):
        row = _cells_of_row(line, delimiter, width)
        if _is_filler(line, row):
            continue
        has_number = any(map(is_number, row))
        if not has_number and _delimiter_of_header(line, wanted) and (wanted.written_keys or len(row) == width):
            return rows, number

        if not _fits_header(row, header, delimiter):
            if len(row) > 1 and not has_number:
                width_of_other_table = len(row)
            elif len(row) != width_of_other_table and _is_damaged_row(row, rows, width, line):
                how = "is cut off" if len(row) < width else "has more cells than headings"
                raise Unreadable(f"{how} in {quoted_line(number, line)}")
            continue

        if rows and rules_out_spaces and _is_sentence(line, row):
            continue
        if rows and _is_header_of_other_table(row, rows[-1], follows_gap=not lines[number - 1].strip()):
            return rows, number
        is_last_line = number == len(lines) - 1  # which then has no line end
        if is_last_line and has_number and _is_cut_off(line, row[: _width_without_empty_end(header)], rows):
            raise Unreadable(f"is cut off in {quoted_line(number, line)}")
        if has_number or _has_room_for_numbers(row, rows):
            rows.append([*row, *[""] * width][:width])
            rules_out_spaces = rules_out_spaces and ", " not in line

    has_numbers = any(is_number(cell) for row in rows for cell in row)
    return rows if has_numbers else [], len(lines)


def _is_filler(line: str, row: Sequence[str]) -> bool:
    """Return whether a line is a rule, a comment or a row with nothing in it."""
    return bool(_RULE.fullmatch(line) or line.startswith("# ") or (row and all(map(has_no_value, row))))


def _fits_header(row: Sequence[str], header: Sequence[str], delimiter: str) -> bool:
    """Return whether a row has a cell for each heading. In Markdown, the closing bar counts as one."""
    least_width = len(header) if delimiter == _MARKDOWN else _width_without_empty_end(header)
    return len(row) >= least_width and _width_without_empty_end(row) <= len(header)


def _is_sentence(line: str, row: Sequence[str]) -> bool:
    """Return whether a line is like "Total time, 4 s" or "Failed, retrying", with a space after each comma."""
    if line.count(",") != line.count(", ") or is_number(row[0]):
        return False
    return " " in row[0] or not any(map(stands_for_result, row[1:]))


def _lines_of_rows(lines: Sequence[str], first: int, delimiter: str, width: int) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. The lines of a row whose quoted cell has line ends come as one."""
    number = first
    while number < len(lines):
        last = number
        if lines[number].count('"') % 2:
            following = range(number + 1, min(number + _MOST_LINES_OF_ROW, len(lines)))
            last = next((other for other in following if lines[other].count('"') % 2), number)
        if last > number and len(_cells_of("\n".join(lines[number : last + 1]), delimiter)) != width:
            last = number
        yield number, "\n".join(lines[number : last + 1])
        number = last + 1


def _cells_of_row(line: str, delimiter: str, width: int) -> list[str]:
    """Return a line's cells. Where it has too many tabs for its table, they only align it."""
    row = _cells_of(line, delimiter)
    if delimiter == "\t" and _width_without_empty_end(row) > width:
        return [cell for cell in row if cell]
    return row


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
    under_numbers = _cells_under_numbers(row, rows[-1]) if rows else []
    if not under_numbers:
        return any(map(stands_for_result, row[1:]))
    return all(map(stands_for_result, under_numbers))


def _is_header_of_other_table(row: Sequence[str], model: Sequence[str], *, follows_gap: bool) -> bool:
    """Return whether a row has names in the columns of numbers. Next to a row, it takes several single words."""
    if any(map(is_number, row)):
        return False
    words = _cells_under_numbers(row, model)
    if not follows_gap and (len(words) < 2 or any(" " in word for word in words)):
        return False
    return are_headings(words)


def _is_damaged_row(row: Sequence[str], rows: Sequence[Sequence[str]], width: int, line: str) -> bool:
    """Return whether a line with too few or too many cells is a damaged row, and not some other output."""
    if not rows:
        return (len(row) > 1 and any(map(is_number, row))) or line.startswith(_MARKDOWN)
    if not row:  # it is not valid CSV
        return False
    if len(row) > width and ", " not in line[line.rfind(",") :]:  # a name such as gemm<float, 4> may lack its quotes
        at_end = _cells_under_numbers(row[-width:], rows[0])
        if at_end and all(map(is_number, at_end)) and not is_number(rows[0][0]):
            return True
    under_numbers = _cells_under_numbers(row, rows[0])
    if under_numbers:
        return is_number(under_numbers[0])
    return len(row) > 1 and (row[0] == rows[-1][0] or 2 * len(row) > width)
