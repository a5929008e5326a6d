"""This module times a launch's kernels without their first calls, and says when those calls mislead.

Every function here takes a frame of calls, as `CallLog.frame` makes it.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.frames import group_numbers
from sweeper.model import Flag, RowKind, Sample
from sweeper.profilers.timeline import gpu_activity
from sweeper.profilers.timeline.bench_calls import are_benched
from sweeper.profilers.timeline.gpu_activity import are_kernels, is_kernel_time

WARMUP_DURATION = "warmup_duration"  # the metric that says what a kernel's first calls add to its total

# These decide whether a kernel's first calls are slow. All are a judgement.
_MIN_SHARE_OF_KERNEL_TIME = 0.01  # a kernel that takes less does not matter
_CALLS_COMPARED = 1000  # are enough to show a kernel's usual time
_SLOW_TIMES_UPPER_QUARTILE = 1.5  # a first call that takes longer than this stands out from the later ones
_COLD_CALLS = 3  # may be slow at the start
_MIN_EXCESS_SHARE = 0.05  # of the kernel's time, that those calls must add


def after_warmup(calls: pd.DataFrame, warmup: int) -> pd.DataFrame:
    """Return the calls without the first `warmup` of each kernel."""
    if not warmup:
        return calls
    return calls[_are_warm(calls, warmup) | ~are_kernels(calls)]


def _are_warm(calls: pd.DataFrame, warmup: int) -> pd.Series:
    return (calls["call"] >= warmup) | are_benched(calls)


def warmup_calls(calls: pd.DataFrame, warmup: int, launch: Sequence[str] = ()) -> pd.DataFrame:
    """Return each kernel's first calls, each with the time that it would take when warm.

    That is the mean of the later calls of its shape, or its own time if there is none. `launch` names the columns that
    tell launches apart, where the calls are of several.
    """
    kernels = calls[are_kernels(calls)]
    warm_time = kernels["duration"].where(_are_warm(kernels, warmup))
    by_shape = warm_time.groupby(group_numbers(kernels, [*launch, "rank", "name", "shape"]))
    estimated = kernels.assign(duration=by_shape.transform("mean").fillna(kernels["duration"]))
    return estimated[warm_time.isna()]


def kernel_times(calls: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return the count, mean, min and max of the kernels' durations, for each combination of the columns `keys`."""
    groups = calls[are_kernels(calls)].groupby(list(keys), observed=True, dropna=False, sort=False)
    return groups["duration"].agg(["count", "mean", "min", "max"]).reset_index()


def with_warm_times(samples: Sequence[Sample], calls: pd.DataFrame, warmup: int) -> list[Sample]:
    """Return the samples with each kernel's times after its first calls. A kernel with no later ones is left out."""
    native_metric = next((sample.native_metric for sample in samples if is_kernel_time(sample)), None)
    warm_times = _time_samples(after_warmup(calls, warmup), "duration", native_metric)
    warmup_times = _time_samples(warmup_calls(calls, warmup), WARMUP_DURATION, None)

    still_timed = {(sample.name, sample.shape) for sample in warm_times}
    still_timed |= {(sample.name, None) for sample in warm_times}  # a sample with no shape is of all shapes
    others = []
    for sample in samples:
        is_replaced = sample.metric in ("duration", WARMUP_DURATION)
        if sample.kind != RowKind.KERNEL or (not is_replaced and (sample.name, sample.shape) in still_timed):
            others.append(sample)
    return [*warm_times, *warmup_times, *others]


def _time_samples(calls: pd.DataFrame, metric: str, native_metric: str | None) -> list[Sample]:
    """Return the durations of each kernel's calls as samples of a metric."""
    times = kernel_times(calls, ["name", "shape", "device", "arch", "rank"]).astype(object)
    samples = []
    for row in times.where(times.notna(), None).to_dict("records"):
        if row["rank"] is not None:
            row["rank"] = int(row["rank"])
        samples.append(Sample(kind=RowKind.KERNEL, metric=metric, native_metric=native_metric, unit="s", **row))
    return samples


def flags_of(calls: pd.DataFrame, warmup: int) -> tuple[str, ...]:
    """Return the flags that a launch earns by its calls, given all of them."""
    flags = []
    if not are_benched(calls).any() and _has_slow_first_calls(after_warmup(calls, warmup)):
        flags.append(Flag.SLOW_FIRST_CALLS)
    if len(calls) > gpu_activity.MAX_STORED_CALLS or not calls.attrs.get("is_whole", True):
        flags.append(Flag.CALLS_CAPPED)
    return tuple(flags)


def _has_slow_first_calls(calls: pd.DataFrame) -> bool:
    """Return whether a kernel that matters starts far slower than it goes on, by enough to raise its mean."""
    is_kernel = are_kernels(calls).to_numpy()
    names = calls["name"].cat.codes.to_numpy()[is_kernel]
    shapes = calls["shape"].cat.codes.to_numpy()[is_kernel]
    durations = calls["duration"].to_numpy()[is_kernel]
    total_by_name = np.bincount(names, durations)
    matters = (total_by_name > 0) & (total_by_name >= _MIN_SHARE_OF_KERNEL_TIME * total_by_name.sum())

    for name in np.flatnonzero(matters):
        of_kernel = np.flatnonzero(names == name)
        of_first_shape = of_kernel[shapes[of_kernel] == shapes[of_kernel[0]]]  # other shapes do other amounts of work
        if _cold_excess(durations[of_first_shape]) > _MIN_EXCESS_SHARE * total_by_name[name]:
            return True
    return False


def _cold_excess(durations: NDArray[np.float64]) -> float:
    """Return the seconds by which the first of some like calls exceed the usual, or 0 if the very first is ordinary."""
    later = durations[1:_CALLS_COMPARED]
    if not len(later) or durations[0] <= _SLOW_TIMES_UPPER_QUARTILE * np.quantile(later, 0.75):
        return 0.0
    return float((durations[:_COLD_CALLS] - np.median(later)).clip(0).sum())
