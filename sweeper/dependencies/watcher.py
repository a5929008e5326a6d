"""Decides which of all that a launch or a build has touched it depends on."""

import logging
import os
import stat
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from sweeper.dependencies import containers, folder, variables
from sweeper.dependencies.bytecode import remove_outdated_bytecode
from sweeper.dependencies.dependency import Kind
from sweeper.dependencies.files import file_clock, status_of, was_modified_since
from sweeper.dependencies.footprint import Footprint, footprint_of
from sweeper.dependencies.library import NoTracer, tracer_library
from sweeper.dependencies.outputs import ANY_KEY
from sweeper.dependencies.places import is_within, normalised, paths_named_in
from sweeper.dependencies.present import Present
from sweeper.dependencies.sets import Sets
from sweeper.dependencies.trace import Trace, accesses_in
from sweeper.dependencies.watched import Copy, Loaded, Lookups, Watched
from sweeper.store import details
from sweeper.store.folder import Store

log = logging.getLogger("sweeper")

_LARGEST_HASHED_UNSEEN_BYTES = 16 << 20  # for the files of a whole folder, most of which nothing reads
_INSTALLED_RECHECK_SECONDS = 1.0  # looking at thousands of installed files after every short launch would be slow
_FOLDER_SCAN_SHARE = 0.1  # of the time, at most, that goes to scanning the folder for a program that cannot be seen
_REMEMBERED_FOOTPRINTS = 256
_NEVER = 1 << 63  # as the time when a launch began, for what no launch is reading


