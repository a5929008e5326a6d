"""Finds the points whose answers were verified against a reference that has since failed, as in a later repeat."""

import pandas as pd

from sweeper.analysis.table.wide_table import Table
from sweeper.frames import group_numbers
from sweeper.model import Status
from sweeper.store.entries import ends_point


def has_failed_reference(table: Table, rows: pd.DataFrame) -> pd.Series:
    """Return, by point, whether it has worked although its reference has not. `rows` are the table's long rows.

    Any of its problem's references may have stood in for a point whose counterpart is not in the table.
    """
    points = table.points.numbers
    values = table.goal.reference
    if not values:
        return pd.Series(False, points)
    is_reference = table.has_values(values) & ~table.by_row(table.points.is_stale)
    has_worked = table.frame["status"] == Status.OK
    has_failed = is_reference & ~has_worked & table.kernels.point.isin(rows.loc[ends_point(rows), "measurement"])

    others = [name for name in table.of_launches(table.parameters) if name not in values]
    of_problem = [name for name in others if name in table.goal.per]
    has_counterpart = _agrees_with_any(table, is_reference, others)
    is_affected = _agrees_with_any(table, has_failed, others)
    is_affected |= ~has_counterpart & _agrees_with_any(table, has_failed, of_problem)
    return pd.Series(points.isin(table.kernels.point[is_affected & has_worked]), points)


def _agrees_with_any(table: Table, is_chosen: pd.Series, parameters: list[str]) -> pd.Series:
    """Return which rows share their device and some parameters with a chosen row. An unlaunched one has any device."""
    columns = ["device", *(table.parameters[name] for name in parameters)]
    on_its_device = group_numbers(table.frame, columns)
    on_any_device = group_numbers(table.frame.assign(device=0), columns)
    is_never_launched = is_chosen & ~table.launched_by_row
    return on_its_device.isin(on_its_device[is_chosen]) | on_any_device.isin(on_any_device[is_never_launched])
