"""A watcher decides which of all that a launch or a build has touched it depends on."""

import filecmp
import logging
import os
import stat
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sweeper.dependencies import containers, folder, variables
from sweeper.dependencies.bytecode import remove_outdated_bytecode
from sweeper.dependencies.dependency import DependencyKind, Subject
from sweeper.dependencies.files import file_clock, status_of, was_modified_since
from sweeper.dependencies.footprint import Footprint, footprint_of
from sweeper.dependencies.outputs import ANY_KEY
from sweeper.dependencies.places import normalised, paths_named_in
from sweeper.dependencies.state_sets import Sets
from sweeper.dependencies.todays_state import TodaysState
from sweeper.dependencies.trace import Trace, accesses_in
from sweeper.dependencies.tracer_library import NoTracer, tracer_library
from sweeper.dependencies.watch_records import Copy, Loaded, Lookups, Watched
from sweeper.store import details
from sweeper.store.folder import Store

log = logging.getLogger("sweeper")

# These four limits keep the time and the memory that watching takes small. The figures are judgements.
_LARGEST_HASHED_UNSEEN_BYTES = 16 << 20  # for the files of a whole folder, most of which nothing reads
_INSTALLED_RECHECK_SECONDS = 1.0  # looking at thousands of installed files after every short launch would be slow
_FOLDER_SCAN_SHARE = 0.1  # of the time, at most, that goes to scanning the folder for a program that cannot be seen
_MOST_REMEMBERED_FOOTPRINTS = 256

_NEVER_NS = 1 << 63  # stands for the time when a launch began, for files that no launch is reading
_STEERING_VARIABLES = (DependencyKind.STEERING, "")


