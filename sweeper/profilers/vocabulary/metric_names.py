"""This module gives each metric one name and one unit, whichever tool measured it.

The metrics are listed in metric_names.csv. Each tool's package maps its own names to them, in its metrics.csv.
"""

import csv
import functools
import math
import re
from dataclasses import dataclass
from pathlib import Path

from sweeper.gpu import sass, static_figures
from sweeper.model import TIME_OBJECTIVES

EVERYTHING = "all"  # asks a tool for every metric that it has
STATIC_METRICS = ("spill_bytes", "stack_bytes", "block_size", "blocks_per_sm", "limiter", *sass.METRICS)
IN_EVERY_SUMMARY = ("duration", "registers", "static_shared_memory", "dynamic_shared_memory")  # or in nvprof's trace
TIMELINE_UNITS = {"gpu_span": "s", "gpu_busy": "ratio", "copy_overlap": "ratio"}  # metrics of a whole process
OF_TIMELINE = tuple(TIMELINE_UNITS)
BENCH_MEDIAN = "bench_median"  # every launch that has used `sweeper.bench` has this metric
BENCH_EVENT_TIME = "bench_event_time"  # the same time, where CUDA's events gave it
BENCH_UNITS = {  # these too are metrics of a whole process
    "bench_calls": "",
    "bench_min": "s",
    BENCH_MEDIAN: "s",
    "bench_max": "s",
    "bench_spread": "ratio",
    BENCH_EVENT_TIME: "s",
}
WITHOUT_COUNTERS = (
    *IN_EVERY_SUMMARY,
    *static_figures.NAMES,
    *OF_TIMELINE,
    *BENCH_UNITS,
    *TIME_OBJECTIVES,
    "wall_time",
)

_SAME_MEAN_FRACTION = 0.02  # two means that differ by less than this tell the same story, by judgement
_RATE_UNITS = ("%", "ratio", "B/s", "Hz", "FLOP/s")
# These are the tools' names for ratios with no unit, and for the settings of a call.
_RATE_NAME = re.compile(
    r"\.(pct|ratio|per_)|[ _]per[ _](?!scheduler$)|(?<![a-z])(ipc|utilization|overhead|ratio|waves|registers)(?![a-z])"
    r"|warps? per|^launch__|shared.memory$|^block limit|^(grid|block) size|^threads$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Metric:
    """A metric is a quantity with a name and a unit that do not depend on the tool."""

    name: str
    unit: str
    meaning: str


def rows_in(path: Path) -> list[dict[str, str]]:
    """Return the rows of one of the vocabulary's CSV files, by the names in its header."""
    return list(csv.DictReader(path.read_text().splitlines()))


def metrics_in(path: Path) -> dict[str, Metric]:
    """Return the quantities that a file lists with the columns name, unit and meaning."""
    return {row["name"]: Metric(**row) for row in rows_in(path)}


METRICS = metrics_in(Path(__file__).with_suffix(".csv"))


@functools.cache
def is_rate(metric: str, unit: str) -> bool:
    """Return whether a metric describes a call for as long as it runs, so that a long call counts for more.

    Any other is an amount, such as bytes or instructions, which adds up over the calls.
    """
    if unit in _RATE_UNITS:
        return True
    return not metric.endswith(".sum") and bool(_RATE_NAME.search(metric))


def mean_of_rate(*, by_calls: float, by_time: float) -> float:
    """Return a rate's mean over calls of one shape. It is the plain one that the tools print, unless that misleads."""
    return by_calls if math.isclose(by_calls, by_time, rel_tol=_SAME_MEAN_FRACTION) else by_time
