"""What a point's calls of CUDA's API say of kernels that its profiler did not time."""

import re

import pandas as pd

from sweeper.analysis.table import Table
from sweeper.frames import holds_for
from sweeper.model import IMPORTED
from sweeper.profilers import PROFILERS
from sweeper.profilers.timeline import GRAPH, ON_GPU
from sweeper.store.entries import settings_in

# A name may end in a version or a stream mode, as cudaGraphLaunch_v10000 and cudaLaunchKernel_ptsz do.
_RUNTIME_LAUNCH = r"cudaLaunch(Kernel(ExC)?|CooperativeKernel)?(_|$)"
_DRIVER_LAUNCH = r"cuLaunch(Kernel(Ex)?|CooperativeKernel|Grid(Async)?)?(_|$)"
_GRAPH_LAUNCH = r"cu(da)?GraphLaunch"
_GRAPH_CAPTURE = r"cu(da)?StreamBeginCapture"
_SYNCHRONISE = r"cu(da)?(Device|Ctx|Stream|Event|Thread)Synchronize"
# The host cannot wait this many times as long as the GPU works, even with gaps between very short kernels.
_IMPOSSIBLE_WAIT = 100


def _sum_by_point(table: Table, column: str, kinds: tuple[str, ...], pattern: str = "") -> pd.Series:
    """Return, by point, the sum of a column over its activities of these kinds whose names start with a match."""
    activities = table.activities
    names = activities["name"].astype("category")
    chosen = activities[activities["kind"].isin(kinds) & holds_for(names, re.compile(pattern).match)]
    return chosen[column].groupby(chosen["measurement"]).sum().reindex(table.points.problem.index, fill_value=0)


def _launches(table: Table) -> pd.Series:
    """Return, by point, its launches of kernels. The tools do not list the driver's calls within the runtime's."""
    return _sum_by_point(table, "calls", ("api",), f"{_RUNTIME_LAUNCH}|{_DRIVER_LAUNCH}")


def _has_none(table: Table) -> bool:
    return not (table.activities["kind"] == "api").any()


def _points_with(table: Table, rows: pd.DataFrame) -> pd.Series:
    points = table.points.problem.index
    return pd.Series(points.isin(rows["measurement"]), points)


def launches_without_kernel(table: Table, rows: pd.DataFrame) -> pd.Series:
    """Return, by point, how many more kernels it launched than ran; or NaN where that cannot be told.

    It cannot where the campaign leaves out kernels or calls, or where a launch may have gone into a graph.
    """
    if _has_none(table):
        return pd.Series(float("nan"), table.points.problem.index)

    def leaves_some_out(options: str) -> bool:
        return not settings_in(options).keys().isdisjoint(("kernels", "warmup_calls"))

    launches = _launches(table)
    is_partial = _points_with(table, rows[holds_for(rows["options"].astype("category"), leaves_some_out)])
    has_graphs = _sum_by_point(table, "calls", ("api",), f"{_GRAPH_LAUNCH}|{_GRAPH_CAPTURE}") > 0
    missing = (launches - _sum_by_point(table, "calls", ("kernel",))).round().clip(lower=0)
    return missing.where((launches > 0) & ~is_partial & ~has_graphs)


def hides_graphs(table: Table, rows: pd.DataFrame) -> pd.Series:
    """Return, by point, whether it launched CUDA graphs whose time is in none of its rows.

    Only an imported log can, since a campaign has the profiler trace each kernel of a graph.
    """
    if _has_none(table):
        return pd.Series(False, table.points.problem.index)
    tools = [name for name, profiler in PROFILERS.items() if profiler.may_miss_kernels]
    may_hide = _points_with(table, rows[(rows["revision"] == IMPORTED) & rows["profiler"].isin(tools)])
    graph_launches = _sum_by_point(table, "calls", ("api",), _GRAPH_LAUNCH)
    has_whole_graphs = _sum_by_point(table, "calls", ("kernel",), re.escape(GRAPH)) > 0

    # A graph's kernels run at each of its launches, while the API calls that put them in it were made once.
    kernel_calls = _sum_by_point(table, "calls", ("kernel",))
    launches = _launches(table)
    each_ran_once = (kernel_calls == launches) & (
        graph_launches <= _sum_by_point(table, "calls", ("api",), _GRAPH_CAPTURE)
    )
    too_few_kernels = ((kernel_calls <= launches) & ~each_ran_once) | (kernel_calls < graph_launches)
    waited = _sum_by_point(table, "total", ("api",), _SYNCHRONISE)
    too_long_a_wait = waited > _IMPOSSIBLE_WAIT * _sum_by_point(table, "total", ON_GPU)
    return may_hide & (graph_launches > 0) & ~has_whole_graphs & (too_few_kernels | too_long_a_wait)
