"""This module picks out the events that sweeper uses while a trace is parsed, so that few are in memory."""

import json
import math
import re
from array import array
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeper.errors import SweeperError
from sweeper.profilers.parsing.damage import shown
from sweeper.profilers.pytorch.names import STEP, range_name

USED_ARGUMENTS = ("device", "stream", "grid", "block", "registers per thread", "shared memory", "correlation", "bytes")


class Role(Enum):
    """A role says what sweeper takes an event for."""

    KERNEL = auto()
    COPY = auto()
    MEMSET = auto()
    API = auto()
    ANNOTATION = auto()  # a range on a thread of the host, as `record_function` opens it
    GPU_ANNOTATION = auto()  # the same range again, stretched over the work that it put on one stream
    OPERATOR = auto()


# The capitalised categories are those of older releases.
_ROLE_OF_CATEGORY = {
    "kernel": Role.KERNEL,
    "Kernel": Role.KERNEL,
    "gpu_memcpy": Role.COPY,
    "Memcpy": Role.COPY,
    "gpu_memset": Role.MEMSET,
    "Memset": Role.MEMSET,
    "cuda_runtime": Role.API,  # HIP's functions have this category too
    "cuda_driver": Role.API,
    "Runtime": Role.API,
    "user_annotation": Role.ANNOTATION,
    "gpu_user_annotation": Role.GPU_ANNOTATION,
    "cpu_op": Role.OPERATOR,
    "Operator": Role.OPERATOR,
}
_ROLES_OF_WORK = (Role.KERNEL, Role.COPY, Role.MEMSET)
_ROLES_OF_RANGES = (Role.ANNOTATION, Role.GPU_ANNOTATION, Role.OPERATOR)  # of operators, only the steps are kept
_WITH_DURATION = "X"  # the phase of an event that has both its start and its length
_BACKWARD_OPERATOR = "autograd::engine::evaluate_function"
_NUMBERS_OF_EVENT = ("series", "start", "duration", "correlation", "bytes")
_MAX_MICROSECONDS = 2**63 / 1000  # so that every time fits in 64 bits as nanoseconds


class Series(NamedTuple):
    """A series is the events that differ only in their times. Its fields are as the file has them, or None."""

    role: Role
    name: str
    pid: Any  # for work on a GPU, these two are the GPU and the stream
    tid: Any
    device: Any
    stream: Any
    grid: tuple[Any, ...]
    block: tuple[Any, ...]
    registers: Any
    shared_memory: Any

    @property
    def thread(self) -> tuple[str, str]:
        """Return where the events ran. An old trace has the same thread both as a number and as text."""
        return str(self.pid), str(self.tid)


@dataclass(frozen=True)
class Events:
    """This holds the events of a trace that sweeper uses.

    `frame` has a row for each: the number of its `series`, its `start` and `duration` in microseconds, the
    `correlation` that ties work on the GPU to the API call that asked for it, or 0, and the `bytes` of a copy or a
    memset. The first event starts at 0.
    """

    series: list[Series]
    frame: pd.DataFrame
    backward_threads: set[tuple[str, str]]  # those on which autograd has run a backward pass

    def has(self, role: Role) -> bool:
        """Return whether any event has this role."""
        return any(series.role is role for series in self.series)

    def of(self, *roles: Role) -> pd.DataFrame:
        """Return the rows of the events that have one of these roles."""
        has_role = np.array([series.role in roles for series in self.series], dtype=bool)
        return self.frame[has_role[self.frame["series"]]]


class EventCollector:
    """A collector is given every object of a trace, and keeps a few numbers for each event that sweeper uses."""

    def __init__(self) -> None:
        self._series_numbers: dict[tuple[Any, ...], int] = {}  # by the fields of a Series, with the category first
        self._numbers = array("d")  # has the _NUMBERS_OF_EVENT of one event after another
        self._backward_threads: set[tuple[str, str]] = set()

    def take(self, json_object: dict[str, Any]) -> dict[str, Any] | None:
        """Return None for an event, which need not be kept any longer, and any other object as it is."""
        if "ph" not in json_object and "ts" not in json_object:
            return json_object
        try:
            role = _ROLE_OF_CATEGORY.get(json_object.get("cat", ""))
            if role and json_object.get("ph") == _WITH_DURATION:
                self._add(json_object, role)
            elif role in _ROLES_OF_WORK or _has_arguments_of_kernel(json_object):
                raise damaged_event_error(json.dumps(json_object), "is work on the GPU, but has another `cat` or `ph`")
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            raise damaged_event_error(json.dumps(json_object), "has no readable name, time or arguments") from None
        return None if "ph" in json_object else json_object

    def events(self) -> Events:
        """Return all that has been taken."""
        series = [Series(_ROLE_OF_CATEGORY[category], *fields) for category, *fields in self._series_numbers]
        numbers = np.frombuffer(self._numbers).reshape(-1, len(_NUMBERS_OF_EVENT))
        frame = pd.DataFrame(numbers, columns=_NUMBERS_OF_EVENT).astype({"series": "int64"})
        frame["start"] -= frame["start"].min()
        return Events(series=series, frame=frame, backward_threads=self._backward_threads)

    def _add(self, event: dict[str, Any], role: Role) -> None:
        category = event["cat"]
        name = event["name"]
        if role is Role.OPERATOR:
            name = name or ""
            if name.startswith(_BACKWARD_OPERATOR):
                self._backward_threads.add((str(event.get("pid")), str(event.get("tid"))))
            if not name.startswith(STEP):  # an older release has the steps among its operators
                return
            category = "user_annotation"
        if not isinstance(name, str):
            raise TypeError
        if role in _ROLES_OF_RANGES:
            name = range_name(name)

        start = float(event["ts"])
        duration = float(event["dur"])
        if duration < 0 and role not in _ROLES_OF_WORK:  # it had not ended when the trace did
            return
        if not (0 <= duration < _MAX_MICROSECONDS and math.fabs(start) < _MAX_MICROSECONDS):
            raise ValueError

        arguments = event.get("args") or {}
        fields = (
            category,
            name,
            event.get("pid"),
            event.get("tid"),
            arguments.get("device"),
            arguments.get("stream"),
            tuple(arguments.get("grid") or ()),
            tuple(arguments.get("block") or ()),
            arguments.get("registers per thread"),
            arguments.get("shared memory"),
        )
        series_number = self._series_numbers.setdefault(fields, len(self._series_numbers))
        correlation = float(arguments.get("correlation") or 0)
        size = whole_number(arguments["bytes"]) if "bytes" in arguments else None
        self._numbers.fromlist([series_number, start, duration, correlation, math.nan if size is None else size])


def _has_arguments_of_kernel(event: dict[str, Any]) -> bool:
    arguments = event.get("args")
    return isinstance(arguments, dict) and "registers per thread" in arguments


def damaged_event_error(event_text: str, fault: str) -> SweeperError:
    """Return the error for an event that cannot be counted. It is always named, and never dropped."""
    return SweeperError(f"it is damaged: the event '{shown(event_text)}' {fault}. Import the file as PyTorch wrote it.")


def whole_number(value: Any) -> int | None:
    """Return a count or an id that a trace gives as 7, "7" or "stream 7", or None if it gives none."""
    match = re.fullmatch(r"(?:stream |GPU )?([0-9]{1,18})(?:\.0)?\s*", str(value))
    return int(match[1]) if match else None
