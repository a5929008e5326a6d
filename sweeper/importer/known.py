"""What a store has imported already, so that importing it again adds nothing."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from sweeper.importer.logged import Logged
from sweeper.importer.suites.kernel_tuner import TUNER
from sweeper.model import IMPORTED, Point, Value, digest, point_id
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.imports import is_named_after_its_file, label_given

_REPEATED = ["point_id", "profiler", "pass_name", "rank"]  # with a suite's device, what repeats have in common


class _Launch(NamedTuple):
    """What tells a stored import from another with the same content."""

    point_id: str
    tuned_kernel: str | None


def renames_in(store: Store) -> dict[str, str]:
    """Return today's name for each name that an imported parameter has had."""
    renames = {former: name for run in store.runs for name, former in (run.former_names or {}).items()}
    return {former: name for former, name in renames.items() if former not in store.layout.parameters}


class KnownImports:
    """Serves one import, and learns of its launches as they are added."""

    def __init__(self, store: Store, label: str) -> None:
        self._label = label
        self._launches: dict[str, _Launch] = {}
        self._repeats = Counter[tuple[object, ...]]()
        self._seen = Counter[tuple[str, str | None]]()  # one file may hold the same run twice
        former_names = [run.former_names for run in store.runs if run.former_names is not None]
        self._former_names = list({repr(names): names for names in former_names}.values())
        if store.runs:
            self._read(store)

    def _read(self, store: Store) -> None:
        rows = results.read(store, [*_REPEATED, "device", "repeat", "run_id", "name"])
        launches = rows[rows["options"] == IMPORTED].drop_duplicates("launch_id")
        add_up = {
            run.run_id for run in store.runs if label_given(run) == self._label and not is_named_after_its_file(run)
        }
        for launch in launches.astype(object).where(launches.notna(), None).to_dict("records"):
            tuned_kernel = launch["name"] if launch["profiler"] == TUNER else None
            self._launches[launch["launch_id"]] = _Launch(launch["point_id"], tuned_kernel)
            if launch["run_id"] in add_up:
                for device in (launch["device"], None):
                    series = (None, *(launch[name] for name in _REPEATED), device)
                    self._repeats[series] = max(self._repeats[series], launch["repeat"] + 1)

    def new_launch_id(self, logged: Logged, point: Point, *, guessing: bool) -> str | None:
        """Return the id to store a logged run under, or None if the store has it."""
        by_file = logged.path.name
        todays, *former = [
            by_file if guessing else _identity(logged, point.values),
            *self._former_identities(logged, point),
        ]
        launch_ids = {
            identity: self._next_id(logged, identity) for identity in dict.fromkeys([todays, *former, by_file])
        }
        has_same_point = (
            self._launches[id_].point_id == point.id for id_ in launch_ids.values() if id_ in self._launches
        )
        if launch_ids[todays] in self._launches or any(has_same_point):
            return None
        self._launches[launch_ids[todays]] = _Launch(point.id, logged.tuned_kernel)
        return launch_ids[todays]

    def _former_identities(self, logged: Logged, point: Point) -> list[str]:
        """Return what a point went by before each edit of the store's parameters."""
        return [
            _identity(logged, {former: point.values.get(name) for name, former in names.items()})
            for names in self._former_names
        ]

    def _next_id(self, logged: Logged, identity: str) -> str:
        content = digest(logged.content, identity, *filter(None, [self._label]))
        while True:  # two kernels' failed configurations may be alike in all else
            self._seen[content, logged.tuned_kernel] += 1
            launch_id = digest(content, str(self._seen[content, logged.tuned_kernel]))
            if launch_id not in self._launches or self._launches[launch_id].tuned_kernel == logged.tuned_kernel:
                return launch_id

    def next_repeat(self, logged: Logged, point: Point) -> int:
        """Number the logs under one label on from the stored ones. A suite's file with no label is a run by itself."""
        own_run = logged.path if logged.suite and not self._label else None
        series = (own_run, *logged.repeated(point))
        self._repeats[series] += 1
        return self._repeats[series] - 1


def _identity(logged: Logged, values: Mapping[str, Value | None]) -> str:
    """Return a point's id. A suite's case keeps its own when the store gains an axis that the case lacks."""
    if not logged.case:
        return point_id(values)
    return point_id({name: value for name, value in values.items() if value is not None})
