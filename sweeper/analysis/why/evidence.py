"""This module gathers all that a store knows of its kernels, by the rows of their table."""

import functools
import itertools

import pandas as pd

from sweeper import passes
from sweeper.analysis.table.wide_table import Table
from sweeper.analysis.why.loads import with_l1_counted
from sweeper.analysis.why.main_shapes import main_shapes
from sweeper.analysis.why.signals import SignalCalculator
from sweeper.frames import without_categories
from sweeper.gpu.occupancy import TIE
from sweeper.model import Flag, RowKind, Status
from sweeper.profilers.vocabulary.kernel_names import normalised, without_arguments
from sweeper.store import details
from sweeper.store.counted_rows import Current, has_flag
from sweeper.store.entries import is_of_static_function
from sweeper.store.folder import Store

_OCCUPANCY_LIMITS = ("warps", "blocks", "registers", "shared_memory", "barriers")  # each has a signal NAME_limit
_COUNTING_PASSES = passes.names_of_passes(lambda kind: kind.reads_counters)


class Evidence:
    """Evidence is what is known of the kernels that worked and are not stale: signals, advice and source lines."""

    def __init__(self, current: Current, table: Table) -> None:
        self.table = table
        self._stored_rows = current.rows
        is_sound = (table.frame["status"] == Status.OK) & ~table.by_row(table.points.is_stale)
        self.kernels = table.frame[(table.kernels.kind == RowKind.KERNEL) & is_sound]
        self.records = table.kernels.take(self.kernels.index)
        self.advice = self._side_table(current.store, "advice")
        self.lines = self._side_table(current.store, "lines")
        self.main_shapes = main_shapes(current, self.kernels)
        self._calculator = SignalCalculator(self._of_main_shapes(), table.measured_units, self.advice)
        self.signals = with_l1_counted(self._calculator.all_signals())  # of each kernel's main shape

    @functools.cached_property
    def signals_of_all_calls(self) -> pd.DataFrame:
        """Return the signals of each kernel's average call, which are what its whole time is made of."""
        if self.main_shapes.empty:
            return self.signals
        return SignalCalculator(self.kernels, self.table.measured_units, self.advice).all_signals()

    @functools.cached_property
    def triton_kernels(self) -> set[str]:
        """Return the names of the kernels that a static function has compiled."""
        rows = self._stored_rows
        return set(rows.loc[is_of_static_function(rows), "name"].unique())

    def _of_main_shapes(self) -> pd.DataFrame:
        """Return the kernels' rows, with the shape and the measured numbers of each one's main shape."""
        if self.main_shapes.empty:
            return self.kernels
        numbers = [metric for metric in self.table.measured_units if self.kernels[metric].dtype.kind == "f"]
        columns = ["shape", *numbers]
        others = self.kernels.loc[~self.kernels.index.isin(self.main_shapes.index), columns]
        main = self.main_shapes.reindex(columns=columns).astype(dict.fromkeys(numbers, float))
        figures = pd.concat([others, main]) if len(others) else main
        return pd.concat([self.kernels.drop(columns=columns), figures.reindex(self.kernels.index)], axis=1)

    def metrics_behind(self, row: int, signal: str) -> dict[str, float]:
        """Return the stored metrics that a row's signal was worked out from, with their values."""
        terms = self._calculator.formula_terms(row, signal)
        if not terms:  # it comes from the kernel's shape, or is not known
            value = self.signals.at[row, signal]
            return {signal: float(value)} if pd.notna(value) else {}

        metrics: dict[str, float] = {}
        for term in terms:
            if term.is_signal:
                metrics |= self.metrics_behind(row, term.name)
                continue
            column = self._calculator.metric_column(term)
            if column is not None and pd.notna(column[row]):
                metrics[str(column.name)] = float(column[row])
        return metrics

    @functools.cached_property
    def counted_time(self) -> pd.Series:
        """Return the mean time of the calls that each kernel's counters were read for, where the profiler gave it."""
        replayed = self.table.measured("replay_duration")[self.kernels.index].astype(float)

        # An imported log has it as the duration beside its counters. The table prefers that of a summary.
        stored = self._stored_rows
        is_kernel = stored["kind"] == RowKind.KERNEL
        logged = stored[
            is_counted_duration(stored) & is_kernel & stored["mean"].notna() & ~has_flag(stored, Flag.STALE)
        ]
        if logged.empty or self.kernels.empty:
            return replayed
        logged = self._with_table_rows(without_categories(logged[["point_id", "device", "name", "count", "mean"]]))
        sums = logged.assign(total=logged["count"] * logged["mean"]).groupby("row")[["total", "count"]].sum()

        # Overloads share a key, so a row's own duration is used where that is the same figure.
        repeats = self.table.repeats
        in_table = repeats[is_counted_duration(repeats)].groupby("row")["mean"].mean()
        return replayed.fillna(in_table).fillna(sums["total"] / sums["count"]).astype(float)

    @functools.cached_property
    def block_limits(self) -> pd.DataFrame:
        """Return how many blocks each limit allows on one SM, according to the profiler."""
        return pd.DataFrame({name: self.signals[f"{name}_limit"] for name in _OCCUPANCY_LIMITS})

    @functools.cached_property
    def limiter(self) -> pd.Series:
        """Return all that limits each kernel's occupancy, according to the profiler or else to the static pass."""
        limits = self.block_limits.dropna(how="all")
        is_tightest = limits.eq(limits.min(axis=1), axis=0).to_numpy()
        names = [TIE.join(itertools.compress(_OCCUPANCY_LIMITS, row)) for row in is_tightest]
        profiled = pd.Series(names, limits.index, dtype=object).reindex(self.kernels.index)
        if "limiter" not in self.table.measured_units:
            return profiled
        return profiled.where(profiled.notna(), self.kernels["limiter"])

    def _side_table(self, store: Store, name: str) -> pd.DataFrame:
        """Return what each kernel's last launch left in a side table, with the kernel's `row` and its `profiler`."""
        facts = details.read(store, name)
        if facts.empty or self.kernels.empty:
            return facts[:0].assign(row=0, profiler="")
        launches = self._stored_rows.drop_duplicates("launch_id")[["launch_id", "point_id", "device", "profiler"]]
        facts = self._with_table_rows(facts.merge(without_categories(launches)))
        last_launch = facts.groupby("row")["launch_id"].transform("last")
        return facts[facts["launch_id"] == last_launch]

    def _with_table_rows(self, facts: pd.DataFrame) -> pd.DataFrame:
        """Return facts that each have a point_id, a device and a name, with the `row` of the kernel each is about."""
        kernels = without_categories(self.kernels[["point_id", "device", "name"]])
        kernels = _with_name_as_key(kernels).assign(row=self.kernels.index)
        joined = _with_name_as_key(facts).merge(kernels, on=["point_id", "key"], suffixes=("", "_of_row"))
        is_same_device = joined["device"].astype(object) == joined["device_of_row"].astype(object)
        return joined[joined["device"].isna() | is_same_device]


def is_counted_duration(rows: pd.DataFrame) -> pd.Series:
    """Return whether each row is a duration from a pass that read counters."""
    return (rows["metric"] == "duration") & rows["pass_name"].isin(_COUNTING_PASSES)


def _with_name_as_key(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame with a key in place of each kernel's name, which is the same whichever tool spelt it."""
    keys = {name: normalised(without_arguments(name)) for name in frame["name"].unique()}
    return frame.assign(key=frame["name"].map(keys)).drop(columns="name")
