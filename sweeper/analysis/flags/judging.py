"""Gives each row of a new table its status, its message and its flags."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweeper.analysis.flags import call_loops, identical_builds, untimed_work
from sweeper.analysis.flags.failed_references import has_failed_reference
from sweeper.analysis.flags.outliers import points_with_outliers
from sweeper.analysis.flags.row_flags import INCOMPARABLE
from sweeper.analysis.flags.statuses import statuses_of
from sweeper.analysis.ranking import objective
from sweeper.analysis.table import shapes
from sweeper.analysis.table.wide_table import Table
from sweeper.model import Flag
from sweeper.store.counted_rows import has_flag


def with_statuses_and_flags(table: Table, rows: pd.DataFrame) -> Table:
    """Return the table with those columns, and with its points marked if they cannot be compared.

    `rows` are the long rows that it was made from. Each step below looks only at the points that earlier ones let pass.
    """
    statuses = statuses_of(table, rows)
    table = replace(table, frame=table.frame.assign(status=statuses.status, message=statuses.message))

    untimed_flags = untimed_work.flags_of_points(table, rows)
    lacks_reference = has_failed_reference(table, rows)
    is_comparable = ~table.points.is_stale & ~lacks_reference
    for flag in INCOMPARABLE:
        is_comparable &= ~untimed_flags[flag]
    if any(objective.depends_on_trace(table, table.column_of(name)) for name in table.goal.objectives):
        is_comparable &= ~untimed_flags[Flag.PARTIAL_TRACE]
    table = replace(table, points=replace(table.points, is_comparable=is_comparable))

    has_unexplained_calls = call_loops.has_unexplained_calls(table)
    table = replace(table, points=replace(table.points, has_unexplained_calls=has_unexplained_calls))

    point = table.kernels.point
    rows_by_flag = _stored_flags(table, rows)
    rows_by_flag[Flag.INCOMPLETE] = rows_by_flag.get(Flag.INCOMPLETE, False) | statuses.is_incomplete
    rows_by_flag[Flag.MIXED_SHAPES] = table.frame["shape"] == shapes.MIXED
    for flag, by_point in untimed_flags.items():
        rows_by_flag[flag] = table.by_row(by_point)
    rows_by_flag[Flag.FAILED_REFERENCE] = table.by_row(lacks_reference)
    rows_by_flag[Flag.ZERO_TIME] = point.isin(objective.points_with_zero_time(table))
    rows_by_flag[Flag.CALLS_DIFFER] = table.by_row(has_unexplained_calls)
    rows_by_flag[Flag.SAME_CODE] = identical_builds.has_same_code(table)
    rows_by_flag[Flag.STALE] = table.by_row(table.points.is_stale)
    rows_by_flag[Flag.OUTLIER] = point.isin(points_with_outliers(table))
    return replace(table, frame=table.frame.assign(flags=_flags_column(rows_by_flag, len(point))))


def _stored_flags(table: Table, rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Return, for each flag that a launch has raised, which rows of the table have it."""
    flagged = rows.loc[rows["flags"].notna(), ["measurement", "flags"]].drop_duplicates()
    names = set()
    for text in flagged["flags"].unique():
        names.update(text.split(","))
    names.discard(Flag.STALE)  # a point is stale only if the rows of its lead profiler are
    return {
        name: table.kernels.point.isin(flagged.loc[has_flag(flagged, name), "measurement"]) for name in sorted(names)
    }


def _flags_column(rows_by_flag: dict[str, pd.Series], row_count: int) -> np.ndarray:
    """Return each row's flags as plain text with commas between them, or None where it has no flag."""
    texts = np.full(row_count, None, dtype=object)
    for flag, is_flagged in rows_by_flag.items():
        name = str(flag)
        texts[is_flagged] = [f"{earlier},{name}" if earlier else name for earlier in texts[is_flagged]]
    return texts