class Watcher:
    """A watcher serves all the workers of one run. Each launch is watched through a `Watch` of its own worker.

    A launch's dependencies are split into several sets, so that launches can share the large ones: what is installed,
    what is not, and for a program that cannot be seen, the whole folder and what its command line names.
    """

    def __init__(self, store: Store, present: TodaysState) -> None:
        self.present = present
        self._store = store
        self._places = present.places
        self._run_began = file_clock()
        self._lock = threading.RLock()
        self._traces: list[Trace] = []
        self._sets = Sets(present, self._traces)
        self._footprints: dict[tuple[bytes, Lookups], Footprint] = {}
        self._installed_sets: dict[object, tuple[float, Loaded]] = {}  # each with the time when it was last looked at
        self._folder_sets: dict[str, tuple[float, Loaded]] = {}  # each with the time when it may be scanned again
        self._reasons_told: set[str] = set()
        self._own_output_inodes = folder.own_output_inodes()

    def prepare(self) -> None:
        """Do what has to come before this run's first launch or build."""
        with self._lock:
            self.present.rewritten.look_before_launching()
            modules = [
                path for kind, path in self.present.first_seen if kind is DependencyKind.FILE and path.endswith(".py")
            ]
            remove_outdated_bytecode(path for path in modules if not self._places.is_installed(path))

    def new_trace(self, *, as_file: bool = False) -> Trace:
        """Return a trace for one worker's launches. Raise NoTracer where there can be none."""
        with self._lock:
            try:
                trace = Trace(tracer_library(), as_file=as_file)
            except OSError as error:
                raise NoTracer(f"this system has no shared memory for it: {error.strerror}") from None
            self._traces.append(trace)
            return trace

    def forget_trace(self, trace: Trace) -> None:
        """Stop looking at a trace, which its worker may then close."""
        with self._lock:
            self._traces.remove(trace)

    def loaded(self, watched: Watched, records: bytes, began: int, unseen_because: str | None) -> Loaded:
        """Return what a launch depended on, from its trace's records.

        `began` is by the `file_clock`. `unseen_because` is given if the records are already known to be incomplete.
        """
        with self._lock:
            footprint = self._footprint(records, watched.lookups)
            if footprint.is_all_installed and not unseen_because:
                return self._installed_set(footprint, watched, began)

            outputs = self._note_outputs(footprint, watched, began)
            sets = [
                self._installed_set(footprint, watched, began),
                self._not_installed_set(footprint, watched, outputs, began),
            ]
            if footprint.unseen and not unseen_because:
                program = Path(footprint.unseen[0]).name
                unseen_because = (
                    f"{program} is linked statically, works elsewhere, has lost its environment or never started"
                )
            if unseen_because:
                self._tell_once(unseen_because)
                sets += [self._folder_set(top) for top in self._folders_standing_in(watched)]
            if unseen_because or footprint.started.intersection(containers.ENGINES):
                sets.append(self._command_line_set(footprint, watched, began, is_unseen=bool(unseen_because)))
        return Loaded(
            set_ids=tuple(set_id for loaded in sets for set_id in loaded.set_ids),
            changed_file=next((loaded.changed_file for loaded in sets if loaded.changed_file), None),
            read_back=self._read_back(footprint, outputs),
            written=frozenset(outputs),
            opened=None if unseen_because else footprint.opened,
        )

    def set_of_program(self, name: str, path: str) -> Loaded:
        """Return a set of the program that PATH leads to for a name."""
        with self._lock:
            return self._sets.of([(DependencyKind.COMMAND, name), (DependencyKind.FILE, path)], _NEVER_NS)

    def set_of_files(self, paths: Iterable[str], unknowable: Iterable[str] = ()) -> Loaded:
        """Return a set of these files and the steering variables as they are now, and of what cannot be known."""
        subjects = [_STEERING_VARIABLES, *_files(paths)]
        subjects += [(DependencyKind.UNKNOWABLE, reason) for reason in unknowable]
        with self._lock:
            return self._sets.of(subjects, _NEVER_NS, _LARGEST_HASHED_UNSEEN_BYTES)

    def _footprint(self, records: bytes, lookups: Lookups) -> Footprint:
        """Return the footprint of some records. Launch after launch has the same, so it is worked out once."""
        if (records, lookups) not in self._footprints:
            if len(self._footprints) >= _MOST_REMEMBERED_FOOTPRINTS:
                self._footprints.clear()
            self._footprints[records, lookups] = footprint_of(accesses_in(records), self._places, lookups)
        return self._footprints[records, lookups]

    # ---- What was written ----

    def _note_outputs(self, footprint: Footprint, watched: Watched, began: int) -> set[str]:
        """Remember the paths that a launch wrote, and return them."""
        outputs = set(footprint.written)
        outputs.update(path for path in footprint.updated if self._was_written(path, began))
        renamed_folders = tuple(path + os.sep for path in footprint.renamed)
        outputs.update(path for _, path in footprint.not_installed if path.startswith(renamed_folders))
        for path in filter(self._places.counts, outputs):
            self.present.outputs.add(watched.key, path, status_of(path))
        return outputs

    def _was_written(self, path: str, began: int) -> bool:
        """Return whether a path that was opened for both reading and writing is an output."""
        status = status_of(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            return True
        is_lock_file = status.st_size == 0
        if is_lock_file or status.st_mtime_ns >= began:
            return True
        first_state = self.present.first_seen.get((DependencyKind.FILE, path))
        state = self.present.files.state(path, status)
        return first_state is not None and first_state != state

    def _read_back(self, footprint: Footprint, outputs: set[str]) -> frozenset[str]:
        """Return the outputs that the launch also read."""
        return frozenset(filter(self._places.counts, outputs & footprint.opened))

    def _note_rewritten(self, footprint: Footprint, outputs: set[str]) -> list[str]:
        """Remember the outputs that the launch also read and that are still there, and return them."""
        paths = [path for path in self._read_back(footprint, outputs) if Path(path).is_file()]
        for path in paths:
            self.present.rewritten.note(path)
        return paths

    # ---- What was seen to be read ----

    def _installed_set(self, footprint: Footprint, watched: Watched, began: int) -> Loaded:
        """Return the set of what changes seldom: installed files, variables and the versions of tools."""
        mentioned_variables = variables.mentioned_in("\n".join(watched.words))
        identity = (footprint.installed, tuple(watched.tools), frozenset(mentioned_variables))
        if identity in self._installed_sets:
            looked_at, loaded = self._installed_sets[identity]
            if time.monotonic() - looked_at <= _INSTALLED_RECHECK_SECONDS:
                return loaded

        subjects = {*footprint.installed, _STEERING_VARIABLES}
        subjects |= {(DependencyKind.TOOL, tool) for tool in watched.tools}
        subjects |= {(DependencyKind.VARIABLE, name) for name in mentioned_variables if variables.can_matter(name)}
        loaded = self._sets.of(subjects - _files(footprint.written), began)
        self._installed_sets[identity] = (time.monotonic(), loaded)
        return loaded

    def _not_installed_set(self, footprint: Footprint, watched: Watched, outputs: set[str], began: int) -> Loaded:
        """Return the set of the user's own files, folders and links that the launch read and its key does not cover."""
        subjects = _without_outputs(_files(footprint.updated) | footprint.not_installed, outputs)
        subjects |= {(DependencyKind.REWRITTEN, path) for path in self._note_rewritten(footprint, outputs)}
        links = {link for _, path in footprint.not_installed for link in self._places.links_on(path)}
        subjects |= {(DependencyKind.LINK, link) for link in links - outputs}
        subjects -= _files(self._bystanders(footprint))
        outdated = []
        if watched.copy:
            is_build = watched.key == ANY_KEY  # a build makes its own copy, so it sees an edit as any launch does
            outdated = [] if is_build else self._edited_since_copied(watched.copy, subjects)
            subjects = {(kind, watched.copy.original_of(path)) for kind, path in subjects}
            subjects |= _files(_originals_of_patched(watched.copy, outputs, footprint))
        subjects -= _files(watched.declared)
        counted = [(kind, path) for kind, path in subjects if self._places.counts(path)]
        for path in outdated:
            counted.append((DependencyKind.UNKNOWABLE, f"{self._places.shown(path)} changed after it had been copied"))
        loaded = self._sets.of(counted, began)
        return replace(loaded, changed_file=outdated[0]) if outdated else loaded

    def _edited_since_copied(self, copy: Copy, subjects: set[Subject]) -> list[str]:
        """Return the user's files that were edited during this run, and of which a launch has read an earlier copy."""
        originals = []
        for kind, path in subjects:
            original = copy.original_of(path)
            if kind is not DependencyKind.FILE or original == path or not self._places.counts(original):
                continue
            status = status_of(original)
            if not status or not stat.S_ISREG(status.st_mode) or status.st_ctime_ns < self._run_began:
                continue
            is_copy_current = Path(path).is_file() and filecmp.cmp(path, original)
            if not is_copy_current and not self.present.outputs.is_as_left(original, status):
                originals.append(original)
        return sorted(originals)

    def _bystanders(self, footprint: Footprint) -> list[str]:
        """Return the campaign's file and sweeper's own redirected output, if the launch only asked about them."""
        bystanders = []
        for kind, path in footprint.not_installed:
            if kind is not DependencyKind.FILE or path in footprint.opened:
                continue
            status = status_of(path)
            is_own_output = status is not None and status.st_ino in self._own_output_inodes
            if is_own_output or path == self.present.surroundings.campaign_file:
                bystanders.append(path)
        return bystanders

    # ---- What stands in where reading cannot be seen ----

    def _command_line_set(self, footprint: Footprint, watched: Watched, began: int, *, is_unseen: bool) -> Loaded:
        """Return the set of the images, and for a program that cannot be seen the files, that its commands name."""
        words = {*watched.words, *footprint.words}
        engines = {Path(word).name for word in (*words, *footprint.started)}.intersection(containers.ENGINES)
        subjects = self._images_named(words, engines)
        if not is_unseen:
            return self._sets.of(subjects, began)

        if engines and not subjects and "run" in words:
            subjects.append((DependencyKind.UNKNOWABLE, f"{min(engines)} did not say which image it ran"))
        subjects += [
            (DependencyKind.UNKNOWABLE, f"{image} may have changed") for image in containers.remote_images(words)
        ]
        for path in paths_named_in(words, watched.cwd) - set(watched.declared):
            if self._places.counts(path) and not self._note_if_output(path):
                subjects.append((DependencyKind.FILE, path))
        return self._sets.of(subjects, began)

    def _images_named(self, words: set[str], engines: set[str]) -> list[Subject]:
        """Return the words for which one of some container engines has an image."""
        images = []
        for engine in engines:
            for word in containers.possible_images(words):
                name = f"{engine} {word}"
                if self.present.state(DependencyKind.IMAGE, name):
                    images.append((DependencyKind.IMAGE, name))
        return images

    def _note_if_output(self, path: str) -> bool:
        """Return whether a file is an unseen program's output. So is all but code that was modified during this run."""
        status = status_of(path)
        if status and was_modified_since(status, self._run_began) and not folder.is_code(path):
            self.present.outputs.add(ANY_KEY, path, status)
        return self.present.outputs.is_as_left(path, status)

    def _folders_standing_in(self, watched: Watched) -> list[str]:
        """Return the folders in which an unseen program is taken to have read everything."""
        working_folder = watched.copy.original if watched.copy else normalised(watched.cwd)
        return [top for top in sorted({self._places.root, working_folder}) if self._places.counts(top)]

    def _folder_set(self, top: str) -> Loaded:
        """Return the set of all the files under a folder, as of a recent scan."""
        if top in self._folder_sets:
            next_scan, loaded = self._folder_sets[top]
            if time.monotonic() < next_scan:
                return loaded
        return self._scan_folder(top)

    def _scan_folder(self, top: str) -> Loaded:
        scan_began = time.monotonic()
        files = folder.files_under(top, self._places, self.present.surroundings.campaign_file)
        inputs = [path for path in files if not self._note_if_output(path)]
        loaded = self._sets.of(
            [(DependencyKind.FOLDER, top), *_files(inputs)], self._run_began, _LARGEST_HASHED_UNSEEN_BYTES
        )
        is_first_scan = top not in self._folder_sets  # that one hashes, so its time says nothing of the next one's
        pause_seconds = 0 if is_first_scan else (time.monotonic() - scan_began) / _FOLDER_SCAN_SHARE
        self._folder_sets[top] = (time.monotonic() + pause_seconds, loaded)
        return loaded

    def _tell_once(self, unseen_because: str) -> None:
        if unseen_because not in self._reasons_told:
            self._reasons_told.add(unseen_because)
            log.info(
                f"sweeper cannot see which files are read: {unseen_because}. So a change to any file under "
                f"{self._places.root}, or on the command line, measures again. List other files that matter under "
                "inputs, and those that do not under ignore."
            )

    # ---- Storing ----

    def save(self) -> None:
        """Store the sets that have been made since the last time."""
        with self._lock:  # so that no row is stored between taking a set and writing it
            details.write(self._store, self._sets.take_unsaved_tables())

    def finish(self) -> None:
        """Note the last outputs of the programs that cannot be seen, and store all that is known."""
        with self._lock:
            for top in self._folder_sets:
                self._scan_folder(top)
            self.save()  # first, since a rewritten file's content takes the place of its unsaved size and time
            self.present.rewritten.note_contents()
            self.save()
            self.present.files.save()


def _files(paths: Iterable[str]) -> set[Subject]:
    return {(DependencyKind.FILE, path) for path in paths}


def _originals_of_patched(copy: Copy, outputs: set[str], footprint: Footprint) -> list[str]:
    """Return the user's files whose copies were written, perhaps from what they held, as `sed -i` does.

    A program that an earlier make left in the user's folder is not among them, though a linker reads what it writes.
    """
    originals = []
    for path in outputs:
        original = copy.original_of(path)
        if original == path or not Path(original).is_file():
            continue
        if folder.is_code(path) or (path in footprint.opened and not os.access(original, os.X_OK)):
            originals.append(original)
    return originals


def _without_outputs(subjects: set[Subject], outputs: set[str]) -> set[Subject]:
    """Return the subjects without what the launch wrote, and without what was in a folder that it has removed."""
    if not outputs:
        return subjects
    removed_folders = tuple(path + os.sep for path in outputs if not status_of(path))
    return {(kind, path) for kind, path in subjects if path not in outputs and not path.startswith(removed_folders)}
