"""Filters and sorts the table's rows, as --where, --kernel, --sort and --top ask."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sweeper.analysis.table.conditions import parse_condition, unit_hints
from sweeper.analysis.table.evaluation import evaluate
from sweeper.analysis.table.operands import Operand, operands_of
from sweeper.analysis.table.wide_table import SomeTable
from sweeper.config import fields
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import Goal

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
) -> SomeTable:
    """Return the table with the rows that meet every condition and whose names match `kernel`, sorted and cut short.

    A "-" before a name in `sort` reverses its order. `option` is what errors say that the conditions came from.
    `further` has columns that the table lacks.
    """
    operands = {**(further or {}), **operands_of(table)}
    rows = table.frame.index
    with under(option):
        for condition in where:
            rows = _rows_that_meet(condition, rows, operands)
    if kernel:
        with under("--kernel"):
            pattern = fields.pattern(kernel)
        matches = [bool(pattern.search(name)) for name in table.frame["name"][rows]]
        rows = rows[np.array(matches, dtype=bool)]
    for key in reversed(sort):  # each sort is stable, so the first key has the last word
        rows = _sorted_by(key, rows, operands, descending=descending)
    if top is not None and top < 1:
        raise SweeperError(f"--top is {top}. Give the number of rows to keep.")
    return table.with_rows(rows[:top])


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
