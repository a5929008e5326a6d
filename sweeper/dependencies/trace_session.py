"""A watch puts the tracer into one worker's launches, and collects what it has noted."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace

from sweeper.dependencies import containers
from sweeper.dependencies.container_view import ContainerView
from sweeper.dependencies.files import file_clock
from sweeper.dependencies.trace import Access, Trace, as_records
from sweeper.dependencies.tracer_library import NoTracer
from sweeper.dependencies.watch_records import Loaded, Watched
from sweeper.dependencies.watcher import Watcher


class Watch:
    """A watch follows one launch at a time: call `begin`, then `starting` for each process, and then `loaded`."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._trace: Trace | None = None
        self._no_trace_because: str | None = None
        self._is_prepared = False
        self._is_traced = False
        self._began = 0  # by the `file_clock`
        self._started: list[str] = []  # the programs that sweeper itself has started for this launch

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self.set_aside().close()

    def sibling(self) -> "Watch":
        """Return another watch of the same run, for a process that outlasts many launches."""
        return Watch(self._watcher)

    def set_aside(self) -> contextlib.ExitStack:
        """Leave the trace to a profiler that still notes its writes there, and use a new one for the next launch.

        Close what this returns once the profiler has ended.
        """
        stack = contextlib.ExitStack()
        if self._trace:
            self._watcher.forget_trace(self._trace)
            stack.callback(self._trace.close)
            self._trace = None
        return stack

    def begin(self, watched: Watched) -> None:
        """Forget the last launch. All the processes that start from now on count towards this one."""
        if not self._is_prepared:
            self._watcher.prepare()
            self._is_prepared = True
        if not self._trace and not self._no_trace_because:
            try:
                self._trace = self._watcher.new_trace(as_file=bool(watched.container))
            except NoTracer as reason:
                self._no_trace_because = str(reason)
        if self._trace:
            self._trace.clear()
        self._watched = watched
        self._started = []
        self._is_traced = bool(self._trace) and not containers.starts_container(watched.words)
        if watched.container and watched.container.why_untraced:
            self._is_traced = False
        self._began = file_clock()

    @property
    def trace_file(self) -> str | None:
        """Return the file that the launch's container has to mount for the tracer, if it has to mount one."""
        return self._trace.file if self._trace and self._is_traced else None

    def starting(self, programs: Sequence[str], profiler: str = "") -> dict[str, str]:
        """Return what to add to the environment of a process. `programs` are its prefix's, if any, and its own."""
        self._started += programs
        if not self._trace or not self._is_traced:
            return {}
        self._trace.forget_held_output()
        return self._trace.variables(self._watched.environment, profiler, programs[-1])

    def held_output(self) -> str:
        """Return the end of the last process's stdout, if the tracer saw that it was held back until the exit."""
        if not self._trace or not self._is_traced:
            return ""
        return self._trace.held_output().decode(errors="replace")

    def loaded(self, libraries: Collection[str] = ()) -> Loaded:
        """Return what the launch has depended on so far.

        The tracer learns where dlopen found a library only as the process exits. So for one that is still running,
        `libraries` are those that it is known to have loaded.
        """
        records = as_records(Access.LAUNCHED, self._started) + as_records(Access.ASKED, [self._watched.cwd])
        records += as_records(Access.LIBRARY, sorted(libraries))
        unseen_because = self._why_unseen()
        if self._trace and not unseen_because:
            records += self._trace.records()
        if self._watched.container:
            return self._loaded_in(self._watched.container, records, unseen_because)
        return self._watcher.loaded(self._watched, records, self._began, unseen_because)

    def _loaded_in(self, container: ContainerView, records: bytes, unseen_because: str | None) -> Loaded:
        """Return what a launch in a container has depended on, besides its image."""
        translation = container.translated(records)
        if translation.unseen_programs and not unseen_because:
            unseen_because = f"{translation.unseen_programs[0]} is linked statically, or never started"
        loaded = self._watcher.loaded(self._watched, translation.records, self._began, unseen_because)
        volumes = [name for name in translation.read_volumes if self._watcher.present.places.counts(name)]
        if not volumes:
            return loaded
        of_volumes = self._watcher.set_of_files([], [f"the volume at {name} may have changed" for name in volumes])
        return replace(loaded, set_ids=(*loaded.set_ids, *of_volumes.set_ids))

    def _why_unseen(self) -> str | None:
        """Return why the trace does not show which files the launch has read, or None if it does."""
        if not self._trace:
            return self._no_trace_because
        if self._trace.has_overflowed:
            return "the program opens too many"
        if self._watched.container and self._watched.container.why_untraced:
            return self._watched.container.why_untraced
        if not self._is_traced:
            return "the program runs in a container"
        return None
