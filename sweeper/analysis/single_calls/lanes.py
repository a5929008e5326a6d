"""Lays a launch's calls out on the lanes of a timeline, and finds the times in which a GPU had nothing to do."""

import heapq

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.frames import group_numbers
from sweeper.model import RowKind

# Calls that differ in one of these columns ran in different places. Each column has its word in a lane's name.
PLACE_WORDS = {"rank": "rank", "gpu": "GPU"}
# nvprof's CSV may give starts to the microsecond, so calls that overlap by no more than this may well not have.
_LEAST_OVERLAP_SECONDS = 1e-6
_DECIMALS_OF_SECONDS = 9  # no profiler resolves less than a nanosecond, so any more would be rounding error


def places_of(calls: pd.DataFrame) -> pd.Series:
    """Return where each call ran, in words such as "rank 1, GPU 0". The words are "" if all ran in one place."""
    columns = [column for column in PLACE_WORDS if calls[column].nunique() > 1]
    if not columns:
        return pd.Series("", calls.index, dtype="category")
    number_of_call = group_numbers(calls, columns)
    names = {}
    for call, place in calls.loc[~number_of_call.duplicated(), columns].iterrows():
        words = [f"{PLACE_WORDS[column]} {value}" for column, value in place.dropna().items()]
        names[number_of_call[call]] = ", ".join(words)
    return number_of_call.map(names).astype("category")


def lanes_of(calls: pd.DataFrame, *, has_exact_starts: bool) -> pd.Series:
    """Return the name of each call's lane: its place and stream, and a number if it overlaps another call there.

    The calls must be sorted by their start, and have a `place`.
    """
    calls = calls.assign(is_range=calls["kind"] == RowKind.NVTX)
    lane_of_call = np.zeros(len(calls), dtype=int)
    names: list[str] = []
    starts = calls["start"].to_numpy()
    ends = starts + calls["duration"].to_numpy()
    for positions in calls.groupby(group_numbers(calls, ["place", "is_range", "stream"])).indices.values():
        name = _name_of_lane(calls.iloc[positions[0]])
        depths = _depths(starts[positions], ends[positions]) if has_exact_starts else np.zeros(1, dtype=int)
        lane_of_call[positions] = len(names) + depths
        names += [name, *(f"{name} ({depth + 1})" for depth in range(1, depths.max() + 1))]
    codes, distinct_names = pd.factorize(np.array(names, dtype=object))
    return pd.Series(pd.Categorical.from_codes(codes[lane_of_call], distinct_names), calls.index)


def _name_of_lane(call: pd.Series) -> str:
    if call["is_range"]:
        track = "NVTX"
    elif pd.notna(call["stream"]):
        track = f"stream {call['stream']}"
    else:
        return str(call["place"]) or "GPU"
    return f"{call['place']}, {track}" if call["place"] else track


def _depths(starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.int_]:
    """Return, for each of some calls in order of start, the first row from 0 in which it overlaps no other."""
    depths = np.zeros(len(starts), dtype=int)
    ends = ends - _LEAST_OVERLAP_SECONDS
    if (starts[1:] >= ends[:-1]).all():
        return depths

    running: list[tuple[float, int]] = []  # a heap of the end and the depth of each call that has not ended
    free_depths: list[int] = []  # a heap too
    for position, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        while running and running[0][0] <= start:
            heapq.heappush(free_depths, heapq.heappop(running)[1])
        depth = heapq.heappop(free_depths) if free_depths else len(running)
        heapq.heappush(running, (end, depth))
        depths[position] = depth
    return depths


def gaps_in(work: pd.DataFrame, most: int) -> pd.DataFrame:
    """Return the longest times in which nothing ran in a place, with the names of the calls `before` and `after`.

    The calls must be sorted by their start, and have a `place`.
    """
    if work["gpu"].nunique() > 1:  # a migration of pages may belong to neither GPU
        work = work[work["gpu"].notna()]
    gaps = []
    for place, calls in work.groupby("place", observed=True):
        starts = calls["start"].to_numpy()
        ends = starts + calls["duration"].to_numpy()
        latest_end = np.maximum.accumulate(ends)
        lengths = pd.Series(starts[1:] - latest_end[:-1]).round(_DECIMALS_OF_SECONDS)
        for position, length in lengths[lengths > 0].nlargest(most).items():
            last_to_end = np.searchsorted(latest_end, latest_end[position])
            gaps.append(
                {
                    "place": place,
                    "start": latest_end[position],
                    "duration": length,
                    "before": calls["name"].iloc[last_to_end],
                    "after": calls["name"].iloc[position + 1],
                }
            )
    frame = pd.DataFrame(gaps, columns=["place", "start", "duration", "before", "after"])
    return frame.sort_values("duration", ascending=False, kind="stable")[:most]
