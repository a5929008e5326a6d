"""This module finds the figures of the calls that have a kernel's time, where its calls have several shapes.

The table averages over all of a kernel's calls. Grids of one wave and of two then make a tail that neither has.
"""

import pandas as pd

from sweeper.analysis.table.pivot import pivot
from sweeper.analysis.table.pooling import threads_of
from sweeper.analysis.table.shapes import MIXED
from sweeper.model import Flag, RowKind
from sweeper.store.counted_rows import Current, has_flag

_KERNEL = ["point_id", "device", "profiler", "name"]


def main_shapes(current: Current, kernels: pd.DataFrame) -> pd.DataFrame:
    """Return, by row, the table's columns for the shape that takes the most of each kernel's time, if it has several.

    The column `share_of_time` has that shape's share. Where nothing was timed, the shape with the most threads is
    taken. A figure that a tool gives only for all shapes together is kept.
    """
    mixed = kernels[kernels["shape"] == MIXED]
    if mixed.empty:
        return mixed.assign(share_of_time=0.0)

    rows = current.rows[current.rows["point_id"].isin(mixed["point_id"]) & ~has_flag(current.rows, Flag.STALE)]
    parameters = list(current.store.layout.parameters)
    table = pivot(rows, parameters, current.goal, [RowKind.KERNEL], derived=current.derived, by_shape=True)
    counted_time = table.measured("replay_duration").astype(float)
    time = table.kernels.total.mask(table.kernels.is_wall).fillna(counted_time)

    keys = mixed[_KERNEL].astype(object).reset_index(names="row")
    matches = table.frame[_KERNEL].astype(object).reset_index(names="part").merge(keys)
    kernel_row = matches.set_index("part")["row"]
    parts = table.frame.loc[kernel_row.index].assign(share_of_time=time / time.groupby(kernel_row).transform("sum"))

    has_shape = parts["shape"].notna() & (parts["shape"] != MIXED)
    sizes = parts.loc[has_shape, ["share_of_time"]].assign(threads=parts["shape"][has_shape].map(threads_of))
    longest_first = parts.loc[sizes.sort_values(list(sizes), ascending=False).index]
    main = _first_of_each_kernel(longest_first, kernel_row)
    of_all_shapes = _first_of_each_kernel(parts[~has_shape], kernel_row).reindex(main.index)
    numbers = main.select_dtypes("float").columns.drop("share_of_time")
    main[numbers] = main[numbers].fillna(of_all_shapes[numbers])
    return main


def _first_of_each_kernel(parts: pd.DataFrame, kernel_row: pd.Series) -> pd.DataFrame:
    """Return the first of each kernel's parts, under the kernel's row."""
    by_row = parts.set_axis(kernel_row[parts.index].to_numpy())
    return by_row[~by_row.index.duplicated()].copy()
