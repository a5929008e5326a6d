"""The states of a launch's dependencies are gathered into sets here. Many launches share a set, and name it by its id.

This is also where a change in the middle of a run is noticed.
"""

import os
import stat
from collections.abc import Iterable, Sequence

import pyarrow as pa

from sweeper.dependencies.dependency import LISTING_KINDS, Dependency, DependencyKind, Subject
from sweeper.dependencies.files import size_and_time, status_of, was_modified_since
from sweeper.dependencies.todays_state import DependencySet, TodaysState
from sweeper.dependencies.trace import Access, Trace, accesses_in
from sweeper.dependencies.watch_records import Loaded
from sweeper.hashing import digest
from sweeper.store import details
from sweeper.store.details import SideTable
from sweeper.store.folder import unique_name

_LARGEST_HASHED_BYTES = 1 << 30  # about a second of hashing
_SET_ID_DIGITS = 12


class Sets:
    """This makes the sets of one run, each once, and holds them until they are stored."""

    def __init__(self, present: TodaysState, traces: Sequence[Trace]) -> None:
        """Start with no sets. The caller keeps `traces` up to date with those of the workers that are running."""
        self._present = present
        self._places = present.places
        self._traces = traces
        self._set_ids: dict[tuple[Dependency, ...], str] = {}
        self._unsaved: dict[str, tuple[Dependency, ...]] = {}

    def of(self, subjects: Iterable[Subject], began: int, largest_hashed_bytes: int = _LARGEST_HASHED_BYTES) -> Loaded:
        """Return the set of some subjects' states, for a launch that `began` at a time by the `file_clock`."""
        dependencies = []
        changed = None
        for kind, name in sorted(subjects):
            if self._places.is_ignored_name(name):
                continue
            has_changed = False
            if kind is DependencyKind.FILE:
                dependency, has_changed = self._look_at_file(name, began, largest_hashed_bytes)
            elif kind in LISTING_KINDS:
                dependency, has_changed = self._look_at_listing(kind, name)
            else:
                dependency = Dependency(kind, name, self._present.state(kind, name))
            dependencies.append(dependency)
            if has_changed:
                changed = name
        if not dependencies:
            return Loaded()
        return Loaded(set_ids=(self._id_of(tuple(dependencies)),), changed_file=changed)

    def _look_at_file(self, path: str, began: int, largest_hashed_bytes: int) -> tuple[Dependency, bool]:
        """Return the dependency on a file as it is now, and whether someone else has changed it during the run."""
        present = self._present
        status = status_of(path)
        if status and stat.S_ISREG(status.st_mode) and status.st_size > largest_hashed_bytes:
            dependency = Dependency(DependencyKind.LARGE_FILE, path, size_and_time(status))
        else:
            dependency = Dependency(DependencyKind.FILE, path, present.files.state(path, status))

        subject = (dependency.kind, path)
        first_state = present.first_seen.get(subject)
        if first_state == dependency.state:
            return dependency, False
        is_first_sight = first_state is None
        changed_in_launch = _changed_in_launch(status, began, is_first_sight=is_first_sight)
        if is_first_sight:
            present.first_seen[subject] = dependency.state
            if not changed_in_launch:
                return dependency, False

        if present.outputs.is_as_left(path, status) or self._is_being_written(path):  # the campaign itself changed it
            present.first_seen[subject] = dependency.state
            return dependency, False
        if changed_in_launch:  # which of its two versions the launch read is not known
            return Dependency(
                DependencyKind.UNKNOWABLE, f"{self._places.shown(path)} changed during the launch", ""
            ), True
        return dependency, True

    def _look_at_listing(self, kind: DependencyKind, name: str) -> tuple[Dependency, bool]:
        """Return the dependency on a list of names, and whether someone else has changed that during the run."""
        first_seen = Dependency(kind, name, self._present.state(kind, name))
        state = self._present.look_at(kind, name)
        is_only_worker = len(self._traces) == 1  # otherwise, another launch may be making files there
        if self._present.difference(first_seen, state) and is_only_worker:
            return Dependency(kind, name, state), True
        return first_seen, False

    def _id_of(self, dependencies: tuple[Dependency, ...]) -> str:
        """Return a set's id, and keep the set for storing if it is new to this run."""
        set_id = self._set_ids.get(dependencies)
        if set_id is None:
            texts = [text for kind, name, state in dependencies for text in (kind.value, name, state)]
            set_id = digest(self._places.root, *texts, length=_SET_ID_DIGITS)
            self._set_ids[dependencies] = set_id
            self._unsaved[set_id] = dependencies
            self._present.new_sets[set_id] = DependencySet(self._places.root, list(dependencies))
        return set_id

    def _is_being_written(self, path: str) -> bool:
        """Return whether one of this run's other launches has the file in hand, perhaps under another name."""
        real_path = os.path.realpath(path)
        for trace in self._traces:
            accesses = accesses_in(trace.records())
            written = [*accesses.get(Access.WRITTEN, ()), *accesses.get(Access.RENAMED, ())]
            if any(os.path.realpath(other) == real_path for other in written):
                return True
        return False

    def take_unsaved_tables(self) -> dict[str, pa.Table]:
        """Return the side tables that have not been stored yet. They must be, before any row that refers to them."""
        outputs = self._present.outputs
        rewritten = self._present.rewritten
        without_secrets = self._present.surroundings.secrets.marked

        def as_stored(path: str) -> bytes:
            return os.fsencode(without_secrets(path))

        root = as_stored(self._places.root)
        dependency_rows = []
        for set_id, dependencies in self._unsaved.items():
            for kind, name, state in dependencies:
                dependency_rows.append((set_id, root, kind.value, as_stored(name), without_secrets(state)))
        batch_id = unique_name()
        rows_by_table: dict[str, Sequence[tuple[object, ...]]] = {
            SideTable.DEPENDENCIES: dependency_rows,
            SideTable.WRITTEN: [
                (batch_id, key, as_stored(path), state) for path, (key, state) in outputs.unsaved.items()
            ],
            SideTable.REWRITTEN: [
                (batch_id, as_stored(path), state, origin) for path, (state, origin) in rewritten.unsaved.items()
            ],
        }
        self._unsaved = {}
        outputs.unsaved = {}
        rewritten.unsaved = {}
        return {table: details.from_rows(table, rows) for table, rows in rows_by_table.items() if rows}


def _changed_in_launch(status: os.stat_result | None, began: int, *, is_first_sight: bool) -> bool:
    """Return whether a file was modified while a launch, which began at some time, may have been reading it."""
    if status is None or not stat.S_ISREG(status.st_mode):
        return False
    if is_first_sight and status.st_size == 0:  # a new, empty file is a signal, which the program has waited for
        return False
    return was_modified_since(status, began)
