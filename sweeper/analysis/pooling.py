"""From rows to one value for each measurement, name, metric and repeat."""

import numpy as np
import pandas as pd

from sweeper.frames import group_numbers
from sweeper.passes import KINDS

_CARRIED = ["measurement", "kind", "name", "metric", "unit", "pass_name", "repeat", "rank", "shape", "text"]


def pool(rows: pd.DataFrame) -> pd.DataFrame:
    """Each metric is taken from one pass. Shapes are pooled by their calls, and the slowest rank stands for all."""
    rows = rows[[*_CARRIED, "own", "count", "mean", "min", "max"]]
    rows = rows[rows["mean"].notna() | rows["text"].notna()]
    rows = rows.assign(count=rows["count"].fillna(1), mixed=False)
    rows["cell"] = group_numbers(rows, ["measurement", "kind", "name", "metric"])
    if rows["cell"].max() + 1 < len(rows):
        precedence = rows["pass_name"].map({name: kind.precedence for name, kind in KINDS.items()}).astype(float)
        precedence = 2 * precedence + rows["own"]
        rows = _pool_shapes(rows[precedence == precedence.groupby(rows["cell"]).transform("max")])
    return (_slowest_rank(rows) if rows["rank"].notna().any() else rows).reset_index(drop=True)


def _pool_shapes(rows: pd.DataFrame) -> pd.DataFrame:
    launch = group_numbers(rows, ["cell", "repeat", "rank"])
    if launch.is_unique:
        return rows
    by = rows.assign(total=rows["count"] * rows["mean"]).groupby(launch)
    count, several = by["count"].transform("sum"), launch.duplicated(keep=False)
    return rows.assign(
        count=count,
        mean=np.where(several & rows["mean"].notna(), by["total"].transform("sum") / count, rows["mean"]),
        min=by["min"].transform("min"),
        max=by["max"].transform("max"),
        mixed=by["shape"].transform("nunique") > 1,
    )[~launch.duplicated()]


def _slowest_rank(rows: pd.DataFrame) -> pd.DataFrame:
    """A counter comes from the rank that is slowest on the whole."""
    total = (rows["count"] * rows["mean"]).where(rows["metric"].isin(["duration", "gpu_span"]))
    typical = total.groupby(group_numbers(rows, ["measurement", "kind", "name", "rank"])).transform("mean")
    slowest_first = total.fillna(typical).fillna(0).sort_values(ascending=False, kind="stable").index
    return rows.loc[slowest_first].drop_duplicates(["cell", "repeat"])
