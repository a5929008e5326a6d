"""This module reduces the many calls that `sweeper.bench` has timed to one, and describes how they were spread.

That one is the median call, or of two in the middle the quicker. It is a call that really ran, so its kernels add up to
its time. Where a function has several benches, or regions beside them, their times add up.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from sweeper.measure.observers.base import Observation
from sweeper.model import RowKind, Sample
from sweeper.process.host_protocol import Bench
from sweeper.profilers.timeline import gpu_activity
from sweeper.profilers.timeline.bench_calls import BENCH, BENCH_CALL, IS_MEDIAN, NO_BENCH, of_median_call
from sweeper.profilers.timeline.point_ranges import samples_of
from sweeper.profilers.vocabulary.metric_names import BENCH_EVENT_TIME, BENCH_UNITS


def by_own_clock(benches: Sequence[Bench], region_seconds: float | None, program: str) -> Observation:
    """Return the observation of a function that has timed its calls with no profiler."""
    seconds_by_bench = [bench.seconds for bench in benches]
    figures = _figures(seconds_by_bench, region_seconds or 0.0)
    if region_seconds is None and all(bench.is_by_events for bench in benches):
        figures[BENCH_EVENT_TIME] = figures["bench_median"]

    rows = []
    for seconds in seconds_by_bench:
        median_number = _number_of_median(seconds)
        rows += [{"duration": duration, IS_MEDIAN: number == median_number} for number, duration in enumerate(seconds)]
    unknown = dict.fromkeys(("shape", "range", "rank", "stream", "start", "gpu"))
    calls = pd.DataFrame(rows).assign(kind=RowKind.PROCESS.value, name=program, call=range(len(rows)), **unknown)
    samples = [_duration_of_process(figures, program), *_as_samples(figures, program)]
    return Observation(samples=samples, details=gpu_activity.as_side_table(calls))


def by_ranges(calls: pd.DataFrame, region_seconds: float | None, program: str) -> Observation:
    """Return the observation of a function whose calls a profiler has timed by their ranges, for lack of a GPU."""
    is_whole_call = calls["kind"] == RowKind.PROCESS
    calls, seconds_by_bench = _with_medians(calls, is_whole_call)
    figures = _figures(seconds_by_bench, region_seconds or 0.0)
    samples = [*_samples_of_median_call(calls[~is_whole_call]), _duration_of_process(figures, program)]
    named = calls.assign(name=calls["name"].astype(object).mask(is_whole_call, program), rank=None)
    return Observation(samples=[*samples, *_as_samples(figures, program)], details=gpu_activity.as_side_table(named))


def by_kernels(calls: pd.DataFrame, is_chosen: pd.Series, program: str) -> tuple[list[Sample], pd.DataFrame]:
    """Return the samples of the call whose chosen kernels take the median time, and all the calls with IS_MEDIAN."""
    calls, seconds_by_bench = _with_medians(calls, is_chosen)
    seconds_beside = float(calls["duration"][is_chosen & (calls[BENCH] == NO_BENCH)].sum())
    calls = calls[calls["kind"] != RowKind.PROCESS]  # the host's time for a call includes the profiler's own
    figures = _figures(seconds_by_bench, seconds_beside)
    return [*_samples_of_median_call(calls), *_as_samples(figures, program)], calls


def of_only_call(samples: Sequence[Sample], program: str) -> list[Sample]:
    """Return the figures of a bench that made one call, of whose kernels these are the samples."""
    times = filter(gpu_activity.is_kernel_time, samples)
    seconds = sum((sample.mean or 0.0) * (sample.count or 1) for sample in times)
    return _as_samples(_figures([[seconds]], 0.0), program)


def _with_medians(calls: pd.DataFrame, is_timed: pd.Series) -> tuple[pd.DataFrame, list[list[float]]]:
    """Return the calls with IS_MEDIAN, and for each bench the time of each of its calls, by the rows that are timed."""
    is_median = calls[BENCH] == NO_BENCH
    seconds_by_bench = []
    timed = calls.assign(duration=calls["duration"].where(is_timed, 0.0))
    for bench, of_bench in timed[~is_median].groupby(BENCH):
        by_call = of_bench.groupby(BENCH_CALL)["duration"].sum()
        seconds_by_bench.append(by_call.tolist())
        median_call = by_call.index[_number_of_median(by_call.tolist())]
        is_median |= (calls[BENCH] == bench) & (calls[BENCH_CALL] == median_call)
    return calls.assign(**{IS_MEDIAN: is_median}), seconds_by_bench


def _number_of_median(seconds: Sequence[float]) -> int:
    return seconds.index(statistics.median_low(seconds))


def _samples_of_median_call(calls: pd.DataFrame) -> list[Sample]:
    """Return the samples of the median call, each with the least and the most that any of the calls gave."""
    of_all_calls = {_subject_of(sample): sample for sample in samples_of(calls)}
    samples = []
    for sample in samples_of(of_median_call(calls)):
        overall = of_all_calls[_subject_of(sample)]
        samples.append(replace(sample, min=overall.min, max=overall.max))
    return samples


def _subject_of(sample: Sample) -> Sample:
    return replace(sample, count=None, mean=None, min=None, max=None)


def _figures(seconds_by_bench: Sequence[Sequence[float]], seconds_beside: float) -> dict[str, float]:
    """Return the distribution of one call of each bench, together with the time of the regions beside them."""
    mean = seconds_beside + sum(map(statistics.fmean, seconds_by_bench))
    variances = [statistics.variance(seconds) for seconds in seconds_by_bench if len(seconds) > 1]
    figures = {
        "bench_calls": min(map(len, seconds_by_bench)),
        "bench_min": seconds_beside + sum(map(min, seconds_by_bench)),
        "bench_median": seconds_beside + sum(map(statistics.median_low, seconds_by_bench)),
        "bench_max": seconds_beside + sum(map(max, seconds_by_bench)),
    }
    if variances and mean > 0:
        figures["bench_spread"] = math.sqrt(sum(variances)) / mean
    return figures


def _duration_of_process(figures: dict[str, float], program: str) -> Sample:
    duration = Sample.single(RowKind.PROCESS, program, "duration", "s", figures["bench_median"])
    return replace(duration, min=figures["bench_min"], max=figures["bench_max"])


def _as_samples(figures: dict[str, float], program: str) -> list[Sample]:
    return [Sample.single(RowKind.PROCESS, program, name, BENCH_UNITS[name], value) for name, value in figures.items()]
