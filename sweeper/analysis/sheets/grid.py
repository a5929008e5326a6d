"""Makes a sheet that shows one metric as a grid, as --pivot asks. A cell never stands for two values."""

import contextlib
import math
import re
import shlex
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.ranking.best_points import what_is_ranked
from sweeper.analysis.sheets.background import wall_time_in_words
from sweeper.analysis.sheets.crowded_cells import crowding_in_words
from sweeper.analysis.sheets.marks import is_hidden, marks_in_words, marks_of, without_hidden
from sweeper.analysis.sheets.named_columns import Column, NamedColumns
from sweeper.analysis.sheets.request import GridRequest
from sweeper.analysis.sheets.sheet import Grid, Sheet
from sweeper.analysis.table.headings import free_heading
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.errors import SweeperError, did_you_mean
from sweeper.frames import group_numbers, plain_value, without_categories
from sweeper.model import Value, as_text
from sweeper.text.display import printable

_NULL_HEADING = "null"  # over the points that lack the parameter which goes across
_MAX_CELLS = 5_000_000  # by judgement; more would take minutes to write, and be nearly all empty
_DIGITS = re.compile(r"([0-9]+)")


def sheet_of_grid(named: NamedColumns, request: GridRequest, *, has_whole_points: bool) -> Sheet:
    """Return a grid with a row for each value of what goes down, and a column for each value of what goes across.

    `has_whole_points` says that no option has cut some rows from a point, or split them, or chosen their kind.
    """
    table = named.table
    labels = _labels(named, [*request.down, request.across])
    cell_of_row = _without_replaced_stale_rows(table, group_numbers(labels, list(labels)))
    title, column = _what_cells_hold(named, request.metric, cell_of_row, has_whole_points=has_whole_points)
    shown = () if column.metric else ("status", title)  # a grid of statuses or messages has no number to hide
    marks = marks_of(table, column.metric or table.objective, shown)
    if not column.metric:  # nor any to warn of
        marks = marks.where(is_hidden(marks))
    values = without_hidden(column.values, marks)
    marked_first = marks[cell_of_row.index].isna().sort_values(kind="stable").index  # a flag may be on one kernel only
    rows = _row_of_each_cell(named, request, cell_of_row[marked_first], values)
    if column.metric and column.values[rows].isna().all() and not is_hidden(marks[rows]).all():
        advice = named.why_not_shown(column.metric) or "Name another with --metric."
        raise SweeperError(printable(f"no point has a value of {title}. {advice}"))

    # With records, a launch's own rows have no keys. They would add an empty row or column, headed null.
    is_idle = labels.isna().any(axis="columns") & values.isna() & ~is_hidden(marks)
    if not is_idle[rows].all():
        rows = rows[~is_idle[rows].to_numpy()]

    labels = labels.loc[rows]
    rows_down, place_down = _in_order(labels[list(request.down)], request.reversed)
    rows_across, place_across = _in_order(labels[[request.across]], request.reversed)
    if len(rows_down) * len(rows_across) > _MAX_CELLS:
        raise SweeperError(f"a grid of {len(rows_down):,} by {len(rows_across):,} is too large. Use --columns.")
    values_across = _by_heading(rows_across[request.across], taken=request.down)

    def spread_out(by_row: pd.Series) -> pd.DataFrame:
        is_number = by_row.dtype.kind in "if"
        cells = np.full((len(rows_down), len(rows_across)), np.nan, dtype=float if is_number else object)
        cells[place_down, place_across] = by_row[rows].to_numpy(dtype=cells.dtype, na_value=np.nan)
        return pd.DataFrame(cells, columns=list(values_across))

    notes = marks_in_words(table, [marks[rows]])
    if request.metric and column.metric == "duration":  # the objective's title says so already
        notes += wall_time_in_words(table)
    return Sheet(
        frame=pd.concat([without_categories(rows_down), spread_out(values)], axis=1),
        units={} if column.unit is None else dict.fromkeys(values_across, column.unit),
        marks=spread_out(marks),
        notes=notes,
        is_chosen=True,
        grid=Grid(
            title=title, unit=column.unit or "", down=request.down, across=request.across, values_across=values_across
        ),
    )


def _labels(named: NamedColumns, names: Sequence[str]) -> pd.DataFrame:
    """Return, by row, the values of the names that go down and across."""
    for name in names:
        if name not in named.labels:
            raise SweeperError(_why_no_label(named, name))
    return pd.DataFrame({name: named.table.frame[named.labels[name]] for name in names})


