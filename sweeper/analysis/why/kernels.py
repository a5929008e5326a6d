"""One kernel at one point: its signals, and the causes of its time in words and figures."""

import functools
import math
import string
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from sweeper.analysis import loops
from sweeper.analysis.table import RankedTable
from sweeper.analysis.why.causes import CAUSES, OTHER_WORDS, weigh
from sweeper.analysis.why.evidence import Evidence
from sweeper.profilers import PROFILERS
from sweeper.profilers.names import bare_name
from sweeper.profilers.signals import SIGNALS
from sweeper.store.current import Current
from sweeper.text.display import quantity

NEEDED = {  # to tell what holds a kernel back: each signal, and a metric that gives it
    "memory_busy": "dram_utilization",
    "compute_busy": "compute_utilization",
    "memory_stalls": "stall_memory_dependency",
    "occupancy": "achieved_occupancy",
    "global_waste": "gld_efficiency",
    "shared_waste": "shared_ld_bank_conflict",
    "active_threads": "warp_execution_efficiency",
}


def shown(signal: str, value: float) -> str:
    unit = SIGNALS[signal].unit if signal in SIGNALS else "ratio"
    if unit == "ratio":
        return f"{value:.0%}" if not 0 < value < 0.01 else f"{value:.1%}"
    return quantity(value, unit) if unit else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


@dataclass(frozen=True)
class Kernel:
    row: int
    name: str
    time: float  # of its calls; NaN where no profiler timed it
    calls: float
    signals: dict[str, float]
    weights: dict[str, float]  # of its causes and its limits, weightiest first
    named: list[str]
    gains: dict[str, float]

    def says(self, cause: str) -> str:
        values = {**self.signals, "tail_idle": -self.signals["waves"] % 1}
        for words in (CAUSES[cause].says, *OTHER_WORDS.get(cause, ())):
            names = [name for _, name, *_ in string.Formatter().parse(words) if name]
            if all(values[name] > 0 for name in names):
                break
        return words.format(**{name: shown(name, values[name]) for name in names})

    @property
    def missing(self) -> list[str]:
        """The metrics to collect, unless a cause that was measured accounts for most of its time."""
        if any(self.weights[cause] >= 0.5 for cause in self.named):
            return []
        return [metric for signal, metric in NEEDED.items() if math.isnan(self.signals[signal])]


class Kernels:
    """Those of a table, with one table of their causes."""

    def __init__(self, current: Current, table: RankedTable) -> None:
        self.current = current
        self.table = table
        self.evidence = Evidence(current.store, current.rows, table)
        self.causes = weigh(self.evidence.signals)
        self.at = functools.cache(self._kernel)
        self.compares_per_call = functools.cache(self._compares_per_call)

    @functools.cached_property
    def leading(self) -> pd.Series:
        """By row, the weightiest cause, where its cost was measured."""
        named = self.causes[self.causes["named"] & self.causes["weight"].notna()]
        return named.drop_duplicates("row").set_index("row")["cause"]

    @functools.cached_property
    def _point_by_row(self) -> pd.Series:
        """Return the point of each row, without the rows of ranks that are faster than the one which counts."""
        records = self.evidence.records
        is_of_faster_rank = records.total.notna() & ~records.is_wall & records.loop_calls.isna()
        return records.point[~is_of_faster_rank]

    def of_point(self, row: int, *, per_call: bool = False) -> list[Kernel]:
        """Return a point's kernels, the longest first. They may be asked for, or ranked, by one turn of its loop."""
        point = self._point_by_row
        kernels = [self.at(kernel) for kernel in point.index[point == self.table.kernels.point[row]]]
        if per_call or self.table.is_per_call:
            in_one_turn = [self._in_one_turn(kernel) for kernel in kernels]
            return [kernel for kernel in in_one_turn if kernel.time != 0]  # set-up is no part of the loop
        return kernels

    def of_both(self, row: int, other: int) -> tuple[list[Kernel], list[Kernel]]:
        """Return the kernels of two points, so that they can be set against each other."""
        per_call = self.compares_per_call(row, other)
        return self.of_point(row, per_call=per_call), self.of_point(other, per_call=per_call)

    def compared_values(self, row: int, other: int) -> tuple[float, float]:
        """Return the objectives of two points, or their times per call where their totals may not compare."""
        first, second = self.table.objective_by_row[[row, other]]
        if self.compares_per_call(row, other) and not math.isnan(first + second):
            return self.time_per_call(row), self.time_per_call(other)
        return first, second

    def time_per_call(self, row: int) -> float:
        return sum(kernel.time for kernel in self.of_point(row, per_call=True) if kernel.time > 0)

    def _compares_per_call(self, row: int, other: int) -> bool:
        """Return whether one call is set against one, although the points are ranked by their totals.

        It is not where other kernels are called a whole number of times as often: those are passes over the same work.
        """
        if not self.differ_in_calls(row, other):
            return False
        profiler = PROFILERS.get(self.table.frame.at[row, "profiler"])
        if profiler and profiler.serialises and not self.current.run.config:
            return True  # such a profiler is so slow that users profile only some calls
        fewer, more = sorted(self.loop_calls[[row, other]])
        names = [{bare_name(kernel.name) for kernel in self.of_point(point)} for point in (row, other)]
        totals = self.table.objective_by_row[[row, other]]
        return bool(names[0] == names[1] or more % fewer or loops.fill_a_fixed_time(pd.Series([fewer, more]), totals))

    @functools.cached_property
    def loop_calls(self) -> pd.Series:
        """Return, by row, the number of calls that its point makes."""
        return self.table.by_row(loops.loop_calls(self.table))

    def differ_in_calls(self, row: int, other: int) -> bool:
        """Return whether two points make different numbers of calls, and nothing says that their totals compare.

        A report may have more calls than another only because more were profiled.
        """
        table = self.table
        if table.goal.objective != "duration" or self.loop_calls[[row, other]].nunique() < 2:
            return False
        are_rivals = table.problem_by_row[row] == table.problem_by_row[other]
        return bool(table.at_row(table.points.has_unexplained_calls, row) or not are_rivals)

    def _in_one_turn(self, kernel: Kernel) -> Kernel:
        if math.isnan(kernel.time):
            return kernel
        records = self.table.kernels
        return replace(
            kernel, time=records.time_per_call[kernel.row], calls=kernel.calls / records.loop_calls[kernel.row]
        )

    def _kernel(self, row: int) -> Kernel:
        frame, own = self.table.frame, self.causes[self.causes["row"] == row].set_index("cause")
        time = math.nan if self.table.kernels.is_wall[row] else self.table.kernels.total[row]
        return Kernel(
            row,
            frame.at[row, "name"],
            time,
            math.nan if math.isnan(time) else self.table.kernels.all_calls[row],
            self.evidence.signals.loc[row].to_dict(),
            own["weight"].to_dict(),
            own.index[own["named"]].tolist(),
            own["gain"].to_dict(),
        )

    def metrics_behind(self, kernel: Kernel, cause: str) -> dict[str, Any]:
        found = (self.evidence.metrics_behind(kernel.row, signal) for signal in CAUSES[cause].signals)
        return {name: value for each in found for name, value in each.items()}
