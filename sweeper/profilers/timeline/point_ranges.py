"""This module tells apart the points that shared one process, by the NVTX ranges that sweeper put round them.

Each point is within a range named like `sweeper-point-3`. Its timed region, if it has one, is within a further range.
Each call that `bench` times is within a region of its own, and within a range named like `sweeper-bench-0-17`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sweeper.model import BENCH_RANGE, POINT_RANGE, REGION_RANGE, Profile, RowKind, Sample
from sweeper.profilers.timeline.bench_calls import BENCH, BENCH_CALL, NO_BENCH
from sweeper.profilers.timeline.call_table import WITHIN, Subject
from sweeper.profilers.timeline.nvtx_ranges import NvtxRange, open_ranges_at

_NUMBERED_POINT = re.compile(rf"{POINT_RANGE}-(?P<number>[0-9]+)")
_BENCH_CALL = re.compile(rf"{BENCH_RANGE}-(?P<bench>[0-9]+)-(?P<call>[0-9]+)")
_OURS = re.compile(rf"{POINT_RANGE}(-[0-9]+)?|{REGION_RANGE}|{_BENCH_CALL.pattern}")
_UNITS = {"duration": "s", "registers": "", "static_shared_memory": "B", "dynamic_shared_memory": "B"}


@dataclass(frozen=True)
class Part:
    """A part says which of a process's points a call belongs to, and whether it is within that point's region."""

    number: int
    in_region: bool


_OUTSIDE_EVERY_POINT = Part(number=-1, in_region=False)


def part_of(ranges: Sequence[str]) -> Part | None:
    """Return the part that a call within these ranges belongs to, or None if it is outside every point."""
    for name in ranges:
        point = _NUMBERED_POINT.fullmatch(name)
        if point:
            return Part(number=int(point["number"]), in_region=REGION_RANGE in ranges)
    return None


def bench_call_in(ranges: Sequence[str]) -> tuple[int, int] | None:
    """Return the numbers of the bench and of its timed call that these ranges are within, or None if there is none."""
    for name in ranges:
        bench_call = _BENCH_CALL.fullmatch(name)
        if bench_call:
            return int(bench_call["bench"]), int(bench_call["call"])
    return None


def users_ranges(ranges: Sequence[str]) -> list[str]:
    """Return the ranges that the user's code opened, without sweeper's."""
    return [name for name in ranges if not _OURS.fullmatch(name)]


def split_by_point(profile: Profile) -> list[Profile]:
    """Return a profile with no measurements, and then for each point one of all of it and one of just its region."""
    if profile.calls is None:
        return [profile]
    calls, point_numbers = _with_parts(profile.calls)
    is_in_a_point = point_numbers != _OUTSIDE_EVERY_POINT.number

    profiles = [replace(profile, samples=(), calls=None)]
    for number, calls_of_point in calls[is_in_a_point].groupby(point_numbers[is_in_a_point]):
        for in_region in (False, True):
            of_part = _profile_of_part(profile, calls_of_point, Part(number=int(number), in_region=in_region))
            if of_part:
                profiles.append(of_part)
    return profiles


def _with_parts(calls: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return the calls with only the user's ranges in `range`, and the number of each call's point.

    The calls gain BENCH and BENCH_CALL, and two more columns: `_ours` marks the rows that are sweeper's ranges, and
    `_region` those in a region. The range of a call that `bench` has timed becomes a row of the kind PROCESS.
    """
    is_range = calls["kind"] == RowKind.NVTX
    is_ours = is_range & ~calls["name"].isin(users_ranges(calls["name"].cat.categories))
    path_of_call, paths = pd.factorize(_paths_of_ranges(calls, is_range, is_ours))

    # A call in no range has the code -1, which picks the empty list at the end.
    ranges_by_path: list[list[str]] = [*(path.split(WITHIN) for path in paths), []]
    parts = [part_of(ranges) or _OUTSIDE_EVERY_POINT for ranges in ranges_by_path]
    point_numbers = np.array([part.number for part in parts])
    in_region = np.array([part.in_region for part in parts])
    users_paths = np.array([WITHIN.join(users_ranges(ranges)) or None for ranges in ranges_by_path], dtype=object)

    marked = calls.assign(
        range=pd.Categorical(np.where(is_range, None, users_paths[path_of_call])),
        _ours=is_ours,
        _region=in_region[path_of_call],
    )
    bench_calls = np.array([bench_call_in(ranges) or (NO_BENCH, NO_BENCH) for ranges in ranges_by_path])[path_of_call]
    marked[[BENCH, BENCH_CALL]] = bench_calls
    return _with_whole_bench_calls(marked), pd.Series(point_numbers[path_of_call], index=calls.index)


