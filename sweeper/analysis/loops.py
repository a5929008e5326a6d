"""Finds each point's loop of calls, and the problems whose loops differ for a reason that the results do not show.

A parameter may split the work into more calls, and then their total time matters. A harness may call a kernel until
its time is up, and then only the time of one call does. `duration` means the total unless the campaign says otherwise.
"""

import numpy as np
import pandas as pd

from sweeper.analysis.table import Table
from sweeper.frames import group_numbers

_LEAST_SHARE = 0.05  # of a launch's kernel time, for a kernel whose number of calls matters
_MANY = 10  # calls. A loop that doubles reaches these, and a kernel called this many times less often is set-up
_EQUAL_TOTALS = 1.05  # totals as close as this are what a loop of fixed length gives, whatever the parameters are


def with_loops(pooled: pd.DataFrame) -> pd.DataFrame:
    """Return pooled rows with, for each duration, the `loop_calls` of its launch and its part of the `time_per_call`.

    A loop may call several kernels, and some of them more than once in each turn, as a reduction does. Its turns are
    the calls of the one that is called least, in its longest shape. Set-up is no part of it.
    """
    is_kernel = (pooled["kind"] == "kernel") & pooled["total"].notna() & pooled["of_slowest_rank"]
    pooled = pooled.assign(loop_calls=np.where(is_kernel, 1.0, np.nan), time_per_call=pooled["total"])
    kernels = pooled.loc[is_kernel, ["measurement", "repeat", "total", "main_calls"]]
    if not (kernels["main_calls"] > 1).any():
        return pooled

    launch = group_numbers(kernels, ["measurement", "repeat"])
    time = kernels["total"]
    calls = kernels["main_calls"].where(time >= _LEAST_SHARE * time.groupby(launch).transform("sum"))
    is_longest = time == time.groupby(launch).transform("max")
    is_in_loop = (calls * _MANY > calls.groupby(launch).transform("max")) & ((calls > 1) | is_longest)
    turns = calls.where(is_in_loop).groupby(launch).transform("min")
    turns = turns.fillna(kernels["main_calls"].where(is_longest).groupby(launch).transform("min"))
    is_set_up = (kernels["main_calls"] * _MANY <= turns) | ((kernels["main_calls"] == 1) & (turns > 1))
    pooled.loc[is_kernel, "loop_calls"] = turns
    pooled.loc[is_kernel, "time_per_call"] = (time / turns).mask(is_set_up, 0.0)
    return pooled


def loop_calls(table: Table) -> pd.Series:
    """Return, by point, the turns of its loop."""
    return table.kernels.loop_calls.groupby(table.kernels.point).mean().reindex(table.points.problem.index)


def has_unexplained_calls(table: Table) -> pd.Series:
    """Return, by point, whether its problem leaves open what `duration` means."""
    is_open = pd.Series(False, table.points.problem.index)
    if not table.goal.leaves_time_open or table.kernels.loop_calls.nunique() < 2:
        return is_open

    kernels = table.kernels
    rows = table.first_rows[table.frame.loc[table.first_rows, "status"] == "ok"]
    columns = (*table.parameters.values(), *table.derived.values())
    numeric = [name for name in columns if table.frame[name].dtype.kind in "if"]
    values = table.frame.loc[rows, numeric].astype(float).set_axis(kernels.point[rows])
    calls = loop_calls(table).where(table.points.is_comparable)[values.index].dropna().round(6)
    looped_time = (kernels.time_per_call * kernels.loop_calls).groupby(kernels.point).sum()

    problem = table.points.problem[calls.index]
    differs = calls.groupby(problem).transform("nunique") > 1
    for points in problem[differs].groupby(problem).groups.values():
        splits_work = _follow_a_parameter(calls[points], values.loc[points])
        is_open[points] = not splits_work or fill_a_fixed_time(calls[points], looped_time[points])
    return is_open


def _follow_a_parameter(calls: pd.Series, values: pd.DataFrame) -> bool:
    """Return whether the calls follow a parameter exactly, as they do a number of chunks or the size of a batch."""
    positive = values.loc[:, (values > 0).all()].to_numpy()
    factors = calls.to_numpy()[:, None] * np.hstack([positive, 1 / positive])
    return bool(np.isclose(factors, factors[0], rtol=1e-9, atol=0).all(axis=0).any())


def fill_a_fixed_time(calls: pd.Series, totals: pd.Series) -> bool:
    """Return whether a harness may have made the calls: until its time was up, or doubling them until it was."""
    ratio = totals.max() / totals.min()
    has_doubled = calls.min() >= _MANY and (np.log2(calls) % 1 == 0).all() and ratio <= 2
    return bool(has_doubled or (calls.min() > 1 and ratio <= _EQUAL_TOTALS))
