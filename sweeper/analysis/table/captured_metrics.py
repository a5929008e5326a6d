"""Keeps the metrics that a program printed or returned apart from those that sweeper and the profilers measure.

A capture may have any name, even one that means something here, as `registers` does. So in the long rows it is marked
with a prefix that no measured metric has, and it gets its column only once the table's other metrics are known.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from sweeper.analysis.table.headings import Prefix, headings_beside
from sweeper.analysis.table.wide_table import is_reserved
from sweeper.store.readings import is_captured

_MARK = "captured:"


def marked(name: str) -> str:
    """Return the metric that a capture has in the long rows."""
    return _MARK + name


def _is_marked(metric: str) -> bool:
    """Return whether a metric of the long rows is a capture's."""
    return metric.startswith(_MARK)


def with_captures_marked(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the long rows with the mark on each metric that was captured."""
    metric = rows["metric"].astype("category")
    is_to_be_marked = is_captured(rows) & metric.notna().to_numpy()
    if not is_to_be_marked.any():
        return rows
    # Each marked metric comes right after the plain one, so that the metrics keep their order.
    categories = [name for plain in metric.cat.categories for name in (plain, marked(plain))]
    codes = np.maximum(2 * metric.cat.codes.to_numpy(dtype=np.int32) + is_to_be_marked, -1)  # a null's code is -1
    return rows.assign(metric=pd.Categorical.from_codes(codes, categories))


def columns_of_metrics(metrics: Collection[str], also_taken: Collection[str]) -> dict[str, str]:
    """Return the column of each of a table's metrics. A capture gives way to a measured metric of the same name.

    An imported file names its own counters, so a measured metric too may have to give way, to a fixed column.
    """
    names = {metric: _plain_name(metric) for metric in sorted(metrics)}
    reserved = {name for name in names.values() if is_reserved(name)}
    measured = {metric: name for metric, name in names.items() if not _is_marked(metric)}
    captured = {metric: name for metric, name in names.items() if _is_marked(metric)}

    columns = headings_beside(measured, reserved, Prefix.CAPTURED)
    return columns | headings_beside(captured, {*reserved, *also_taken, *columns.values()}, Prefix.CAPTURED)


def columns_by_users_name(column_of_metric: Mapping[str, str]) -> dict[str, str]:
    """Return the column of each capture, and of each imported counter that gave way, by the name that it was given."""
    of_counters = {metric: column for metric, column in column_of_metric.items() if is_reserved(metric)}
    of_captures = {_plain_name(metric): column for metric, column in column_of_metric.items() if _is_marked(metric)}
    return of_counters | of_captures


def _plain_name(metric: str) -> str:
    """Return a metric's name without the mark."""
    return metric.removeprefix(_MARK)
