"""This module hands out the kernels of a table's points, so that they can be explained or set against each other."""

import functools
import math
from dataclasses import replace

import pandas as pd

from sweeper.analysis.flags import call_loops
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why.causes import CAUSES
from sweeper.analysis.why.evidence import Evidence
from sweeper.analysis.why.kernel import Kernel
from sweeper.analysis.why.noise import Noise, counters_agree, counts_agree
from sweeper.analysis.why.pairs import Pair, paired
from sweeper.analysis.why.rules import weigh
from sweeper.profilers import PROFILERS
from sweeper.profilers.vocabulary.kernel_names import bare_name
from sweeper.store.counted_rows import Current


class Kernels:
    """This holds all the kernels of a table, with the evidence on them and the causes of their times.

    A method that asks about a point takes any row of that point.
    """

    def __init__(self, current: Current, table: RankedTable) -> None:
        self.current = current
        self.table = table
        self.evidence = Evidence(current, table)
        self.causes = weigh(self.evidence.signals)
        self.noise = Noise(table)
        # The report explains every two of many points, and so asks these again and again.
        self.at_row = functools.cache(self._at_row)
        self.compares_per_call = functools.cache(self._compares_per_call)

    @functools.cached_property
    def leading_cause(self) -> pd.Series:
        """Return, by row, the first cause, leaving out those that the machine code only suggests."""
        causes = self.causes
        is_certain = causes["weight"].notna() | causes["comes_first"]
        return causes[causes["named"] & is_certain].drop_duplicates("row").set_index("row")["cause"]

    @functools.cached_property
    def loop_calls(self) -> pd.Series:
        """Return, by row, the number of calls that its point makes."""
        return self.table.by_row(call_loops.loop_calls(self.table))

    def metrics_behind(self, kernel: Kernel, cause: str) -> dict[str, float]:
        """Return the stored metrics that show a cause, with their values for this kernel."""
        metrics: dict[str, float] = {}
        for signal in CAUSES[cause].signals:
            metrics |= self.evidence.metrics_behind(kernel.row, signal)
        return metrics

    def of_point(self, row: int, *, per_call: bool = False) -> list[Kernel]:
        """Return a point's kernels, the longest first.

        Their times are for one turn of the point's loop if `per_call` asks for that, or if points are ranked by it.
        """
        points = self._point_by_row
        kernel_rows = points.index[points == self.table.kernels.point[row]]
        kernels = [self.at_row(kernel_row) for kernel_row in kernel_rows]
        if per_call or self.table.is_per_call:
            in_one_turn = [self._in_one_turn(kernel) for kernel in kernels]
            return [kernel for kernel in in_one_turn if kernel.time != 0]  # set-up is no part of the loop
        return kernels

    def of_both(self, row: int, other: int) -> tuple[list[Kernel], list[Kernel]]:
        """Return the kernels of two points, with times that can be set against each other."""
        per_call = self.compares_per_call(row, other)
        return self.of_point(row, per_call=per_call), self.of_point(other, per_call=per_call)

    def main_pair(self, better: int, worse: int) -> Pair | None:
        """Return the pair of kernels that loses the most time at the worse of two points, if any loses time."""
        pairs = paired(*self.of_both(better, worse))
        return next((pair for pair in pairs if pair.second_is_slower), None)

    def differ_beyond_noise(self, row: int, other: int, tries: int = 1) -> bool:
        """Return whether the repeats of two points bear out that they differ, or their counters do.

        `tries` is the number of differences that this one was picked from.
        """
        value, other_value = self.compared_values(row, other)
        if self.noise.is_absent:
            return True
        if self.noise.has_repeats(row, other) and self.noise.repeats_differ(row, other, (value, other_value), tries):
            return True
        if self.table.objective != "duration" or not (value > 0 and other_value > 0):
            return False
        faster, slower = (row, other) if value < other_value else (other, row)
        pair = self.main_pair(faster, slower)
        if not pair:
            return False
        ratio = max(value, other_value) / min(value, other_value)
        if self.noise.is_timed_with_counters(row) or self.noise.is_timed_with_counters(other):
            return counts_agree(pair, extra_time=abs(value - other_value))
        return counters_agree(pair, ratio)

    def compared_values(self, row: int, other: int) -> tuple[float, float]:
        """Return the objectives of two points, or their times per call where their totals may not compare."""
        value, other_value = self.table.objective_by_row[[row, other]]
        both_are_ranked = not math.isnan(value + other_value)
        if both_are_ranked and self.compares_per_call(row, other):
            return self.time_per_call(row), self.time_per_call(other)
        return value, other_value

    def time_per_call(self, row: int) -> float:
        """Return the seconds that a point's kernels take in one turn of its loop."""
        return sum(kernel.time for kernel in self.of_point(row, per_call=True) if kernel.time > 0)

    def differ_in_calls(self, row: int, other: int) -> bool:
        """Return whether two points make different numbers of calls, and nothing says that their totals compare.

        A report may have more calls than another only because more were profiled.
        """
        table = self.table
        if table.goal.objective != "duration" or self.loop_calls[[row, other]].nunique() < 2:
            return False
        are_rivals = table.problem_by_row[row] == table.problem_by_row[other]
        return bool(table.at_row(table.points.has_unexplained_calls, row) or not are_rivals)

    def _compares_per_call(self, row: int, other: int) -> bool:
        """Return whether one call is set against one, although the points are ranked by their totals."""
        if not self.differ_in_calls(row, other):
            return False

        profiler = PROFILERS.get(self.table.frame.at[row, "profiler"])
        is_imported = not self.current.run.config
        if is_imported and profiler and profiler.serialises:
            return True  # such a profiler is so slow that users profile only some calls
        if self._kernel_names(row) == self._kernel_names(other):
            return True

        # Other kernels that are called a whole number of times as often are passes over the same work.
        fewer, more = sorted(self.loop_calls[[row, other]])
        if more % fewer:
            return True
        totals = self.table.objective_by_row[[row, other]]
        return bool(call_loops.look_like_a_timed_loop(pd.Series([fewer, more]), totals))

    def _kernel_names(self, row: int) -> set[str]:
        return {bare_name(kernel.name) for kernel in self.of_point(row)}

    @functools.cached_property
    def _point_by_row(self) -> pd.Series:
        """Return the point of each row, without the rows of ranks that are faster than the one which counts."""
        records = self.evidence.records
        is_of_faster_rank = records.total.notna() & ~records.is_wall & records.loop_calls.isna()
        return records.point[~is_of_faster_rank]

    def _in_one_turn(self, kernel: Kernel) -> Kernel:
        """Return a kernel with the time and the calls that it has in one turn of its point's loop."""
        if math.isnan(kernel.time):
            return kernel
        records = self.table.kernels
        turns = records.loop_calls[kernel.row]
        return replace(kernel, time=records.time_per_call[kernel.row], calls=kernel.calls / turns)

    def _at_row(self, row: int) -> Kernel:
        """Return the kernel in a row of the table. The wall time of its process does not count as its time."""
        records = self.table.kernels
        causes = self.causes[self.causes["row"] == row].set_index("cause")
        time = math.nan if records.is_wall[row] else records.total[row]
        return Kernel(
            row=row,
            name=self.table.frame.at[row, "name"],
            time=time,
            calls=math.nan if math.isnan(time) else records.all_calls[row],
            signals=self.evidence.signals.loc[row].to_dict(),
            signals_of_all_calls=self.evidence.signals_of_all_calls.loc[row].to_dict(),
            weights=causes["weight"].to_dict(),
            named_causes=causes.index[causes["named"]].tolist(),
            gains=causes["gain"].to_dict(),
        )
