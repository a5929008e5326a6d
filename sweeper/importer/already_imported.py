"""This module knows what a store has imported already, so that importing it again adds nothing."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sweeper.hashing import digest, point_id
from sweeper.importer.launches import LoggedLaunch, RepeatGroup
from sweeper.importer.suites.kernel_tuner import TUNER
from sweeper.model import IMPORTED, Point, Value
from sweeper.store import results
from sweeper.store.folder import Store
from sweeper.store.imports import is_named_after_its_file, label_given


class _KnownLaunch(NamedTuple):
    """This tells an imported launch from another that has the same content."""

    point_id: str
    tuned_kernel: str | None


def renames_in(store: Store) -> dict[str, str]:
    """Return today's name for each name that an imported parameter has had, unless that name is in use again."""
    renames = {}
    for run in store.runs:
        for name, former_name in (run.former_names or {}).items():
            if former_name not in store.layout.parameters:
                renames[former_name] = name
    return renames


class KnownImports:
    """This gives the launches of one import their ids and repeat numbers, and says which of them the store has.

    A launch's id is a hash of what it measured and of its identity. That is its point's id where the user named the
    parameters, and its file's name where they were guessed.
    """

    def __init__(self, store: Store, label: str) -> None:
        self._label = label
        self._launches: dict[str, _KnownLaunch] = {}  # by id, both those stored and those added since
        self._repeats = Counter[tuple[Path | None, RepeatGroup]]()  # the path is that of a file that is a run by itself
        self._times_seen = Counter[tuple[str, str | None]]()  # one file may hold the same launch twice

        self._former_names: list[Mapping[str, str]] = []  # for each edit of the store, what each parameter was called
        for run in store.runs:
            if run.former_names is not None and run.former_names not in self._former_names:
                self._former_names.append(run.former_names)

        runs_to_add_to = {
            run.run_id for run in store.runs if label_given(run) == label and not is_named_after_its_file(run)
        }
        for row in _imported_launches(store):
            tuned_kernel = row["name"] if row["profiler"] == TUNER else None
            self._launches[row["launch_id"]] = _KnownLaunch(row["point_id"], tuned_kernel)
            if row["run_id"] in runs_to_add_to:
                self._count_stored_repeat(row)

    def _count_stored_repeat(self, row: Mapping[str, Any]) -> None:
        """Count a stored launch both on its device, as a suite's cases are grouped, and on none, as logs are."""
        for device in (row["device"], None):
            group = RepeatGroup(
                point_id=row["point_id"],
                profiler=row["profiler"],
                pass_name=row["pass_name"],
                rank=row["rank"],
                device=device,
            )
            self._repeats[None, group] = max(self._repeats[None, group], row["repeat"] + 1)

    def new_launch_id(self, launch: LoggedLaunch, point: Point, *, is_guessed: bool) -> str | None:
        """Return the id to store a launch under, or None if the store has it. `is_guessed` is said of its point."""
        file_name = launch.path.name
        identity = file_name if is_guessed else _identity(launch, point.values)
        # An earlier import may have had other names for the parameters, or have guessed them.
        identities = dict.fromkeys([identity, *self._former_identities(launch, point), file_name])
        possible_ids = [self._next_id(launch, possible) for possible in identities]
        launch_id = possible_ids[0]

        known = [self._launches[possible_id] for possible_id in possible_ids if possible_id in self._launches]
        if launch_id in self._launches or any(other.point_id == point.id for other in known):
            return None
        self._launches[launch_id] = _KnownLaunch(point.id, launch.tuned_kernel)
        return launch_id

    def _former_identities(self, launch: LoggedLaunch, point: Point) -> list[str]:
        """Return the identity that a point had before each edit of the store's parameters."""
        identities = []
        for former_names in self._former_names:
            former_values = {former_name: point.values.get(name) for name, former_name in former_names.items()}
            identities.append(_identity(launch, former_values))
        return identities

    def _next_id(self, launch: LoggedLaunch, identity: str) -> str:
        """Return the id of the next launch in this import that has this content and identity."""
        label = [self._label] if self._label else []
        content = digest(launch.content_hash, identity, *label)
        kernel = launch.tuned_kernel
        while True:  # two kernels' failed configurations may be alike in all else, so skip another kernel's ids
            self._times_seen[content, kernel] += 1
            launch_id = digest(content, str(self._times_seen[content, kernel]))
            if launch_id not in self._launches or self._launches[launch_id].tuned_kernel == kernel:
                return launch_id

    def next_repeat(self, launch: LoggedLaunch, point: Point) -> int:
        """Number the logs under one label on from the stored ones. A suite's file with no label is a run by itself."""
        file_of_run = launch.path if launch.suite and not self._label else None
        group = launch.repeat_group(point)
        repeat = self._repeats[file_of_run, group]
        self._repeats[file_of_run, group] += 1
        return repeat


def _imported_launches(store: Store) -> list[dict[str, Any]]:
    """Return one row of each launch that a store has imported, with None for what it lacks."""
    if not store.runs:
        return []
    rows = results.read(store, ["point_id", "profiler", "pass_name", "rank", "device", "repeat", "run_id", "name"])
    launches = rows[rows["options"] == IMPORTED].drop_duplicates("launch_id")
    return list(launches.astype(object).where(launches.notna(), None).to_dict("records"))


def _identity(launch: LoggedLaunch, values: Mapping[str, Value | None]) -> str:
    """Return a point's id. A suite's case keeps its own when the store gains an axis that the case lacks."""
    if not launch.case:
        return point_id(values)
    return point_id({name: value for name, value in values.items() if value is not None})
