"""This module says what each parameter does to the objective across a sweep, and what it changes in the kernels."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why.kernels import Kernels
from sweeper.analysis.why.pairs import causes_of_extra_time, paired
from sweeper.analysis.wording import finite_or_none
from sweeper.frames import group_numbers
from sweeper.model import Status

LEAST_TOLD_RATIO = 1.05  # a move that changes the objective by less is not worth telling, in our judgement
_MOST_MOVES = 3  # told for each parameter
_SIZE_OF_CHANGED_SIGNAL = 1e3  # greater than the logarithm of any ratio, so that untimed moves are told too


def effects(kernels: Kernels, row: int) -> list[dict[str, Any]]:
    """Return a record for each parameter, with its largest moves from one value to another near a row's point."""
    table = kernels.table
    records = []
    for parameter in table.varying:
        if parameter in table.goal.per:
            continue
        values, others_are_fixed = _values_along(table, row, table.parameters[parameter])
        value_by_row = values.to_dict()
        moves = [
            _move(kernels, start, end) | {"from": value_by_row[start], "to": value_by_row[end]}
            for start, end in _rows_to_compare(table, values)
        ]
        if moves:
            records.append({"parameter": parameter, "others_fixed": others_are_fixed, "steps": _largest(moves)})
    return records


def _values_along(table: RankedTable, row: int, column: str) -> tuple[pd.Series, bool]:
    """Return a parameter's values in order, by the row of a point that has each; and whether all else is fixed.

    The points have the other values of `row` if at least two do. Otherwise each is the best in its problem.
    """
    every_column = [*table.problem_columns, *table.parameters.values()]
    values = _best_for_each_value(table, row, column, every_column)
    if len(values) > 1:
        return values, True
    return _best_for_each_value(table, row, column, table.problem_columns), False


def _best_for_each_value(table: RankedTable, row: int, column: str, fixed_columns: Sequence[str]) -> pd.Series:
    """Return a column's values in order, each by its best point among those that agree with `row` in the others."""
    rows = table.without_stale().leading_rows
    rows = rows[table.frame.loc[rows, "status"] == Status.OK]
    group = group_numbers(table.frame, [fixed for fixed in dict.fromkeys(fixed_columns) if fixed != column])
    alike = rows[group[rows] == group[row]]
    best_first = table.rank_by_row[alike].sort_values().index
    return table.frame.loc[best_first, column].drop_duplicates().sort_values()


def _rows_to_compare(table: RankedTable, values: pd.Series) -> list[tuple[int, int]]:
    """Return the rows of each two neighbouring numbers. Words have no order, so each is set against the best."""
    if values.empty or values.dtype.kind in "if":
        return list(itertools.pairwise(values.index))
    best = table.rank_by_row[values.index].fillna(math.inf).idxmin()
    return [(best, row) for row in values.index if row != best]


def _move(kernels: Kernels, start: int, end: int) -> dict[str, Any]:
    """Return how the objective changes between two points, and what changes in the kernel that differs most."""
    old, new = kernels.compared_values(start, end)
    pairs = paired(*kernels.of_both(start, end))
    return {
        "ratio": finite_or_none(new / old) if old > 0 and new > 0 else None,
        "per_call": kernels.compares_per_call(start, end),
        "changes": pairs[0].changes if pairs else {},
        "causes": list(causes_of_extra_time(pairs[0])) if pairs else [],
    }


def _largest(moves: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the few largest moves that are worth telling, in their own order."""
    sizes = [_size(move) for move in moves]
    largest = sorted(range(len(moves)), key=lambda position: -sizes[position])[:_MOST_MOVES]
    return [moves[position] for position in sorted(largest) if sizes[position] > math.log(LEAST_TOLD_RATIO)]


def _size(move: dict[str, Any]) -> float:
    """Return how far a move changes the objective or, where that was not measured, how many signals it changes."""
    if move["ratio"]:
        return abs(math.log(move["ratio"]))
    return len(move["changes"]) * _SIZE_OF_CHANGED_SIGNAL
