"""All that a store knows of its kernels, as signals: the same quantities whichever tool measured them."""

import functools
import itertools
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from sweeper import passes
from sweeper.analysis.table import Table
from sweeper.frames import without_categories
from sweeper.gpu.occupancy import TIE
from sweeper.model import STALE
from sweeper.profilers import PROFILERS
from sweeper.profilers.names import normalised, without_arguments
from sweeper.profilers.signals import SHARED_FORMULAS, SIGNALS, Formula, Term, formulas_in
from sweeper.space.expression import Evaluated
from sweeper.store import details
from sweeper.store.current import has_flag
from sweeper.store.folder import Store

_LIMITS = ("warps", "blocks", "registers", "shared_memory", "barriers")  # of occupancy; each has a signal NAME_limit
_COUNTING = passes.names(lambda kind: kind.reads_counters)


@functools.cache
def _formulas() -> dict[str, list[Formula]]:
    found = defaultdict(list)
    for path in (*(each.formulas for each in PROFILERS.values() if each.formulas), SHARED_FORMULAS):
        for signal, formula in formulas_in(path):
            found[signal].append(formula)
    return found


def _keyed(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame with a key in place of each kernel's name, which is the same whichever tool spelt it."""
    keys = {name: normalised(without_arguments(name)) for name in frame["name"].unique()}
    return frame.assign(key=frame["name"].map(keys)).drop(columns="name")


def _by_row(store: Store, kind: str, rows: pd.DataFrame, kernels: pd.DataFrame) -> pd.DataFrame:
    """A side table, with the row of the table that each of its own rows is about."""
    if (found := details.read(store, kind)).empty or kernels.empty:
        return found[:0].assign(row=0, profiler="")
    launches = without_categories(rows.drop_duplicates("launch_id")[["launch_id", "point_id", "device", "profiler"]])
    found = _beside_kernels(found.merge(launches), kernels)
    return found[found["launch_id"] == found.groupby("row")["launch_id"].transform("last")]


def _beside_kernels(facts: pd.DataFrame, kernels: pd.DataFrame) -> pd.DataFrame:
    """Return facts that each have a point_id, a device and a name, with the row of the table that each is about."""
    subjects = _keyed(without_categories(kernels[["point_id", "device", "name"]])).assign(row=kernels.index)
    facts = _keyed(facts).merge(subjects, on=["point_id", "key"], suffixes=("", "_row"))
    return facts[facts["device"].isna() | (facts["device"].astype(object) == facts["device_row"].astype(object))]


class Evidence:
    def __init__(self, store: Store, rows: pd.DataFrame, table: Table) -> None:
        """`rows` are those that the table was made from."""
        self.table = table
        self._rows = rows
        is_sound = (table.frame["status"] == "ok") & ~table.by_row(table.points.is_stale)
        self.kernels = table.frame[(table.kernels.kind == "kernel") & is_sound]
        self.records = table.kernels.take(self.kernels.index)
        self.advice, self.lines = (_by_row(store, kind, rows, self.kernels) for kind in ("advice", "lines"))
        figures: dict[str, dict[int, float]] = defaultdict(dict)
        for each in self.advice.itertuples():
            for name, value in PROFILERS[each.profiler].figures_in(each.text).items():
                figures[name].setdefault(each.row, value)
        self._figures = pd.DataFrame(figures, self.kernels.index, dtype=float)
        self._values: dict[str, pd.Series] = {}
        self._chosen: dict[str, pd.Series] = {}  # by signal: which of its formulas each row's value is from
        self.signals = pd.DataFrame({name: self._signal(name) for name in SIGNALS}, self.kernels.index)
        self._add_sizes()

    def _metric(self, term: Term) -> pd.Series | None:
        """Where one tool gives a level and another a percentage, the table has a column for each."""
        for name in (term.name, f"{term.name} [%]", f"{term.name} [count]"):
            unit = "%" if name in self._figures else self.table.units.get(name)
            if unit is not None and (unit == "%") == term.is_percentage:
                column = self._figures[name] if name in self._figures else self.kernels[name]
                return column if column.dtype.kind == "f" else None
        return None

    def _term(self, term: Term) -> pd.Series:
        if term.is_signal:
            return self._signal(term.name)
        column = self._metric(term)
        return pd.Series(np.nan, self.kernels.index) if column is None else column / (100 if term.is_percentage else 1)

    def _signal(self, name: str) -> pd.Series:
        if name not in self._values:
            values, chosen = pd.Series(np.nan, self.kernels.index), pd.Series(-1, self.kernels.index)
            for number, formula in enumerate(_formulas()[name]):
                if not any(
                    self._signal(t.name).count() if t.is_signal else self._metric(t) is not None
                    for t in formula.terms.values()
                ):
                    continue
                terms = {key: self._term(term) for key, term in formula.terms.items()}
                known = pd.DataFrame(terms).notna()
                required = [key for key, term in formula.terms.items() if not term.is_optional]
                result = formula.expression.evaluate(
                    {key: Evaluated(each.fillna(0).to_numpy()) for key, each in terms.items()}
                )
                new = values.isna() & known.any(axis=1) & known[required].all(axis=1) & ~result.undefined
                values, chosen = values.mask(new, result.values), chosen.mask(new, number)
            self._values[name], self._chosen[name] = values, chosen
        return self._values[name]

    def _add_sizes(self) -> None:
        shapes = [shape for shape in self.kernels["shape"].dropna().unique() if "x(" in shape]
        for at, name in enumerate(("blocks", "block_size")):
            sizes = {s: np.prod([float(n) for n in s.split("x")[at].strip("()").split(",")]) for s in shapes}
            self.signals[name] = self.kernels["shape"].map(sizes).astype(float).fillna(self.signals[name])

    def metrics_behind(self, row: int, signal: str) -> dict[str, Any]:
        """The stored metrics that a row's signal was worked out from, with their values."""
        if (number := self._chosen[signal][row]) < 0:
            return {signal: float(value)} if pd.notna(value := self.signals.at[row, signal]) else {}
        found: dict[str, Any] = {}
        for term in _formulas()[signal][number].terms.values():
            if term.is_signal:
                found |= self.metrics_behind(row, term.name)
            elif (column := self._metric(term)) is not None and pd.notna(column[row]):
                found[str(column.name)] = float(column[row])
        return found

    @functools.cached_property
    def counted_time(self) -> pd.Series:
        """The mean time of the calls that each kernel's counters were read for, where the profiler gave it."""
        replayed = self.kernels.reindex(columns=["replay_duration"])["replay_duration"].astype(float)
        # An imported log has it as the duration beside its counters. The table prefers that of a summary.
        rows = self._rows
        is_wanted = (rows["metric"] == "duration") & (rows["kind"] == "kernel") & rows["pass_name"].isin(_COUNTING)
        rows = rows[is_wanted & rows["mean"].notna() & ~has_flag(rows, STALE)]
        if rows.empty or self.kernels.empty:
            return replayed
        logged = _beside_kernels(
            without_categories(rows[["point_id", "device", "name", "count", "mean"]]), self.kernels
        )
        logged = logged.assign(total=logged["count"] * logged["mean"]).groupby("row")[["total", "count"]].sum()
        # Overloads share a key, so a row's own duration is used where that is the same figure.
        repeats = self.table.repeats
        is_own = (repeats["metric"] == "duration") & repeats["pass_name"].isin(_COUNTING)
        in_table = repeats[is_own].groupby("row")["mean"].mean()
        return replayed.fillna(in_table).fillna(logged["total"] / logged["count"]).astype(float)

    @functools.cached_property
    def block_limits(self) -> pd.DataFrame:
        """The blocks on one SM that each limit allows, by the profiler."""
        return pd.DataFrame({name: self.signals[f"{name}_limit"] for name in _LIMITS})

    @functools.cached_property
    def limiter(self) -> pd.Series:
        """All that limits each kernel's occupancy: by the profiler, or else by the static pass."""
        limits = self.block_limits.dropna(how="all")
        is_least = limits.eq(limits.min(axis=1), axis=0).to_numpy()
        names = [TIE.join(itertools.compress(_LIMITS, row)) for row in is_least]
        profiled = pd.Series(names, limits.index, dtype=object).reindex(self.kernels.index)
        return profiled.where(profiled.notna(), self.kernels["limiter"]) if "limiter" in self.table.units else profiled
