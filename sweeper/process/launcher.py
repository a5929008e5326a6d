"""Runs processes, and ends each one's whole tree on a timeout, on request, or when it leaves children behind."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass
from pathlib import Path

from sweeper.process import guardian
from sweeper.process.output import Output
from sweeper.process.pipe import Pipe
from sweeper.store.folder import Store

MARKER = "SWEEPER_LAUNCH"  # in the environment, where even a daemon that left the process group still has it
_TICK = 0.05
_SHORT = 0.004  # seconds for which the waiting thread reads the output itself
_LINGER = 0.1  # seconds for which a child, such as tee, may go on printing after the program has ended
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2")


class Interrupted(Exception):
    """The launch counts as not yet run."""


@dataclass(frozen=True, slots=True)
class Exit:
    code: int
    seconds: float
    timed_out: bool


@dataclass(eq=False, slots=True)
class _Running:
    process: "subprocess.Popen[bytes]"
    marker: str
    deadline: float
    watch: Callable[[], None] | None
    killed: bool = False


def _kill_group(pid: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)  # there, this is TerminateProcess
        else:
            os.killpg(pid, signal.SIGKILL)


def _kill_tree(running: _Running) -> None:
    import psutil

    process, tree = running.process, []
    with contextlib.suppress(psutil.Error):
        tree = psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    if tree:  # mpirun and srun end their remote ranks only if they are asked to stop
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            process.terminate()
            process.wait(1)
    _kill_group(process.pid)
    marked = [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(MARKER) == running.marker]
    for each in (*tree, *marked):
        with contextlib.suppress(psutil.Error):
            each.kill()


class Launcher:
    """The caller's thread only waits, so that it reads the clock as the process ends. Others read and watch."""

    def __init__(self, store: Store) -> None:
        self.stop = threading.Event()
        self.signal: int | None = None
        self._running: set[_Running] = set()
        self._closed = threading.Event()
        self._errors: list[Exception] = []
        self._numbers, self._name = itertools.count(), f"{os.getpid()}.{time.time_ns()}"
        self._unfinished = store.unfinished / self._name
        self._guardian: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._threads = futures.ThreadPoolExecutor(1024)  # each is started only when all the others are busy

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Signals only ask for a stop, so that none lands in the middle of a write."""
        before = {}
        for name in _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            handler = signal.getsignal(getattr(signal, name)) if hasattr(signal, name) else None
            if handler is not None and (handler != signal.SIG_IGN or name == "SIGTERM"):
                before[getattr(signal, name)] = signal.signal(getattr(signal, name), self._on_signal)
        self._threads.submit(self._watch)
        try:
            yield
        finally:
            self._closed.set()
            self._threads.shutdown()
            guardian.remove_unfinished(self._unfinished)
            if self._guardian:
                self._guardian.communicate(b"done")
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._errors:
            raise self._errors[0]

    def _start_guardian(self) -> None:
        with self._lock:
            if not self._guardian:
                argv = [sys.executable, guardian.__file__, MARKER, f"{self._name}.", str(self._unfinished)]
                pipe = subprocess.PIPE
                self._guardian = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
                assert self._guardian.stdout
                self._guardian.stdout.read(1)  # so that its start does not disturb the first launch

    def begin_logs(self, folder: str, temporary: str = "") -> None:
        """Make a launch's folder for its profiler. Unless `finish_logs` follows, it is removed, even after a kill.

        `temporary` is a folder to make for the profiler's temporary files. It is removed in either case.
        """
        self._unfinished.mkdir(parents=True, exist_ok=True)
        (self._unfinished / Path(folder).name).write_bytes(os.fsencode(temporary))
        Path(folder).mkdir(parents=True)
        if temporary:
            Path(temporary).mkdir(mode=0o700)

    def finish_logs(self, folder: str) -> None:
        """Keep a launch's logs, now that nothing of its environment is left in them."""
        mark = self._unfinished / Path(folder).name
        guardian.remove_temporary(mark)
        mark.unlink(missing_ok=True)

    def _on_signal(self, number: int, _: object) -> None:
        if self.signal is None:
            self.signal = number

    @property
    def stopping(self) -> bool:
        return self.signal is not None or self.stop.is_set()

    def _watch(self) -> None:
        ticks = itertools.count()
        while not self._closed.wait(_TICK):
            if self.signal is not None:
                self.stop.set()
            look = next(ticks) % 4 == 0
            for running in [each for each in list(self._running) if not each.killed]:
                try:
                    if self.stopping or time.perf_counter() > running.deadline:
                        running.killed = True
                        _kill_tree(running)
                    elif running.watch and look:
                        running.watch()
                except Exception as error:  # the launches are ended, and then `watching` raises it
                    self._errors.append(error)
                    self.stop.set()
                    _kill_group(running.process.pid)

    def _drain(self, pipe: Pipe) -> None:
        try:
            pipe.read_to_end()
        except Exception as error:
            self._errors.append(error)
            self.stop.set()

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str | Path,
        output: Output,
        stdin: str | None = None,
        timeout: float | None = None,
        watch: Callable[[], None] | None = None,
    ) -> Exit:
        """Raise OSError if the process cannot start."""
        if self.stopping:
            raise Interrupted
        if not self._guardian:
            self._start_guardian()
        marker = f"{self._name}.{next(self._numbers)}"
        source = os.open(stdin or os.devnull, os.O_RDONLY)
        pipe = Pipe(output)
        try:
            env, began = {**env, MARKER: marker}, time.perf_counter()
            process = subprocess.Popen(
                argv,
                stdin=source,
                stdout=pipe.writing_end,
                stderr=pipe.writing_end,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        except OSError:
            pipe.close()
            raise
        finally:
            os.close(source)
            os.close(pipe.writing_end)
        running = _Running(process, marker, began + (timeout or float("inf")), watch)
        self._running.add(running)
        try:
            # A very short launch is over before a thread could take up its output.
            reading = None if pipe.read_until(began + _SHORT) else self._threads.submit(self._drain, pipe)
            code, seconds = process.wait(), time.perf_counter() - began
            self._running.discard(running)
            if reading and futures.wait([reading], _LINGER).not_done:
                _kill_tree(running)
                reading.result()
        finally:
            _kill_group(process.pid)
            pipe.close()
        if self.stopping:
            raise Interrupted
        return Exit(code, seconds, running.killed)
