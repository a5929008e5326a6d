"""Puts the tracer into one worker's launches, and collects what it has noted."""

from collections.abc import Sequence

from sweeper.dependencies import containers
from sweeper.dependencies.files import file_clock
from sweeper.dependencies.library import NoTracer
from sweeper.dependencies.trace import Access, Trace, as_records
from sweeper.dependencies.watched import Loaded, Watched
from sweeper.dependencies.watcher import Watcher


class Watch:
    """Watches one launch at a time."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._trace: Trace | None = None
        self._no_trace_because: str | None = None
        self._is_traced = False
        self._began = 0
        self._started: list[str] = []

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        if self._trace:
            self._watcher.close_trace(self._trace)

    def begin(self, watched: Watched) -> None:
        """Forget the last launch. All the processes that start from now on count towards this one."""
        if not self._trace and not self._no_trace_because:
            self._watcher.prepare()
            try:
                self._trace = self._watcher.new_trace()
            except NoTracer as reason:
                self._no_trace_because = str(reason)
        if self._trace:
            self._trace.clear()
        self._watched = watched
        self._started = []
        self._is_traced = bool(self._trace) and not containers.starts_container(watched.words)
        self._began = file_clock()

    def starting(self, programs: Sequence[str], profiler: str = "") -> dict[str, str]:
        """Return what to add to the environment of a process. `programs` are its prefix's, if any, and its own."""
        self._started += programs
        if not self._trace or not self._is_traced:
            return {}
        self._trace.forget_held_output()
        return self._trace.variables(self._watched.environment, profiler, programs[-1])

    def held_output(self) -> str:
        """Return the end of the last process's stdout, if the tracer saw that it was held back until the exit."""
        return self._trace.held_output().decode(errors="replace") if self._trace and self._is_traced else ""

    def loaded(self) -> Loaded:
        """Return what the launch has depended on so far."""
        records = as_records(Access.LAUNCHED, self._started) + as_records(Access.ASKED, [self._watched.cwd])
        unseen_because = self._no_trace_because
        if self._trace and self._trace.has_overflowed:
            unseen_because = "the program opens too many"
        elif self._trace and not self._is_traced:
            unseen_because = "the program runs in a container"
        elif self._trace:
            records += self._trace.records()
        return self._watcher.loaded(self._watched, records, self._began, unseen_because)
