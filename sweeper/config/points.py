"""`points`: explicit rows of parameters, inline or in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sweeper.config.axes import as_column
from sweeper.errors import SweeperError, under
from sweeper.model import Value, point_id, value_of
from sweeper.text.files import DELIMITERS, heading, read_text
from sweeper.text.numbers import Numbers, as_typed, whole_if_large, with_numbers

Rows = list[dict[str, Value]]


def inline_points(rows: Any) -> Rows:
    if not isinstance(rows, list) or not rows or not all(isinstance(row, dict) and row for row in rows):
        raise SweeperError(f"{rows!r} is neither a CSV file's name nor a list of rows such as [{{n: 8, m: 2}}].")
    for number, row in enumerate(rows, 1):
        if odd := set(row) ^ set(rows[0]):
            raise SweeperError(f"rows 1 and {number} differ in '{min(map(str, odd))}'. Give every row the same keys.")
    columns = {str(name): as_column([row[name] for row in rows]) for name in rows[0]}
    points = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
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
    if len(names) == 1:  # a single column has no separator to go by, and a comma in it is a decimal mark
        body, delimiter = [[delimiter.join(row)] for row in body], ";"
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise SweeperError(f"{path} has two columns named '{twice[0]}'. Keep one.")
    body = [row + [""] * (len(names) - len(row)) for row in body]
    for row in body:
        if any(cell for index, cell in enumerate(row) if index >= len(names) or not names[index]):
            raise SweeperError(f"{path}: the row '{delimiter.join(row)}' has more cells than the header has names.")

    def parse(numbers: Numbers) -> Rows:
        if delimiter == ",":
            numbers.presumed["."] = "."
        columns = {name: _column(name, [row[at] for row in body], numbers) for at, name in enumerate(names) if name}
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    with under(str(path)):
        return inline_points(with_numbers(parse, None, "Write it without grouping, or with a fourth decimal place."))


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
