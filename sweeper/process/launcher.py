"""This module runs processes, and ends each one's tree on a timeout, on request, or when it leaves children behind."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.process import guardian, stop_signals
from sweeper.process.container.enclosure import Enclosure
from sweeper.process.killing import MARKER, kill_group, kill_tree
from sweeper.process.output import Output
from sweeper.process.pipe import Pipe
from sweeper.process.ports import Ports
from sweeper.process.running_process import RunningProcess
from sweeper.process.service_process import ServiceProcess
from sweeper.process.terminal import Terminal
from sweeper.store.folder import Store

# These times are all chosen by judgement.
_TICK_SECONDS = 0.05  # how soon a timeout or a request to stop is noticed
_TICKS_PER_POLL = 4  # so a launch's `poll` is called five times a second
_SHORT_LAUNCH_SECONDS = 0.004  # for so long, the waiting thread reads the output itself
_LINGER_SECONDS = 0.1  # seconds for which a child, such as tee, may go on printing after the program has ended

_MOST_THREADS = 1024  # in effect no limit; each is started only when all the others are busy


class Interrupted(Exception):
    """The run was asked to stop, so the launch counts as not yet made."""


@dataclass(frozen=True, slots=True)
class Exit:
    """An exit says how a process ended, and how long it took."""

    code: int  # minus a signal's number, if one ended it
    seconds: float
    timed_out: bool


@dataclass(frozen=True, slots=True)
class Background:
    """This is a process for which another thread waits, so that whoever started it can go on."""

    running: RunningProcess
    exit: "futures.Future[Exit]"  # it raises Interrupted if the launcher is asked to stop
    pipe: Pipe


class Launcher:
    """A launcher starts and ends the processes of one run.

    The caller's thread only waits, so that it reads the clock as the process ends. Other threads read the output and
    watch for timeouts.
    """

    def __init__(self, store: Store) -> None:
        self.stop = threading.Event()  # set it to end all launches
        self.signal: int | None = None  # the first one that asked sweeper to stop
        self.ports = Ports()
        self._name = f"{os.getpid()}.{time.time_ns()}"
        self._launch_numbers = itertools.count()
        self._running: set[RunningProcess] = set()
        self._closed = threading.Event()
        self._thread_errors: list[Exception] = []
        self._threads = futures.ThreadPoolExecutor(_MOST_THREADS)
        self._unfinished = store.unfinished / self._name
        self._guardian: subprocess.Popen[bytes] | None = None
        self._guardian_lock = threading.Lock()

    @property
    def stopping(self) -> bool:
        """Return whether a signal or an error has asked for the launches to end."""
        return self.signal is not None or self.stop.is_set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Watch the launches made within the block, and raise afterwards any error of the threads that did so.

        Meanwhile a signal only asks for a stop, so that none lands in the middle of a write.
        """
        with stop_signals.handled_by(self._on_signal):
            self._threads.submit(self._watch)
            try:
                yield
            finally:
                self._closed.set()
                self._threads.shutdown()
                guardian.remove_unfinished(self._unfinished)
                if self._guardian:
                    self._guardian.communicate(guardian.DONE)
        if self._thread_errors:
            raise self._thread_errors[0]

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str | Path,
        output: Output,
        stdin: str | None = None,
        timeout: float | None = None,
        poll: Callable[[], None] | None = None,
        is_in_vain: Callable[[], bool] | None = None,
    ) -> Exit:
        """Run a process to its end, while another thread calls `poll` five times a second.

        The process is killed once `is_in_vain` is true. Raise OSError if it cannot start, and Interrupted if the
        launcher is asked to stop.
        """
        running, pipe = self._start(argv, env, cwd, output, stdin, timeout, poll)
        running.is_in_vain = is_in_vain
        return self._finish(running, pipe)

    def run_in_background(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str | Path,
        output: Output,
        stdin: str | None = None,
        timeout: float | None = None,
        poll: Callable[[], None] | None = None,
        is_in_vain: Callable[[], bool] | None = None,
    ) -> Background:
        """Do as `run` does, but return as soon as the process has started."""
        running, pipe = self._start(argv, env, cwd, output, stdin, timeout, poll)
        running.is_in_vain = is_in_vain
        return Background(running, self._threads.submit(self._finish, running, pipe), pipe)

    def run_enclosed(
        self,
        enclosure: Enclosure,
        stdin: str | None = None,
        timeout: float | None = None,
        poll: Callable[[], None] | None = None,
        is_in_vain: Callable[[], bool] | None = None,
    ) -> Exit:
        """Do as `run` does, in a container. The timeout and the seconds are those of the program alone."""
        client = enclosure.wrapped
        env = {**os.environ, **client.env}
        with self._guarding(enclosure):
            running, pipe = self._start(
                client.argv, env, client.cwd, enclosure.client_output, stdin, timeout, poll, enclosure
            )
            running.is_in_vain = is_in_vain
            try:
                ended = self._finish(running, pipe)
            finally:
                enclosure.end(was_client_killed=running.is_killed)
            if is_in_vain and is_in_vain():  # it may have been killed as it started, which is no fault of the set-up
                return ended
            return replace(ended, seconds=enclosure.programs_seconds(ended.code, was_killed=ended.timed_out))

    @contextlib.contextmanager
    def serving_enclosed(self, enclosure: Enclosure) -> Iterator[ServiceProcess]:
        """Do as `serving` does, in a container."""
        client = enclosure.wrapped
        env = {**os.environ, **client.env}
        with self._guarding(enclosure):
            try:
                with self.serving(client.argv, env, client.cwd, enclosure.client_output) as service:
                    yield service
                    own_code = service.exit_code()
            finally:
                enclosure.end(was_client_killed=True)
            if own_code is not None:  # this raises if that was no fault of the service's
                enclosure.programs_seconds(own_code, was_killed=False)

    @contextlib.contextmanager
    def _guarding(self, enclosure: Enclosure) -> Iterator[None]:
        """Have the guardian end a container, if sweeper is killed during the block."""
        client = enclosure.wrapped
        self._start_guardian()
        container = json.dumps({"removal": client.removal, "notes": client.notes, "trace_file": client.trace_file})
        self._tell_guardian(guardian.WATCH_CONTAINER, container)
        try:
            with enclosure:
                yield
        finally:
            self._tell_guardian(guardian.FORGET_CONTAINER, container)

    @contextlib.contextmanager
    def serving(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, output: Output
    ) -> Iterator[ServiceProcess]:
        """Start a service, and end its whole tree after the block. Raise as `run` does."""
        marker = self._next_marker()
        with Terminal(output) as terminal:
            service = ServiceProcess(argv, {**env, MARKER: marker}, cwd, terminal.writing_end)
            reader = self._threads.submit(self._read_to_end, terminal)
            try:
                self._tell_guardian(guardian.WATCH, service.pid)
                yield service
            finally:
                service.end()
                self._tell_guardian(guardian.FORGET, service.pid)
                terminal.finish()
                reader.result()

    def _tell_guardian(self, order: bytes, subject: int | str) -> None:
        assert self._guardian and self._guardian.stdin
        with contextlib.suppress(BrokenPipeError):  # someone has killed it, which need not stop the run
            os.write(self._guardian.stdin.fileno(), b"%s %s\n" % (order, str(subject).encode()))

    def _next_marker(self) -> str:
        """Return the marker of a process that is about to start, by which the guardian will know it."""
        if self.stopping:
            raise Interrupted
        if not self._guardian:
            self._start_guardian()
        return f"{self._name}.{next(self._launch_numbers)}"

    def _start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str | Path,
        output: Output,
        stdin: str | None,
        timeout: float | None,
        poll: Callable[[], None] | None,
        enclosure: Enclosure | None = None,
    ) -> tuple[RunningProcess, Pipe]:
        marker = self._next_marker()
        marked_env = {**env, MARKER: marker}
        input_descriptor = os.open(stdin or os.devnull, os.O_RDONLY)
        pipe = Pipe(output)
        try:
            began = time.perf_counter()
            process = subprocess.Popen(
                argv,
                stdin=input_descriptor,
                stdout=pipe.writing_end,
                stderr=enclosure.messages if enclosure else pipe.writing_end,
                cwd=cwd,
                env=marked_env,
                start_new_session=True,
            )
        except OSError:
            pipe.close()
            raise
        finally:
            os.close(input_descriptor)
            os.close(pipe.writing_end)
        return RunningProcess(
            process=process, marker=marker, began=began, timeout=timeout, poll=poll, enclosure=enclosure
        ), pipe

    def _finish(self, running: RunningProcess, pipe: Pipe) -> Exit:
        """Wait for a process, and end what it has left in its group."""
        try:
            ended = self._wait_for(running, pipe)
        finally:
            kill_group(running.process.pid)
            pipe.close()
        if self.stopping:
            raise Interrupted
        return ended

    def begin_logs(self, folder: str, temporary: str = "") -> None:
        """Make a launch's folder for its profiler. Unless `finish_logs` follows, it is removed, even after a kill.

        `temporary` is a folder to make for the profiler's temporary files. It is removed in either case.
        """
        self._unfinished.mkdir(parents=True, exist_ok=True)
        mark = self._unfinished / Path(folder).name
        mark.write_bytes(os.fsencode(temporary))
        Path(folder).mkdir(parents=True)
        if temporary:
            Path(temporary).mkdir(mode=0o700)

    def finish_logs(self, folder: str) -> None:
        """Keep a launch's logs, now that nothing of its environment is left in them."""
        mark = self._unfinished / Path(folder).name
        guardian.remove_temporary(mark)
        mark.unlink(missing_ok=True)

    def _wait_for(self, running: RunningProcess, pipe: Pipe) -> Exit:
        """Wait until a process has ended and all of its output has been read."""
        self._running.add(running)
        # A very short launch is over before a thread could take up its output.
        is_all_read = pipe.read_until(running.began + _SHORT_LAUNCH_SECONDS)
        reader = None if is_all_read else self._threads.submit(self._read_to_end, pipe)
        code = running.process.wait()
        seconds = time.perf_counter() - running.began
        self._running.discard(running)
        running.end_watch()

        if reader and futures.wait([reader], _LINGER_SECONDS).not_done:  # a child that was left behind holds the pipe
            kill_tree(running.process, running.marker)
            reader.result()
        return Exit(code=code, seconds=seconds, timed_out=running.is_killed)

    def _read_to_end(self, pipe: Pipe | Terminal) -> None:
        try:
            pipe.read_to_end()
        except Exception as error:
            self._stop_because_of(error)

    def _watch(self) -> None:
        """Look at each running process on every tick, until the launcher is closed."""
        ticks = itertools.count()
        while not self._closed.wait(_TICK_SECONDS):
            if self.signal is not None:
                self.stop.set()
            is_time_to_poll = next(ticks) % _TICKS_PER_POLL == 0
            for running in list(self._running):  # a copy, since other threads change the set
                if not running.is_killed:
                    self._look_at(running, is_time_to_poll=is_time_to_poll)

    def _look_at(self, running: RunningProcess, *, is_time_to_poll: bool) -> None:
        """Look at a process, unless it has ended since the tick began."""
        with running.looked_at() as is_watched:
            if is_watched:
                self._kill_or_poll(running, is_time_to_poll=is_time_to_poll)

    def _kill_or_poll(self, running: RunningProcess, *, is_time_to_poll: bool) -> None:
        """Kill a process if its time is up, and otherwise poll it if that is due."""
        try:
            if self.stopping or time.perf_counter() > running.deadline:
                running.is_killed = True
                kill_tree(running.process, running.marker)
                return
            if running.is_in_vain and running.is_in_vain():
                kill_group(running.process.pid)
                return
            running.tick()
            if running.poll and is_time_to_poll and not running.is_giving_way:
                running.poll()
        except Exception as error:
            self._stop_because_of(error)
            kill_group(running.process.pid)

    def _stop_because_of(self, error: Exception) -> None:
        """End the launches after an error in one of the launcher's threads. `watching` then raises it."""
        self._thread_errors.append(error)
        self.stop.set()

    def _on_signal(self, number: int, _frame: object) -> None:
        if self.signal is None:
            self.signal = number

    def _start_guardian(self) -> None:
        """Start the process that cleans up if sweeper is killed, unless another thread has just done so."""
        with self._guardian_lock:
            if self._guardian:
                return
            self._guardian = subprocess.Popen(
                [sys.executable, guardian.__file__, MARKER, f"{self._name}.", str(self._unfinished)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            assert self._guardian.stdout
            self._guardian.stdout.read(1)  # wait for it, so that its start does not disturb the first launch
