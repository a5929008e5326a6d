"""This module times a call's work on the GPU by CUDA's events, on whichever streams and GPUs it is queued.

The first event is held back until the host has queued the whole call, so that the time of launching is not counted. The
hold ends by itself, so a call that waits for the GPU cannot deadlock on it.
"""

import contextlib
import ctypes
import math
import os
from collections.abc import Callable, Iterator, Sequence

from sweeper.process.bench.contexts import ask, give_back, within
from sweeper.process.gpu_waiting import load_driver, wait_for_gpus

# These are values of CUevent_flags, from cuda.h.
_WITH_TIMING = 0
_WITHOUT_TIMING = 2

_DEFAULT_STREAM = None
_SECONDS_PER_MILLISECOND = 1e-3
_MICROSECONDS_PER_SECOND = 1e6


def can_time_by_events() -> bool:
    """Return whether an event can follow all the streams of a context. Otherwise one stream's work might be missed."""
    return os.name == "posix" and hasattr(load_driver(), "cuCtxRecordEvent")


class EventTimer:
    """This timer has its two events in the first context, and keeps the work of all contexts between them."""

    def __init__(self, contexts: Sequence[ctypes.c_void_p], created: contextlib.ExitStack, hold_seconds: float) -> None:
        """`created` destroys the events."""
        self._contexts = contexts
        self._start = created.enter_context(_event(contexts[0], _WITH_TIMING))
        self._end = created.enter_context(_event(contexts[0], _WITH_TIMING))
        self._ends_of_contexts = [created.enter_context(_event(context, _WITHOUT_TIMING)) for context in contexts]
        # The driver's thread runs C's usleep, which needs no lock of Python's and touches no cache of the GPU's.
        self._sleep = ctypes.CDLL(None).usleep
        self._hold_microseconds = ctypes.c_void_p(math.ceil(hold_seconds * _MICROSECONDS_PER_SECOND))

    def seconds_of(self, call: Callable[[], object]) -> float:
        """Make a call, wait for its work, and return how long that took on the GPUs."""
        with within(self._contexts[0]):
            ask("cuLaunchHostFunc", _DEFAULT_STREAM, self._sleep, self._hold_microseconds)
            ask("cuEventRecord", self._start, _DEFAULT_STREAM)
        for context in self._contexts:
            ask("cuCtxWaitEvent", context, self._start)

        call()

        milliseconds = ctypes.c_float()
        with within(self._contexts[0]):
            for context, event in zip(self._contexts, self._ends_of_contexts, strict=True):
                ask("cuCtxRecordEvent", context, event)
                ask("cuStreamWaitEvent", _DEFAULT_STREAM, event, 0)
            ask("cuEventRecord", self._end, _DEFAULT_STREAM)
            wait_for_gpus()
            ask("cuEventElapsedTime", ctypes.byref(milliseconds), self._start, self._end)
        return milliseconds.value * _SECONDS_PER_MILLISECOND


@contextlib.contextmanager
def _event(context: ctypes.c_void_p, flags: int) -> Iterator[ctypes.c_void_p]:
    event = ctypes.c_void_p()
    with within(context):
        ask("cuEventCreate", ctypes.byref(event), flags)
    try:
        yield event
    finally:
        give_back("cuEventDestroy_v2", event)
