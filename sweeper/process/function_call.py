"""This module holds what is known of the call of a swept function that is under way.

`region` and `bench` are called by the user's function, so they learn from here what the process is doing.
"""

import contextlib
import threading
import time
from collections.abc import Iterator

from sweeper.model import POINT_RANGE, REGION_RANGE
from sweeper.process.gpu_waiting import wait_for_gpus
from sweeper.process.host_protocol import Bench, Event, Job, send
from sweeper.process.nvtx_ranges import nvtx_range
from sweeper.process.time_limit import TimeLimit


class FunctionCall:
    """This is one call of a swept function, at one point."""

    current: "FunctionCall | None" = None

    def __init__(self, job: Job, limit: TimeLimit, *, is_measured: bool, is_for_answer: bool) -> None:
        self.job = job
        self.limit = limit
        self.is_measured = is_measured  # it is false for a warm-up
        self.is_for_answer = is_for_answer  # `bench` is to make only its first call, since the answer is verified
        self.has_untimed_bench = False  # it has done so
        self.region_seconds: float | None = None  # the sum so far, or None until a region has ended
        self.benches: list[Bench] = []  # those that have ended well
        self.benching_thread: threading.Thread | None = None  # the thread that is within `bench`
        self.bench_error: BaseException | None = None  # this fails the point, even if the function has caught it
        self.first_call_error: BaseException | None = None  # and so does this, unless something else is measured
        self._region: contextlib.ExitStack | None = None  # it is set while a region is open
        self._point_range = contextlib.ExitStack()

    def range_named(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Return an NVTX range, or with no profiler something that does nothing."""
        return nvtx_range(name) if self.job.profiled else contextlib.nullcontext()

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        """Make this the current call, within the range that ncu profiles if it knows of no regions.

        After the block, raise the error of any `bench` that makes the call unsound.
        """
        FunctionCall.current = self
        self.limit.enforce()
        try:
            with self._point_range:
                self._point_range.enter_context(self.range_named(POINT_RANGE))
                yield
            self._raise_unless_benches_are_sound()
        finally:
            FunctionCall.current = None
            # An error's traceback leads back here, and that cycle would keep the function's arrays on the GPU.
            self.bench_error = None
            self.first_call_error = None

    @contextlib.contextmanager
    def region(self) -> Iterator[None]:
        """Measure the block. Within another region, or within a call that `bench` makes, this does nothing."""
        if not self.is_measured or self._region or self.benching_thread:
            yield
            return
        self._open_region()
        try:
            yield
        except BaseException as error:
            self._close_region(error)
            raise
        self._close_region()

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[None]:
        """Step out of any region, and out of the range that ncu profiles, for the time of the block."""
        was_in_region = self._region is not None
        self._close_region()
        self._point_range.close()
        try:
            yield
        finally:
            self._point_range.enter_context(self.range_named(POINT_RANGE))
            if was_in_region:
                self._open_region()

    def _open_region(self) -> None:
        self._region = contextlib.ExitStack()
        self._region.enter_context(self._timed_region())

    def _close_region(self, error: BaseException | None = None) -> None:
        """End the open region, if there is one. Its time does not count if an error has cut it short."""
        region = self._region
        self._region = None
        if region:
            region.__exit__(type(error) if error else None, error, error.__traceback__ if error else None)

    @contextlib.contextmanager
    def _timed_region(self) -> Iterator[None]:
        wait_for_gpus()
        send(Event.REGION, opens=True)
        try:
            with self.range_named(REGION_RANGE):
                began = time.perf_counter()
                yield
                wait_for_gpus()
                seconds = time.perf_counter() - began
                self.region_seconds = (self.region_seconds or 0) + seconds
        finally:
            send(Event.REGION, opens=False)

    def _raise_unless_benches_are_sound(self) -> None:
        """Raise the error of a `bench` whose failure the function has not passed on, as a thread does not."""
        if self.bench_error:
            raise self.bench_error
        if self.benching_thread:
            raise RuntimeError("it returned while a thread was still within sweeper.bench. Wait for that thread")
        has_measurement = self.benches or self.has_untimed_bench or self.region_seconds is not None
        if self.first_call_error and not has_measurement:
            raise self.first_call_error
