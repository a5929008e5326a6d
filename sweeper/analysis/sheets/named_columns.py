"""Finds the column of the table that a name stands for, after --columns or --pivot."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sweeper.analysis.single_calls.recomputed_rows import is_percentile
from sweeper.analysis.table.compiled_kernels import idle_kernels_in_words
from sweeper.analysis.table.operands import Operand, operands_of
from sweeper.analysis.table.wide_table import LEADING_COLUMNS, TRAILING_COLUMNS, RankedTable
from sweeper.analysis.why.columns import CAUSE_COLUMN, LIMITER_COLUMN, explained_operands
from sweeper.analysis.why.kernels import Kernels
from sweeper.errors import SweeperError, did_you_mean
from sweeper.gpu import static_figures
from sweeper.profilers import PROFILERS
from sweeper.profilers.vocabulary.metric_names import BENCH_UNITS, METRICS, OF_TIMELINE
from sweeper.store.counted_rows import Current
from sweeper.text.display import listed, printable

# These are no misspellings, even where they were not measured.
COMMON_METRICS = (*METRICS, *OF_TIMELINE, *BENCH_UNITS, *static_figures.NAMES)

_FIXED_LABELS = ("name", "device", "profiler", "arch", "shape")
_SUMMARIES_OF_DURATION = ("repeats", "calls", "total", "share")
_USUAL_GUESSES = {"time": "duration", "occupancy": "achieved_occupancy", "kernel": "name"}  # spelling would mislead
_MAX_LISTED_NAMES = 40  # by judgement, a few lines
_HEADING_WITH_UNIT = re.compile(r"(?P<name>.+?) ?\([^()]*\)")
_OTHER_SEPARATORS = re.compile(r"[;\s]+")


@dataclass(frozen=True)
class Column:
    """A column has a value for each row of the table."""

    values: pd.Series
    unit: str | None = None  # None if it holds no quantity
    metric: str | None = None  # the metric that it is made from; None if it names or describes its row


class NamedColumns:
    """This looks up the columns of a table by their headings in CSV, or else by the names that --where knows."""

    def __init__(self, current: Current, table: RankedTable) -> None:
        self.current = current
        self.table = table

    @cached_property
    def labels(self) -> dict[str, str]:
        """Return the frame's column for each name that can label a row, such as a parameter's or `device`."""
        table = self.table
        by_heading = {heading: column for column, heading in table.headings.items()}
        return table.derived | table.parameters | {name: name for name in _FIXED_LABELS} | by_heading

    @cached_property
    def names(self) -> list[str]:
        """Return the names that are worth suggesting. Each is that of a column."""
        table = self.table
        summaries = [table.summary_column(name) for name in table.summaries]
        names = [*table.headings.values(), *LEADING_COLUMNS, *table.units, *summaries, *TRAILING_COLUMNS, CAUSE_COLUMN]
        return list(dict.fromkeys(names))

    def get(self, name: str) -> Column:
        """Return a column. That of a common metric which was not measured is empty."""
        table = self.table
        if name in table.units:
            return Column(table.frame[name], table.units[name], "duration" if is_percentile(name) else name)
        if name in (*LEADING_COLUMNS, *TRAILING_COLUMNS):
            return Column(table.frame[name])
        if name in self.labels:
            return Column(table.frame[self.labels[name]])
        if name in self._operands:
            return Column(self._operands[name].values, table.all_units.get(name), self._metric_of_summary(name))
        if name in (CAUSE_COLUMN, LIMITER_COLUMN):
            return Column(explained_operands(Kernels(self.current, table))[name].values, metric="duration")
        extreme = self._extreme(name)
        if extreme:
            return extreme
        if name in COMMON_METRICS:
            return Column(pd.Series(np.nan, table.frame.index), metric=name)
        raise SweeperError(f"'{printable(name)}' is not a column.{self._advice_on(name)}")

    def why_not_shown(self, name: str) -> str | None:
        """Return why a stored metric has no values, if that is because its kernels are not shown."""
        rows = self.current.rows
        is_stored = (rows["metric"] == name).any()
        return idle_kernels_in_words(self.table, rows) if is_stored else None

    @cached_property
    def _operands(self) -> dict[str, Operand]:
        return operands_of(self.table)

    def _metric_of_summary(self, heading: str) -> str:
        is_of_duration = heading in map(self.table.summary_column, _SUMMARIES_OF_DURATION)
        return "duration" if is_of_duration else self.table.objective

    def _extreme(self, heading: str) -> Column | None:
        """Return a column such as duration_min, or None if no metric has an extreme with this heading."""
        table = self.table
        for metric, unit in table.units.items():
            if heading in table.extreme_columns(metric):
                extremes = table.public([metric], extremes=True).set_axis(table.frame.index)
                return Column(extremes[heading], unit, metric) if heading in extremes else None
        return None

    def _advice_on(self, name: str) -> str:
        if is_percentile(name):
            return " Ask for that percentile with show's --percentiles."
        if name.casefold() in _USUAL_GUESSES:
            return f" Did you mean {_USUAL_GUESSES[name.casefold()]}?"
        for profiler in PROFILERS.values():
            stored_name = profiler.stored_name(name)
            if stored_name and stored_name != name:
                return printable(f" sweeper's name for that metric is {stored_name}.")
        heading = _HEADING_WITH_UNIT.fullmatch(name)
        if heading and heading["name"] in self.names:
            return printable(f" Leave out the unit, as in {heading['name']}.")
        words = _OTHER_SEPARATORS.split(name)
        if len(words) > 1 and words[0] in self.names:
            return printable(f" Put commas between the names, as in {','.join(words)}.")
        suggestion = did_you_mean(name, self.names) or did_you_mean(name, COMMON_METRICS)
        return printable(suggestion or f" The columns are {listed(self.names, _MAX_LISTED_NAMES, separator=', ')}.")

    def labels_that_differ(self, groups: pd.Series) -> list[str]:
        """Return the headings of the labels that tell apart the rows of a group.

        `groups` has a number for each row that is to be looked at. A label that only follows from others is left out.
        """
        table = self.table
        headings = [table.headings[column] for column in table.parameters.values()]
        headings += ["device", "profiler", "name"]
        if table.is_by_shape:
            headings.append("shape")

        differing = []
        for heading in headings:
            codes = pd.Series(pd.factorize(table.frame[self.labels[heading]][groups.index])[0], groups.index)
            finer_groups = codes.groupby([groups, codes]).ngroup()
            if finer_groups.nunique() > groups.nunique():
                differing.append(heading)
                groups = finer_groups
        return differing
