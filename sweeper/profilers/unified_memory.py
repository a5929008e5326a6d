"""Page faults and the other events of unified memory, under one name whichever tool counted them.

They are of the kind memcpy, as migrations are, and never kernels.
"""

import re
from collections import Counter

from sweeper.profilers.calls import Subject
from sweeper.profilers.sums import CallSums

# These metrics are totals over a run, and not means over its calls.
PAGE_FAULTS = "page_faults"
PAGE_EVENTS = "page_events"  # groups of faults, thrashes, throttles and remote mappings
TOTALS = (PAGE_FAULTS, PAGE_EVENTS)

_PREFIX = "[CUDA Unified Memory "
_NO_MIGRATION = re.compile("fault|thrash|throttl|remote map", re.IGNORECASE)
_OF_NVPROF = re.compile(r"\[Unified Memory (.*?)\]?")
_OF_NSYS = re.compile(r"\[CUDA memcpy Unified (Host|Device)-to-(Host|Device)\]")


def name_of(event: str) -> str:
    return f"{_PREFIX}{event}]"


CPU_FAULTS = name_of("CPU page faults")
GPU_FAULTS = name_of("GPU page faults")


def is_event(name: str) -> bool:
    """Return whether a stored name is that of a migration, a fault or the like."""
    return name.startswith(_PREFIX)


def is_fault(name: str) -> bool:
    """Return whether a stored name is that of a fault or the like, which unlike a migration is no work of the GPU's."""
    return is_event(name) and bool(_NO_MIGRATION.search(name))


def stored_name(printed: str) -> str:
    """Return the shared name of a migration or a fault. Any other name is returned as it is."""
    if match := _OF_NVPROF.fullmatch(printed):
        return name_of(match[1].replace("Memcpy", "memcpy"))
    if match := _OF_NSYS.fullmatch(printed):
        return name_of(f"memcpy {match[1][0]}to{match[2][0]}")
    return printed


def metric_of(name: str) -> str:
    """Return the metric that counts the events with this stored name."""
    return PAGE_FAULTS if name in (CPU_FAULTS, GPU_FAULTS) else PAGE_EVENTS


class EventCounts:
    """Adds up the events that a log tells of row by row, since `CallSums` would average them."""

    def __init__(self) -> None:
        self._totals: Counter[tuple[CallSums, Subject]] = Counter()

    def add(self, sums: CallSums, subject: Subject, events: int) -> None:
        self._totals[sums, subject] += events

    def close(self) -> None:
        """Give each run its totals."""
        for (sums, subject), events in self._totals.items():
            sums.add(subject, metric_of(subject.name), "", float(events))
        self._totals.clear()
