"""This module ends a function's process when the function has had its time, under `timeout` or `cutoff`."""

import contextlib
import faulthandler
import time
from collections.abc import Iterator

from sweeper.process.host_protocol import STDERR, Event, send

_SHORTEST_WAIT_SECONDS = 1e-6  # faulthandler refuses a wait of 0


class TimeLimit:
    """This limits one call of a swept function. The calls that `bench` adds are not charged to it."""

    def __init__(self, *, timeout: float | None, cutoff: float | None) -> None:
        self._timeout = timeout
        self._limit = cutoff or timeout
        self._began = time.perf_counter()
        self._excused_seconds = 0.0

    @property
    def seconds_charged(self) -> float:
        return time.perf_counter() - self._began - self._excused_seconds

    def enforce(self) -> None:
        """End the process if it is still running when the time that is left has passed."""
        _end_process_after(self._limit - self.seconds_charged if self._limit else None)

    def excuse(self, seconds: float) -> None:
        """Give back some time that has passed."""
        self._excused_seconds += seconds

    @contextlib.contextmanager
    def excused(self) -> Iterator[None]:
        """Give the block the time that is left, and charge none of it."""
        self.enforce()
        began = time.perf_counter()
        try:
            yield
        finally:
            self.excuse(time.perf_counter() - began)

    @contextlib.contextmanager
    def as_warm_up(self) -> Iterator[None]:
        """Give the block a whole timeout of its own and no cutoff, since it may have to compile."""
        send(Event.WARM_UP, opens=True)
        _end_process_after(self._timeout)
        began = time.perf_counter()
        try:
            yield
        finally:
            self.excuse(time.perf_counter() - began)
            send(Event.WARM_UP, opens=False)
            self.enforce()


def lift_limit() -> None:
    faulthandler.cancel_dump_traceback_later()


def _end_process_after(seconds: float | None) -> None:
    """Set the time at which the process ends, or lift it. This works even if the function holds Python's lock."""
    if seconds is None:
        lift_limit()
    else:
        faulthandler.dump_traceback_later(max(seconds, _SHORTEST_WAIT_SECONDS), exit=True, file=STDERR)
