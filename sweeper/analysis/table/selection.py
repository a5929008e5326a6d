"""Filters and sorts the table's rows, as --where, --kernel, --sort and --top ask."""

import logging
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sweeper.analysis.table.conditions import parse_condition, unit_hints
from sweeper.analysis.table.evaluation import evaluate
from sweeper.analysis.table.operands import Operand, operands_of
from sweeper.analysis.table.wide_table import SomeTable, Table
from sweeper.config import fields
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import Goal, Status

log = logging.getLogger("sweeper")


def select(
    table: SomeTable,
    where: Sequence[str],
    kernel: str | None = None,
    sort: Sequence[str] = (),
    descending: bool = False,
    top: int | None = None,
    *,
    option: str = "--where",
    further: Mapping[str, Operand] | None = None,
    keeps_failures: bool = False,
) -> SomeTable:
    """Return the table with the rows that meet every condition and whose names match `kernel`, sorted and cut short.

    A "-" before a name in `sort` reverses its order. `option` is what errors say that the conditions came from.
    `further` has columns that the table lacks. With `keeps_failures`, a point that has not ended `ok` keeps one row
    even if `kernel` matches none, since it may have ended before that kernel.
    """
    operands = {**(further or {}), **operands_of(table)}
    rows = table.frame.index
    with under(option):
        for condition in where:
            rows = _rows_that_meet(condition, rows, operands)
    pattern = kernel_pattern(kernel)
    if pattern:
        rows = _rows_with_name(pattern, rows, table, keeps_failures=keeps_failures)
    for key in reversed(sort):  # each sort is stable, so the first key has the last word
        rows = _sorted_by(key, rows, operands, descending=descending)
    if top is not None and top < 1:
        raise SweeperError(f"--top is {top}. Give the number of rows to keep.")
    return table.with_rows(rows[:top])


def kernel_pattern(text: str | None) -> re.Pattern[str] | None:
    """Return the pattern that --kernel gives, if it gives one."""
    with under("--kernel"):
        return fields.pattern(text) if text else None


def _rows_with_name(pattern: re.Pattern[str], rows: pd.Index, table: Table, *, keeps_failures: bool) -> pd.Index:
    matches = np.array([bool(pattern.search(name)) for name in table.frame["name"][rows]], dtype=bool)
    if not keeps_failures or not matches.any():
        return rows[matches]
    point = table.kernels.point[rows]
    has_failed = table.frame["status"][rows] != Status.OK
    stands_for_failure = has_failed & ~point.isin(point[matches]) & ~point.duplicated()
    return rows[matches | stands_for_failure.to_numpy()]


def _rows_that_meet(text: str, rows: pd.Index, operands: Mapping[str, Operand]) -> pd.Index:
    condition = parse_condition(text, operands)
    unknown = condition.names - operands.keys()
    if unknown:
        name = min(unknown)
        raise SweeperError(f"'{name}' is not a column.{did_you_mean(name, operands)}")

    inputs = pd.DataFrame({name: operands[name].comparable_values[rows] for name in condition.names}, rows)
    values = evaluate(condition, inputs, columns={}, goal=Goal())
    if values.dtype.kind == "U":
        raise SweeperError(f"'{condition.text}' is text, not a condition.")
    kept = rows[np.nan_to_num(values) != 0]
    for hint in unit_hints(text, operands, found_rows=not kept.empty):
        log.warning(hint)
    return kept


def _sorted_by(key: str, rows: pd.Index, operands: Mapping[str, Operand], *, descending: bool) -> pd.Index:
    name = key.lstrip("-")
    if name not in operands:
        raise SweeperError(f"--sort: '{name}' is not a column.{did_you_mean(name, operands)}")
    values = operands[name].values[rows]
    if values.dtype == "category":  # which would sort in the order of its categories, and not of the alphabet
        values = values.astype(object)
    is_reversed = key.startswith("-")
    return values.sort_values(ascending=descending == is_reversed, kind="stable").index
