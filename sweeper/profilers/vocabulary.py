"""One name and one unit for each metric, whichever tool measured it. Each tool's package maps its own names to them."""

import csv
import functools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.gpu import sass
from sweeper.model import TIME_OBJECTIVES, Sample
from sweeper.profilers.units import in_base

Formula = tuple[tuple[float, str], ...]  # a sum of a tool's metrics, each with its factor

EVERYTHING = "all"
STATIC_METRICS = ("spill_bytes", "stack_bytes", "block_size", "blocks_per_sm", "limiter", *sass.METRICS)
IN_EVERY_SUMMARY = ("duration", "registers", "static_shared_memory", "dynamic_shared_memory")  # or in the trace
OF_TIMELINE = ("gpu_span", "gpu_busy", "copy_overlap")
WITHOUT_COUNTERS = (
    *IN_EVERY_SUMMARY,
    *STATIC_METRICS,
    *OF_TIMELINE,
    *TIME_OBJECTIVES,
    "theoretical_occupancy",
    "waves",
    "wall_time",
)

_SAME_MEAN = 0.02  # means that are closer than this tell the same
_RATE_UNITS = ("%", "ratio", "B/s", "Hz", "FLOP/s")
# The tools' names for ratios with no unit, and for the settings of a launch.
_RATE_NAME = re.compile(
    r"\.(pct|ratio|per_)|[ _]per[ _](?!scheduler$)|(?<![a-z])(ipc|utilization|overhead|ratio|waves|registers)(?![a-z])"
    r"|warps? per|^launch__|shared.memory$|^block limit|^(grid|block) size|^threads$",
    re.IGNORECASE,
)


@functools.cache
def is_rate(metric: str, unit: str) -> bool:
    """Return whether a metric describes a call for as long as it runs, so that a long call counts for more.

    Any other is an amount, such as bytes or instructions, which adds up over the calls.
    """
    is_sum = metric.endswith(".sum")
    return unit in _RATE_UNITS or (not is_sum and bool(_RATE_NAME.search(metric)))


def mean_of_rate(by_calls: float, by_time: float) -> float:
    """Return a rate's mean over calls of one shape. It is the plain one that the tools print, unless that misleads."""
    return by_calls if math.isclose(by_calls, by_time, rel_tol=_SAME_MEAN) else by_time


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    meaning: str


def rows_in(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines()))[1:]


METRICS = {row[0]: Metric(*row) for row in rows_in(Path(__file__).with_suffix(".csv"))}


def _formula(text: str) -> Formula:
    return tuple((float(factor or 1), name) for factor, _, name in (term.rpartition("*") for term in text.split(" + ")))


class NativeNames:
    """One tool's names for the shared metrics, from a file of: name, formulas, labels. `|` parts alternatives."""

    def __init__(self, path: Path | None = None, others: Iterable[str] = ()) -> None:
        rows = rows_in(path) if path else []
        self.others = frozenset(others)  # that it is known to have, with no shared name
        self.written = {name: written for name, written, _ in rows}
        self.formulas = {name: tuple(map(_formula, written.split("|"))) for name, written, _ in rows}
        self._shared = {
            native: (METRICS[name], formula[0][0])
            for name, _, labels in rows
            for formula in self.formulas[name]
            if len(formula) == 1
            for native in (formula[0][1], *labels.split("|"))
            if native and native != name
        }

    def shared_name(self, native: str) -> str | None:
        return self._shared[native][0].name if native in self._shared else None

    def translate(self, samples: Iterable[Sample]) -> tuple[Sample, ...]:
        """Give samples their shared names and units, and add the metrics that are sums of several."""
        subjects: dict[object, dict[str | None, Sample]] = {}
        for sample in sorted(samples, key=lambda s: s.metric not in METRICS and "__" not in str(s.metric)):
            found = subjects.setdefault((sample.kind, sample.name, sample.shape, sample.device, sample.rank), {})
            metric, factor = self._shared.get(sample.metric or "", (None, 1.0))
            if metric and metric.name not in found and (metric.unit != "%" or factor != 1 or sample.unit in ("%", "")):
                mean, low, high = (value and in_base(value, factor) for value in (sample.mean, sample.min, sample.max))
                sample = replace(sample, metric=metric.name, unit=metric.unit, mean=mean, min=low, max=high)
            elif sample.metric in METRICS and not sample.unit and not sample.text:
                sample = replace(sample, unit=METRICS[sample.metric].unit)
            if sample.metric in found:  # an event and a metric may share a name, as may two sections' labels
                sample = replace(sample, metric=f"{sample.metric} [{sample.unit or 'count'}]")
            found[sample.metric] = sample
        return tuple(sample for found in subjects.values() for sample in (*found.values(), *self._sums(found)))

    def _sums(self, found: dict[str | None, Sample]) -> Iterable[Sample]:
        for name, formulas in self.formulas.items():
            for formula in (formula for formula in formulas if len(formula) > 1):
                terms = [(factor, found[native]) for factor, native in formula if native in found]
                if len(terms) == len(formula) and all(term.mean is not None for _, term in terms):
                    total = sum(factor * (term.mean or 0) for factor, term in terms)
                    extreme = total if all(term.min == term.max for _, term in terms) else None
                    named = replace(terms[0][1], metric=name, native_metric=self.written[name], unit=METRICS[name].unit)
                    yield replace(named, mean=total, min=extreme, max=extreme)
