"""This module joins the reports that nsys writes for a program with several ranges of cudaProfilerStart and Stop.

nsys 2025.2 names them NAME.1.nsys-rep, NAME.2.nsys-rep and so on, and starts the clock of each from zero. It names a
single one NAME.nsys-rep.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sweeper.model import Profile


def range_number(path: Path) -> int | None:
    """Return which range a file is of, from 1, or None if its name has no such number."""
    number = Path(path.stem).suffix.removeprefix(".")
    return int(number) if number.isdecimal() else None


def files_by_range(path: Path) -> list[Path]:
    """Return the files of all the ranges that belong with this one, in the order of the ranges."""
    name = Path(path.stem).stem
    siblings = [other for other in path.parent.iterdir() if range_number(other) and Path(other.stem).stem == name]
    return sorted(siblings, key=lambda sibling: (range_number(sibling), sibling.suffix))


def one_after_another(profiles: Iterable[Profile]) -> list[Profile]:
    """Return the profiles of successive ranges, in which each process's clock and its numbers of calls run on."""
    calls_before: dict[int | None, Counter[tuple[str, str]]] = defaultdict(Counter)  # by process, kind and name
    seconds_before: dict[int | None, float] = defaultdict(float)
    joined = []
    for profile in profiles:
        calls = profile.calls
        if calls is None or calls.empty:
            joined.append(profile)
            continue
        counts = calls_before[profile.process]
        subjects = list(zip(calls["kind"], calls["name"], strict=True))
        calls = calls.assign(
            call=calls["call"] + [counts[subject] for subject in subjects],
            start=calls["start"] + seconds_before[profile.process],
        )
        counts.update(subjects)
        seconds_before[profile.process] = (calls["start"] + calls["duration"]).max()
        joined.append(replace(profile, calls=calls))
    return joined
