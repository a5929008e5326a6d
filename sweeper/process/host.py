"""This module runs as a process of its own, which imports a function once and calls it at many points.

Its arguments are the function's file, the function's name, and the job. host_protocol.py describes the job, and the
events by which the process reports.
"""

import contextlib
import ctypes
import faulthandler
import importlib
import io
import json
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from sweeper.model import POINT_RANGE
from sweeper.process.function_call import FunctionCall
from sweeper.process.function_import import arguments_to_pass, has_yet_to_run, import_file, nested_attribute
from sweeper.process.gpu_waiting import BrokenContext, load_driver, wait_for_gpus
from sweeper.process.host_protocol import RETURNED_MARK, STDERR, STDOUT, Event, Job, send
from sweeper.process.interpreters import is_interpreting
from sweeper.process.jit_caches import keep_out_stale_code
from sweeper.process.out_of_resources import why_out_of_resources
from sweeper.process.output import LONGEST_QUOTE_CHARACTERS
from sweeper.process.returned_values import as_metrics
from sweeper.process.time_limit import TimeLimit, lift_limit

_THREAD_GRACE_SECONDS = 2  # for threads that the function left running to end by themselves; by judgement
_EXIT_BROKEN_CONTEXT = 1
EXIT_UNUSABLE = 2


@dataclass
class _State:
    """This is what sweeper's own functions need to know of the process that they are called in."""

    is_hosting: bool = False


_state = _State()


@contextlib.contextmanager
def region() -> Iterator[None]:
    """Mark the part of a swept function that is measured, so that its set-up and compilation stay out.

    Outside a sweep, this does nothing.
    """
    function_call = FunctionCall.current
    with function_call.region() if function_call else contextlib.nullcontext():
        yield


def is_hosting() -> bool:
    """Return whether this process is one that sweeper has started to call a function."""
    return _state.is_hosting


@dataclass(frozen=True)
class SentFunction:
    """A function is sent in this form if its caller has changed globals since their modules were imported.

    Stores hold pickles of this class, so its module, its name and its fields are part of their format.
    """

    function: bytes | tuple[str, str]  # its pickle, or its file and its name
    # For each global, these are its module (None for that file), its dotted name, and its pickle.
    values: Sequence[tuple[str | None, Sequence[str], bytes]]

    def receive(self, folder: Path) -> Any:
        """Return the function, after giving the globals the values that its caller had.

        The path of its file starts from `folder`, which is the pickle's own.
        """
        if isinstance(self.function, bytes):
            script = None
            function = pickle.loads(self.function)
        else:
            file, name = self.function
            script = import_file(Path(os.path.normpath(folder / file)))
            function = nested_attribute(script, name.split("."))

        class Unpickler(pickle.Unpickler):
            """This unpickler looks up the script's own classes and functions, which were sent by name."""

            def persistent_load(self, qualified_name: str) -> Any:
                return nested_attribute(script, qualified_name.split("."))

        for module_name, dotted_name, pickled in self.values:
            module = importlib.import_module(module_name) if module_name else script
            owner = nested_attribute(module, dotted_name[:-1])
            setattr(owner, dotted_name[-1], Unpickler(io.BytesIO(pickled)).load())
        return function


def load_function(file: Path, name: str) -> Callable[..., Any]:
    """Return the function from its pickle or from its source file."""
    keep_out_stale_code()
    if file.suffix == ".pickle":
        function = pickle.loads(file.read_bytes())
    else:
        function = nested_attribute(import_file(file), name.split("."))
    if isinstance(function, SentFunction):
        function = function.receive(file.parent)
    if not callable(function):
        raise TypeError(f"'{name}' is not a function")
    return function  # type: ignore[no-any-return]


class _Called(NamedTuple):
    """This is what came of one call of the function."""

    returned: Any
    function_call: FunctionCall
    seconds: float  # with the wait for its GPU work
    part: int | None  # the number of its NVTX range, which a warm-up lacks


def _call_once(
    call: Callable[[], Any], job: Job, position: int, *, part: int | None, is_for_answer: bool = False
) -> _Called:
    """Call the function at one point and wait for its GPU work. With no `part`, it is not measured."""
    send(Event.BEGIN, position=position)
    is_measured = part is not None
    cutoff = job.cutoffs[position] if is_measured and job.cutoffs else None
    limit = TimeLimit(timeout=job.timeout, cutoff=cutoff)
    function_call = FunctionCall(job, limit, is_measured=is_measured, is_for_answer=is_for_answer)
    numbered_range = function_call.range_named(f"{POINT_RANGE}-{part}") if is_measured else contextlib.nullcontext()
    with function_call.under_way(), numbered_range:
        began = limit.seconds_charged
        returned = call()
        wait_for_gpus()
        seconds = limit.seconds_charged - began
    lift_limit()
    return _Called(returned=returned, function_call=function_call, seconds=seconds, part=part)