class Watcher:
    """Serves all the workers of one run. Each launch is watched through a `Watch` of its own worker."""

    def __init__(self, store: Store, present: Present) -> None:
        self._store = store
        self.present = present
        self._places = present.places
        self._began = file_clock()
        self._lock = threading.RLock()
        self._traces: list[Trace] = []
        self._footprints: dict[tuple[bytes, Lookups], Footprint] = {}
        self._installed: dict[object, tuple[float, Loaded]] = {}  # each with the time when it was last looked at
        self._folders: dict[str, tuple[float, Loaded]] = {}  # each with the time when it may be scanned again
        self._sets = Sets(present, self._traces)
        self._told: set[str] = set()
        self._own_output = folder.own_output_files()

    def prepare(self) -> None:
        """Do what has to come before this run's first launch or build."""
        with self._lock:
            self.present.rewritten.look_before_launching()
            seen = [path for kind, path in self.present.first_seen if kind is Kind.FILE and path.endswith(".py")]
            remove_outdated_bytecode(path for path in seen if not self._places.is_installed(path))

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
            footprint = self._footprint(records, watched.lookups)
            if footprint.is_all_installed and not unseen_because:
                return self._installed_set(footprint, watched, began)
            outputs = self._note_outputs(footprint, watched, began)
            parts = [
                self._installed_set(footprint, watched, began),
                self._not_installed_set(footprint, watched, outputs, began),
            ]
            if footprint.unseen and not unseen_because:
                name = Path(footprint.unseen[0]).name
                unseen_because = f"{name} is linked statically, works elsewhere or has lost its environment"
            if unseen_because:
                self._tell_once(unseen_because)
                folders = {self._places.root, watched.copy.original if watched.copy else normalised(watched.cwd)}
                parts += [self._folder_set(top) for top in sorted(folders) if self._places.counts(top)]
            if unseen_because or footprint.started.intersection(containers.ENGINES):
                parts.append(self._named_set(footprint, watched, began, is_unseen=bool(unseen_because)))
        changed = next((part.changed for part in parts if part.changed), None)
        set_ids = tuple(set_id for part in parts for set_id in part.set_ids)
        return Loaded(set_ids, changed, self._read_back(footprint, outputs))

    def _footprint(self, records: bytes, lookups: Lookups) -> Footprint:
        if (records, lookups) not in self._footprints:
            if len(self._footprints) >= _REMEMBERED_FOOTPRINTS:
                self._footprints.clear()
            self._footprints[records, lookups] = footprint_of(accesses_in(records), self._places, lookups)
        return self._footprints[records, lookups]

    # ---- What was written ----

    def _note_outputs(self, footprint: Footprint, watched: Watched, began: int) -> set[str]:
        """Remember the paths that a launch wrote, and return them."""
        outputs = {*footprint.written, *(path for path in footprint.updated if self._was_written(path, began))}
        in_renamed_folders = tuple(path + os.sep for path in footprint.renamed)
        outputs.update(path for _, path in footprint.not_installed if path.startswith(in_renamed_folders))
        for path in filter(self._places.counts, outputs):
            self.present.outputs.add(watched.key, path, status_of(path))
        return outputs

    def _read_back(self, footprint: Footprint, outputs: set[str]) -> frozenset[str]:
        """Return the outputs that the launch also read."""
        return frozenset(filter(self._places.counts, outputs & footprint.opened))

    def _was_written(self, path: str, began: int) -> bool:
        """Return whether a path that was opened for both reading and writing is an output. An empty one is a lock."""
        status = status_of(path)
        if status is None or not stat.S_ISREG(status.st_mode) or not status.st_size or status.st_mtime_ns >= began:
            return True
        first_seen = self.present.first_seen.get((Kind.FILE, path))
        return first_seen not in (None, self.present.files.state(path, status))

    # ---- What was read ----

    def _installed_set(self, footprint: Footprint, watched: Watched, began: int) -> Loaded:
        mentioned = variables.mentioned_in("\n".join(watched.words))
        identity = footprint.installed, tuple(watched.tools), frozenset(mentioned)
        looked_at, loaded = self._installed.get(identity, (None, Loaded()))
        if looked_at is None or time.monotonic() - looked_at > _INSTALLED_RECHECK_SECONDS:
            subjects = {*footprint.installed, (Kind.STEERING, ""), *((Kind.TOOL, tool) for tool in watched.tools)}
            subjects |= {(Kind.VARIABLE, name) for name in mentioned if variables.can_matter(name)}
            subjects -= {(Kind.FILE, path) for path in footprint.written}
            loaded = self._sets.of(subjects, began)
            self._installed[identity] = time.monotonic(), loaded
        return loaded

    def _not_installed_set(self, footprint: Footprint, watched: Watched, outputs: set[str], began: int) -> Loaded:
        subjects = {*footprint.not_installed, *((Kind.FILE, path) for path in footprint.updated)}
        if outputs:
            vanished = tuple(path + os.sep for path in outputs if not status_of(path))
            subjects = {
                (kind, path) for kind, path in subjects if path not in outputs and not path.startswith(vanished)
            }
        subjects |= {(Kind.REWRITTEN, path) for path in self._note_rewritten(footprint, outputs)}
        subjects |= {
            (Kind.LINK, link)
            for _, path in footprint.not_installed
            for link in self._places.links_on(path)
            if link not in outputs
        }
        subjects -= {(Kind.FILE, path) for path in self._bystanders(footprint)}
        if watched.copy:
            subjects = {(kind, _original_of(path, watched.copy)) for kind, path in subjects}
        subjects -= {(Kind.FILE, path) for path in watched.declared}
        return self._sets.of([(kind, path) for kind, path in subjects if self._places.counts(path)], began)

    def _note_rewritten(self, footprint: Footprint, outputs: set[str]) -> list[str]:
        """Return the outputs that the launch also read, and that are still there."""
        paths = [path for path in self._read_back(footprint, outputs) if Path(path).is_file()]
        for path in paths:
            self.present.rewritten.note(path)
        return paths

    def _bystanders(self, footprint: Footprint) -> list[str]:
        """Return the campaign's file and sweeper's own redirected output, if the launch only asked about them."""
        asked = {
            path: status_of(path)
            for kind, path in footprint.not_installed
            if kind is Kind.FILE and path not in footprint.opened
        }
        campaign_file = self.present.surroundings.campaign_file
        return [
            path
            for path, status in asked.items()
            if path == campaign_file or (status and status.st_ino in self._own_output)
        ]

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
        return self._sets.of(subjects, began)

    def _is_own_output(self, path: str) -> bool:
        """Return whether an unseen program is taken to have written a file, as it is for all that this run modified."""
        status = status_of(path)
        if status and was_modified_since(status, self._began) and not folder.is_code(path):
            self.present.outputs.add(ANY_KEY, path, status)
        return self.present.outputs.is_as_left(path, status)

    def _folder_set(self, top: str, *, at_once: bool = False) -> Loaded:
        next_scan, loaded = self._folders.get(top, (0.0, Loaded()))
        scan_began = time.monotonic()
        if at_once or scan_began >= next_scan:
            files = folder.files_under(top, self._places, self.present.surroundings.campaign_file)
            inputs = [(Kind.FILE, path) for path in files if not self._is_own_output(path)]
            loaded = self._sets.of([(Kind.FOLDER, top), *inputs], self._began, _LARGEST_HASHED_UNSEEN_BYTES)
            is_first = top not in self._folders  # which is slow once, since it hashes
            pause = 0 if is_first else (time.monotonic() - scan_began) / _FOLDER_SCAN_SHARE
            self._folders[top] = time.monotonic() + pause, loaded
        return loaded

    def set_of_program(self, name: str, path: str) -> Loaded:
        """Return a set of the program that PATH leads to for a name."""
        with self._lock:
            return self._sets.of([(Kind.COMMAND, name), (Kind.FILE, path)], _NEVER)

    def set_of_files(self, paths: Iterable[str], unknowable: Iterable[str] = ()) -> Loaded:
        """Return a set of these files and the steering variables as they are now, and of what cannot be known."""
        subjects = [(Kind.STEERING, ""), *((Kind.FILE, path) for path in paths)]
        subjects += [(Kind.UNKNOWABLE, reason) for reason in unknowable]
        with self._lock:
            return self._sets.of(subjects, _NEVER, _LARGEST_HASHED_UNSEEN_BYTES)

    def _tell_once(self, unseen_because: str) -> None:
        if unseen_because not in self._told:
            self._told.add(unseen_because)
            log.info(
                f"sweeper cannot see which files are read: {unseen_because}. So a change to any file under "
                f"{self._places.root}, or on the command line, measures again. List other files that matter under "
                "inputs, and those that do not under ignore."
            )

    # ---- Storing ----

    def save(self) -> None:
        with self._lock:  # so that no row is stored between taking a set and writing it
            details.write(self._store, self._sets.unsaved_tables())

    def finish(self) -> None:
        """Note the last outputs of the programs that cannot be seen, and store all that is known."""
        with self._lock:
            for top in self._folders:
                self._folder_set(top, at_once=True)
            self.save()
            self.present.rewritten.note_contents()
            self.save()
            self.present.files.save()


def _original_of(path: str, copy: Copy) -> str:
    if not is_within(path, copy.folder) or os.path.relpath(path, copy.folder) in copy.generated:
        return path
    return copy.original + path.removeprefix(copy.folder)
