"""Where the time goes: the calls, total and share of each kernel, copy and other activity that a profiler timed."""

import pandas as pd

from sweeper.frames import group_numbers
from sweeper.profilers.timeline import ON_GPU, are_migrations


def activities_of(pooled: pd.DataFrame) -> pd.DataFrame:
    """A share is of the point's time on the GPU. Page migrations happen during kernels, and are not counted again."""
    keys = ["measurement", "kind", "name"]
    timed = pooled.loc[
        (pooled["metric"] == "duration") & (pooled["kind"] != "process"), [*keys, "row", "count", "mean"]
    ]
    activity = group_numbers(timed, keys)
    means = pd.DataFrame({"calls": timed["count"], "total": timed["count"] * timed["mean"]}).groupby(activity).mean()
    found = timed.loc[~activity.duplicated(), [*keys, "row"]].set_index(activity.unique()).join(means)
    on_gpu = found["total"].where(found["kind"].isin(ON_GPU) & ~are_migrations(found["name"]))
    return found.assign(share=on_gpu / on_gpu.groupby(found["measurement"]).transform("sum"))
