"""Every call that a tool tells of, in the order in which they began. `kind` is kernel, memcpy, memset or nvtx."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sweeper.profilers.names import demangle

WITHIN = " > "  # between the names of nested ranges
RESOURCES = ("registers", "static_shared_memory", "dynamic_shared_memory")
_NUMBERS = ("subject", "duration", "start", "stream", "range", "process", "order")


class Subject(NamedTuple):
    """What was measured."""

    kind: str
    name: str
    shape: str | None = None
    device: str | None = None
    arch: str | None = None


class CallLog:
    def __init__(self) -> None:
        self.has_exact_starts = True
        self.is_whole = True  # the log has not been cut short
        self._subjects: dict[Subject, int] = {}
        self._ranges: dict[str | None, int] = {None: 0}
        self._rows: list[tuple[Any, ...]] = []
        self._blocks: list[dict[str, Any]] = []

    def add(
        self,
        subject: Subject,
        duration: float,
        start: float | None = None,
        stream: str | None = None,
        within: str | None = None,
        order: int = 0,
    ) -> None:
        """Times are in seconds. `within` is its NVTX range. `order` is for calls with no start, told out of turn."""
        number = self._subjects.setdefault(subject, len(self._subjects))
        in_range = self._ranges.setdefault(within or None, len(self._ranges))
        self._rows.append(
            (number, duration, start, stream if stream and stream.isdecimal() else None, in_range, 0, order)
        )

    def add_many(
        self, subjects: Sequence[Subject], which: ArrayLike, within: pd.Categorical | None = None, **columns: ArrayLike
    ) -> None:
        """`which` is each call's place in `subjects`. Of the columns, only `duration` is needed."""
        self._end_rows()
        numbers = np.array([self._subjects.setdefault(each, len(self._subjects)) for each in subjects], dtype=np.int32)
        block: dict[str, Any] = {"start": np.nan, "stream": np.nan, "range": 0, "process": 0, "order": 0, **columns}
        if within is not None:
            ranges = [self._ranges.setdefault(each, len(self._ranges)) for each in within.categories]
            block["range"] = np.array([*ranges, 0])[within.codes]
        self._blocks.append(block | {"subject": numbers[np.asarray(which)]})

    def _end_rows(self) -> None:
        if self._rows:
            self._blocks.append(dict(zip(_NUMBERS, np.array(self._rows, dtype=float).T, strict=True)))
            self._rows = []

    def frame(self) -> pd.DataFrame | None:
        """`call` counts from 0 for each process, kind and name."""
        self._end_rows()
        if not self._subjects:
            return None
        resources = RESOURCES if any(RESOURCES[0] in block for block in self._blocks) else ()
        found = {
            name: np.concatenate(
                [np.broadcast_to(each.get(name, np.nan), len(each["subject"])) for each in self._blocks]
            )
            for name in (*_NUMBERS, *resources)
        }
        if len(found["start"]) > 1 and not found["start"].any():  # old nsys, where the locale has a decimal comma
            found["start"] = np.full(len(found["start"]), np.nan)
        key = found.pop("order") if np.isnan(found["start"]).all() else found["start"]
        if (np.diff(key) < 0).any():
            in_turn = np.argsort(key, kind="stable")
            found = {name: column[in_turn] for name, column in found.items()}
        subject, calls = found["subject"].astype(np.int32), dict[str, Any]()
        subjects = [each if each.kind == "nvtx" else each._replace(name=demangle(each.name)) for each in self._subjects]
        for name, values in zip(Subject._fields, zip(*subjects, strict=True), strict=True):
            calls[name] = _categorical(values, subject)
        calls["range"] = _categorical(list(self._ranges), found["range"].astype(np.int32))
        counter = pd.factorize(pd.Series([each[:2] for each in subjects]))[0][subject]
        counter += pd.factorize(found["process"])[0] * len(subjects) if found["process"].any() else 0
        calls["call"] = pd.Series(counter).groupby(counter, sort=False).cumcount().to_numpy()
        frame = pd.DataFrame(
            calls | {name: found[name].astype(float) for name in ("start", "duration", "stream", *resources)},
            copy=False,
        )
        frame.attrs = {"has_exact_starts": self.has_exact_starts, "is_whole": self.is_whole}
        return frame


def _categorical(values: Sequence[str | None], which: ArrayLike) -> pd.Categorical:
    codes, levels = pd.factorize(np.array(values, dtype=object))
    return pd.Categorical.from_codes(codes[which], pd.Index(levels, dtype=object), validate=False)


def ranges_at(times: ArrayLike, ranges: Sequence[tuple[int, int, str]]) -> list[str | None]:
    """For each time, the ranges (start, end, name) that are open then, from the outermost in."""
    events = sorted(
        event
        for at, (start, end, _) in enumerate(ranges)
        if end > start
        for event in ((start, 1, -end, at), (end, 0, 0, at))
    )
    opened: dict[int, str] = {}
    paths: list[str | None] = [None]
    for _, opens, _, at in events:
        if opens:
            opened[at] = ranges[at][2]
        else:
            del opened[at]
        paths.append(WITHIN.join(opened.values()) or None)
    edges = np.array([event[0] for event in events], dtype=np.int64)
    return list(np.array(paths, dtype=object)[np.searchsorted(edges, times, side="right")])
