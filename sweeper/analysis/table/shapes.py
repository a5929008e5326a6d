"""Says which grid and block each row of the table has, or gives each of a kernel's shapes a row of its own."""

import pandas as pd

from sweeper.analysis.table.measurements import LAUNCHING_PASSES
from sweeper.frames import group_numbers
from sweeper.store.entries import is_launched

MIXED = "mixed"  # the shape of a row whose calls have several


def shape_by_row(repeats: pd.DataFrame) -> pd.Series:
    """Return each row's shape as it was launched, or else as the static pass predicted it."""
    values = repeats.loc[repeats["shape"].notna(), ["row", "shape", "mixed", "pass_name"]]
    is_of_launch = values["pass_name"].isin(LAUNCHING_PASSES)
    row_was_launched = is_of_launch.groupby(values["row"]).transform("any")
    by_row = values[is_of_launch | ~row_was_launched].groupby("row")
    is_mixed = by_row["mixed"].any() | (by_row["shape"].nunique() > 1)
    return by_row["shape"].first().astype(object).mask(is_mixed, MIXED)


def by_shape(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the long rows with a `part` that numbers the shapes of each kernel which has several, and is else 0.

    What the compiler says of a kernel holds for all its shapes. What a profiler says with no shape, as nvprof does of
    counters, is of all its calls together. That keeps a row of its own, unless the kernel has only one shape.
    """
    kernel = group_numbers(rows, ["measurement", "kind", "name"])
    is_of_launch = pd.Series(is_launched(rows), rows.index)
    has_shape = is_of_launch & rows["shape"].notna()
    part = (group_numbers(rows, ["shape"]) + 1).where(has_shape)
    has_several_shapes = part.groupby(kernel).transform("nunique") > 1
    rows = rows.assign(kernel=kernel, part=part.fillna(0).where(has_several_shapes, 0).astype(int))

    # A time for all the shapes together would count the calls twice, where each shape has its own.
    is_duration = rows["metric"] == "duration"
    is_timed_by_shape = (is_duration & has_shape).groupby(kernel).transform("any")
    is_counted_twice = has_several_shapes & is_duration & ~has_shape & is_timed_by_shape

    holds_for_all_shapes = has_several_shapes & ~is_of_launch
    parts = rows.loc[has_several_shapes & has_shape, ["kernel", "part"]].drop_duplicates()
    copies = rows[holds_for_all_shapes].drop(columns="part").merge(parts, on="kernel")
    return pd.concat([rows[~holds_for_all_shapes & ~is_counted_twice], copies], ignore_index=True)
