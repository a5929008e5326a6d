"""Works out where the time goes: the calls, total and share of each kernel, copy and other timed activity."""

import pandas as pd

from sweeper.analysis.table.pooling import SUBJECT
from sweeper.frames import group_numbers
from sweeper.model import RowKind
from sweeper.profilers.timeline.gpu_activity import ON_GPU, are_migrations


def activities_of(pooled: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each activity of each point, with its means over the repeats.

    A share is of the time on the GPU of the point's slowest rank. Page faults and migrations happen during kernels,
    and are not counted again.
    """
    durations = pooled[(pooled["metric"] == "duration") & (pooled["kind"] != RowKind.PROCESS)]
    activity = group_numbers(durations, SUBJECT)
    means = durations[["count", "total", "of_slowest_rank"]].groupby(activity).mean()
    activities = durations.loc[~activity.duplicated(), [*SUBJECT, "row"]].set_index(activity.unique())
    activities = activities.join(means.rename(columns={"count": "calls"}))

    is_gpu_work = activities["kind"].isin(ON_GPU) & ~are_migrations(activities["name"])
    gpu_time = activities["total"].where(is_gpu_work & (activities["of_slowest_rank"] > 0))
    return activities.assign(share=gpu_time / gpu_time.groupby(activities["measurement"]).transform("sum"))
