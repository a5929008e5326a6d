"""This module reads the rows of `points` from a CSV file, however a spreadsheet has saved it."""

import csv
import io
import logging
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.points import Rows, inline_points, rows_of
from sweeper.errors import SweeperError, under
from sweeper.model import Value, value_of
from sweeper.text.files import DELIMITERS, heading, read_text
from sweeper.text.numbers import Numbers, as_typed, whole_if_large, with_numbers

log = logging.getLogger("sweeper")

_MAX_HEADER_ROW = 50  # by judgement, no title above the header has more rows
_TOTAL_TOLERANCE = 1e-3  # as a fraction, since a spreadsheet saves a sum or a mean rounded
_HEADER_CELL = re.compile(r"[^\W\d][^,;|\t]*")  # it starts with a letter, and holds no other delimiter
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|NV|#+)|Err:[0-9]+")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%]?|[mun\u00b5]?s(ec)?|[kmgt]?i?b(ytes?)?(/s)?|threads|blocks|count|px", re.IGNORECASE
)
_LABEL_OF_TOTAL = re.compile(r"(grand |sub)?totals?|sum|average|avg|mean|summe|gesamt\w*|somme|suma", re.IGNORECASE)


@dataclass(frozen=True)
class _Sheet:
    """A sheet is a file's header and the rows below it, as text."""

    names: list[str]  # of the columns; empty for a column with no heading
    body: list[list[str]]
    delimiter: str

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.body]


def read_points_file(path: Path, used_names: Collection[str]) -> Rows:
    """Return a file's rows. The names that the campaign uses identify the header, and spell its columns."""
    text = read_text(path)
    sheet = _find_sheet(path, text, _spelling_by_heading(used_names))
    if len(sheet.names) == 1:
        sheet = _as_one_column(sheet, text)
    sheet = _with_full_rows(path, sheet)
    with under(str(path)):
        _refuse_rows_that_are_not_points(sheet)

    cells_by_name = {name: sheet.column(index) for index, name in enumerate(sheet.names) if name}
    has_commas_between_cells = sheet.delimiter == ","
    list_columns = [
        name for name, cells in cells_by_name.items() if has_commas_between_cells and _holds_lists(path, name, cells)
    ]

    def read_rows(numbers: Numbers) -> Rows:
        if has_commas_between_cells:
            numbers.presumed["."] = "."
        columns: dict[str, list[Value]] = {}
        for name, cells in cells_by_name.items():
            columns[name] = list(cells) if name in list_columns else _values_of_column(name, cells, numbers)
        return rows_of(columns)

    with under(str(path)):
        rows = with_numbers(read_rows, None, "Write it without grouping, or with a fourth decimal place.")
        return inline_points(rows)


def _spelling_by_heading(names: Collection[str]) -> dict[str, str]:
    """Return the name that each heading stands for. Both `model.lr` and `Model LR` are headings of model.lr."""
    return {heading(name.replace(".", "_")): name for name in names}


def _find_sheet(path: Path, text: str, spelling: Mapping[str, str]) -> _Sheet:
    """Return the text split by the delimiter, and from the row, that give the likeliest header.

    That is the one with the most names that the campaign uses; then the one with the most names; then the first.
    """
    candidates = []
    for delimiter in DELIMITERS:
        rows = _rows_with_content(path, text, delimiter)
        for index, row in enumerate(rows[:-1][:_MAX_HEADER_ROW]):
            headings = [cell for cell in row if cell]
            if not all(map(_HEADER_CELL.fullmatch, headings)):
                continue
            used = sum(heading(_as_name(cell)) in spelling for cell in headings)
            names = [spelling.get(heading(_as_name(cell)), _as_name(cell)) for cell in row]
            likelihood = (used, len(headings), -index)
            candidates.append((likelihood, _Sheet(names=names, body=rows[index + 1 :], delimiter=delimiter)))
    if not candidates:
        raise SweeperError(f"{path} has no header of parameter names with rows of values below it.")
    _, sheet = max(candidates, key=lambda candidate: candidate[0])
    return sheet


