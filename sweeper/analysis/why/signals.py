"""This module works out each kernel's signals, which are the same quantities whichever tool measured them."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweeper.profilers import readers
from sweeper.profilers.vocabulary.signals import SHARED_FORMULAS, SIGNALS, Formula, Term, formulas_in
from sweeper.space.expression import Evaluated

_NO_FORMULA = -1
# These give a signal from the extents of the grid and of the block.
_OF_SHAPE: dict[str, Callable[[list[int], list[int]], int]] = {
    "blocks": lambda grid, _: math.prod(grid),
    "block_size": lambda _, block: math.prod(block),
    "dimensions": lambda grid, block: max(sum(extent > 1 for extent in extents) for extents in (grid, block)),
}


@functools.cache
def _formulas() -> dict[str, list[Formula]]:
    """Return each signal's formulas in the order in which they are tried: the profilers' own, then the shared ones."""
    paths = [reader.formulas for reader in readers().values() if reader.formulas]
    by_signal = defaultdict(list)
    for path in [*paths, SHARED_FORMULAS]:
        for signal, formula in formulas_in(path):
            by_signal[signal].append(formula)
    return by_signal


class SignalCalculator:
    """A calculator gives each kernel a signal by the first formula that its metrics allow, and remembers which."""

    def __init__(self, kernels: pd.DataFrame, units: Mapping[str, str], advice: pd.DataFrame) -> None:
        """`kernels` has a column for each metric in `units`. `advice` has the profiler's own rules, by `row`."""
        self._kernels = kernels
        self._units = units
        self._quoted_percentages = _percentages_in(advice, kernels.index)
        self._values: dict[str, pd.Series] = {}
        self._formula_used: dict[str, pd.Series] = {}  # for each signal and row, a position in its list of formulas

    def all_signals(self) -> pd.DataFrame:
        """Return a row for each kernel and a column for each signal, with NaN where no formula gives it."""
        return pd.DataFrame({name: self._signal(name) for name in SIGNALS}, self._kernels.index)

    def formula_terms(self, row: int, signal: str) -> list[Term]:
        """Return the terms of the formula that gave a row its signal. There are none if no formula did."""
        position = self._formula_used[signal][row]
        if position == _NO_FORMULA:
            return []
        return list(_formulas()[signal][position].terms.values())

    def metric_column(self, term: Term) -> pd.Series | None:
        """Return the stored numbers that a term names, or None if there are none in the unit that it asks for."""
        # Where one tool gives a level and another a percentage, the table has a column for each.
        for name in (term.name, f"{term.name} [%]", f"{term.name} [count]"):
            is_quoted = name in self._quoted_percentages
            unit = "%" if is_quoted else self._units.get(name)
            if unit is not None and (unit == "%") == term.is_percentage:
                column = self._quoted_percentages[name] if is_quoted else self._kernels[name]
                return column if column.dtype.kind == "f" else None
        return None

    def _signal(self, name: str) -> pd.Series:
        if name in self._values:
            return self._values[name]

        values = self._from_shape(name)
        formula_used = pd.Series(_NO_FORMULA, self._kernels.index)
        for position, formula in enumerate(_formulas()[name]):
            if not any(self._is_stored(term) for term in formula.terms.values()):
                continue
            results, is_usable = self._evaluate(formula)
            is_new = values.isna() & is_usable
            values = values.mask(is_new, results)
            formula_used = formula_used.mask(is_new, position)
        self._values[name] = values
        self._formula_used[name] = formula_used
        return values

    def _from_shape(self, name: str) -> pd.Series:
        """Return a signal where a shape such as "(8,8,1)x(256,1,1)" gives it, whatever metrics were collected."""
        if name not in _OF_SHAPE:
            return pd.Series(np.nan, self._kernels.index)
        shapes = self._kernels["shape"]
        whole_shapes = [shape for shape in shapes.dropna().unique() if "x(" in shape]
        values = {shape: _OF_SHAPE[name](*map(_extents_of, shape.split("x"))) for shape in whole_shapes}
        return shapes.map(values).astype(float)

    def _is_stored(self, term: Term) -> bool:
        """Return whether any kernel may have a value of the term."""
        if term.is_signal:
            return bool(self._signal(term.name).count())
        return self.metric_column(term) is not None

    def _evaluate(self, formula: Formula) -> tuple[Any, pd.Series]:
        """Return a formula's value for each kernel, and whether that kernel has the terms to make it usable."""
        inputs = {key: self._term_values(term) for key, term in formula.terms.items()}
        is_known = pd.DataFrame(inputs).notna()
        required = [key for key, term in formula.terms.items() if not term.is_optional]
        result = formula.expression.evaluate(
            {key: Evaluated(values.fillna(0).to_numpy()) for key, values in inputs.items()}
        )
        return result.values, is_known.any(axis=1) & is_known[required].all(axis=1) & ~result.undefined

    def _term_values(self, term: Term) -> pd.Series:
        """Return a term's value for each kernel. A percentage becomes a fraction."""
        if term.is_signal:
            return self._signal(term.name)
        column = self.metric_column(term)
        if column is None:
            return pd.Series(np.nan, self._kernels.index)
        return column / 100 if term.is_percentage else column


def _percentages_in(advice: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    """Return the percentages that the profiler quotes in the text of its rules, with a column for each."""
    percentages: dict[str, dict[int, float]] = defaultdict(dict)
    for rule in advice.itertuples():
        for name, value in readers()[rule.profiler].figures_in(rule.text).items():
            percentages[name].setdefault(rule.row, value)
    return pd.DataFrame(percentages, rows, dtype=float)


def _extents_of(size: str) -> list[int]:
    """Return the three numbers of a grid or a block that is written as "(8,8,1)"."""
    return [int(extent) for extent in size.strip("()").split(",")]
