"""This module calls a static function in several child processes at once, so that a crash or a hang costs one call.

The children are forked once the function's file has been imported, so that they share its imports, if that is safe.
"""

import contextlib
import faulthandler
import functools
import json
import multiprocessing
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from sweeper.errors import SweeperError
from sweeper.model import Status
from sweeper.process.compiling import triton_errors, triton_target
from sweeper.process.compiling.protocol import Compilation, Guesses
from sweeper.process.compiling.session import static_call
from sweeper.process.function_import import has_yet_to_run
from sweeper.process.guardian import temporary_name
from sweeper.process.host import load_function, print_and_summarise
from sweeper.process.host_protocol import STDERR, STDOUT
from sweeper.process.out_of_resources import does_not_fit, why_out_of_resources
from sweeper.process.output import Output

_TICK_SECONDS = 0.1  # by judgement, a timeout is noticed soon enough in this time
_NAME_BYTES = 8  # which gives as many digits as a launch's id has
_KEPT_BYTES = 1 << 16  # at each end of what a failed call has printed; Triton may print all its IR


@dataclass(frozen=True)
class StaticFunction:
    """This names a static function, and the architecture that it compiles for."""

    file: str
    name: str
    arch: str

    def loaded(self) -> Callable[..., Any]:
        """Return the function. Its file is imported only the first time, which a forked process inherits."""
        return _load(self)

    def call(self, arguments: dict[str, Any]) -> Compilation:
        """Call the function, and return the kernels that it has compiled or else what went wrong."""
        try:
            with static_call(self.arch) as call:
                returned = self.loaded()(**arguments)
            if has_yet_to_run(returned):
                raise TypeError("it uses `yield` or `async`, so calling it compiled nothing")
        except BaseException as error:  # even sys.exit fails only this call
            return _failure(error)
        guesses = Guesses(arguments=list(dict.fromkeys(call.guessed)), given=call.given)
        return Compilation(kernels=tuple(call.kernels), message=next(iter(call.doubts), None), guesses=guesses)


@functools.cache
def _load(function: StaticFunction) -> Callable[..., Any]:
    triton_target.aim_at(function.arch)
    return load_function(Path(function.file), function.name)


def _failure(error: BaseException) -> Compilation:
    """Print an error's traceback, and return the compilation that it has ended."""
    summary = print_and_summarise(error)
    lack = why_out_of_resources(error)
    if lack:
        return Compilation(status=Status.INVALID, message=does_not_fit(lack))
    if isinstance(error, SweeperError):
        return Compilation(status=Status.FAILED, message=str(error))
    message = triton_errors.in_one_line(error) or f"the static function raised {summary}"
    return Compilation(status=Status.FAILED, message=message)


def _serve(function: StaticFunction, connection: Connection, log: Path) -> None:
    """Make each call that comes through a connection, and send back its compilation. This is a child's whole life."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the parent's handler would pass for an error of the function's
    if sys.platform != "win32":
        os.setpgid(0, 0)  # so that a ptxas which hangs can be ended along with this process
    tempfile.tempdir = os.environ["TMPDIR"] = str(log.parent)
    log_descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (STDOUT, STDERR):
        os.dup2(log_descriptor, stream)
    faulthandler.enable(log_descriptor)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # or it would wait forever for OpenMP's threads, which a fork lacks
    parent = multiprocessing.parent_process()
    assert parent
    with contextlib.suppress(EOFError):
        while parent.sentinel not in wait([connection, parent.sentinel]):
            arguments = json.loads(connection.recv())
            os.ftruncate(log_descriptor, 0)
            compilation = function.call(arguments)
            sys.stdout.flush()
            connection.send(compilation)


def _start_method() -> str:
    """Return how to start a child. A fork would lack the threads that the function's file has started."""
    may_fork = sys.platform == "linux" and threading.active_count() == 1
    return "fork" if may_fork else "spawn"


class _Child:
    """A child is a process that makes one call at a time, and that prints into a file of its own."""

    def __init__(self, function: StaticFunction, log: Path) -> None:
        log.write_bytes(b"")
        context = multiprocessing.get_context(_start_method())
        self.connection, childs_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(function, childs_end, log))  # type: ignore[attr-defined]
        self._process.start()
        childs_end.close()
        self._log = log
        self._began = 0.0
        self.arguments = ""  # of its latest call, as JSON
        self.has_ended = False

    def begin(self, arguments: str) -> None:
        self.arguments = arguments
        self._began = time.monotonic()
        with contextlib.suppress(OSError):  # it has ended, and `result` says how
            self.connection.send(arguments)

    def result(self, timeout: float | None) -> Compilation | None:
        """Return what came of the latest call, or None if that is still under way."""
        is_alive = self._process.is_alive()  # it is asked first, since a process may answer and then end
        with contextlib.suppress(EOFError, OSError):
            if self.connection.poll():
                return self._with_log(self.connection.recv())
        if not is_alive:
            self.end()
            return self._with_log(Compilation(status=Status.FAILED, exit_code=self._process.exitcode))
        if timeout and time.monotonic() - self._began > timeout:
            self.end()
            message = f"compiling it ran past the timeout of {timeout:g} s"
            return self._with_log(Compilation(status=Status.TIMEOUT, message=message))
        return None

    def end(self) -> None:
        """End the process, with all that it has started."""
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self.connection.close()
        self.has_ended = True

    def _with_log(self, compilation: Compilation) -> Compilation:
        if compilation.status == Status.OK:
            return compilation
        output = Output(kept_bytes=_KEPT_BYTES)
        output.feed(self._log.read_bytes())
        return replace(compilation, printed=output.text, complaint=triton_errors.complaint_in(output.text))


@contextlib.contextmanager
def _private_folder() -> Iterator[Path]:
    """Make a folder for the children's temporary files, under a name that never counts as an input.

    NVIDIA's tools list that folder, so in a shared one any other program's file would make their results stale.
    """
    folder = Path(tempfile.gettempdir(), temporary_name(secrets.token_hex(_NAME_BYTES)))
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class Compilers:
    """These are up to `most` children. Each takes the next call as soon as it is free."""

    def __init__(self, function: StaticFunction, *, most: int, timeout: float | None) -> None:
        self._function = function
        self._most = most
        self._timeout = timeout  # in seconds, for each call
        self._busy: list[_Child] = []

    def compile_all(self, calls: Iterable[str]) -> Generator[tuple[str, Compilation], None, None]:
        """Make some calls, whose arguments are given as JSON, and yield each with its compilation as it ends."""
        waiting = deque(calls)
        with _private_folder() as folder, contextlib.ExitStack() as cleanup:
            cleanup.callback(self._end_children)
            while waiting or self._busy:
                while waiting and len(self._busy) < self._most:
                    child = _Child(self._function, log=folder / f"{len(waiting)}.txt")
                    child.begin(waiting.popleft())
                    self._busy.append(child)
                wait([child.connection for child in self._busy], _TICK_SECONDS)
                yield from self._take_results(waiting)

    def _end_children(self) -> None:
        """End the children that are still at work, as they are when sweeper is interrupted."""
        for child in self._busy:
            if not child.has_ended:
                child.end()

    def _take_results(self, waiting: deque[str]) -> Iterator[tuple[str, Compilation]]:
        """Yield the calls that have ended, and give each of their children the next that is waiting."""
        for child in list(self._busy):
            compilation = child.result(self._timeout)
            if not compilation:
                continue
            yield child.arguments, compilation
            if waiting and not child.has_ended:
                child.begin(waiting.popleft())
                continue
            if not child.has_ended:
                child.end()
            self._busy.remove(child)
