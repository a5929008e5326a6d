"""This module warms a call up, chooses the clock for it, and repeats it for as long as that is worth while."""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Sequence

from sweeper.model import BENCH_RANGE, POINT_RANGE, REGION_RANGE
from sweeper.process.bench.contexts import contexts_in_use
from sweeper.process.bench.event_timing import EventTimer, can_time_by_events
from sweeper.process.bench.flushing import l2_flush
from sweeper.process.function_call import FunctionCall
from sweeper.process.gpu_waiting import wait_for_gpus
from sweeper.process.host_protocol import Bench, BenchCalls, Event, send

Call = Callable[[], object]

# These two are the defaults of Triton's do_bench.
WARM_UP_SECONDS = 0.025
TIMING_SECONDS = 0.1

# The rest are judgements, and docs/how-to/time-one-call.md states them.
FEWEST_CALLS = 5  # so that the median survives two outliers
LONGEST_TIMING_SECONDS = 2.0  # calls that are this slow are not made even that often
MOST_CALLS = 1000  # of the warm-up, and again of the timing, which bounds the size of a trace

_HOLD_TIMES_LAUNCH = 2  # the GPU is held for this many times as long as the host takes to queue a call
_HOLD_MARGIN_SECONDS = 500e-6  # and for this much more, in which the events themselves are queued
_LONGEST_LAUNCH_SECONDS = 0.01  # a call that keeps the host for longer does more there than launch kernels
_FEWEST_SLOW_LAUNCHES = 3  # so that one call which was held up does not choose the clock
_LEAST_WORK_SECONDS = 1e-6  # cuda.h gives events a resolution of about half this
_IDLE_TIMINGS = 5  # of nothing, which show what the events themselves take

_ENERGY_SECONDS = 1.25  # the observer needs a second
_ENERGY_BATCH_SECONDS = 0.05  # so much work is queued between two waits


def _is_warm(launch_seconds: Sequence[float], elapsed_seconds: float, *, chooses_clock: bool) -> bool:
    """Return whether a warm-up may end, given how long the host has taken to queue each of its calls."""
    if not launch_seconds:
        return False
    if len(launch_seconds) >= MOST_CALLS or elapsed_seconds >= LONGEST_TIMING_SECONDS:
        return True
    is_in_doubt = len(launch_seconds) < _FEWEST_SLOW_LAUNCHES and max(launch_seconds) > _LONGEST_LAUNCH_SECONDS
    return elapsed_seconds >= WARM_UP_SECONDS and not (chooses_clock and is_in_doubt)


class TimedCalls:
    """These are the calls that one `bench` makes after its first."""

    def __init__(self, function_call: FunctionCall, call: Call, *, flush: bool) -> None:
        self._function_call = function_call
        self._limit = function_call.limit
        self._job = function_call.job
        self._call = call
        self._wants_flush = flush

    def measure(self) -> Bench:
        """Make the calls, and return their times. The function's time limit is charged for one of them."""
        with self._limit.paused():
            bench = self._timed_bench()
            call_seconds = statistics.median(bench.seconds)
            if self._job.observes_energy:
                self._run_for_energy(call_seconds)
            self._limit.charge(call_seconds)
        return bench

    def _timed_bench(self) -> Bench:
        with contexts_in_use() as contexts, contextlib.ExitStack() as resources:
            flush = resources.enter_context(l2_flush(contexts if self._wants_flush else ()))
            has_events = not self._job.profiled and bool(contexts) and can_time_by_events()
            is_repeated = self._job.bench_calls == BenchCalls.MANY
            launch_seconds = self._warm_up(chooses_clock=has_events) if is_repeated else math.inf
            if has_events and launch_seconds <= _LONGEST_LAUNCH_SECONDS:
                timer = EventTimer(contexts, resources, _HOLD_TIMES_LAUNCH * launch_seconds + _HOLD_MARGIN_SECONDS)
                seconds = self._time_calls(flush, timer)
                if self._has_gpu_work(seconds, timer):
                    return Bench(seconds=seconds, is_by_events=True, flush=self._wants_flush)
            return Bench(seconds=self._time_calls(flush, timer=None), is_by_events=False, flush=self._wants_flush)

    def _warm_up(self, *, chooses_clock: bool) -> float:
        """Make the calls that are not timed, and return how long the host takes to queue one."""
        launch_seconds: list[float] = []
        began = time.perf_counter()
        while not _is_warm(launch_seconds, time.perf_counter() - began, chooses_clock=chooses_clock):
            self._limit.enforce()
            launched = time.perf_counter()
            self._call()
            launch_seconds.append(time.perf_counter() - launched)
            wait_for_gpus()
        return statistics.median(launch_seconds)

    def _has_gpu_work(self, seconds: Sequence[float], timer: EventTimer) -> bool:
        """Return whether events have seen the call. One that runs on the host would seem to take no time, and so win.

        Medians decide, since any one call may outlast the hold on a busy host.
        """
        self._limit.enforce()
        idle_seconds = [timer.seconds_of(lambda: None) for _ in range(_IDLE_TIMINGS)]
        return statistics.median_low(seconds) - statistics.median(idle_seconds) >= _LEAST_WORK_SECONDS

    def _time_calls(self, flush: Callable[[], None], timer: EventTimer | None) -> list[float]:
        seconds: list[float] = []
        began = time.perf_counter()
        while not self._is_enough(len(seconds), time.perf_counter() - began):
            self._limit.enforce()
            flush()
            seconds.append(timer.seconds_of(self._call) if timer else self._wall_seconds(len(seconds)))
        return seconds

    def _is_enough(self, count: int, elapsed_seconds: float) -> bool:
        most_calls = MOST_CALLS if self._job.bench_calls == BenchCalls.MANY else 1
        if count >= most_calls or (count and elapsed_seconds >= LONGEST_TIMING_SECONDS):
            return True
        return count >= FEWEST_CALLS and elapsed_seconds >= TIMING_SECONDS

    def _wall_seconds(self, number: int) -> float:
        """Make one timed call, within the ranges by which a profiler knows it."""
        numbered_name = f"{BENCH_RANGE}-{len(self._function_call.benches)}-{number}"
        with contextlib.ExitStack() as ranges:
            for name in (POINT_RANGE, REGION_RANGE, numbered_name):
                ranges.enter_context(self._function_call.range_named(name))
            began = time.perf_counter()
            self._call()
            wait_for_gpus()
            return time.perf_counter() - began

    def _run_for_energy(self, call_seconds: float) -> None:
        """Repeat the call for long enough to read NVML's counters. They cannot leave out a flush, so there is none."""
        calls = 0
        send(Event.REGION, opens=True)
        began = time.perf_counter()
        while time.perf_counter() - began < _ENERGY_SECONDS:
            self._limit.enforce()
            calls += self._run_batch(call_seconds)
        send(Event.REGION, opens=False, calls=calls)

    def _run_batch(self, call_seconds: float) -> int:
        """Queue calls until the host or the GPU has a batch's work, wait for them, and return how many they were."""
        calls = 0
        began = time.perf_counter()
        while max(calls * call_seconds, time.perf_counter() - began) < _ENERGY_BATCH_SECONDS or not calls:
            self._call()
            calls += 1
        wait_for_gpus()
        return calls
