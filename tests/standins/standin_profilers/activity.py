"""This module reads what happened on the GPU from the lines that the program printed.

The program plays the GPU by printing a line for each call: `KERNEL name nanoseconds [metric=value ...]`, where `grid`,
`block`, `start` and `stream` count as metrics. A metric that is neither given nor in USUAL_METRICS is one that the GPU
lacks. The stand-in for NVTX prints `OPEN name` and `CLOSE name` round a range. `PROFILER start` and `PROFILER stop`
stand for cudaProfilerStart and cudaProfilerStop.
"""

import re
from collections import Counter, namedtuple

from standin_profilers.usual_metrics import USUAL_METRICS

Range = namedtuple("Range", ["start", "end", "name"])


class Activity:
    """An activity holds the calls and the finished NVTX ranges of one launch, on a clock that counts nanoseconds.

    A call is a dictionary of its metrics. It also has the kernel's `name`, the duration `ns`, and the names of the
    `ranges` that were open. Its `profiler_range` counts from 1, and is None outside those. A call starts when the one
    before it has ended, unless its line gives a `start`.
    """

    def __init__(self, usual_metrics):
        self.calls = []
        self.ranges = []
        self._usual_metrics = usual_metrics
        self._starts_of_open_ranges = {}
        self._clock = 0
        self._profiler_starts = 0
        self._is_profiler_on = False

    def add_call(self, name, nanoseconds, *assignments):
        """Add a call of a kernel. Each assignment has the form `metric=value`."""
        call = {
            **self._usual_metrics,
            "grid": 8,
            "block": 64,
            "start": self._clock,
            "stream": 7,
            "name": name,
            "ns": nanoseconds,
        }
        call.update(assignment.split("=") for assignment in assignments)
        call["ranges"] = list(self._starts_of_open_ranges)
        call["profiler_range"] = self._profiler_starts if self._is_profiler_on else None
        self.calls.append(call)
        self._clock = int(call["start"]) + int(float(nanoseconds))

    def switch_profiler(self, *, is_on):
        """Start or stop a range of the profiler. A start within one does nothing."""
        self._profiler_starts += is_on and not self._is_profiler_on
        self._is_profiler_on = is_on

    def open_range(self, name):
        """Start a range strictly after the last call and strictly before the next."""
        self._starts_of_open_ranges[name] = self._clock + 1
        self._clock += 2

    def close_range(self, name):
        """End a range strictly after the last call."""
        self._clock += 1
        self.ranges.append(Range(start=self._starts_of_open_ranges.pop(name), end=self._clock, name=name))


def read_activity(tool, stdout):
    """Return the calls and ranges that a program's output tells of, with metrics under this tool's names."""
    activity = Activity(USUAL_METRICS[tool])
    for line in stdout.splitlines():
        if not re.match("(KERNEL|OPEN|CLOSE|PROFILER) ", line):
            continue
        event, name, *details = line.split()
        if event == "KERNEL":
            activity.add_call(name, *details)
        elif event == "PROFILER":
            activity.switch_profiler(is_on=name == "start")
        elif event == "OPEN":
            activity.open_range(name)
        else:
            activity.close_range(name)
    return activity


def calls_with_numbers(calls, number_pattern, counted_by):
    """Return the calls whose numbers match a pattern. An empty pattern matches all.

    Calls are numbered from 1, apart for each combination of values of the keys in `counted_by`. The tools' manuals do
    not say whether the calls outside the profiler's ranges are counted, so here they are.
    """
    counts = Counter()
    chosen = []
    for call in calls:
        group = tuple(call[key] for key in counted_by)
        counts[group] += 1
        if re.search(number_pattern, str(counts[group])) and not call.get("is_unprofiled"):
            chosen.append(call)
    return chosen
