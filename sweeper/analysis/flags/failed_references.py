"""Finds the points whose answers were verified against a reference that has since turned out to fail."""

import pandas as pd

from sweeper.analysis.table.wide_table import Table
from sweeper.frames import group_numbers
from sweeper.model import Status


def has_failed_reference(table: Table) -> pd.Series:
    """Return, by point, whether it has worked although its reference has not, as in a later repeat."""
    points = table.points.numbers
    if not table.goal.reference:
        return pd.Series(False, points)
    frame = table.frame
    has_worked = frame["status"] == Status.OK
    is_failed_reference = table.has_values(table.goal.reference) & ~has_worked & ~table.by_row(table.points.is_stale)

    other_parameters = [column for name, column in table.parameters.items() if name not in table.goal.reference]
    on_its_device = group_numbers(frame, ["device", *other_parameters])
    on_any_device = group_numbers(frame.assign(device=0), ["device", *other_parameters])
    is_affected = on_its_device.isin(on_its_device[is_failed_reference])
    is_affected |= on_any_device.isin(on_any_device[is_failed_reference & ~table.launched_by_row])
    return pd.Series(points.isin(table.kernels.point[is_affected & has_worked]), points)
