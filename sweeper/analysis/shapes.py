"""Sets a kernel's shapes apart, so that each grid and block gets a row of the table."""

import pandas as pd

from sweeper.frames import group_numbers
from sweeper.store.entries import is_launched


def by_shape(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with a `part` for each shape.

    What the compiler says of a kernel holds for all its shapes. What a profiler says with no shape, as nvprof does of
    counters, is of all its calls together. That keeps a row of its own, unless the kernel has only one shape.
    """
    kernel = group_numbers(rows, ["measurement", "kind", "name"])
    launched = pd.Series(is_launched(rows), rows.index)
    has_shape = launched & rows["shape"].notna()
    part = (group_numbers(rows, ["shape"]) + 1).where(has_shape)
    has_several = part.groupby(kernel).transform("nunique") > 1
    rows = rows.assign(kernel=kernel, part=part.fillna(0).where(has_several, 0).astype(int))

    is_duration = rows["metric"] == "duration"
    is_timed_by_shape = (is_duration & has_shape).groupby(kernel).transform("any")
    is_told_again = has_several & is_duration & ~has_shape & is_timed_by_shape
    is_static = has_several & ~launched
    parts = rows.loc[has_several & has_shape, ["kernel", "part"]].drop_duplicates()
    for_each_shape = rows[is_static].drop(columns="part").merge(parts, on="kernel")
    return pd.concat([rows[~is_static & ~is_told_again], for_each_shape], ignore_index=True)