def _rows_with_content(path: Path, text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise SweeperError(f"{path} is not a CSV file: {error}.") from None
    return [row for row in rows if any(row)]


def _as_name(cell: str) -> str:
    """Return a heading as a parameter's name, so that Block X is block_x."""
    return re.sub(r"\W+", "_", cell.lower()).rstrip("_")


def _as_one_column(sheet: _Sheet, text: str) -> _Sheet:
    """Join each row again. One column shows no delimiter, and a comma in it is a decimal mark unless it is quoted."""
    body = [[sheet.delimiter.join(row)] for row in sheet.body]
    has_quoted_comma = re.search('"[0-9]+,', text)
    return _Sheet(names=sheet.names, body=body, delimiter="," if has_quoted_comma else ";")


def _with_full_rows(path: Path, sheet: _Sheet) -> _Sheet:
    """Return the sheet with a cell for every column in every row. Refuse a cell that has no name of its own."""
    names = sheet.names
    repeated = [name for name in names if name and names.count(name) > 1]
    if repeated:
        raise SweeperError(f"{path} has two columns named '{repeated[0]}'. Keep one.")
    body = [row + [""] * (len(names) - len(row)) for row in sheet.body]
    for row in body:
        if any(cell for index, cell in enumerate(row) if index >= len(names) or not names[index]):
            shown = sheet.delimiter.join(row)
            raise SweeperError(f"{path}: the row '{shown}' has more cells than the header has names.")
    return _Sheet(names=names, body=body, delimiter=sheet.delimiter)


def _is_number(cell: str) -> bool:
    return Numbers().read(cell) is not None


def _refuse_rows_that_are_not_points(sheet: _Sheet) -> None:
    """Refuse a row of units or of totals, or a formula's error. It would be a point, and make its column text."""
    numbers_by_column = [sum(map(_is_number, sheet.column(index))) for index in range(len(sheet.names))]
    other_rows = len(sheet.body) - 1
    for number, row in enumerate(sheet.body, 1):
        cells = row[: len(sheet.names)]
        # These are the row's cells in the columns where every other row has a number.
        among_numbers = [
            cell
            for cell, numbers in zip(cells, numbers_by_column, strict=True)
            if other_rows and numbers - _is_number(cell) == other_rows
        ]
        words = [cell for cell in among_numbers if not _is_number(cell)]

        errors = list(filter(_SPREADSHEET_ERROR.fullmatch, cells))
        objection = None
        if errors:
            objection = f"has the spreadsheet error {errors[0]}"
        elif number == 1 and words == among_numbers and _look_like_units(words):
            objection = "looks like units"
        elif any(map(_LABEL_OF_TOTAL.fullmatch, words)) or (number == len(sheet.body) and _ends_in_total(sheet)):
            objection = "looks like a total"
        if objection:
            shown = sheet.delimiter.join(row)
            raise SweeperError(f"row {number} below the header, '{shown}', {objection}. Correct or delete it.")

        if other_rows > 1:  # beside a single number, a word is not the odd one out
            for word in filter(None, words):
                log.warning(f"points: '{word}' in row {number} is not a number, so its whole column is read as text.")


def _look_like_units(words: list[str]) -> bool:
    """Return whether the words above columns of numbers are units. One word above them all, such as auto, is not."""
    if not any(words):
        return False
    return any(_UNIT.fullmatch(word) for word in words if word) or len(set(words)) > 1


def _ends_in_total(sheet: _Sheet) -> bool:
    """Return whether the last row is labelled as a total, and has the sum or the mean of a column."""
    if len(sheet.body) <= 2:  # a total is of at least two rows
        return False
    columns = [sheet.column(index) for index in range(len(sheet.names))]
    has_label = any(_LABEL_OF_TOTAL.fullmatch(cells[-1]) and cells[-1] not in cells[:-1] for cells in columns)
    numeric_columns = [
        [Numbers().read(cell) or 0 for cell in cells] for cells in columns if all(map(_is_number, cells))
    ]
    varies = any(len(set(values)) > 1 for values in numeric_columns)
    return has_label and varies and any(map(_ends_in_sum_or_mean, numeric_columns))


def _ends_in_sum_or_mean(values: list[float]) -> bool:
    *others, last = values
    total = sum(others)
    return any(math.isclose(summary, last, rel_tol=_TOTAL_TOLERANCE) for summary in (total, total / len(others)))


def _holds_lists(path: Path, name: str, cells: list[str]) -> bool:
    """Return whether a column of a comma-separated file holds lists, as a quoted 16,16 is a block's shape.

    Such a cell is a number only where it has the look of 0,5 or 1,024. Where that is a guess, the user is told.
    """
    with_commas = [cell for cell in cells if re.fullmatch(r"[0-9]+(,[0-9]+)+", cell)]
    if not with_commas:
        return False
    has_leading_zero = any(re.match(r"0,[0-9]+$", cell) or re.search(r",0[0-9]", cell) for cell in with_commas)
    if has_leading_zero:
        return False

    could_group_thousands = all(re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", cell) for cell in with_commas)
    if could_group_thousands and len(with_commas) < len(cells):
        log.warning(f"{path}: '{with_commas[0]}' under {name} is read as one number.")
        return False
    log.warning(
        f"{path}: '{with_commas[0]}' under {name} is passed on as it is. If it is a number, write it with no comma."
    )
    return True


def _values_of_column(name: str, cells: list[str], numbers: Numbers) -> list[Value]:
    """Return a column as truth values or as numbers if all its cells are that, and otherwise as text."""
    if all(cell.lower() in ("true", "false") for cell in cells):
        return [cell.lower() == "true" for cell in cells]
    filled = [cell for cell in cells if cell]
    if not filled or any(re.match(r"0[0-9]", cell) or not _is_number(cell) for cell in filled):  # 010 is text
        return list(cells)
    if len(filled) < len(cells):
        raise SweeperError(f"the column '{name}' has numbers and an empty cell. Fill it in, or delete that row.")
    return [_number_in(cell, numbers) for cell in cells]


def _number_in(cell: str, numbers: Numbers) -> Value:
    """Return a cell's number as it was spelt, unless the separators in it turn out to group thousands."""
    number = numbers.read(cell) or 0.0
    spelt = as_typed(cell.replace(",", "."))
    is_same_number = not isinstance(value_of(spelt), str) and float(value_of(spelt)) == number
    return spelt if is_same_number else whole_if_large(number)