def _with_whole_bench_calls(calls: pd.DataFrame) -> pd.DataFrame:
    """Return the calls with each range of a timed call as a row of the kind PROCESS, all under one name."""
    names = [name for name in calls["name"].cat.categories if _BENCH_CALL.fullmatch(name)]
    is_whole_call = calls["_ours"] & calls["name"].isin(names)
    if not is_whole_call.any():
        return calls
    return calls.assign(
        kind=calls["kind"].astype(object).mask(is_whole_call, RowKind.PROCESS.value).astype("category"),
        name=calls["name"].astype(object).mask(is_whole_call, BENCH_RANGE).astype("category"),
        _ours=calls["_ours"] & ~is_whole_call,
    )


def _paths_of_ranges(calls: pd.DataFrame, is_range: pd.Series, is_ours: pd.Series) -> pd.Series:
    """Return the ranges round each call. A row that is itself a range gets those of sweeper's in which it starts."""
    starts_ns = _nanoseconds(calls["start"])
    ends_ns = starts_ns + _nanoseconds(calls["duration"]).clip(1)  # so that even an empty range is within itself
    ours = [
        NvtxRange(start=start, end=end, name=name)
        for start, end, name in zip(starts_ns[is_ours], ends_ns[is_ours], calls["name"][is_ours], strict=True)
    ]
    paths = calls["range"].astype(object)
    paths[is_range] = open_ranges_at(starts_ns[is_range], ours)
    return paths


def _nanoseconds(seconds: pd.Series) -> pd.Series:
    return (seconds * 1e9).round().astype("int64")


def _profile_of_part(profile: Profile, calls_of_point: pd.DataFrame, part: Part) -> Profile | None:
    """Return the profile of a whole point or of its region, or None if it has no such range.

    The time within that range stands for the time of the process.
    """
    range_name = REGION_RANGE if part.in_region else f"{POINT_RANGE}-{part.number}"
    range_durations = calls_of_point["duration"][calls_of_point["name"] == range_name]
    if range_durations.empty:
        return None
    process_time = Sample.single(RowKind.PROCESS, "", "duration", "s", float(range_durations.sum()))

    is_wanted = ~calls_of_point["_ours"]
    if part.in_region:
        is_wanted &= calls_of_point["_region"]
    calls = calls_of_point[is_wanted & ~_are_round_a_bench(calls_of_point)]
    calls = calls.assign(call=calls.groupby(["kind", "name"], observed=True).cumcount())
    samples = (*samples_of(calls), process_time)
    return replace(profile, samples=samples, calls=calls, part=part.number, in_region=part.in_region)


def _are_round_a_bench(calls: pd.DataFrame) -> pd.Series:
    """Return which rows are ranges of the user's that hold a `bench`, whose warm-up and flushes are in their time."""
    is_range = (calls["kind"] == RowKind.NVTX) & (calls[BENCH] == NO_BENCH)
    bench_starts = calls["start"][calls["kind"] == RowKind.PROCESS].to_numpy()
    benches_before = np.searchsorted(bench_starts, calls["start"])
    benches_before_end = np.searchsorted(bench_starts, calls["start"] + calls["duration"])
    return is_range & (benches_before_end > benches_before)


def samples_of(calls: pd.DataFrame) -> list[Sample]:
    """Return the times and resources of each subject among some calls.

    A kernel's name may stand for other code at each point, so even its registers are taken from these calls alone.
    """
    columns = {metric: calls[metric].to_numpy() for metric in _UNITS if metric in calls}
    by_subject = calls.groupby(list(Subject._fields), observed=True, dropna=False, sort=False)
    samples = []
    for key, positions in by_subject.indices.items():
        kind, name, shape, device, arch = (None if pd.isna(cell) else cell for cell in key)
        for metric, column in columns.items():
            values = column[positions]
            if np.isnan(values).any():  # only kernels have resources
                continue
            samples.append(
                Sample(
                    kind=RowKind(str(kind)),
                    name=str(name),
                    metric=metric,
                    unit=_UNITS[metric],
                    count=len(values),
                    mean=float(values.mean()),
                    min=float(values.min()),
                    max=float(values.max()),
                    shape=shape,
                    device=device,
                    arch=arch,
                )
            )
    return samples