def _why_no_label(named: NamedColumns, name: str) -> str:
    if name in named.names:
        return (
            f"'{name}' is a result, and only parameters and the like can go down or across. "
            f"To have it in the cells, use --metric {shlex.quote(name)}."
        )
    return printable(f"'{name}' is not a parameter.{did_you_mean(name, named.labels)}")


def _without_replaced_stale_rows(table: RankedTable, cell_of_row: pd.Series) -> pd.Series:
    """Return the cell of each row that may fill one. A stale row may only if nothing else would, and shows no value."""
    is_stale = table.by_row(table.points.is_stale)
    is_cell_taken = cell_of_row.isin(cell_of_row[~is_stale]) | cell_of_row.duplicated()
    return cell_of_row[~(is_stale & is_cell_taken)]


def _what_cells_hold(
    named: NamedColumns, metric: str | None, cell_of_row: pd.Series, *, has_whole_points: bool
) -> tuple[str, Column]:
    """Return the title and the values of the metric that is named, or else of the objective.

    The objective is that of a whole point. Where a cell has only a part of one, it gets that row's own part.
    """
    if metric:
        return metric, named.get(metric)

    table = named.table
    unit = table.units.get(table.objective)
    cells_per_point = cell_of_row.groupby(table.kernels.point).nunique()
    if has_whole_points and (cells_per_point <= 1).all():
        return _objective_in_words(table), Column(table.objective_by_row, unit, table.objective)
    if table.objective != "duration":
        return table.goal.objective, named.get(table.objective)
    title = "time per call" if table.is_per_call else "total time"
    if table.kernels.is_wall.all():
        title = " or ".join(table.clock.unique())
    return title, Column(table.ranked_time, unit, "duration")


def _objective_in_words(table: RankedTable) -> str:
    """Return what the points are ranked by. Some may have the time of their kernels, and others a wall time."""
    clock = table.clock[table.leading_rows]
    ranked = clock[table.objective_by_row[clock.index].notna()]
    names = dict.fromkeys(what_is_ranked(table, row) for row in ranked.drop_duplicates().index)
    return " or ".join(names) or table.goal.objective


def _row_of_each_cell(named: NamedColumns, request: GridRequest, cell_of_row: pd.Series, values: pd.Series) -> pd.Index:
    """Return the first row that can fill each cell, or raise an error if a cell would have to hold two values.

    Rows of one point may share a cell if they agree, as they do on a number that the program printed once. Rows that
    differ in a parameter, such as the key of a record, never may.
    """
    table = named.table
    parameters = group_numbers(table.frame, list(table.parameters.values()))
    candidates = pd.DataFrame(
        {"cell": cell_of_row, "point": table.kernels.point, "parameters": parameters, "value": values}
    )
    candidates = candidates.loc[cell_of_row.index]
    has_value = candidates["value"].notna()
    point_has_value = has_value.groupby([candidates["cell"], candidates["point"]]).transform("any")
    cells = candidates[has_value | ~point_has_value].drop_duplicates()["cell"]
    if not cells.is_unique:
        raise SweeperError(crowding_in_words(named, request, cells[cells.duplicated(keep=False)].sort_index()))
    return cells.index


def _in_order(labels: pd.DataFrame, reversed_names: Collection[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the distinct rows of some labels in order, and the place that each of the labels' rows has among them."""
    ranks = {}
    for name in labels:
        codes, values = pd.factorize(labels[name], use_na_sentinel=False)
        keys = [_natural_key(plain_value(value)) for value in values]
        order = sorted(range(len(keys)), key=keys.__getitem__, reverse=name in reversed_names)
        ranks[name] = np.argsort(order)[codes]
    places = pd.DataFrame(ranks).groupby(list(ranks)).ngroup().to_numpy()
    _, first_with_each_place = np.unique(places, return_index=True)
    return labels.iloc[first_with_each_place], places


def _natural_key(value: Value | None) -> tuple[int, Any]:
    """Return a key that sorts numbers first, even those that are text, then words such as v2 and v10, then null."""
    if value is None:
        return 2, 0
    if not isinstance(value, str):
        return 0, value
    with contextlib.suppress(ValueError):
        if math.isfinite(float(value)):
            return 0, float(value)
    return 1, [int(piece) if piece.isascii() and piece.isdigit() else piece for piece in _DIGITS.split(value)]


def _by_heading(labels: pd.Series, taken: Collection[str]) -> dict[str, Value | None]:
    """Return the values that go across, each under a heading of its own."""
    used = set(taken)
    values = {}
    for value in map(plain_value, labels):
        heading = free_heading(_NULL_HEADING if value is None else as_text(value), used)
        used.add(heading)
        values[heading] = value
    return values
