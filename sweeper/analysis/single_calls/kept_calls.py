"""Reads the single calls that a store keeps of some launches."""

import pandas as pd

from sweeper.analysis.table.pooling import PRECEDENCE_OF_PASS
from sweeper.frames import group_numbers
from sweeper.model import NO_PROFILER, Status
from sweeper.store import details
from sweeper.store.folder import Store

# This follows a sentence which says that no single calls are kept.
HOW_TO_GET_CALLS = (
    "They come from sweeper.bench, nsys, cupti, ncu's pages of single calls, nvprof's trace and .nvvp files, and "
    "CUDA_PROFILE. Under nvprof, add trace to passes. Results from a release that kept none can be measured again with "
    "a new label."
)


def read_calls(store: Store, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the calls of the launches in these long rows that ran to their end.

    Where several passes of a point have kept their calls, they come from the pass whose times the table prefers.
    """
    launches = rows[rows["status"].isin([Status.OK, Status.WRONG])].drop_duplicates("launch_id")
    calls = details.read(store, "calls", launches["launch_id"]).astype({"launch_id": "category"})
    launches = launches[launches["launch_id"].isin(calls["launch_id"].cat.categories)]

    is_profiled = launches["profiler"] != NO_PROFILER  # `bench` keeps its calls even with no profiler
    precedence = 2 * launches["pass_name"].astype(object).map(PRECEDENCE_OF_PASS) + is_profiled
    place = group_numbers(launches, ["point_id", "device"])
    is_preferred = precedence == precedence.groupby(place).transform("max")
    if is_preferred.all():
        return calls
    return calls[calls["launch_id"].isin(launches.loc[is_preferred, "launch_id"])]
