"""Calls in the Trace Event Format, which Perfetto opens. Each point is a process, and each stream a thread."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

Event = dict[str, Any]


def _lane(lanes: list[list[int]], start: int, end: int, *, nests: bool) -> int:
    """A thread's slices must nest, so one that straddles another gets a lane of its own. A lane is its open ends."""
    for at, ends in enumerate([*lanes, []]):
        while ends and ends[-1] <= start:
            ends.pop()
        if not ends or (nests and end <= ends[-1]):
            lanes[at : at + 1] = [[*ends, end]]
            return at
    raise AssertionError


def _events(process: int, title: str, calls: pd.DataFrame) -> Iterator[Event]:
    if calls["start"].isna().any():
        title += " (no starts were recorded, so the calls are put end to end)"
        calls = calls.assign(start=calls["duration"].cumsum() - calls["duration"])
    yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": title}}
    first = calls["start"].min()
    times = {"begins": calls["start"] - first, "ends": calls["start"] - first + calls["duration"]}
    calls = calls.assign(**{name: (each * 1e9).round().astype("int64") for name, each in times.items()})
    calls = calls.sort_values(["begins", "ends"], ascending=[True, False]).astype(object)
    lanes: dict[str, list[list[int]]] = {}
    threads: dict[tuple[str, int], int] = {}
    for each in calls.where(calls.notna(), None).itertuples():
        track = "NVTX" if each.kind == "nvtx" else "GPU" if each.stream is None else f"stream {each.stream}"
        key = track, _lane(lanes.setdefault(track, []), each.begins, each.ends, nests=each.kind == "nvtx")
        if key not in threads:
            threads[key] = len(threads) + 1
            yield {"ph": "M", "name": "thread_name", "pid": process, "tid": threads[key], "args": {"name": track}}
        facts = {name: getattr(each, name) for name in ("call", "shape", "range") if getattr(each, name) is not None}
        place = {"pid": process, "tid": threads[key], "ts": each.begins / 1e3, "dur": (each.ends - each.begins) / 1e3}
        yield {"ph": "X", "name": each.name, "cat": each.kind, **place, "args": facts}


def write_trace(path: Path, points: Mapping[str, pd.DataFrame]) -> None:
    """By title. All start at 0, so that they lie side by side."""
    processes = [
        (title if pd.isna(rank) else f"{title}, rank {rank}", own)
        for title, calls in points.items()
        for rank, own in calls.groupby("rank", dropna=False)
    ]
    events = (event for number, each in enumerate(processes, 1) for event in _events(number, *each))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"displayTimeUnit": "ns", "traceEvents": [\n{json.dumps(next(events))}')
        file.writelines(f",\n{json.dumps(event)}" for event in events)
        file.write("\n]}\n")
