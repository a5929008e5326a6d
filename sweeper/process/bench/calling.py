"""This module has `sweeper.bench` itself, which decides whether its call is to be timed."""

import threading
from collections.abc import Callable
from typing import TypeVar

from sweeper.process.bench.timed_calls import TimedCalls
from sweeper.process.function_call import FunctionCall
from sweeper.process.function_import import has_yet_to_run
from sweeper.process.gpu_waiting import wait_for_gpus
from sweeper.process.host_protocol import BenchCalls

Returned = TypeVar("Returned")

_one_at_a_time = threading.Lock()


def bench(call: Callable[[], Returned], *, flush: bool = True) -> Returned:
    """Warm `call` up and time it many times, so that the point's duration is that of one call.

    With `flush`, the GPU's L2 cache is emptied before each timed call. Return what the first call returned. Outside a
    sweep, that is the only call.
    """
    if not callable(call):
        raise TypeError(
            f"sweeper.bench needs something to call, and was given {type(call).__name__}. "
            "Write sweeper.bench(lambda: kernel[grid](...))"
        )
    function_call = FunctionCall.current
    if not function_call or function_call.benching_thread is threading.current_thread():
        return call()
    if not function_call.is_measured or function_call.job.bench_calls == BenchCalls.FIRST_ONLY:
        with function_call.unobserved():
            return call()

    if not _one_at_a_time.acquire(blocking=False):
        function_call.bench_error = RuntimeError(
            "two threads were within sweeper.bench at once, and would time each other's work. Let them take turns"
        )
        raise function_call.bench_error
    function_call.benching_thread = threading.current_thread()
    try:
        with function_call.unobserved():
            returned = _first_call(function_call, call)
            if function_call.is_for_answer:
                function_call.has_untimed_bench = True
            else:
                _time_later_calls(function_call, call, flush=flush)
    finally:
        function_call.benching_thread = None
        _one_at_a_time.release()
    return returned


def _first_call(function_call: FunctionCall, call: Callable[[], Returned]) -> Returned:
    """Make the call that compiles. If it fails, the function may still try something else."""
    try:
        with function_call.limit.as_warm_up():
            returned = call()
            wait_for_gpus()
        if has_yet_to_run(returned):
            raise TypeError("what sweeper.bench was given uses `yield` or `async`, so calling it ran nothing")
    except BaseException as error:
        function_call.first_call_error = error
        raise
    return returned


def _time_later_calls(function_call: FunctionCall, call: Callable[[], object], *, flush: bool) -> None:
    try:
        function_call.benches.append(TimedCalls(function_call, call, flush=flush).measure())
    except BaseException as error:
        function_call.bench_error = error  # a profiler has seen the calls so far, so nothing else could be trusted
        raise
