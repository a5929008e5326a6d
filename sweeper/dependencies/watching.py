"""Watches launches and builds, and turns what each touched into stored sets of dependencies."""

import contextlib
import logging
import os
import re
import stat
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from sweeper.dependencies import containers, folder, variables
from sweeper.dependencies.dependency import Dependency, Kind
from sweeper.dependencies.files import size_and_time, status_of
from sweeper.dependencies.footprint import Footprint, footprint_of
from sweeper.dependencies.library import NoTracer, tracer_library
from sweeper.dependencies.outputs import ANY_KEY
from sweeper.dependencies.places import is_within, normalised
from sweeper.dependencies.present import Present
from sweeper.dependencies.trace import Access, Trace, accesses_in, executions_of
from sweeper.model import digest
from sweeper.store import details
from sweeper.store.folder import Store

log = logging.getLogger("sweeper")

_LARGEST_HASHED_BYTES = 1 << 30  # about a second of hashing
_LARGEST_HASHED_UNSEEN_BYTES = 16 << 20  # for the files of a whole folder, most of which nothing reads
_INSTALLED_RECHECK_SECONDS = 1.0  # looking at thousands of installed files after every short launch would be slow
_FOLDER_SCAN_SHARE = 0.1  # of the time, at most, that goes to scanning the folder for a program that cannot be seen
_REMEMBERED_FOOTPRINTS = 256
_NEVER = 1 << 63  # as the time when a launch began, for what no launch is reading
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which is what Linux stamps files with

Subject = tuple[Kind, str]


def file_clock() -> int:
    """Return the time in nanoseconds that a file would get if it were written now."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_COARSE_CLOCK)
    return time.time_ns()


@dataclass(frozen=True)
class Copy:
    """A build's private copy of a folder. What is read in the copy stands for the original."""

    folder: str
    original: str
    generated: Collection[str] = ()  # paths within the copy that the build made


@dataclass(frozen=True)
class Watched:
    """The launch or the build that is being watched."""

    key: str
    words: Sequence[str]  # of its command, without the profiler's
    cwd: str
    environment: Mapping[str, str]
    declared: Collection[str] = ()  # the files that its key already covers
    tools: Sequence[str] = ()  # whose versions count
    copy: Copy | None = None


@dataclass(frozen=True)
class Loaded:
    """What a launch or a build depended on."""

    set_ids: tuple[str, ...] = ()
    changed: str | None = None  # a file that is no longer as this run first saw it


@dataclass
class _Gathered:
    """Dependencies that are being gathered into one set."""

    dependencies: list[Dependency] = field(default_factory=list)
    changed: str | None = None


