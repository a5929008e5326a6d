"""This module writes calls in the Trace Event Format, which Perfetto opens.

Each point, or each rank of a point, is shown as a process. Each GPU's stream is a track, shown as a thread.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sweeper.model import RowKind

_Event = dict[str, Any]

_NANOSECONDS_PER_SECOND = 1e9
_NANOSECONDS_PER_MICROSECOND = 1e3  # the format counts in microseconds


class _Track:
    """A track deals its slices out to lanes, since those of one thread may follow or contain, but not straddle."""

    def __init__(self) -> None:
        self._lanes: list[list[int]] = []  # for each lane, the ends of its open slices, the outermost first

    def place(self, start: int, end: int, *, may_nest: bool) -> int:
        """Put a slice in the first lane with room, and return that lane's number. Slices come in order of start."""
        for number, open_ends in enumerate(self._lanes):
            while open_ends and open_ends[-1] <= start:
                open_ends.pop()
            if not open_ends or (may_nest and end <= open_ends[-1]):
                open_ends.append(end)
                return number
        self._lanes.append([end])
        return len(self._lanes) - 1


def write_trace(path: Path, calls_by_title: Mapping[str, pd.DataFrame]) -> None:
    """Write the calls of some points to a file. Each point starts at time 0, so that they lie side by side."""
    events = _events(calls_by_title)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:  # events are written one by one, since there may be millions
        file.write('{"displayTimeUnit": "ns", "traceEvents": [\n')
        file.write(json.dumps(next(events)))
        file.writelines(f",\n{json.dumps(event)}" for event in events)
        file.write("\n]}\n")


def _events(calls_by_title: Mapping[str, pd.DataFrame]) -> Iterator[_Event]:
    process_id = 0
    for title, calls in calls_by_title.items():
        for rank, calls_of_rank in calls.groupby("rank", dropna=False):
            process_id += 1
            process_name = title if pd.isna(rank) else f"{title}, rank {rank}"
            yield from _events_of_process(process_id, process_name, calls_of_rank)


def _events_of_process(process_id: int, name: str, calls: pd.DataFrame) -> Iterator[_Event]:
    """Yield a complete event ("X") for each call, and metadata events ("M") that name the process and its threads."""
    if calls["start"].isna().any():
        name += " (no starts were recorded, so the calls are put end to end)"
        calls = calls.assign(start=calls["duration"].cumsum() - calls["duration"])
    yield {"ph": "M", "name": "process_name", "pid": process_id, "args": {"name": name}}

    has_several_gpus = calls["gpu"].nunique() > 1
    tracks: defaultdict[str, _Track] = defaultdict(_Track)
    thread_ids: dict[tuple[str, int], int] = {}
    for call in _in_order_of_start(calls).itertuples():
        track = _track_name(call)
        if has_several_gpus and call.gpu is not None:
            track = f"GPU {call.gpu}" if call.stream is None else f"GPU {call.gpu}, {track}"
        lane = tracks[track].place(call.start_ns, call.end_ns, may_nest=call.kind == RowKind.NVTX)
        is_new_thread = (track, lane) not in thread_ids
        thread_id = thread_ids.setdefault((track, lane), len(thread_ids) + 1)
        if is_new_thread:
            yield {"ph": "M", "name": "thread_name", "pid": process_id, "tid": thread_id, "args": {"name": track}}

        details = {"call": call.call, "shape": call.shape, "range": call.range}
        yield {
            "ph": "X",
            "name": call.name,
            "cat": call.kind,
            "pid": process_id,
            "tid": thread_id,
            "ts": call.start_ns / _NANOSECONDS_PER_MICROSECOND,
            "dur": (call.end_ns - call.start_ns) / _NANOSECONDS_PER_MICROSECOND,
            "args": {key: value for key, value in details.items() if value is not None},
        }


def _in_order_of_start(calls: pd.DataFrame) -> pd.DataFrame:
    """Return the calls with None for what they lack, and with times in whole nanoseconds, which compare exactly.

    Of two calls that start together the longer comes first, since it may contain the other.
    """
    start = calls["start"] - calls["start"].min()
    calls = calls.assign(start_ns=_in_nanoseconds(start), end_ns=_in_nanoseconds(start + calls["duration"]))
    calls = calls.sort_values(["start_ns", "end_ns"], ascending=[True, False]).astype(object)
    return calls.where(calls.notna(), None)


def _in_nanoseconds(seconds: pd.Series) -> pd.Series:
    return (seconds * _NANOSECONDS_PER_SECOND).round().astype("int64")


def _track_name(call: Any) -> str:
    if call.kind == RowKind.NVTX:
        return "NVTX"
    if call.stream is None:
        return "GPU"
    return f"stream {call.stream}"
