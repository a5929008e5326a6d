"""`points`: explicit rows of parameters, inline or in a CSV file as a spreadsheet saves it."""

import csv
import io
import logging
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sweeper.config.axes import as_column, scalar
from sweeper.errors import SweeperError, under
from sweeper.model import Value, point_id, value_of
from sweeper.text.files import DELIMITERS, heading, read_text
from sweeper.text.numbers import Numbers, as_typed, whole_if_large, with_numbers

log = logging.getLogger("sweeper")

Rows = list[dict[str, Value]]
_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|NV|#+)|Err:[0-9]+")  # what a spreadsheet puts in place of a value
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%]?|[mun\u00b5]?s(ec)?|[kmgt]?i?b(ytes?)?(/s)?|threads|blocks|count|px", re.IGNORECASE
)
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|average|avg|mean|summe|gesamt\w*|somme|suma", re.IGNORECASE)


def inline_points(rows: Any) -> Rows:
    if not isinstance(rows, list) or not rows or not all(isinstance(row, dict) and row for row in rows):
        raise SweeperError(f"{rows!r} is neither a CSV file's name nor a list of rows such as [{{n: 8, m: 2}}].")
    for number, row in enumerate(rows, 1):
        if odd := set(row) ^ set(rows[0]):
            raise SweeperError(f"rows 1 and {number} differ in '{min(map(str, odd))}'. Give every row the same keys.")
    points = [{str(name): scalar(row[name]) for name in rows[0]} for row in rows]
    if len(_distinct(points)) < len({point_id(point) for point in points}):  # some differ only in their spelling
        columns = {name: as_column([point[name] for point in points]) for name in points[0]}
        points = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return _distinct(points)


def _distinct(points: Rows) -> Rows:
    return list({point_id({name: value_of(v) for name, v in point.items()}): point for point in points}.values())


def _as_name(cell: str) -> str:
    return re.sub(r"\W+", "_", cell.lower()).rstrip("_")


def points_file(path: Path, used: Collection[str]) -> Rows:
    """`used` are the names that the campaign refers to. They identify the header, and spell its columns."""
    text, spelling = read_text(path), {heading(name): name for name in used}
    candidates = []
    for delimiter in DELIMITERS:
        try:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            rows = [row for row in ([cell.strip() for cell in row] for row in reader) if any(row)]
        except csv.Error as error:
            raise SweeperError(f"{path} is not a CSV file: {error}.") from None
        for at, row in enumerate(rows[:-1][:50]):
            names = [cell for cell in row if cell]
            if all(re.fullmatch(r"[^\W\d][^,;|\t]*", name) for name in names):
                score = sum(heading(_as_name(name)) in spelling for name in names), len(names), -at
                candidates.append((score, delimiter, rows[at:]))
    if not candidates:
        raise SweeperError(f"{path} has no header of parameter names with rows of values below it.")
    _, delimiter, (header, *body) = max(candidates, key=lambda candidate: candidate[0])
    names = [spelling.get(heading(_as_name(cell)), _as_name(cell)) for cell in header]
    if len(names) == 1:  # one column has no separator to go by, and a comma in it is a decimal mark unless quoted
        body, delimiter = [[delimiter.join(row)] for row in body], "," if re.search('"[0-9]+,', text) else ";"
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise SweeperError(f"{path} has two columns named '{twice[0]}'. Keep one.")
    body = [row + [""] * (len(names) - len(row)) for row in body]
    for row in body:
        if any(cell for index, cell in enumerate(row) if index >= len(names) or not names[index]):
            raise SweeperError(f"{path}: the row '{delimiter.join(row)}' has more cells than the header has names.")

    with under(str(path)):
        _refuse_other_rows(names, body, delimiter)
    written = {name: [row[at] for row in body] for at, name in enumerate(names) if name}
    texts = [name for name, cells in written.items() if delimiter == "," and _holds_lists(path, name, cells)]

    def parse(numbers: Numbers) -> Rows:
        if delimiter == ",":
            numbers.presumed["."] = "."
        columns = {
            name: list(cells) if name in texts else _column(name, cells, numbers) for name, cells in written.items()
        }
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    with under(str(path)):
        return inline_points(with_numbers(parse, None, "Write it without grouping, or with a fourth decimal place."))


