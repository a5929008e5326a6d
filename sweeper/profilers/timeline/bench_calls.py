"""This module knows which of a launch's calls count, where `sweeper.bench` has made them.

Every function here takes a frame of calls, as `CallLog.frame` makes it. While a launch is read, its column BENCH says
which `bench` of the function made a call, and BENCH_CALL says within which of its timed calls.
"""

import pandas as pd

BENCH = "_bench"
BENCH_CALL = "_bench_call"
NO_BENCH = -1  # in both columns, for what was in a region beside them

# This column is stored. It says whether a call is part of what the table shows, and is null without `bench`.
IS_MEDIAN = "is_median"


def are_benched(calls: pd.DataFrame) -> pd.Series:
    """Return which calls are of a launch that used `bench`, and so have had their warm-up left out already."""
    if IS_MEDIAN not in calls:
        return pd.Series(False, calls.index)
    return calls[IS_MEDIAN].notna()


def of_median_call(calls: pd.DataFrame) -> pd.DataFrame:
    """Return the calls that the table shows: of those that a `bench` has timed, only the median one's."""
    if not are_benched(calls).any():
        return calls
    return calls[calls[IS_MEDIAN].astype("boolean").fillna(True)]
