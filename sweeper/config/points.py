"""This module reads the key `points`, which lists rows of parameters whose values move together."""

from collections.abc import Mapping, Sequence
from typing import Any

from sweeper.config.axes import as_column, scalar
from sweeper.errors import SweeperError
from sweeper.hashing import point_id
from sweeper.model import Value, value_of

Rows = list[dict[str, Value]]


def inline_points(written: Any) -> Rows:
    """Return the distinct rows of a list of mappings, which must all have the same keys."""
    if not isinstance(written, list) or not written or not all(isinstance(row, dict) and row for row in written):
        raise SweeperError(f"{written!r} is neither a CSV file's name nor a list of rows such as [{{n: 8, m: 2}}].")
    for number, row in enumerate(written, 1):
        differing_keys = set(row) ^ set(written[0])
        if differing_keys:
            key = min(map(str, differing_keys))
            raise SweeperError(f"rows 1 and {number} differ in '{key}'. Give every row the same keys.")

    rows = [{str(name): scalar(row[name]) for name in written[0]} for row in written]
    some_differ_only_in_spelling = len(_distinct(rows)) < len({point_id(row) for row in rows})
    if some_differ_only_in_spelling:
        rows = rows_of({name: as_column([row[name] for row in rows]) for name in rows[0]})
    return _distinct(rows)


def rows_of(columns: Mapping[str, Sequence[Value]]) -> Rows:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _distinct(rows: Rows) -> Rows:
    """Return one of each set of rows whose values are equal, however they are spelt."""
    by_id = {}
    for row in rows:
        values = {name: value_of(written) for name, written in row.items()}
        by_id[point_id(values)] = row
    return list(by_id.values())
