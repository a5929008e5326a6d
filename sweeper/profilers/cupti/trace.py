"""This module reads the files that the library has written. library/trace.h says what each field means."""

import errno
import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeper.profilers.cupti.notes import Notes
from sweeper.profilers.cupti.profiler_ranges import ProfilerRanges

Records = NDArray[Any]


class CallKind(IntEnum):
    """This says what a call on the GPU is."""

    KERNEL = 1
    COPY = 2
    MEMSET = 3


class EventKind(IntEnum):
    """This says what the program did on the host: one of four things to an NVTX range, or a request for work."""

    PUSH = 1
    POP = 2
    START = 3
    END = 4
    REQUEST = 5


_CALL = np.dtype(
    [
        ("start", "i8"),
        ("end", "i8"),
        ("name", "i8"),
        ("kind", "u4"),
        ("correlation", "u4"),
        ("device", "u4"),
        ("stream", "u4"),
        ("graph", "u4"),
        ("copy_kind", "u4"),
        ("grid", "i4", 3),
        ("block", "i4", 3),
        ("registers", "i4"),
        ("static_shared_memory", "i4"),
        ("dynamic_shared_memory", "i4"),
    ]
)
_EVENT = np.dtype([("time", "i8"), ("key", "i8"), ("name", "i8"), ("kind", "u4"), ("thread", "u4")])
_NAME_HEADER = struct.Struct("=qII")  # the name's number, its bytes, and the bytes of each character
_ENCODINGS = {1: "utf-8", 4: "utf-32-le"}  # by the bytes of each character


@dataclass(frozen=True)
class ProcessTrace:
    """This is what one process has recorded."""

    notes: Notes
    calls: Records
    events: Records
    write_error: int | None  # the value of errno, if any of it could not be written
    limited_to: ProfilerRanges | None = None  # where only what is within the program's own ranges counts

    def calls_of(self, kind: CallKind) -> Records:
        return np.asarray(self.calls[self.calls["kind"] == kind])


@dataclass(frozen=True)
class Trace:
    """A trace holds each process of a launch, or of one of its ranks, that has used CUDA or NVTX."""

    processes: list[ProcessTrace]  # in the order of their process ids
    names: dict[int, str]  # of kernels and ranges, by their numbers

    def within_profiler_ranges(self) -> "Trace":
        """Return the trace with only the calls that were asked for between cudaProfilerStart and cudaProfilerStop."""
        processes = []
        for process in self.processes:
            ranges = ProfilerRanges(process.notes)
            calls = process.calls[ranges.hold_requests(process.calls["correlation"])]
            processes.append(replace(process, calls=calls, limited_to=ranges))
        return replace(self, processes=processes)


def read_trace(folder: Path) -> Trace:
    """Return the trace in a folder. A file may be absent, or be cut short."""
    names: dict[int, str] = {}
    processes = []
    for process_name in sorted({path.stem for path in folder.iterdir()}, key=_in_order_of_process_id):
        stem = folder / process_name
        names |= _names_in(_contents(stem, ".names"))
        processes.append(
            ProcessTrace(
                notes=Notes(_contents(stem, ".notes").decode(errors="replace")),
                calls=_whole_records(_contents(stem, ".calls"), _CALL),
                events=_whole_records(_contents(stem, ".events"), _EVENT),
                write_error=_write_error(stem),
            )
        )
    return Trace(processes=processes, names=names)


def _in_order_of_process_id(process_name: str) -> tuple[int, str]:
    """Return the key that sorts a name such as 812-1767225600000000000, which is a process id and a time."""
    return len(process_name), process_name


def _contents(stem: Path, suffix: str) -> bytes:
    path = stem.with_suffix(suffix)
    return path.read_bytes() if path.exists() else b""


def _write_error(stem: Path) -> int | None:
    mark = stem.with_suffix(".unwritten")
    if mark.is_symlink():
        return int(mark.readlink().name)
    notes = stem.with_suffix(".notes")
    if notes.exists() and not notes.stat().st_size:  # there was no room even for the mark
        return errno.ENOSPC
    return None


def _whole_records(contents: bytes, layout: np.dtype[Any]) -> Records:
    return np.frombuffer(contents, layout, count=len(contents) // layout.itemsize)


def _names_in(contents: bytes) -> dict[int, str]:
    names = {}
    position = 0
    while position + _NAME_HEADER.size <= len(contents):
        number, size, bytes_per_character = _NAME_HEADER.unpack_from(contents, position)
        start = position + _NAME_HEADER.size
        position = start + size
        if bytes_per_character not in _ENCODINGS:  # a write has failed, so the trace is not used
            break
        names[number] = contents[start:position].decode(_ENCODINGS[bytes_per_character], errors="replace")
    return names
