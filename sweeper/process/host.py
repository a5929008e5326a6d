"""This module runs as a process of its own, which imports a function once and calls it at many points.

Its arguments are the function's file, the function's name, and the job. host_protocol.py describes the job, and the
events by which the process reports.
"""

import contextlib
import ctypes
import faulthandler
import importlib
import inspect
import io
import json
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from sweeper.model import POINT_RANGE
from sweeper.process.function_call import FunctionCall
from sweeper.process.function_import import arguments_to_pass, import_file, nested_attribute
from sweeper.process.gpu_waiting import BrokenContext, load_driver, wait_for_gpus
from sweeper.process.host_protocol import RETURNED_MARK, STDERR, STDOUT, Event, Job, send
from sweeper.process.jit_caches import complete_keys_on_import
from sweeper.process.out_of_resources import why_out_of_resources
from sweeper.process.output import LONGEST_QUOTE_CHARACTERS
from sweeper.process.returned_values import as_metrics
from sweeper.process.time_limit import TimeLimit, lift_limit

_THREAD_GRACE_SECONDS = 2  # for threads that the function left running to end by themselves; by judgement
_EXIT_BROKEN_CONTEXT = 1
_EXIT_UNUSABLE = 2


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
    complete_keys_on_import(file)
    if file.suffix == ".pickle":
        function = pickle.loads(file.read_bytes())
    else:
        function = nested_attribute(import_file(file), name.split("."))
    if isinstance(function, SentFunction):
        function = function.receive(file.parent)
    if not callable(function):
        raise TypeError(f"'{name}' is not a function")
    return function  # type: ignore[no-any-return]


def _call_once(
    function: Callable[..., Any], arguments: dict[str, Any], job: Job, position: int, *, is_measured: bool
) -> tuple[Any, FunctionCall, float]:
    """Call the function and wait for its GPU work. Return what it returned, its call, and the seconds of both."""
    cutoff = job.cutoffs[position] if is_measured and job.cutoffs else None
    function_call = FunctionCall(job, TimeLimit(timeout=job.timeout, cutoff=cutoff), is_measured=is_measured)
    numbered_range = function_call.range_named(f"{POINT_RANGE}-{position}") if is_measured else contextlib.nullcontext()
    with function_call.under_way(), numbered_range:
        began = function_call.limit.seconds_charged
        returned = function(**arguments)
        wait_for_gpus()
        seconds = function_call.limit.seconds_charged - began
    lift_limit()
    function_call.raise_unless_benches_are_sound()
    return returned, function_call, seconds


def _answer_of_one_call(function: Callable[..., Any], arguments: dict[str, Any], job: Job, position: int) -> Any:
    """Call the function again, with `bench` making one call, and return its answer.

    A kernel that adds to its output has spoilt the answer of the measured call. What it printed then is not repeated.
    """
    send(Event.WARM_UP, opens=True)
    output = os.dup(STDOUT)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), STDOUT)
    try:
        returned, _, _ = _call_once(function, arguments, job, position, is_measured=False)
    finally:
        sys.stdout.flush()
        os.dup2(output, STDOUT)
        os.close(output)
    return returned


def _print_returned(returned: Any) -> None:
    """Print what the function has returned, where it is read like a capture and kept with the rest of the output."""
    if inspect.isgenerator(returned) or inspect.isawaitable(returned) or inspect.isasyncgen(returned):
        raise TypeError("it uses `yield` or `async`, so calling it ran nothing. Wrap it in a function that runs it")
    metrics = as_metrics(returned)
    if metrics:
        print(f"\n{RETURNED_MARK}{json.dumps(metrics)}", file=sys.__stdout__, flush=True)


def _measure_point(function: Callable[..., Any], arguments: dict[str, Any], job: Job, position: int) -> None:
    """Warm the function up at one point, measure it, and report how that went."""
    try:
        for _ in range(job.warmup):
            send(Event.BEGIN, position=position)
            _call_once(function, arguments, job, position, is_measured=False)
        send(Event.BEGIN, position=position)
        returned, measured, whole_seconds = _call_once(function, arguments, job, position, is_measured=True)
        if job.verifies and measured.benches:
            del returned  # it may fill the GPU's memory
            returned = _answer_of_one_call(function, arguments, job, position)
        _print_returned(returned)
        if job.answer_file:
            from sweeper.process.returned_arrays import save_arrays  # a function may have no use for NumPy

            save_arrays(returned, Path(job.answer_file))
    except BaseException as error:  # even sys.exit fails only this point
        _report_failure(error)
        return
    benches = [vars(bench) for bench in measured.benches]
    send(Event.RETURN, whole_seconds=whole_seconds, region_seconds=measured.region_seconds, benches=benches)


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
        return _EXIT_UNUSABLE

    for position, values in enumerate(job.points):
        arguments = {argument: values[parameter] for argument, parameter in passed.items()}
        _measure_point(function, arguments, job, position)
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