@contextlib.contextmanager
def _kept_as_it_is(file: str | None) -> Iterator[None]:
    """Set a file aside for the time of the block, if there is one, and then put it back."""
    if not file or not Path(file).is_file():
        yield
        return
    aside = Path(file).rename(f"{file}.{os.getpid()}.tmp")
    try:
        yield
    finally:
        aside.replace(file)


def _metrics_of(returned: Any) -> dict[str, float | str]:
    if has_yet_to_run(returned):
        raise TypeError("it uses `yield` or `async`, so calling it ran nothing. Wrap it in a function that runs it")
    return as_metrics(returned)


def _measure_point(call: Callable[[], Any], job: Job, position: int) -> None:
    """Warm the function up at one point, measure it, and report how that went.

    A kernel may add to its output, so under `verify` what the function returns must come from a call of it in which
    `bench` has repeated nothing. Such a function is then called once more, to be timed.
    """
    try:
        for _ in range(job.warmup):
            _call_once(call, job, position, part=None)
        called = _call_once(call, job, position, part=position, is_for_answer=job.is_verified)
        metrics = _metrics_of(called.returned)
        if job.answer_file:
            from sweeper.process.returned_arrays import save_arrays  # a function may have no use for NumPy

            save_arrays(called.returned, Path(job.answer_file))
        if called.function_call.has_untimed_bench:
            del called  # what it returned may fill the GPU's memory
            with _kept_as_it_is(job.verified_file):
                called = _call_once(call, job, position, part=position + len(job.points))
        if metrics:  # they are read like a capture, and kept with the rest of the output
            print(f"\n{RETURNED_MARK}{json.dumps(metrics)}", file=sys.__stdout__, flush=True)
    except BaseException as error:  # even sys.exit fails only this point
        _report_failure(error)
        return
    send(
        Event.RETURN,
        part=called.part,
        whole_seconds=called.seconds,
        region_seconds=called.function_call.region_seconds,
        benches=[vars(bench) for bench in called.function_call.benches],
        is_interpreted=is_interpreting(),
    )


def _report_failure(error: BaseException) -> None:
    """Report that the function has raised an error, and end the process if CUDA can do no more work in it."""
    summary = print_and_summarise(error)
    try:
        wait_for_gpus()
    except BrokenContext:
        send(Event.RAISE, error=summary, is_fatal=True)
        os._exit(_EXIT_BROKEN_CONTEXT)
    lift_limit()
    send(Event.RAISE, error=summary, is_fatal=False, why_invalid=why_out_of_resources(error))


def print_and_summarise(error: BaseException) -> str:
    """Print an error's traceback, less the frame that caught it, and return the error as one line."""
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    traceback.print_exception(type(error), error, frames)
    one_line = " ".join(f"{type(error).__name__}: {error}".split())
    return one_line.rstrip(":")[:LONGEST_QUOTE_CHARACTERS]


def begin_hosting(file: str, job: Job) -> None:
    """Make this process ready to import a function's file, and report that it has started."""
    _state.is_hosting = True
    sys.argv = [file]
    sys.path += [entry for entry in job.path if entry not in sys.path]
    os.dup2(STDOUT, STDERR)  # whatever relays the two streams, stderr then stays between the events of its own point
    faulthandler.enable(STDERR)
    send(Event.START)


def main(file: str, name: str, json_or_path: str) -> int:
    """Call the function at each point of the job, and return the process's exit code."""
    job = Job.read(json_or_path)
    begin_hosting(file, job)
    load_driver()  # or the first point would pay for loading it

    try:
        function = load_function(Path(file), name)
        passed = arguments_to_pass(function, job.points[0], job.optional)
    except BaseException as error:
        send(Event.UNUSABLE, error=print_and_summarise(error))
        return EXIT_UNUSABLE

    for position, values in enumerate(job.points):
        arguments = {argument: values[parameter] for argument, parameter in passed.items()}
        _measure_point(partial(function, **arguments), job, position)
    return 0


def leave(code: int) -> NoReturn:
    """End the process, even if the function has left a thread running, for which Python would wait forever."""
    threads = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    if any(not thread.daemon for thread in threads):
        # Unlike os._exit, C's exit lets a profiler write its records.
        exit_now = ctypes.CDLL(None).exit if os.name == "posix" else os._exit
        timer = threading.Timer(_THREAD_GRACE_SECONDS, exit_now, [code])
        timer.daemon = True
        timer.start()
    raise SystemExit(code)


if __name__ == "__main__":
    # `is_hosting` uses the state of the imported module, and not that of this copy.
    host = importlib.import_module("sweeper.process.host")
    host.leave(host.main(*sys.argv[1:]))
