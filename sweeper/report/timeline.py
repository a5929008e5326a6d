"""This module turns a launch's calls into the bars of a timeline. Every call is in a bar, alone or with its neighbours.

A track is the calls of one kind on one lane. Its times are whole nanoseconds, and each start is given as its distance
from the one before, which keeps the page small.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.model import RowKind

_MOST_LANES = 32  # beyond this, those with the least time share one lane
_FEWEST_BARS_OF_TRACK = 100  # that it may have, however few of the calls are its own
_COST_OF_JOINED_BAR = 3  # it takes about the room of this many single calls
_NANOSECONDS_PER_SECOND = 1e9
_SEVERAL_NAMES = -1  # stands for the name of a bar whose calls have different ones


def timeline_data(calls: pd.DataFrame, short_names: Mapping[str, str], most_bars: int) -> dict[str, Any] | None:
    """Return about `most_bars` bars at most, or None if the GPU did no work.

    The calls must be sorted by their start, which counts from the first on the GPU, and have a `lane`.
    """
    ends = calls["start"] + calls["duration"]
    is_range = calls["kind"] == RowKind.NVTX
    span = ends[~is_range].max()
    if pd.isna(span) or span <= 0:
        return None

    name_codes, names = pd.factorize(calls["name"])
    is_in_view = (ends >= 0) & (calls["start"] <= span)
    calls = calls.assign(lane=_with_quiet_lanes_joined(calls), name=name_codes)[is_in_view]
    tracks = []
    for (lane, kind), of_track in calls.groupby(["lane", "kind"], observed=True):
        room = max(_FEWEST_BARS_OF_TRACK, most_bars * len(of_track) // len(calls))
        tracks.append({"lane": lane, "kind": kind, **_bars(of_track, room)})
    return {
        "tracks": tracks,
        "names": [short_names[name] for name in names],
        "span": float(span),
        "callCount": len(calls),
        "rangesOutside": int((~is_in_view).sum()),
    }


def _with_quiet_lanes_joined(calls: pd.DataFrame) -> pd.Series:
    seconds = calls.groupby("lane", observed=True)["duration"].sum()
    if len(seconds) <= _MOST_LANES:
        return calls["lane"]
    busiest = seconds.nlargest(_MOST_LANES - 1).index
    shared_name = f"the other {len(seconds) - len(busiest):,} lanes"
    return calls["lane"].cat.add_categories(shared_name).where(calls["lane"].isin(busiest), shared_name)


def _bars(calls: pd.DataFrame, room: int) -> dict[str, list[int]]:
    """Return a track's bars. If some have several calls, each has its number of `calls` and their `busy` time too."""
    starts = _in_nanoseconds(calls["start"])
    durations = _in_nanoseconds(calls["duration"])
    names = calls["name"].to_numpy()
    if len(calls) <= room:
        return {"step": np.diff(starts, prepend=0).tolist(), "length": durations.tolist(), "name": names.tolist()}

    firsts = _first_calls_of_bars(starts, durations, room // _COST_OF_JOINED_BAR)
    has_one_name = np.minimum.reduceat(names, firsts) == np.maximum.reduceat(names, firsts)
    return {
        "step": np.diff(starts[firsts], prepend=0).tolist(),
        "length": (np.maximum.reduceat(starts + durations, firsts) - starts[firsts]).tolist(),
        "name": np.where(has_one_name, names[firsts], _SEVERAL_NAMES).tolist(),
        "calls": np.diff(firsts, append=len(calls)).tolist(),
        "busy": np.add.reduceat(durations, firsts).tolist(),
    }


def _first_calls_of_bars(starts: NDArray[np.int64], durations: NDArray[np.int64], room: int) -> NDArray[np.intp]:
    """Return the position of each bar's first call.

    A quarter of the room goes to keeping the longest gaps open, and a quarter to giving the longest calls their own
    bars. The other half goes to runs of equally many calls.
    """
    gaps = starts[1:] - np.maximum.accumulate(starts + durations)[:-1]
    after_longest_gaps = 1 + np.argpartition(-gaps, room // 4)[: room // 4]
    longest_calls = np.argpartition(-durations, room // 8)[: room // 8]
    regular = np.arange(0, len(starts), math.ceil(2 * len(starts) / room))
    firsts = np.unique(np.concatenate([regular, after_longest_gaps, longest_calls, longest_calls + 1]))
    return firsts[firsts < len(starts)]


def _in_nanoseconds(seconds: pd.Series) -> NDArray[np.int64]:
    nanoseconds: NDArray[np.int64] = np.rint(seconds.to_numpy() * _NANOSECONDS_PER_SECOND).astype(np.int64)
    return nanoseconds
