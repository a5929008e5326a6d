"""Finds the problems whose points make different numbers of calls, for a reason that the results do not show.

A parameter may split the work into more calls, and then their total time matters. A harness may call a kernel until
its time is up, and then only the time of one call does. `duration` means the total unless the campaign says otherwise.
"""

import numpy as np
import pandas as pd

from sweeper.analysis.table import Table

_LEAST_SHARE = 0.05  # of a point's kernel time, for a kernel whose number of calls matters
_EQUAL_TOTALS = 1.05  # totals as close as this are what a loop of fixed length gives, whatever the parameters are


def loop_calls(table: Table) -> pd.Series:
    """Return, by point, the most calls that one of its longer kernels makes in the shape that takes it longest."""
    kernels = table.kernels
    time = kernels.total.where((kernels.kind == "kernel") & ~kernels.is_wall)
    matters = time >= _LEAST_SHARE * time.groupby(kernels.point).transform("sum")
    return kernels.main_calls[matters].groupby(kernels.point).max().reindex(table.points.problem.index)


def has_unexplained_calls(table: Table) -> pd.Series:
    """Return, by point, whether its problem leaves open what `duration` means."""
    is_open = pd.Series(False, table.points.problem.index)
    if not table.goal.leaves_time_open or table.kernels.main_calls.nunique() < 2:
        return is_open

    kernels = table.kernels
    rows = table.first_rows[table.frame.loc[table.first_rows, "status"] == "ok"]
    numeric = [name for name in (*table.parameters.values(), *table.derived.values()) if _is_number(table.frame[name])]
    values = table.frame.loc[rows, numeric].astype(float).set_axis(kernels.point[rows])
    calls = loop_calls(table).where(table.points.is_comparable)[values.index].dropna()
    totals = kernels.total.where(kernels.kind == "kernel").groupby(kernels.point).sum()

    problem = table.points.problem[calls.index]
    differs = calls.groupby(problem).transform("nunique") > 1
    for points in problem[differs].groupby(problem).groups.values():
        is_open[points] = not _splits_work(calls[points], totals[points], values.loc[points])
    return is_open


def _is_number(column: pd.Series) -> bool:
    return bool(column.dtype.kind in "if")


def _splits_work(calls: pd.Series, totals: pd.Series, values: pd.DataFrame) -> bool:
    """Return whether the calls follow a parameter exactly, as they do a number of chunks or the size of a batch."""
    if totals.max() <= _EQUAL_TOTALS * totals.min():
        return False
    positive = values.loc[:, (values > 0).all()].to_numpy()
    factors = calls.to_numpy()[:, None] * np.hstack([positive, 1 / positive])
    return bool(np.isclose(factors, factors[0], rtol=1e-9, atol=0).all(axis=0).any())
