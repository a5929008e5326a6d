"""Appends results: each at once, or once a second when they come faster."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from sweeper.model import Result
from sweeper.store import details, results
from sweeper.store.folder import Store, unique
from sweeper.store.runs import Run

INTERVAL = 1.0


class Writer:
    """Rows are made between launches, where that cannot delay the reading of a clock. A thread writes their files."""

    def __init__(self, store: Store, run: Run, save_first: Callable[[], None]) -> None:
        """`save_first` stores whatever the rows refer to."""
        self._save_first = save_first
        self._store, self._run, self._name = store, run, f"{run.run_id}-{unique()}"
        self._results: list[Result] = []
        self._commands: list[Mapping[str, Any]] = []
        self._flushed = 0.0
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._threads = ThreadPoolExecutor(2)
        self._writing: Future[None] | None = None

    def __enter__(self) -> "Writer":
        self._timer = self._threads.submit(self._flush_when_idle)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        with self._threads:
            self._timer.result()
            self._flush()
            self._finish_writing()

    def add(self, result: Result, command: Mapping[str, Any] | None = None) -> None:
        with self._lock:
            self._results.append(result)
            if command:
                self._commands.append({"point_id": result.point.id, "launch_id": result.launch_id, **command})
        if time.monotonic() - self._flushed >= INTERVAL:
            self._flush(INTERVAL)

    def _finish_writing(self) -> None:
        """Raises what the last write raised, for as long as it is asked."""
        if self._writing:
            self._writing.result()

    def _flush(self, unless_within: float = 0.0) -> None:
        with self._lock:
            if self._results and time.monotonic() - self._flushed >= unless_within:
                self._finish_writing()
                rows = results.as_table(self._results, self._run.run_id, self._run.layout)
                commands = self._store.command_lines(self._commands)
                self._writing = self._threads.submit(self._write, rows, details.as_tables(self._results), commands)
                self._results, self._commands, self._flushed = [], [], time.monotonic()

    def _write(self, rows: pa.Table, side_tables: dict[str, pa.Table], commands: Sequence[str]) -> None:
        self._save_first()
        details.write(self._store, side_tables)  # first, so that a stored launch always has its details
        results.write(self._store, self._run.layout, rows)
        if commands:
            self._store.record_commands(self._name, commands)

    def _flush_when_idle(self) -> None:
        """A quick result must not wait for the end of a long launch."""
        while not self._closed.wait(INTERVAL / 5):
            self._flush(INTERVAL * 1.2)