class Watcher:
    """Serves all the workers of one run. Each launch is watched through a `Watch` of its own worker."""

    def __init__(self, store: Store, present: Present) -> None:
        self._store = store
        self.present = present
        self._places = present.places
        self._began = file_clock()
        self._lock = threading.RLock()
        self._traces: list[Trace] = []
        self._footprints: dict[bytes, Footprint] = {}
        self._installed: dict[object, tuple[float, Loaded]] = {}  # each with the time when it was last looked at
        self._folders: dict[str, tuple[float, Loaded]] = {}  # each with the time when it may be scanned again
        self._set_ids: dict[tuple[Dependency, ...], str] = {}
        self._unsaved: dict[str, tuple[Dependency, ...]] = {}
        self._told: set[str] = set()

    @contextlib.contextmanager
    def watch(self) -> Iterator["Watch"]:
        watch = Watch(self)
        try:
            yield watch
        finally:
            watch.close()

    def new_trace(self) -> Trace:
        """Raise NoTracer where there can be none."""
        with self._lock:
            try:
                self._traces.append(Trace(tracer_library()))
            except OSError as error:
                raise NoTracer(f"this system has no shared memory for it: {error.strerror}") from None
            return self._traces[-1]

    def close_trace(self, trace: Trace) -> None:
        with self._lock:
            self._traces.remove(trace)
            trace.close()

    def loaded(self, watched: Watched, records: bytes, began: int, unseen_because: str | None) -> Loaded:
        """Return what a launch depended on, from its trace's records. `began` is by the `file_clock`."""
        with self._lock:
            footprint = self._footprint(records, watched)
            outputs = self._note_outputs(footprint, watched, began)
            parts = [self._installed_set(footprint, watched, began), self._own_set(footprint, watched, outputs, began)]
            if footprint.unseen and not unseen_because:
                unseen_because = f"{Path(footprint.unseen[0]).name} is linked statically, or works elsewhere"
            if unseen_because:
                self._tell_once(unseen_because)
                folders = {self._places.root, watched.copy.original if watched.copy else normalised(watched.cwd)}
                parts += [self._folder_set(top) for top in sorted(folders) if self._places.counts(top)]
            if unseen_because or footprint.started.intersection(containers.ENGINES):
                parts.append(self._named_set(footprint, watched, began, is_unseen=bool(unseen_because)))
        changed = next((part.changed for part in parts if part.changed), None)
        return Loaded(tuple(set_id for part in parts for set_id in part.set_ids), changed)

    def _footprint(self, records: bytes, watched: Watched) -> Footprint:
        if records not in self._footprints:
            if len(self._footprints) >= _REMEMBERED_FOOTPRINTS:
                self._footprints.clear()
            self._footprints[records] = footprint_of(accesses_in(records), self._places, watched.environment)
        return self._footprints[records]

    # ---- What was written ----

    def _note_outputs(self, footprint: Footprint, watched: Watched, began: int) -> set[str]:
        """Remember the paths that a launch wrote, and return them."""
        outputs = {*footprint.written, *(path for path in footprint.updated if self._was_written(path, began))}
        for path in filter(self._places.counts, outputs):
            self.present.outputs.add(watched.key, path, status_of(path))
        return outputs

    def _was_written(self, path: str, began: int) -> bool:
        """Return whether a path that was opened for both reading and writing is an output. An empty one is a lock."""
        status = status_of(path)
        if status is None or not stat.S_ISREG(status.st_mode) or not status.st_size or status.st_mtime_ns >= began:
            return True
        first_seen = self.present.first_seen.get((Kind.FILE, path))
        return first_seen not in (None, self.present.files.state(path, status))

    def _is_being_written(self, path: str) -> bool:
        """Return whether one of this run's other launches has the file in hand, perhaps under another name."""
        real_path = os.path.realpath(path)
        for trace in self._traces:
            written = accesses_in(trace.records()).get(Access.WRITTEN, ())
            if any(os.path.realpath(other) == real_path for other in written):
                return True
        return False

    # ---- What was read ----

    def _installed_set(self, footprint: Footprint, watched: Watched, began: int) -> Loaded:
        command = "\n".join(watched.words)
        mentioned = variables.mentioned_in(command) if "$" in command or "env" in command else ()
        identity = footprint.installed, tuple(watched.tools), frozenset(mentioned)
        looked_at, loaded = self._installed.get(identity, (None, Loaded()))
        if looked_at is None or time.monotonic() - looked_at > _INSTALLED_RECHECK_SECONDS:
            subjects = {*footprint.installed, (Kind.STEERING, ""), *((Kind.TOOL, tool) for tool in watched.tools)}
            subjects |= {(Kind.VARIABLE, name) for name in mentioned if variables.can_matter(name)}
            subjects -= {(Kind.FILE, path) for path in footprint.written}
            loaded = self._set_of(subjects, began)
            self._installed[identity] = time.monotonic(), loaded
        return loaded

    def _own_set(self, footprint: Footprint, watched: Watched, outputs: set[str], began: int) -> Loaded:
        subjects = {*footprint.own, *((Kind.FILE, path) for path in footprint.updated)}
        if outputs:
            vanished = tuple(path + os.sep for path in outputs if not status_of(path))
            subjects = {
                (kind, path) for kind, path in subjects if path not in outputs and not path.startswith(vanished)
            }
        if watched.copy:
            subjects = {(kind, _original_of(path, watched.copy)) for kind, path in subjects}
        subjects -= {(Kind.FILE, path) for path in watched.declared}
        return self._set_of([(kind, path) for kind, path in subjects if self._places.counts(path)], began)

    def _named_set(self, footprint: Footprint, watched: Watched, began: int, *, is_unseen: bool) -> Loaded:
        """Return the images, and for a program that cannot be seen the files, that its command line names."""
        words = {*watched.words, *footprint.words}
        engines = {Path(word).name for word in (*words, *footprint.started)}.intersection(containers.ENGINES)
        candidates = [
            (Kind.IMAGE, f"{engine} {name}") for engine in engines for name in containers.possible_images(words)
        ]
        subjects = [image for image in candidates if self.present.state(*image)]
        if is_unseen:
            if engines and not subjects and "run" in words:
                subjects.append((Kind.UNKNOWABLE, f"{min(engines)} did not say which image it ran"))
            subjects += [(Kind.UNKNOWABLE, f"{image} may have changed") for image in containers.remote_images(words)]
            for path in paths_named_in(words, watched.cwd) - set(watched.declared):
                if self._places.counts(path) and not self._is_own_output(path):
                    subjects.append((Kind.FILE, path))
        return self._set_of(subjects, began)

    def _is_own_output(self, path: str) -> bool:
        """Return whether an unseen program is taken to have written a file, as it is for all that this run modified."""
        status = status_of(path)
        if status and status.st_mtime_ns >= self._began and _is_past(status) and not folder.is_code(path):
            self.present.outputs.add(ANY_KEY, path, status)
        return self.present.outputs.is_as_left(path, status)

    def _folder_set(self, top: str, *, at_once: bool = False) -> Loaded:
        next_scan, loaded = self._folders.get(top, (0.0, Loaded()))
        scan_began = time.monotonic()
        if at_once or scan_began >= next_scan:
            files = folder.files_under(top, self._places, self.present.surroundings.campaign_file)
            inputs = [(Kind.FILE, path) for path in files if not self._is_own_output(path)]
            loaded = self._set_of([(Kind.FOLDER, top), *inputs], self._began, _LARGEST_HASHED_UNSEEN_BYTES)
            is_first = top not in self._folders  # which is slow once, since it hashes
            pause = 0 if is_first else (time.monotonic() - scan_began) / _FOLDER_SCAN_SHARE
            self._folders[top] = time.monotonic() + pause, loaded
        return loaded

    def set_of_program(self, name: str, path: str) -> Loaded:
        """Return a set of the program that PATH leads to for a name."""
        with self._lock:
            return self._set_of([(Kind.COMMAND, name), (Kind.FILE, path)], _NEVER)

    def set_of_files(self, paths: Iterable[str], unknowable: Iterable[str] = ()) -> Loaded:
        """Return a set of these files and the steering variables as they are now, and of what cannot be known."""
        subjects = [(Kind.STEERING, ""), *((Kind.FILE, path) for path in paths)]
        subjects += [(Kind.UNKNOWABLE, reason) for reason in unknowable]
        with self._lock:
            return self._set_of(subjects, _NEVER, _LARGEST_HASHED_UNSEEN_BYTES)

    def _set_of(self, subjects: Iterable[Subject], began: int, largest_hashed: int = _LARGEST_HASHED_BYTES) -> Loaded:
        gathered = _Gathered()
        for kind, name in sorted(subjects):
            if self._places.is_ignored_name(name):
                continue
            if kind is Kind.FILE:
                self._add_file(gathered, name, began, largest_hashed)
            elif kind in (Kind.LISTING, Kind.SOURCE_LISTING, Kind.GLOB):
                self._add_listing(gathered, kind, name)
            else:
                gathered.dependencies.append(Dependency(kind, name, self.present.state(kind, name)))
        if not gathered.dependencies:
            return Loaded()
        return Loaded((self._id_of(tuple(gathered.dependencies)),), gathered.changed)

    def _add_file(self, gathered: _Gathered, path: str, began: int, largest_hashed: int) -> None:
        present = self.present
        status = status_of(path)
        is_file = status is not None and stat.S_ISREG(status.st_mode)
        if status and is_file and status.st_size > largest_hashed:
            now = Dependency(Kind.LARGE_FILE, path, size_and_time(status))
        else:
            now = Dependency(Kind.FILE, path, present.files.state(path, status))

        first_seen = present.first_seen.get((now.kind, path))
        present.first_seen.setdefault((now.kind, path), now.state)
        changed_in_launch = (
            status and is_file and first_seen != now.state and status.st_mtime_ns >= began and _is_past(status)
        )
        if first_seen is None and status and not status.st_size:  # a signal, which the program has waited for
            changed_in_launch = False
        changed_in_run = first_seen not in (None, now.state)
        if changed_in_launch or changed_in_run:
            if present.outputs.is_as_left(path, status) or self._is_being_written(path):
                present.first_seen[now.kind, path] = now.state
            else:
                gathered.changed = path
                if changed_in_launch:  # which of its two versions the launch read is not known
                    now = Dependency(Kind.UNKNOWABLE, f"{self._places.shown(path)} changed during the launch", "")
        gathered.dependencies.append(now)

    def _add_listing(self, gathered: _Gathered, kind: Kind, name: str) -> None:
        first_seen = Dependency(kind, name, self.present.state(kind, name))
        state = self.present.look_at(kind, name)
        if self.present.difference(first_seen, state) and len(self._traces) == 1:  # or another launch may be at it
            gathered.changed = name
            gathered.dependencies.append(Dependency(kind, name, state))
        else:
            gathered.dependencies.append(first_seen)

    def _id_of(self, dependencies: tuple[Dependency, ...]) -> str:
        if dependencies not in self._set_ids:
            parts = (part for kind, name, state in dependencies for part in (kind.value, name, state))
            set_id = digest(self._places.root, *parts, length=12)
            self._set_ids[dependencies] = set_id
            self._unsaved[set_id] = dependencies
        return self._set_ids[dependencies]

    def _tell_once(self, unseen_because: str) -> None:
        if unseen_because not in self._told:
            self._told.add(unseen_because)
            log.info(
                f"sweeper cannot see which files are read: {unseen_because}. So a change to any file under "
                f"{self._places.root}, or on the command line, measures again. List other files that matter under "
                "inputs, and those that do not under ignore."
            )

    # ---- Storing ----

    def unsaved_tables(self) -> dict[str, pa.Table]:
        """Return the side tables that have not been stored yet. They must be, before any row that refers to them."""
        with self._lock:
            sets = self._unsaved
            written = self.present.outputs.unsaved
            self._unsaved = {}
            self.present.outputs.unsaved = {}
        root = os.fsencode(self._places.root)
        set_rows = [
            (set_id, root, kind.value, os.fsencode(name), state)
            for set_id, dependencies in sets.items()
            for kind, name, state in dependencies
        ]
        batch = os.urandom(8).hex()
        written_rows = [(batch, key, os.fsencode(path), state) for path, (key, state) in written.items()]
        tables: dict[str, Sequence[tuple[object, ...]]] = {"dependencies": set_rows, "written": written_rows}
        return {kind: details.from_rows(kind, rows) for kind, rows in tables.items() if rows}

    def save(self) -> None:
        with self._lock:  # so that no row is stored between taking a set and writing it
            details.write(self._store, self.unsaved_tables())

    def finish(self) -> None:
        """Note the last outputs of the programs that cannot be seen, and store all that is known."""
        with self._lock:
            for top in self._folders:
                self._folder_set(top, at_once=True)
            self.save()
            self.present.files.save()


