"""This module gives page faults and the other events of unified memory one name, whichever tool counted them.

They are of the kind memcpy, as migrations are, and never kernels.
"""

import re

# These metrics are totals over a launch, and not means over its calls.
PAGE_FAULTS = "page_faults"
PAGE_EVENTS = "page_events"  # groups of faults, thrashes, throttles and remote mappings
TOTALS = (PAGE_FAULTS, PAGE_EVENTS)

_PREFIX = "[CUDA Unified Memory "
_NO_MIGRATION = re.compile("fault|thrash|throttl|remote map", re.IGNORECASE)
_NVPROF_NAME = re.compile(r"\[Unified Memory (?P<event>.*?)\]?")
_NSYS_NAME = re.compile(r"\[CUDA memcpy Unified (?P<source>Host|Device)-to-(?P<target>Host|Device)\]")


def name_of(event: str) -> str:
    """Return the name that an event, such as "CPU page faults", is stored under."""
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
    by_nvprof = _NVPROF_NAME.fullmatch(printed)
    if by_nvprof:
        return name_of(by_nvprof["event"].replace("Memcpy", "memcpy"))
    by_nsys = _NSYS_NAME.fullmatch(printed)
    if by_nsys:
        return name_of(f"memcpy {by_nsys['source'][0]}to{by_nsys['target'][0]}")
    return printed


def metric_of(name: str) -> str:
    """Return the metric that counts the events with this stored name."""
    return PAGE_FAULTS if name in (CPU_FAULTS, GPU_FAULTS) else PAGE_EVENTS
