"""A writer appends results to a store: each at once, or together once a second when they come faster."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pyarrow as pa

from sweeper.model import Result
from sweeper.store import command_files, details, results
from sweeper.store.entries import marked_as_confirmation
from sweeper.store.folder import Store, unique_name
from sweeper.store.runs import Run

# Files are written at most this often. It is a judgement between what a kill may lose and how many files a run makes.
_INTERVAL_SECONDS = 1.0
# The timer waits a little longer than that, so that a steady stream of results is flushed by `add`, between launches.
_IDLE_SECONDS = 1.2 * _INTERVAL_SECONDS
_TIMER_TICK_SECONDS = 0.2 * _INTERVAL_SECONDS


class Writer:
    """A writer takes the results of all of one process's workers, and must be used in a `with` block.

    Rows are made between launches, where that cannot delay the reading of a clock. A thread writes their files.
    """

    def __init__(self, store: Store, run: Run, save_first: Callable[[], None]) -> None:
        """Make a writer that calls `save_first` before each write, to store whatever the rows refer to."""
        self._store = store
        self._run = run
        self._save_first = save_first
        self._name = f"{run.run_id}-{unique_name()}"  # of its file under commands/
        self._results: list[Result] = []
        self._commands: list[Mapping[str, Any]] = []
        self._last_flush = 0.0  # by time.monotonic
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._threads = ThreadPoolExecutor(2)  # one is the timer, and one writes
        self._last_write: Future[None] | None = None

    def __enter__(self) -> "Writer":
        self._timer = self._threads.submit(self._flush_when_idle)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        with self._threads:
            self._timer.result()
            self._flush()
            self._wait_for_last_write()

    def add(self, result: Result, command: Mapping[str, Any] | None = None) -> None:
        """Take a result to store, with the command of its launch."""
        if self._run.confirms:
            result = replace(result, pass_=replace(result.pass_, options=marked_as_confirmation(result.pass_.options)))
        with self._lock:
            self._results.append(result)
            if command:
                self._commands.append({"point_id": result.point.id, "launch_id": result.launch_id, **command})
        if time.monotonic() - self._last_flush >= _INTERVAL_SECONDS:
            self._flush(least_seconds_since_last=_INTERVAL_SECONDS)

    def _flush(self, least_seconds_since_last: float = 0.0) -> None:
        """Start to write the results that are waiting, unless the last flush was too recent."""
        with self._lock:
            if not self._results or time.monotonic() - self._last_flush < least_seconds_since_last:
                return
            self._wait_for_last_write()
            rows = results.as_table(self._results, self._run.run_id, self._run.layout)
            side_tables = details.as_tables(self._results)
            command_lines = command_files.as_lines(self._commands)
            self._last_write = self._threads.submit(self._write, rows, side_tables, command_lines)
            self._results = []
            self._commands = []
            self._last_flush = time.monotonic()

    def _wait_for_last_write(self) -> None:
        """Wait until the last write has ended. If it failed, raise its error, each time that this is called."""
        if self._last_write:
            self._last_write.result()

    def _write(self, rows: pa.Table, side_tables: dict[str, pa.Table], command_lines: str) -> None:
        self._save_first()
        details.write(self._store, side_tables)  # first, so that a stored launch always has its details
        results.write(self._store, self._run.layout, rows)
        if command_lines:
            self._store.record_commands(self._name, command_lines)

    def _flush_when_idle(self) -> None:
        """Keep flushing until the writer is closed, since a quick result must not wait for the end of a long launch."""
        while not self._closed.wait(_TIMER_TICK_SECONDS):
            self._flush(least_seconds_since_last=_IDLE_SECONDS)
