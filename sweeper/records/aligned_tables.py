"""This module finds the tables whose cells have only spaces between them, and tells their rows from other output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sweeper.records.aligned_lines import (
    Piece,
    Split,
    cells_by_place,
    cells_in,
    cells_in_order,
    phrases_in,
    split_by_header,
)
from sweeper.records.cells import (
    are_headings,
    ends_early,
    is_number,
    stands_for_number,
    stands_for_result,
    tells_of_failure,
)
from sweeper.records.headings import folded, unit_under_heading, with_unit_in_brackets
from sweeper.records.tables import FoundTable, Unreadable, Wanted, quoted_line, titles_above

_COMMENT_MARK = re.compile(r"\s*(#+|//)(?!\S)|#(?=\w)")
_RULE = re.compile(r"[\s+=_*~\u2500-\u257f-]+")
_IN_BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]")
_ELLIPSIS = re.compile(r"(?<!\S)\.\.\.(?!\S)")  # pandas prints it in place of the middle of a large table
_LABEL = re.compile(r"[:=](?!\S)")  # as in "Array size: 268.4 MB", which is neither a header nor a row
_MARK_OF_WRAPPING = re.compile(r"  \\$")  # pandas ends a header with it, if further columns follow underneath
_NUMBERS_RUN_TOGETHER = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+")
_LINES_TRIED_AS_MODEL = 200  # by judgement, more than a library logs before the first row


def aligned_tables(lines: Sequence[str], wanted: Wanted) -> list[FoundTable]:
    """Return each such table that has what is wanted. A header that reads like a sentence counts only on its own."""
    lines = [_MARK_OF_WRAPPING.sub("", line.expandtabs()) for line in lines]
    in_columns: list[FoundTable] = []
    like_sentences: list[FoundTable] = []
    number = 0
    while number < len(lines):
        header = _without_comment_mark(lines[number])
        table = None
        end = number + 1
        if _may_be_header(header, wanted):
            end = _end_of_table(lines, number, wanted)
            table = _table_under(lines, number, end, wanted)
        if table:
            (in_columns if _is_in_columns(header) else like_sentences).append(table)
        number = end if table else number + 1
    return in_columns or like_sentences


def _without_comment_mark(line: str) -> str:
    """Return a line with spaces in place of the mark, so that its words keep their places."""
    mark = _COMMENT_MARK.match(line)
    return " " * mark.end() + line[mark.end() :] if mark else line


def _is_in_columns(line: str) -> bool:
    return len(phrases_in(line)) > 1


def _is_line_of_units(line: str) -> bool:
    """Return whether a line has only known units, and words in brackets."""
    return bool(line.strip()) and all(map(unit_under_heading, _IN_BRACKETS.sub(" ", line).split()))


def _is_of_words(line: str) -> bool:
    """Return whether a line has several words, and nothing that a header would not have."""
    if _LABEL.search(line) or _RULE.fullmatch(line) or _is_line_of_units(line):
        return False
    words = line.split()
    return len(words) > 1 and not any(map(is_number, words))


def _may_be_header(line: str, wanted: Wanted) -> bool:
    letters = folded(line)
    if wanted.written_keys:
        has_names = all(folded(key) in letters for key in wanted.written_keys)
    elif wanted.metrics:
        has_names = any(folded(metric) in letters for metric in wanted.metrics)
    else:
        has_names = _is_in_columns(line)
    return has_names and _is_of_words(line)


def _end_of_table(lines: Sequence[str], header_number: int, wanted: Wanted) -> int:
    """Return the number of the next line that is the header of a table, or the number of lines."""
    is_header_in_columns = _is_in_columns(_without_comment_mark(lines[header_number]))
    for number in range(header_number + 1, len(lines)):
        line = _without_comment_mark(lines[number])
        is_in_columns = _is_in_columns(line)
        if (is_in_columns or not is_header_in_columns) and _may_be_header(line, wanted):
            return number
        follows_row = any(map(is_number, lines[number - 1].split())) or number == header_number + 1
        if is_in_columns and not follows_row and _is_of_words(line) and not any(map(stands_for_number, line.split())):
            return number
    return len(lines)


def _table_under(lines: Sequence[str], header_number: int, end: int, wanted: Wanted) -> FoundTable | None:
    header = _without_comment_mark(lines[header_number])
    body = {
        number: lines[number]
        for number in range(header_number + 1, end)
        if not _COMMENT_MARK.match(lines[number]) and not _RULE.fullmatch(lines[number])
    }
    model = _model_among(header, list(body.values())[:_LINES_TRIED_AS_MODEL])
    if not model:
        return None
    units = _without_comment_mark(lines[header_number + 1])
    names = _with_units(model.split.headings, units if _is_line_of_units(units) else "")
    table = FoundTable(names, rows=[])
    if not wanted.fits(table.headings):
        return None

    key_positions = wanted.key_positions(table.headings)
    rows: list[list[str]] = []
    is_after_gap = False
    for number, line in body.items():
        if _ELLIPSIS.search(line) and not is_after_gap and set(line) <= {".", " "}:
            raise Unreadable(f"has a table whose middle the program has left out, in {quoted_line(number, line)}")
        row = model.row_in(line, is_after_gap=is_after_gap)
        if not row and not is_after_gap:
            row = model.row_with_words_in(line, key_positions)
        if not row and rows and model.is_header_of_other_table(line):
            break
        if row and number == len(lines) - 1 and ends_early(row, rows):  # that line has no line end
            raise Unreadable(f"is cut off in {quoted_line(number, line)}")
        if row:
            rows.append(row)
        elif not is_after_gap and (model.starts_as_row(line) or model.ends_as_row(line)):
            raise Unreadable(f"has a row that is cut off or broken in {quoted_line(number, line)}")
        if row or not line.strip():
            is_after_gap = bool(rows) and not row
    return FoundTable(names, rows, titles_above(lines, header_number))


@dataclass(frozen=True)
class _Model:
    """The model is a row that has all its numbers. It shows where the columns are, and which of them hold numbers."""

    line: str
    split: Split
    has_number: list[bool]  # by column

    def row_in(self, line: str, *, is_after_gap: bool) -> list[str] | None:
        """Return a line's cells, or None if it is no row. After an empty line, only a whole row is taken for one."""
        if _LABEL.search(line) and not _LABEL.search(self.line):
            return None
        in_order = cells_in_order(self.split.headings, line)
        if in_order and self._is_whole(in_order) and self._reaches_last_column(line):
            return in_order
        by_place = cells_by_place(self.split.headings, line)
        if by_place and self._is_whole(by_place):
            return by_place
        before_remark = self._cells_before_remark(line)
        if before_remark and self._is_whole(before_remark):
            return before_remark
        if is_after_gap or self._is_sentence(line):
            return None
        # A row may have a word such as OOM in place of some numbers, or nothing.
        partial_rows = [by_place] if _is_in_columns(self.line) else [in_order]
        return next((row for row in partial_rows if row and self._starts_with_number(row)), None)

    def row_with_words_in(self, line: str, key_positions: Sequence[int]) -> list[str] | None:
        """Return the cells of a row such as "auto  1.5" or "copy  OOM", which has words where others have numbers."""
        row = cells_by_place(self.split.headings, line)
        if not row or not _is_in_columns(line) or _LABEL.search(line) or not all(row[key] for key in key_positions):
            return None
        results = [
            cell for position, cell in enumerate(row) if self.has_number[position] and position not in key_positions
        ]
        if any(map(tells_of_failure, results)):
            return row if all(map(stands_for_result, results)) else None
        return row if results and all(map(is_number, results)) else None

    def is_header_of_other_table(self, line: str) -> bool:
        """Return whether a line has a name in each of several columns of numbers."""
        phrases = [phrase.text for phrase in phrases_in(line)]
        if len(phrases) != len(self.has_number) or sum(self.has_number) < 2 or not _is_of_words(line):
            return False
        return are_headings(self._under_numbers(phrases))

    def ends_as_row(self, line: str) -> bool:
        """Return whether a line has only numbers, as the rest of a broken row has, or ends in the model's."""
        cells = [cell.text for cell in cells_in(line)]
        if sum(map(is_number, cells)) > 1 and all(map(stands_for_number, cells)):
            return True
        count = sum(self.has_number)
        ends_with_model = len(line.rstrip()) == len(self.line.rstrip()) and not _LABEL.search(line)
        return ends_with_model and 1 < count <= len(cells) and all(map(is_number, cells[-count:]))

    def starts_as_row(self, line: str) -> bool:
        """Return whether a line has a number where the model has its first, and words before it as the model does."""
        own_cells = cells_in(self.line)
        position = next(position for position, cell in enumerate(own_cells) if is_number(cell.text))
        cells = cells_in(line)
        if len(cells) <= position or _LABEL.search(line):
            return False
        if not is_number(cells[position].text) and not _NUMBERS_RUN_TOGETHER.fullmatch(cells[position].text):
            return False
        if not _is_in_columns(self.line):
            return all(is_number(cell.text) for cell in cells[position:])
        of_model = own_cells[position]
        cell = cells[position]
        return cell.start <= of_model.end and of_model.start <= cell.end and not self._is_sentence(line)

    def _cells_before_remark(self, line: str) -> list[str] | None:
        """Return the cells of a line that has words beyond the last column, which ends where the model's does."""
        cells = cells_in(line)
        width = len(self.has_number)
        if len(cells) <= width or is_number(cells[width].text) or cells[width - 1].end != len(self.line.rstrip()):
            return None
        return [cell.text for cell in cells[:width]] if _is_in_columns(line) else None

    def _is_sentence(self, line: str) -> bool:
        """Return whether a line is a remark such as "3 sizes took 2 s", with no wide space although the model has."""
        has_several_words = sum(not stands_for_number(cell.text) for cell in cells_in(line)) > 1
        return has_several_words and _is_in_columns(self.line) and not _is_in_columns(line)

    def _under_numbers(self, row: Sequence[str]) -> list[str]:
        return [cell for cell, has_number in zip(row, self.has_number, strict=True) if has_number]

    def _is_whole(self, row: Sequence[str]) -> bool:
        cells = self._under_numbers(row)
        return all(cell and stands_for_number(cell) for cell in cells)

    def _starts_with_number(self, row: Sequence[str]) -> bool:
        return is_number(self._under_numbers(row)[0])

    def _reaches_last_column(self, line: str) -> bool:
        """Return false for a line such as "Elapsed 3.2 s" under a table of names and times."""
        is_spaced_alike = _is_in_columns(line) or not _is_in_columns(self.line)
        return is_spaced_alike or len(line.rstrip()) > self.split.headings[-1].start


def _model_among(header: str, lines: Sequence[str]) -> _Model | None:
    """Return the first of the lines that fit a header with the most numbers. Other output seldom has as many."""
    best = None
    for line in lines:
        if best and not line.strip():
            break
        split = split_by_header(header, line) if any(is_number(cell.text) for cell in cells_in(line)) else None
        if not split:
            continue
        model = _Model(line, split, has_number=[is_number(cell) for cell in split.cells])
        if sum(model.has_number) > (sum(best.has_number) if best else 0):
            best = model
    return best


def _with_units(headings: Sequence[Piece], line_of_units: str) -> list[str]:
    """Return the headings, each with the unit that stands under it on a line of their own."""
    units = [piece for piece in cells_in(line_of_units) if unit_under_heading(piece.text)]
    names = []
    for heading in headings:
        under = [unit.text for unit in units if unit.start < heading.end and heading.start < unit.end]
        names.append(with_unit_in_brackets(heading.text, unit_under_heading(under[0]) if under else ""))
    return names
