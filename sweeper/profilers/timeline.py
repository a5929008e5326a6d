"""What follows from a launch's calls: its times without the first ones, and how busy they kept the GPU."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.frames import group_numbers
from sweeper.model import Sample
from sweeper.profilers import unified_memory

CAP = 1_000_000  # calls that are kept of one launch
ON_GPU = ("kernel", "memcpy", "memset")
SLOW_FIRST, CAPPED = "slow_first_calls", "calls_capped"
GRAPH = "[CUDA graph]"  # the name of a graph that was timed as a whole, which counts as a kernel
WARMUP_DURATION = "warmup_duration"  # the metric that says what a kernel's first calls add to its total
_FIRST = 3  # calls that may be cold

Reals = NDArray[np.float64]


def are_migrations(names: pd.Series) -> pd.Series:
    """Return which are migrations or faults of pages, which happen during kernels."""
    return names.isin(list(filter(unified_memory.is_event, names.unique())))


def _covered(calls: pd.DataFrame, chosen: pd.Series) -> float:
    """The time in which at least one of them runs."""
    starts = calls["start"].to_numpy()[chosen]
    ends = np.maximum.accumulate(starts + calls["duration"].to_numpy()[chosen])
    return float((ends - np.maximum(starts, np.append(starts[:1], ends[:-1]))).sum())


def timeline_samples(calls: pd.DataFrame, program: str) -> list[Sample]:
    """For the calls of one process, or of several on one clock."""
    is_fault = calls["name"].isin(list(filter(unified_memory.is_fault, calls["name"].unique())))
    on_gpu = calls["kind"].isin(ON_GPU) & ~is_fault
    kernels = calls["kind"] == "kernel"
    if not kernels.any() or calls["start"][on_gpu].isna().any() or not calls.attrs.get("is_whole", True):
        return []
    span = float((calls["start"] + calls["duration"])[on_gpu].max() - calls["start"][on_gpu].min())
    found = {"gpu_span": (span, "s")}
    if span > 0 and calls.attrs.get("has_exact_starts", True):
        found["gpu_busy"] = _covered(calls, on_gpu) / span, "ratio"
        copies = (calls["kind"] == "memcpy") & ~are_migrations(calls["name"])
        if copying := _covered(calls, copies):
            both = copying + _covered(calls, kernels) - _covered(calls, copies | kernels)
            found["copy_overlap"] = max(0.0, both / copying), "ratio"
    return [
        Sample.single("process", program, metric, unit, round(value, 12 if unit == "s" else 6))
        for metric, (value, unit) in found.items()
    ]


def after_warmup(calls: pd.DataFrame, warmup: int) -> pd.DataFrame:
    return calls[(calls["call"] >= warmup) | (calls["kind"] != "kernel")] if warmup else calls


def kernel_times(calls: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The keys, with count, mean, min and max."""
    by = calls[calls["kind"] == "kernel"].groupby(list(keys), observed=True, dropna=False, sort=False)
    return by["duration"].agg(["count", "mean", "min", "max"]).reset_index()


def warmup_calls(calls: pd.DataFrame, warmup: int, launch: Sequence[str] = ()) -> pd.DataFrame:
    """Return each kernel's first calls, each with the time that it would take when warm.

    That is the mean of the later calls of its shape, or its own time if there is none. `launch` names the columns that
    tell launches apart, where the calls are of several.
    """
    kernels = calls[calls["kind"] == "kernel"]
    warm_time = kernels["duration"].where(kernels["call"] >= warmup)
    of_shape = warm_time.groupby(group_numbers(kernels, [*launch, "rank", "name", "shape"]))
    estimated = kernels.assign(duration=of_shape.transform("mean").fillna(kernels["duration"]))
    return estimated[warm_time.isna()]


def _time_samples(calls: pd.DataFrame, metric: str, native_metric: str | None) -> list[Sample]:
    blank = Sample("kernel", "", metric, native_metric, "s")
    times = kernel_times(calls, ["name", "shape", "device", "arch", "rank"]).astype(object)
    return [
        replace(blank, **row | {"rank": None if row["rank"] is None else int(row["rank"])})
        for row in times.where(times.notna(), None).to_dict("records")
    ]


def with_times_of(samples: Sequence[Sample], calls: pd.DataFrame, warmup: int) -> list[Sample]:
    """Return the samples with each kernel's times after its first calls. A kernel with no later ones is left out."""
    natives = [sample.native_metric for sample in samples if (sample.kind, sample.metric) == ("kernel", "duration")]
    times = _time_samples(after_warmup(calls, warmup), "duration", natives[0] if natives else None)
    timed = {(sample.name, shape) for sample in times for shape in (sample.shape, None)}
    others = [
        sample
        for sample in samples
        if sample.kind != "kernel"
        or (sample.metric not in ("duration", WARMUP_DURATION) and (sample.name, sample.shape) in timed)
    ]
    return [*times, *_time_samples(warmup_calls(calls, warmup), WARMUP_DURATION, None), *others]


def _has_slow_first_calls(calls: pd.DataFrame) -> bool:
    """Whether a kernel that matters starts far slower than it goes on, by enough to raise its mean by a twentieth."""
    kernels = (calls["kind"] == "kernel").to_numpy()
    names, shapes = (calls[name].cat.codes.to_numpy()[kernels] for name in ("name", "shape"))
    durations = calls["duration"].to_numpy()[kernels]
    totals = np.bincount(names, durations)
    for name in np.flatnonzero((totals >= totals.sum() / 100) & (totals > 0)):
        own = np.flatnonzero(names == name)
        alike = durations[own[shapes[own] == shapes[own[0]]]]
        first, rest = alike[0], alike[1:1000]
        stands_out = len(rest) and first > 1.5 * np.quantile(rest, 0.75)
        if stands_out and (alike[:_FIRST] - np.median(rest)).clip(0).sum() > totals[name] / 20:
            return True
    return False


def flags_of(calls: pd.DataFrame, warmup: int) -> tuple[str, ...]:
    """`calls` are all of a launch's."""
    found = {
        SLOW_FIRST: _has_slow_first_calls(after_warmup(calls, warmup)),
        CAPPED: len(calls) > CAP or not calls.attrs.get("is_whole", True),
    }
    return tuple(flag for flag, is_raised in found.items() if is_raised)


def kept(calls: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """As a launch's details."""
    return {"calls": calls[:CAP]}
