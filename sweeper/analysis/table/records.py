"""Holds what a table knows of its points and its kernels, besides the columns that users see.

A point here is one combination of parameters on one device, timed by one profiler, or one row of the table that its
program prints. Points are numbered from 0. Each class holds one array for each of its fields, since a table may have a
hundred thousand points.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import pandas as pd


@dataclass(frozen=True)
class KernelRecords:
    """These records hold the calls and times of each row of the table, and are indexed by row.

    A row is a kernel of a point or, where there is none, its process or a printed line.
    """

    point: pd.Series  # the number of the row's point
    kind: pd.Series  # the text of a RowKind
    is_wall: pd.Series  # whether the row's duration is that of the whole process
    total: pd.Series  # the seconds of all its calls in one launch
    calls: pd.Series  # the number of calls that its duration is the mean of
    all_calls: pd.Series  # the number of its calls, with those of the warm-up
    loop_calls: pd.Series  # the number of turns of its point's loop
    time_per_call: pd.Series  # its seconds in one of those turns
    repeats: pd.Series
    spread: pd.Series  # the standard deviation of its duration over the repeats, as a fraction of the mean
    share: pd.Series  # its fraction of its point's time on the GPU

    def take(self, rows: pd.Index) -> "KernelRecords":
        """Return the records of these rows, in this order."""
        return KernelRecords(**{field.name: getattr(self, field.name).loc[rows] for field in fields(self)})


@dataclass(frozen=True)
class PointRecords:
    """These records say which points compete with which, and are indexed by the number of the point."""

    problem: pd.Series  # a point competes with those that have the same number here
    record: pd.Series  # a text that stands for the keys of its record, or empty text if it stands for whole launches
    may_win: pd.Series  # false for a record if the objective is of whole launches, and the other way round
    was_launched: pd.Series  # false if it only went through the static pass
    is_stale: pd.Series
    is_comparable: pd.Series  # it is not stale, and none of its kernels or lines is missing
    has_unexplained_calls: pd.Series  # its problem leaves open whether `duration` is of all calls or of one
    code: pd.Series  # a hash of the machine code that was built for it, where that is known
    compiled_from: pd.Series  # a hash of the arguments that its static function was given, if it has one
    twin: pd.Series  # a text that is the same for points that run the same code in the same way
    passed: pd.Series  # the checks of its answer that it has passed, with commas between them, or else empty text

    @property
    def numbers(self) -> pd.Index:
        """Return the numbers of all the points, including those whose rows have been cut from the table."""
        return self.problem.index


@dataclass(frozen=True)
class Ranking:
    """A ranking holds each point's objectives and its place, by the number of the point.

    A point that cannot win has NaN for both.
    """

    objectives: Mapping[str, pd.Series]  # the values of each objective, the main one first
    deciding: pd.Series  # what it is ranked by: the main objective, but in a race without the final repeats
    rank: pd.Series  # from 1, among the points of its problem
    leading_row: pd.Series  # the row that stands for the point, which is that of its longest kernel; or -1
    is_on_front: pd.Series  # no point of its problem is better in every objective

    @property
    def objective(self) -> pd.Series:
        """Return each point's value of the main objective."""
        return next(iter(self.objectives.values()))


@dataclass(frozen=True)
class Speedups:
    """Speedups say how many times better each point is than the baseline, by the number of the point."""

    value: pd.Series
    low: pd.Series  # the lower end of the interval
    high: pd.Series
    verdict: pd.Series  # the text of a ChangeVerdict, or "baseline"
