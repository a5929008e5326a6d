"""What a table knows of its points and its kernels, besides the columns that users see.

A point here is one combination of parameters on one device, timed by one profiler. Points are numbered from 0. Each
record holds one array for each of its fields, since a table may have a hundred thousand points.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import pandas as pd


@dataclass(frozen=True)
class KernelRecords:
    """By row of the table. A row is a kernel of a point or, where there is none, its process or a printed line."""

    point: pd.Series  # the number of its point
    kind: pd.Series
    is_wall: pd.Series  # its duration is that of the whole process
    total: pd.Series  # seconds, for all its calls in one launch
    calls: pd.Series  # that its duration is the mean of
    all_calls: pd.Series  # those of the warm-up too
    loop_calls: pd.Series  # the turns of its point's loop
    time_per_call: pd.Series  # seconds, in one of those turns
    repeats: pd.Series
    spread: pd.Series  # the standard deviation of its duration over the repeats, as a fraction of the mean
    share: pd.Series  # of its point's time on the GPU

    def take(self, rows: pd.Index) -> "KernelRecords":
        return KernelRecords(*(getattr(self, field.name).loc[rows] for field in fields(self)))


@dataclass(frozen=True)
class PointRecords:
    """By the number of the point."""

    problem: pd.Series  # points compete with those that have the same number here
    was_launched: pd.Series  # and did not only go through the static pass
    is_stale: pd.Series
    is_comparable: pd.Series  # it is not stale, and none of its kernels or lines is missing
    has_unexplained_calls: pd.Series  # its problem leaves open whether `duration` is of all calls or of one
    code: pd.Series  # a hash of the machine code that was built for it, where that is known
    twin: pd.Series  # the same for points that run the same code in the same way


@dataclass(frozen=True)
class Ranking:
    """By the number of the point. One that cannot win has NaN."""

    objectives: Mapping[str, pd.Series]  # its value of each, the first first
    rank: pd.Series  # from 1, among the points of its problem
    leading_row: pd.Series  # the row that it goes by, which is that of its longest kernel; or -1
    is_on_front: pd.Series  # no point of its problem is better in every objective

    @property
    def objective(self) -> pd.Series:
        return next(iter(self.objectives.values()))


@dataclass(frozen=True)
class Speedups:
    """By the number of the point: how many times better it is than the baseline's, with an interval."""

    value: pd.Series
    low: pd.Series
    high: pd.Series
    verdict: pd.Series
