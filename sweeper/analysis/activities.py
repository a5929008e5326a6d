"""Where the time goes: the calls, total and share of each kernel, copy and other activity that a profiler timed."""

import pandas as pd

from sweeper.analysis.pooling import SUBJECT
from sweeper.frames import group_numbers
from sweeper.profilers.timeline import ON_GPU, are_migrations


def activities_of(pooled: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each activity of each point, with its means over the repeats.

    A share is of the time on the GPU of the point's slowest rank. Page faults and migrations happen during kernels,
    and are not counted again.
    """
    timed = pooled[(pooled["metric"] == "duration") & (pooled["kind"] != "process")]
    activity = group_numbers(timed, SUBJECT)
    means = timed[["count", "total", "of_slowest_rank"]].groupby(activity).mean().rename(columns={"count": "calls"})
    activities = timed.loc[~activity.duplicated(), [*SUBJECT, "row"]].set_index(activity.unique()).join(means)
    counts = activities["kind"].isin(ON_GPU) & ~are_migrations(activities["name"]) & (activities["of_slowest_rank"] > 0)
    on_gpu = activities["total"].where(counts)
    return activities.assign(share=on_gpu / on_gpu.groupby(activities["measurement"]).transform("sum"))
