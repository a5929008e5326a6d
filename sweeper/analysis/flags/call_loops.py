"""Finds each point's loop of calls, and the problems whose loops differ for a reason that the results do not show.

A parameter may split the work into more calls, and then their total time matters. A harness may call a kernel until
its time is up, and then only the time of one call does. `duration` means the total unless the campaign says otherwise.
"""

import numpy as np
import pandas as pd

from sweeper.analysis.table.pooling import are_of_bench
from sweeper.analysis.table.wide_table import Table
from sweeper.frames import group_numbers
from sweeper.model import RowKind, Status

# These limits are judgements, and docs/how-it-works.md states them.
_MIN_TIME_SHARE = 0.05  # a kernel with less of a launch's kernel time has no say in the number of turns
_SET_UP_CALL_FACTOR = 10  # a kernel that is called this many times less often than the loop turns is set-up
_MIN_DOUBLED_CALLS = 10  # smaller powers of two, such as 2, 4 and 8, are as likely to be numbers of chunks
_EQUAL_TOTALS_FACTOR = 1.05  # a loop that runs for a fixed time gives totals this close, whatever the parameters are

# Numbers of calls are means over the repeats, so they are compared with room for rounding.
_CALL_DECIMALS = 6
_PROPORTION_TOLERANCE = 1e-9


def with_loops(pooled: pd.DataFrame) -> pd.DataFrame:
    """Return pooled rows with, for each duration, the `loop_calls` of its launch and its part of the `time_per_call`.

    Set-up is no part of the loop, and so has a time per call of 0. What `bench` has timed is one turn already.
    """
    is_kernel = (pooled["kind"] == RowKind.KERNEL) & pooled["total"].notna() & pooled["of_slowest_rank"]
    pooled = pooled.assign(loop_calls=np.where(is_kernel, 1.0, np.nan), time_per_call=pooled["total"])
    is_kernel &= ~are_of_bench(pooled)
    kernels = pooled.loc[is_kernel, ["measurement", "repeat", "total", "main_calls"]]
    calls = kernels["main_calls"]
    if not (calls > 1).any():
        return pooled

    turns = _turns_of_loop(kernels)
    is_set_up = (calls * _SET_UP_CALL_FACTOR <= turns) | ((calls == 1) & (turns > 1))
    pooled.loc[is_kernel, "loop_calls"] = turns
    pooled.loc[is_kernel, "time_per_call"] = (kernels["total"] / turns).mask(is_set_up, 0.0)
    return pooled


def _turns_of_loop(kernels: pd.DataFrame) -> pd.Series:
    """Return, for each kernel, how many times the loop of its launch turned.

    A loop may call several kernels, and some of them more than once in each turn, as a reduction does. Its turns are
    the calls of the one that is called least, in its longest shape. If no kernel qualifies, the longest decides.
    """
    launch = group_numbers(kernels, ["measurement", "repeat"])
    time = kernels["total"]
    is_longest = time == time.groupby(launch).transform("max")
    takes_enough_time = time >= _MIN_TIME_SHARE * time.groupby(launch).transform("sum")
    calls = kernels["main_calls"].where(takes_enough_time)

    is_called_often_enough = calls * _SET_UP_CALL_FACTOR > calls.groupby(launch).transform("max")
    is_in_loop = is_called_often_enough & ((calls > 1) | is_longest)
    turns = calls.where(is_in_loop).groupby(launch).transform("min")
    calls_of_longest = kernels["main_calls"].where(is_longest).groupby(launch).transform("min")
    return turns.fillna(calls_of_longest)


def loop_calls(table: Table) -> pd.Series:
    """Return, by point, the number of turns of its loop."""
    return table.kernels.loop_calls.groupby(table.kernels.point).mean().reindex(table.points.numbers)


def has_unexplained_calls(table: Table) -> pd.Series:
    """Return, by point, whether its problem leaves open what `duration` means.

    It does if its points' loops differ in their turns, unless a parameter plainly splits the work.
    """
    kernels = table.kernels
    is_unexplained = pd.Series(False, table.points.numbers)
    if not table.goal.leaves_time_open or kernels.loop_calls.nunique() < 2:
        return is_unexplained

    values = _numeric_values_of_working_points(table)
    turns = loop_calls(table).where(table.points.is_comparable)[values.index].dropna().round(_CALL_DECIMALS)
    time_in_loop = (kernels.time_per_call * kernels.loop_calls).groupby(kernels.point).sum()
    problem = table.points.problem[turns.index]
    turns_differ = turns.groupby(problem).transform("nunique") > 1
    for rivals in problem[turns_differ].groupby(problem).groups.values():
        splits_work = _follow_a_parameter(turns[rivals], values.loc[rivals])
        is_unexplained[rivals] = not splits_work or look_like_a_timed_loop(turns[rivals], time_in_loop[rivals])
    return is_unexplained


def _numeric_values_of_working_points(table: Table) -> pd.DataFrame:
    """Return, by point, the parameters and derived values that are numbers."""
    rows = table.first_rows[table.frame.loc[table.first_rows, "status"] == Status.OK]
    columns = (*table.parameters.values(), *table.derived.values())
    numeric_columns = [column for column in columns if table.frame[column].dtype.kind in "if"]
    return table.frame.loc[rows, numeric_columns].astype(float).set_axis(table.kernels.point[rows])


def _follow_a_parameter(calls: pd.Series, values: pd.DataFrame) -> bool:
    """Return whether the calls are proportional to a value, as to a number of chunks, or to its inverse."""
    positive = values.loc[:, (values > 0).all()].to_numpy()
    products = calls.to_numpy()[:, None] * np.hstack([positive, 1 / positive])
    is_constant = np.isclose(products, products[0], rtol=_PROPORTION_TOLERANCE, atol=0).all(axis=0)
    return bool(is_constant.any())


def look_like_a_timed_loop(calls: pd.Series, totals: pd.Series) -> bool:
    """Return whether a harness may have made the calls: until its time was up, or doubling them until it was."""
    longest_over_shortest = totals.max() / totals.min()
    if calls.min() > 1 and longest_over_shortest <= _EQUAL_TOTALS_FACTOR:
        return True
    are_powers_of_two = calls.min() >= _MIN_DOUBLED_CALLS and (np.log2(calls) % 1 == 0).all()
    return bool(are_powers_of_two and longest_over_shortest <= 2)  # the last doubling overshoots by up to this
