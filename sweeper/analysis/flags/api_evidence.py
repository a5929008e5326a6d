"""Finds signs, in a point's use of CUDA's API, of kernels that its profiler did not time."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper.analysis.table.wide_table import Table
from sweeper.frames import holds_for
from sweeper.model import IMPORTED, RowKind
from sweeper.profilers import readers
from sweeper.profilers.timeline.gpu_activity import GRAPH, ON_GPU
from sweeper.store.entries import settings_in

# A name may end in a version or a stream mode, as cudaGraphLaunch_v10000 and cudaLaunchKernel_ptsz do.
_RUNTIME_LAUNCH = r"cudaLaunch(Kernel(ExC)?|CooperativeKernel)?(_|$)"
_DRIVER_LAUNCH = r"cuLaunch(Kernel(Ex)?|CooperativeKernel|Grid(Async)?)?(_|$)"
# The tools do not list the driver's functions within the runtime's, so the two add up.
_KERNEL_LAUNCH = f"{_RUNTIME_LAUNCH}|{_DRIVER_LAUNCH}"
_GRAPH_LAUNCH = r"cu(da)?GraphLaunch"
_GRAPH_CAPTURE = r"cu(da)?StreamBeginCapture"
_SYNCHRONISE = r"cu(da)?(Device|Ctx|Stream|Event|Thread)Synchronize"

# A judgement: the host cannot wait this many times as long as the GPU works, even with gaps between short kernels.
_IMPOSSIBLE_WAIT_FACTOR = 100


def lost_calls(table: Table, rows: pd.DataFrame) -> pd.Series:
    """Return, by point, how many more calls of kernels it asked for than ran, or NaN where that cannot be told.

    It cannot where the campaign leaves out kernels or calls, or where a request may have gone into a graph.
    """
    if not _has_api_rows(table):
        return pd.Series(np.nan, table.points.numbers)
    requested = _api_count(table, _KERNEL_LAUNCH)
    lost = (requested - _kernel_calls(table)).round().clip(lower=0)
    is_filtered = _points_of(table, rows[holds_for(rows["options"].astype("category"), _leaves_calls_out)])
    uses_graphs = _api_count(table, f"{_GRAPH_LAUNCH}|{_GRAPH_CAPTURE}") > 0
    return lost.where((requested > 0) & ~is_filtered & ~uses_graphs)


def _leaves_calls_out(options: str) -> bool:
    settings = settings_in(options)
    return "kernels" in settings or "warmup_calls" in settings


def hides_graphs(table: Table, rows: pd.DataFrame) -> pd.Series:
    """Return, by point, whether it launched CUDA graphs whose time is in none of its rows.

    Only an imported log can, since a campaign has the profiler trace each kernel of a graph.
    """
    if not _has_api_rows(table):
        return pd.Series(False, table.points.numbers)
    tools = [name for name, profiler in readers().items() if profiler.may_miss_kernels]
    may_hide_kernels = _points_of(table, rows[(rows["revision"] == IMPORTED) & rows["profiler"].isin(tools)])
    graph_launches = _api_count(table, _GRAPH_LAUNCH)
    times_whole_graphs = _kernel_calls(table, re.escape(GRAPH)) > 0
    has_sign_of_hiding = _has_too_few_calls(table, graph_launches) | _waited_too_long(table)
    return may_hide_kernels & (graph_launches > 0) & ~times_whole_graphs & has_sign_of_hiding


def _has_too_few_calls(table: Table, graph_launches: pd.Series) -> pd.Series:
    """Return, by point, whether its kernels have too few calls to include those of its graphs.

    A graph's kernels run each time that it is launched, but were requested only once, when it was captured. So a full
    trace has more calls than requests, unless each graph ran just once.
    """
    calls = _kernel_calls(table)
    requested = _api_count(table, _KERNEL_LAUNCH)
    graphs_ran_once = (calls == requested) & (graph_launches <= _api_count(table, _GRAPH_CAPTURE))
    return ((calls <= requested) & ~graphs_ran_once) | (calls < graph_launches)


def _waited_too_long(table: Table) -> pd.Series:
    """Return, by point, whether the host waited far longer than the timed work on the GPU can explain."""
    waiting_seconds = _sum_by_point(table, "total", [RowKind.API], _SYNCHRONISE)
    working_seconds = _sum_by_point(table, "total", ON_GPU)
    return waiting_seconds > _IMPOSSIBLE_WAIT_FACTOR * working_seconds


def _has_api_rows(table: Table) -> bool:
    return bool((table.activities["kind"] == RowKind.API).any())


def _points_of(table: Table, rows: pd.DataFrame) -> pd.Series:
    """Return, by point, whether any of these long rows is its."""
    numbers = table.points.numbers
    return pd.Series(numbers.isin(rows["measurement"]), numbers)


def _api_count(table: Table, pattern: str) -> pd.Series:
    """Return, by point, how often it used the API functions whose names start with a match."""
    return _sum_by_point(table, "calls", [RowKind.API], pattern)


def _kernel_calls(table: Table, pattern: str = "") -> pd.Series:
    return _sum_by_point(table, "calls", [RowKind.KERNEL], pattern)


def _sum_by_point(table: Table, column: str, kinds: Sequence[str], pattern: str = "") -> pd.Series:
    """Return, by point, the sum of a column over its activities of these kinds whose names start with a match."""
    activities = table.activities
    has_name = holds_for(activities["name"].astype("category"), re.compile(pattern).match)
    chosen = activities[activities["kind"].isin(kinds) & has_name]
    return chosen[column].groupby(chosen["measurement"]).sum().reindex(table.points.numbers, fill_value=0)
