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
        self._paused_at: float | None = None

    @property
    def seconds_charged(self) -> float:
        return (self._paused_at or time.perf_counter()) - self._began - self._excused_seconds

    def enforce(self) -> None:
        """End the process if it is still running when the time that is left has passed."""
        _end_process_after(self._limit - self.seconds_charged if self._limit else None)

    def charge(self, seconds: float) -> None:
        self._excused_seconds -= seconds

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Charge nothing for the block. Each `enforce` within it grants the time that is left anew."""
        paused_at = time.perf_counter()
        self._paused_at = paused_at
        try:
            yield
        finally:
            self._paused_at = None
            self._excused_seconds += time.perf_counter() - paused_at
            self.enforce()

    @contextlib.contextmanager
    def as_warm_up(self) -> Iterator[None]:
        """Give the block a whole timeout of its own and no cutoff, since it may have to compile."""
        with self.paused():
            _end_process_after(self._timeout)
            send(Event.WARM_UP, opens=True)
            try:
                yield
            finally:
                send(Event.WARM_UP, opens=False)


def lift_limit() -> None:
    faulthandler.cancel_dump_traceback_later()


def _end_process_after(seconds: float | None) -> None:
    """Set the time at which the process ends, or lift it. This works even if the function holds Python's lock."""
    if seconds is None:
        lift_limit()
    else:
        faulthandler.dump_traceback_later(max(seconds, _SHORTEST_WAIT_SECONDS), exit=True, file=STDERR)
