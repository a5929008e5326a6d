"""One kernel at one point: its signals, and the causes of its time in words and figures."""

import functools
import math
import string
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sweeper.analysis.table import RankedTable
from sweeper.analysis.why.causes import CAUSES, OTHER_WORDS, weigh
from sweeper.analysis.why.evidence import Evidence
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
    time: float  # of all its calls; NaN where no profiler timed it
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

    @functools.cached_property
    def leading(self) -> pd.Series:
        """By row, the weightiest cause, where its cost was measured."""
        named = self.causes[self.causes["named"] & self.causes["weight"].notna()]
        return named.drop_duplicates("row").set_index("row")["cause"]

    def of_point(self, row: int) -> list[Kernel]:
        """The longest first."""
        point = self.evidence.records.point
        return [self.at(kernel) for kernel in point.index[point == self.table.kernels.point[row]]]

    def _kernel(self, row: int) -> Kernel:
        frame, own = self.table.frame, self.causes[self.causes["row"] == row].set_index("cause")
        time = math.nan if self.table.kernels.is_wall[row] else self.table.kernels.total[row]
        return Kernel(
            row,
            frame.at[row, "name"],
            time,
            math.nan if math.isnan(time) else self.table.kernels.calls[row],
            self.evidence.signals.loc[row].to_dict(),
            own["weight"].to_dict(),
            own.index[own["named"]].tolist(),
            own["gain"].to_dict(),
        )

    def metrics_behind(self, kernel: Kernel, cause: str) -> dict[str, Any]:
        found = (self.evidence.metrics_behind(kernel.row, signal) for signal in CAUSES[cause].signals)
        return {name: value for each in found for name, value in each.items()}
