"""This module works out from a launch's calls how busy they kept the GPU.

Every function here takes a frame of calls, as `CallLog.frame` makes it.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from sweeper.model import RowKind, Sample
from sweeper.profilers.vocabulary import unified_memory

MAX_STORED_CALLS = 1_000_000  # the most calls that are stored of one launch, which bounds a store's size
ON_GPU = (RowKind.KERNEL, RowKind.MEMCPY, RowKind.MEMSET)
GRAPH = "[CUDA graph]"  # the name of a graph that was timed as a whole, which counts as a kernel


# The later digits of these figures would be noise from the arithmetic.
_DECIMALS_OF_SECONDS = 12
_DECIMALS_OF_RATIOS = 6


def is_kernel_time(sample: Sample) -> bool:
    """Return whether a sample is the duration of a kernel's calls."""
    return sample.kind == RowKind.KERNEL and sample.metric == "duration"


def are_migrations(names: pd.Series) -> pd.Series:
    """Return which names are of migrations or faults of pages, which happen during kernels."""
    return _names_where(unified_memory.is_event, names)


def _names_where(test: Callable[[str], bool], names: pd.Series) -> pd.Series:
    """Return which names pass a test, which is applied only once to each distinct name."""
    return names.isin([name for name in names.unique() if test(name)])


def are_kernels(calls: pd.DataFrame) -> pd.Series:
    """Return which calls are of kernels."""
    return calls["kind"] == RowKind.KERNEL


def are_work(calls: pd.DataFrame) -> pd.Series:
    """Return which calls keep a GPU busy: kernels, copies and memsets, but not faults of pages."""
    return calls["kind"].isin(ON_GPU) & ~_names_where(unified_memory.is_fault, calls["name"])


def timeline_samples(calls: pd.DataFrame, program: str) -> list[Sample]:
    """Return the GPU's span of work, the share of it that was busy, and how much copying overlapped with kernels.

    The calls must be on one clock, and sorted by their start. A figure is left out where they cannot give it.
    """
    is_work = are_work(calls)
    starts = calls["start"][is_work]
    if not are_kernels(calls).any() or starts.isna().any() or not calls.attrs.get("is_whole", True):
        return []

    ends = starts + calls["duration"][is_work]
    span = float(ends.max() - starts.min())
    samples = [Sample.single(RowKind.PROCESS, program, "gpu_span", "s", round(span, _DECIMALS_OF_SECONDS))]
    if span <= 0 or not calls.attrs.get("has_exact_starts", True):
        return samples

    ratios = {"gpu_busy": _seconds_covered(calls, is_work) / span, "copy_overlap": _copy_overlap(calls)}
    for metric, ratio in ratios.items():
        if ratio is not None:
            samples.append(Sample.single(RowKind.PROCESS, program, metric, "ratio", round(ratio, _DECIMALS_OF_RATIOS)))
    return samples


def _copy_overlap(calls: pd.DataFrame) -> float | None:
    """Return the share of the time spent copying in which a kernel runs too, or None if nothing is copied."""
    is_copy = (calls["kind"] == RowKind.MEMCPY) & ~are_migrations(calls["name"])
    copying = _seconds_covered(calls, is_copy)
    if not copying:
        return None
    is_kernel = are_kernels(calls)
    both = copying + _seconds_covered(calls, is_kernel) - _seconds_covered(calls, is_copy | is_kernel)
    return max(0.0, both / copying)


def _seconds_covered(calls: pd.DataFrame, is_chosen: pd.Series) -> float:
    """Return the time in which at least one of the chosen calls runs. They must be sorted by their start."""
    starts = calls["start"].to_numpy()[is_chosen]
    latest_end = np.maximum.accumulate(starts + calls["duration"].to_numpy()[is_chosen])
    latest_end_before = np.append(starts[:1], latest_end[:-1])
    return float((latest_end - np.maximum(starts, latest_end_before)).sum())


def as_side_table(calls: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the calls that are stored, as the side table of a launch's details."""
    return {"calls": calls[:MAX_STORED_CALLS]}
