"""This module describes one kernel at one point: its signals, and the causes of its time."""

import math
import string
from dataclasses import dataclass

from sweeper.analysis.why.causes import CAUSES, CauseName
from sweeper.analysis.why.loads import SATURATED
from sweeper.profilers.vocabulary.signals import SIGNALS
from sweeper.text.display import quantity

# It takes these signals to tell what holds a kernel back. Each is listed with a metric that gives it.
_NEEDED_METRICS = {
    "memory_busy": "dram_utilization",
    "compute_busy": "compute_utilization",
    "memory_stalls": "stall_memory_dependency",
    "occupancy": "achieved_occupancy",
    "global_waste": "gld_efficiency",
    "shared_waste": "shared_ld_bank_conflict",
    "active_threads": "warp_execution_efficiency",
}
_LIMITS_WITHIN_SMS = (CauseName.CACHE_BANDWIDTH, CauseName.LOAD_STORE_PIPE, CauseName.COMPUTE)
_LEAST_SHOWN_FRACTION = 0.0005  # anything less would be printed as 0.0%
_SUFFICIENT_WEIGHT = 0.5  # once a cause accounts for this much of the time, no more metrics are asked for


@dataclass(frozen=True)
class Kernel:
    """A kernel here is one row of the table, with its signals and the causes that they show."""

    row: int
    name: str
    time: float  # seconds, for all its calls; NaN where no profiler timed it
    calls: float
    signals: dict[str, float]  # of the calls with its main shape
    signals_of_all_calls: dict[str, float]
    weights: dict[str, float]  # of its causes, and of the limits that it does not reach; in the order of telling
    named_causes: list[str]  # those that are worth telling
    gains: dict[str, float]  # the most times faster that it could be without each cause

    def describe(self, cause: str) -> str:
        """Return a clause that describes a cause with this kernel's figures."""
        figures = {**self.signals, "tail_idle": -self.signals["waves"] % 1}
        wordings = CAUSES[cause].wordings

        def has_figures(wording: str) -> bool:
            return all(figures[name] > 0 for name in _placeholders(wording))

        wording = next(filter(has_figures, wordings), wordings[-1])
        clause = wording.format(**{name: signal_in_words(name, figures[name]) for name in _placeholders(wording)})

        load = self.signals[CAUSES[cause].signals[0]]
        working_share = self.signals["sms_active"]
        if cause in _LIMITS_WITHIN_SMS and SATURATED * working_share <= load < SATURATED:
            clause += f", which is {min(load / working_share, 1):.0%} while the SMs have work"
        return clause

    @property
    def missing_metrics(self) -> list[str]:
        """Return the metrics to collect, unless a cause that was measured accounts for most of the time."""
        if any(self.weights[cause] >= _SUFFICIENT_WEIGHT for cause in self.named_causes):
            return []
        return self.absent_metrics

    @property
    def absent_metrics(self) -> list[str]:
        """Return those of the basic metrics that are not stored."""
        is_on_details_page = self.signals["warp_cycles"] > 0  # which leaves out a stall because it is short
        return [
            metric
            for signal, metric in _NEEDED_METRICS.items()
            if math.isnan(self.signals[signal]) and not (is_on_details_page and signal == "memory_stalls")
        ]

    @property
    def unseen_causes(self) -> list[str]:
        """Return the causes that its metrics can neither show nor rule out."""
        return [
            str(name)
            for name, cause in CAUSES.items()
            if cause.needs_one_of and all(math.isnan(self.signals[signal]) for signal in cause.needs_one_of)
        ]


def signal_in_words(signal: str, value: float) -> str:
    """Return a signal's value with its unit. A figure that is not a signal is taken to be a fraction."""
    unit = SIGNALS[signal].unit if signal in SIGNALS else "ratio"
    if unit == "ratio":
        return f"{value:.1%}" if _LEAST_SHOWN_FRACTION <= value < 0.01 else f"{value:.0%}"
    if unit:
        return quantity(value, unit)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _placeholders(wording: str) -> list[str]:
    return [name for _, name, *_ in string.Formatter().parse(wording) if name]
