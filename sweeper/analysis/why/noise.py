"""This module decides whether the data bear out a difference between two points, or whether it may be noise."""

import functools
import math

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis.ranking import objective
from sweeper.analysis.ranking.statistics import Estimate, estimate
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why.causes import CauseName
from sweeper.analysis.why.evidence import is_counted_duration
from sweeper.analysis.why.pairs import Factor, Pair, causes_of_extra_time, factors, work_ratio
from sweeper.profilers.vocabulary.metric_names import IN_EVERY_SUMMARY

_ALPHA = 0.05  # the chance that noise alone gives a statement, by convention
_LEAST_LINES = 3  # with fewer, the spread among lines of points says too little about the noise
_LEAST_CONFIRMED_SHARE = 0.5  # of a difference, that the counters must show too, in our judgement
MOST_TIMES_AS_LARGE = 2  # others bear out a step only if its logarithm is at most this many times the largest of theirs
# A launch that happens to be slow has no more of these causes, since they follow from the code and the grid.
_CAUSES_BY_DESIGN = (
    CauseName.UNCOALESCED,
    CauseName.BANK_CONFLICTS,
    CauseName.LOCAL_MEMORY,
    CauseName.ATOMICS,
    CauseName.FP64,
    CauseName.DIVERGENCE,
    CauseName.SMALL_GRID,
    CauseName.TAIL,
    CauseName.LOW_OCCUPANCY,
)
_PASSES_OF_ONE_LAUNCH = passes.names_of_passes(lambda kind: kind.reads_counters or not kind.launches)


class Noise:
    """This knows how far each point's objective varies among its repeats.

    `tries` is the number of differences that one was picked from. The more there are, the more each has to show.
    """

    def __init__(self, table: RankedTable) -> None:
        self._table = table

    @functools.cached_property
    def is_absent(self) -> bool:
        """Return whether the objective is a count or a setting, which is read once since it hardly varies."""
        table = self._table
        if table.measured_units.get(table.objective, "s") == "s":
            return False
        pass_names = table.repeats.loc[table.repeats["metric"] == table.objective, "pass_name"]
        return table.objective in IN_EVERY_SUMMARY or bool(pass_names.isin(_PASSES_OF_ONE_LAUNCH).all())

    def has_repeats(self, row: int, other: int) -> bool:
        """Return whether both points were measured more than once."""
        return bool(np.isfinite(self._of_points(row, other).variance).all())

    def is_timed_with_counters(self, row: int) -> bool:
        """Return whether a kernel's time is from the very launch that read its counters, as in a report of ncu's."""
        return row in self._rows_timed_with_counters

    @functools.cached_property
    def _rows_timed_with_counters(self) -> set[int]:
        repeats = self._table.repeats
        return set(repeats.loc[is_counted_duration(repeats), "row"])

    def repeats_differ(self, row: int, other: int, values: tuple[float, float], tries: int = 1) -> bool:
        """Return whether two points' `values` differ by more than their repeats could by chance.

        The values are their objectives, or those divided by their numbers of calls.
        """
        measured = self._of_points(row, other)
        compared = np.array(values)
        scale = np.divide(compared, measured.value, out=np.ones(2), where=measured.value != 0)
        scaled = Estimate(value=compared, variance=measured.variance * scale**2, freedom=measured.freedom)
        gap = scaled[[1]] - scaled[[0]]
        return bool(abs(gap.value[0]) > gap.margin(_ALPHA / tries)[0])

    def _of_points(self, row: int, other: int) -> Estimate:
        """Return the estimates of two points. One that cannot win has NaN."""
        leading_rows = [self._table.at_row(self._table.ranking.leading_row, either) for either in (row, other)]
        return self._estimates[leading_rows]

    @functools.cached_property
    def _estimates(self) -> Estimate:
        """Return the estimates by leading row, and a last one of NaN for the points whose leading row is -1."""
        values = objective.of_points(self._table)
        label_count = int(self._table.ranking.leading_row.max()) + 1
        return estimate(values["value"], values["row"], max(label_count, self._table.frame.index.max() + 1) + 1)


def recurs(ratio: float, ratios_elsewhere: pd.Series, least_ratio: float, tries: int) -> bool:
    """Return whether the same move of a parameter has a like effect at other values of the other parameters."""
    if len(ratios_elsewhere) < _LEAST_LINES:
        return False
    sizes = np.log(ratios_elsewhere.to_numpy()) * math.copysign(1, math.log(ratio))
    if abs(math.log(ratio)) > MOST_TIMES_AS_LARGE * sizes.max():
        return False
    effect = estimate(sizes)
    return bool(effect.value[0] >= math.log(least_ratio) and effect.value[0] > effect.margin(_ALPHA / tries)[0])


def counts_agree(pair: Pair, extra_time: float) -> bool:
    """Return whether figures that do not depend on a launch's speed account for most of a point's extra seconds."""
    if not pair.first or not pair.second:
        return pair.extra_time >= _LEAST_CONFIRMED_SHARE * extra_time
    work = work_ratio(factors(pair.first, pair.second))
    costs = [cost for cause, cost in causes_of_extra_time(pair).items() if cause in _CAUSES_BY_DESIGN and cost > 0]
    return sum(costs) + pair.first.time * max(work - 1, 0) >= _LEAST_CONFIRMED_SHARE * extra_time


def counters_agree(pair: Pair, ratio: float) -> bool:
    """Return whether the calls and counters of a pair of kernels show most of the ratio of their points' times."""
    if not pair.first or not pair.second:
        return pair.extra_time > 0  # one point has work that the other lacks
    known = factors(pair.first, pair.second)
    shown_ratio = math.prod(value for factor, value in known.items() if factor is not Factor.REST)
    return ratio != 1 and math.log(shown_ratio) / math.log(ratio) >= _LEAST_CONFIRMED_SHARE