def _is_number(cell: str) -> bool:
    return Numbers().read(cell) is not None


def _refuse_other_rows(names: list[str], body: list[list[str]], delimiter: str) -> None:
    """A row of units or of totals, or a formula's error, would become a point and turn its column into text."""
    counts = [sum(_is_number(row[at]) for row in body) for at in range(len(names))]
    for number, row in enumerate(body, 1):
        cells = row[: len(names)]
        # This row's cells in the columns where all others are numbers.
        among = [
            cell for cell, count in zip(cells, counts, strict=True) if count - _is_number(cell) == len(body) - 1 > 0
        ]
        odd = [cell for cell in among if not _is_number(cell)]
        what = None
        if error := next(filter(_ERROR.fullmatch, cells), None):
            what = f"has the spreadsheet error {error}"
        elif (
            number == 1
            and odd == among
            and any(odd)
            and (any(map(_UNIT.fullmatch, filter(None, odd))) or len({*odd}) > 1)
        ):
            what = "looks like units"
        elif any(map(_SUMMARY.fullmatch, odd)) or (number == len(body) > 2 and _sums_up(body, cells)):
            what = "looks like a total"
        if what:
            raise SweeperError(f"row {number} below the header, '{delimiter.join(row)}', {what}. Correct or delete it.")
        for cell in filter(None, odd if len(body) > 2 else ()):
            log.warning(f"points: '{cell}' in row {number} is not a number, so its whole column is read as text.")


def _sums_up(body: list[list[str]], last: list[str]) -> bool:
    """Whether the last row is labelled so, and has a column's sum or mean."""
    columns = [[Numbers().read(row[at]) for row in body] for at in range(len(last))]
    numeric = [[value or 0 for value in column] for column in columns if None not in column]
    adds_up = any(math.isclose(sum(c[:-1]) / n, c[-1], rel_tol=1e-3) for c in numeric for n in (1, len(c) - 1))
    labels = [
        cell for at, cell in enumerate(last) if _SUMMARY.fullmatch(cell) and all(r[at] != cell for r in body[:-1])
    ]
    return bool(labels) and adds_up and any(len(set(column)) > 1 for column in numeric)


def _holds_lists(path: Path, name: str, cells: list[str]) -> bool:
    """Between commas, a quoted 16,16 is a block's shape. It is a number only where it has the look of 0,5 or 1,024."""
    listed = [cell for cell in cells if re.fullmatch(r"[0-9]+(,[0-9]+)+", cell)]
    if not listed or any(re.match(r"0,[0-9]+$", cell) or re.search(r",0[0-9]", cell) for cell in listed):
        return False
    is_grouped = all(re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", cell) for cell in listed)
    is_list = not is_grouped or len(listed) == len(cells)
    how = "is passed on as it is. If it is a number, write it with no comma" if is_list else "is read as one number"
    log.warning(f"{path}: '{listed[0]}' under {name} {how}.")
    return is_list


def _column(name: str, cells: list[str], numbers: Numbers) -> list[Value]:
    if all(cell.lower() in ("true", "false") for cell in cells):
        return [cell.lower() == "true" for cell in cells]
    filled = [cell for cell in cells if cell]
    if not filled or any(re.match(r"0[0-9]", cell) or Numbers().read(cell) is None for cell in filled):
        return list(cells)
    if len(filled) < len(cells):
        raise SweeperError(f"the column '{name}' has numbers and an empty cell. Fill it in, or delete that row.")
    values: list[Value] = []
    for cell in cells:
        number = numbers.read(cell) or 0.0
        spelt = as_typed(cell.replace(",", "."))  # unless the separators in it turn out to group thousands
        same = not isinstance(value_of(spelt), str) and float(value_of(spelt)) == number
        values.append(spelt if same else whole_if_large(number))
    return values
