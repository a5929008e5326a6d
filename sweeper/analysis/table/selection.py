"""Filters and sorts the table's rows, as --where, --kernel, --sort and --top ask."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper.analysis.table.conditions import parse_condition
from sweeper.analysis.table.evaluation import evaluate
from sweeper.analysis.table.wide_table import LEADING_COLUMNS, TRAILING_COLUMNS, SomeTable, Table
from sweeper.config import fields
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import Goal
from sweeper.space.expression import Expression


def select(
    table: SomeTable,
    where: Sequence[str],
    kernel: str | None = None,
    sort: Sequence[str] = (),
    descending: bool = False,
    top: int | None = None,
    *,
    option: str = "--where",
) -> SomeTable:
    """Return the table with the rows that meet every condition and whose names match `kernel`, sorted and cut short.

    A "-" before a name in `sort` reverses its order. `option` is what errors say that the conditions came from.
    """
    columns = _named_columns(table)
    rows = table.frame.index
    with under(option):
        for condition in where:
            rows = _rows_that_meet(condition, rows, table, columns)
    if kernel:
        with under("--kernel"):
            pattern = fields.pattern(kernel)
        matches = [bool(pattern.search(name)) for name in table.frame["name"][rows]]
        rows = rows[np.array(matches, dtype=bool)]
    for key in reversed(sort):  # each sort is stable, so the first key has the last word
        rows = _sorted_by(key, rows, columns, descending=descending)
    if top is not None and top < 1:
        raise SweeperError(f"--top is {top}. Give the number of rows to keep.")
    return table.with_rows(rows[:top])


def _named_columns(table: Table) -> dict[str, pd.Series]:
    """Return the names that a condition or a sort may use, each with its values by row."""
    summaries = {table.summary_column(name): values for name, values in table.summaries.items()}
    columns = {name: name for name in (*LEADING_COLUMNS, *TRAILING_COLUMNS, *table.units)}
    columns |= {heading: column for column, heading in table.headings.items()}
    columns |= table.derived | table.parameters
    return summaries | {name: table.frame[column] for name, column in columns.items()}


def _rows_that_meet(text: str, rows: pd.Index, table: Table, columns: dict[str, pd.Series]) -> pd.Index:
    condition = parse_condition(text, columns, table.units)
    unknown = condition.names - columns.keys() - table.goal.derive.keys()
    if unknown:
        name = min(unknown)
        raise SweeperError(f"'{name}' is not a column.{did_you_mean(name, columns)}")

    operands = {}
    for name in condition.names:
        if name in columns:
            operands[name] = _as_operand(columns[name][rows])
        else:  # it is derived, and has no column of that name
            operands[name] = table.evaluate(Expression.parse(table.goal.derive[name]), table.frame.loc[rows])
    values = evaluate(condition, pd.DataFrame(operands, rows), columns={}, goal=Goal())
    if values.dtype.kind == "U":
        raise SweeperError(f"'{condition.text}' is text, not a condition.")
    return rows[np.nan_to_num(values) != 0]


def _as_operand(column: pd.Series) -> pd.Series:
    """Return a column in a type of NumPy's. Absent text is empty, so that flags != 'outlier' holds with no flags."""
    if column.dtype == "Int64":
        return column.astype(float)
    if column.dtype.kind in "ifb":
        return column
    return column.astype(object).fillna("")


def _sorted_by(key: str, rows: pd.Index, columns: dict[str, pd.Series], *, descending: bool) -> pd.Index:
    name = key.lstrip("-")
    if name not in columns:
        raise SweeperError(f"--sort: '{name}' is not a column.{did_you_mean(name, columns)}")
    values = columns[name][rows]
    if values.dtype == "category":  # which would sort in the order of its categories, and not of the alphabet
        values = values.astype(object)
    is_reversed = key.startswith("-")
    return values.sort_values(ascending=descending == is_reversed, kind="stable").index