class Watch:
    """Watches one launch at a time."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._trace: Trace | None = None
        self._no_trace_because: str | None = None
        self._is_traced = False
        self._began = 0
        self._started: list[str] = []

    def close(self) -> None:
        if self._trace:
            self._watcher.close_trace(self._trace)

    def begin(self, watched: Watched) -> None:
        """Forget the last launch. All the processes that start from now on count towards this one."""
        if not self._trace and not self._no_trace_because:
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
        return self._trace.variables(self._watched.environment, profiler, programs[-1])

    def loaded(self) -> Loaded:
        """Return what the launch has depended on so far."""
        records = executions_of(self._started)
        unseen_because = self._no_trace_because
        if self._trace and self._trace.has_overflowed:
            unseen_because = "the program opens too many"
        elif self._trace and not self._is_traced:
            unseen_because = "the program runs in a container"
        elif self._trace:
            records += self._trace.records()
        return self._watcher.loaded(self._watched, records, self._began, unseen_because)


def _is_past(status: os.stat_result) -> bool:
    """Return whether a file's time is not in the future, as it may be after unpacking or on a file server."""
    return status.st_mtime_ns <= time.time_ns()


def _original_of(path: str, copy: Copy) -> str:
    if not is_within(path, copy.folder) or os.path.relpath(path, copy.folder) in copy.generated:
        return path
    return copy.original + path.removeprefix(copy.folder)


def paths_named_in(words: Iterable[str], cwd: str) -> set[str]:
    """Return the existing files that a word names, whole or as a part such as --data=x or x:/mounted."""
    parts = {part for word in words for part in (word, *re.split(r"[=:,\s]", word)) if part}
    paths = {normalised(str(Path(cwd, part))) for part in parts if "\0" not in part + cwd}
    return {path for path in paths if os.path.isfile(path)}  # noqa: PTH113
