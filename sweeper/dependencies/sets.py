"""Turns dependencies into sets of their states, which many launches share, and notices a change within a run."""

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from sweeper.dependencies.dependency import Dependency, Kind
from sweeper.dependencies.files import size_and_time, status_of, was_modified_since
from sweeper.dependencies.present import Present
from sweeper.dependencies.trace import Access, Trace, accesses_in
from sweeper.dependencies.watched import Loaded
from sweeper.model import digest
from sweeper.store import details

_LARGEST_HASHED_BYTES = 1 << 30  # about a second of hashing

Subject = tuple[Kind, str]


@dataclass
class _Gathered:
    """Dependencies that are being gathered into one set."""

    dependencies: list[Dependency] = field(default_factory=list)
    changed: str | None = None


class Sets:
    """Makes the sets of one run, each once, and holds them until they are stored."""

    def __init__(self, present: Present, traces: Sequence[Trace]) -> None:
        """`traces` are always those of the workers that are running."""
        self._present = present
        self._places = present.places
        self._traces = traces
        self._set_ids: dict[tuple[Dependency, ...], str] = {}
        self._unsaved: dict[str, tuple[Dependency, ...]] = {}

    def of(self, subjects: Iterable[Subject], began: int, largest_hashed: int = _LARGEST_HASHED_BYTES) -> Loaded:
        """Return the set of some subjects' states, for a launch that `began` at a time by the `file_clock`."""
        gathered = _Gathered()
        for kind, name in sorted(subjects):
            if self._places.is_ignored_name(name):
                continue
            if kind is Kind.FILE:
                self._add_file(gathered, name, began, largest_hashed)
            elif kind in (Kind.LISTING, Kind.SOURCE_LISTING, Kind.GLOB):
                self._add_listing(gathered, kind, name)
            else:
                gathered.dependencies.append(Dependency(kind, name, self._present.state(kind, name)))
        if not gathered.dependencies:
            return Loaded()
        return Loaded((self._id_of(tuple(gathered.dependencies)),), gathered.changed)

    def _add_file(self, gathered: _Gathered, path: str, began: int, largest_hashed: int) -> None:
        present = self._present
        status = status_of(path)
        is_file = status is not None and stat.S_ISREG(status.st_mode)
        if status and is_file and status.st_size > largest_hashed:
            now = Dependency(Kind.LARGE_FILE, path, size_and_time(status))
        else:
            now = Dependency(Kind.FILE, path, present.files.state(path, status))

        first_seen = present.first_seen.get((now.kind, path))
        present.first_seen.setdefault((now.kind, path), now.state)
        changed_in_launch = status and is_file and first_seen != now.state and was_modified_since(status, began)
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
        first_seen = Dependency(kind, name, self._present.state(kind, name))
        state = self._present.look_at(kind, name)
        if self._present.difference(first_seen, state) and len(self._traces) == 1:  # or another launch may be at it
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
            self._present.new_sets[set_id] = self._places.root, list(dependencies)
        return self._set_ids[dependencies]

    def _is_being_written(self, path: str) -> bool:
        """Return whether one of this run's other launches has the file in hand, perhaps under another name."""
        real_path = os.path.realpath(path)
        for trace in self._traces:
            accesses = accesses_in(trace.records())
            written = [*accesses.get(Access.WRITTEN, ()), *accesses.get(Access.RENAMED, ())]
            if any(os.path.realpath(other) == real_path for other in written):
                return True
        return False

    def unsaved_tables(self) -> dict[str, pa.Table]:
        """Return the side tables that have not been stored yet. They must be, before any row that refers to them."""
        present = self._present
        marked = present.surroundings.secrets.marked

        def stored(path: str) -> bytes:
            return os.fsencode(marked(path))

        batch = os.urandom(8).hex()
        tables: dict[str, Sequence[tuple[object, ...]]] = {
            "dependencies": [
                (set_id, stored(self._places.root), kind.value, stored(name), marked(state))
                for set_id, dependencies in self._unsaved.items()
                for kind, name, state in dependencies
            ],
            "written": [(batch, key, stored(path), state) for path, (key, state) in present.outputs.unsaved.items()],
            "rewritten": [(batch, stored(path), *left) for path, left in present.rewritten.unsaved.items()],
        }
        self._unsaved = {}
        present.outputs.unsaved = {}
        present.rewritten.unsaved = {}
        return {kind: details.from_rows(kind, rows) for kind, rows in tables.items() if rows}
