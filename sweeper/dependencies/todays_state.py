"""The state of each dependency today is found here, with how it differs from the state that a stored launch saw."""

import glob
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sweeper.config.secrets import Secrets
from sweeper.dependencies import containers, folder, variables
from sweeper.dependencies.dependency import LISTING_KINDS, PATH_KINDS, Dependency, DependencyKind, Subject, Vantage
from sweeper.dependencies.files import ABSENT, FileStates, size_and_time, status_of
from sweeper.dependencies.outputs import Outputs
from sweeper.dependencies.places import Places, is_within
from sweeper.dependencies.rewritten_files import RewrittenFiles
from sweeper.store import details
from sweeper.store.details import SideTable
from sweeper.store.folder import Store
from sweeper.text.display import have_changed

_KINDS_OF_ONE_MACHINE = (DependencyKind.COMMAND, DependencyKind.IMAGE, DependencyKind.TOOL)


@dataclass(frozen=True)
class Surroundings:
    """This is what a run's launches inherit, beyond their specs."""

    places: Places
    variables: Mapping[str, str]  # a hash of each one that can matter
    search_path: str | None
    tool_version: Callable[[str], str]
    secrets: Secrets
    campaign_file: str = ""
    settings: Mapping[str, str] | None = None  # other things that steer a launch, such as a job's set-up lines


class DependencySet(NamedTuple):
    """This is a set of dependencies, with the folder that the campaign was in when a launch met them."""

    root: str
    dependencies: list[Dependency]


class TodaysState:
    """This knows the present state of whatever a launch may depend on.

    Each dependency keeps the state in which this run first saw it, so that one run never mixes two versions.
    """

    def __init__(self, store: Store, surroundings: Surroundings) -> None:
        self._store = store
        self.surroundings = surroundings
        self.places = surroundings.places
        self.files = FileStates(store, surroundings.secrets)
        self.outputs = Outputs(store, surroundings.secrets)
        self.rewritten = RewrittenFiles(store, self.files, surroundings.secrets)
        self.first_seen: dict[Subject, str] = {}
        self.new_sets: dict[str, DependencySet] = {}  # those that this run has made, which may not be stored yet
        self._known_changes: dict[tuple[str, Vantage], list[str]] = {}

    # ---- The state of one dependency ----

    def state(self, kind: DependencyKind, name: str) -> str:
        """Return a dependency's state when this run first looked at it."""
        if (kind, name) not in self.first_seen:
            self.first_seen[kind, name] = self.look_at(kind, name)
        return self.first_seen[kind, name]

    def look_at(self, kind: DependencyKind, name: str) -> str:
        """Return a dependency's state at this moment."""
        match kind:
            case DependencyKind.FILE:
                return self.files.state(name, status_of(name))
            case DependencyKind.LARGE_FILE:
                return size_and_time(status_of(name))
            case DependencyKind.REWRITTEN:
                return self.rewritten.origin(name)
            case DependencyKind.LINK:
                return os.readlink(name) if os.path.islink(name) else ABSENT  # noqa: PTH114, PTH115
            case DependencyKind.LISTING | DependencyKind.SOURCE_LISTING | DependencyKind.GLOB:
                return json.dumps(self._listed_names(kind, name))
            case DependencyKind.VARIABLE:
                return self.surroundings.variables.get(name, ABSENT)
            case DependencyKind.STEERING:
                return json.dumps(self._steering(), sort_keys=True)
            case DependencyKind.COMMAND:
                program = shutil.which(name, path=self.surroundings.search_path)
                return self.places.shown(os.path.abspath(program)) if program else ABSENT  # noqa: PTH100
            case DependencyKind.IMAGE:
                engine, _, image = name.partition(" ")
                return containers.image_id(engine, image)
            case DependencyKind.TOOL:
                return self.surroundings.tool_version(name)
            case DependencyKind.FOLDER | DependencyKind.UNKNOWABLE:  # these have no state of their own
                return ""

    def _steering(self) -> dict[str, str]:
        """Return the variables and the settings that count for every launch."""
        steering = {name: value for name, value in self.surroundings.variables.items() if variables.steers(name)}
        if self.surroundings.settings:
            steering.update(self.surroundings.settings)
        return steering

    def _listed_names(self, kind: DependencyKind, name: str) -> list[str]:
        """Return a listing's paths, each from the folder that was listed."""
        try:
            paths = glob.glob(name) if kind is DependencyKind.GLOB else [entry.path for entry in os.scandir(name)]  # noqa: PTH207
        except OSError:
            paths = []
        if kind is DependencyKind.SOURCE_LISTING:
            paths = list(filter(folder.is_source, paths))
        listed_folder = _listed_folder(kind, name)
        return sorted(os.path.relpath(path, listed_folder) for path in paths if self._counts_in_listing(path))

    def _counts_in_listing(self, path: str) -> bool:
        """Return whether a name in a folder can matter to a program. A store, which a run itself makes, cannot."""
        return self.places.counts(path) and not self.places.holds_only_store(path) and not folder.is_store(path)

    # ---- How two states differ ----

    def difference(self, earlier: Dependency, state: str) -> str | None:
        """Return in words how a state differs from an earlier one, or None if that makes no difference."""
        if state == earlier.state:
            return None
        if earlier.kind in LISTING_KINDS:
            return self._difference_in_listing(earlier, state)
        if earlier.kind is DependencyKind.STEERING:
            return self._difference_in_steering(earlier, state)
        if earlier.kind is DependencyKind.COMMAND:
            return f"PATH leads to another {earlier.name}"
        if earlier.kind is DependencyKind.IMAGE:
            _engine, _, image = earlier.name.partition(" ")
            return f"the image {image} has changed"
        if earlier.kind is DependencyKind.REWRITTEN:
            return f"{self.places.shown(earlier.name)} has been edited"
        if earlier.kind not in PATH_KINDS:
            return f"{earlier.name} has changed"
        if self.outputs.is_as_left(earlier.name, status_of(earlier.name)):
            return None
        return self._path_in_words(earlier.name, was_there=earlier.state != ABSENT, is_there=state != ABSENT)

    def _difference_in_steering(self, earlier: Dependency, state: str) -> str | None:
        names = [name for name in steering_differences(earlier.state, state) if not self.places.is_ignored_name(name)]
        return have_changed(names) if names else None

    def _difference_in_listing(self, earlier: Dependency, state: str) -> str | None:
        """Return in words the first name that has come or gone, besides the campaign's own outputs."""
        before = set(json.loads(earlier.state))
        after = set(json.loads(state))
        listed_folder = _listed_folder(earlier.kind, earlier.name)
        for name in sorted(before ^ after):
            path = os.path.normpath(os.path.join(listed_folder, name))  # noqa: PTH118
            if self.places.counts(path) and not self.outputs.was_ever_written(path):
                return self._path_in_words(path, was_there=name in before, is_there=name in after)
        return None

    def _path_in_words(self, path: str, *, was_there: bool, is_there: bool) -> str:
        shown = self.places.shown(path)
        if not was_there:
            return f"{shown} is new"
        if not is_there:
            return f"{shown} is gone"
        return f"{shown} has changed"

    # ---- What has changed in stored sets ----

    def changes(self, set_ids: Collection[str], vantage: Vantage) -> dict[str, list[str]]:
        """Return, for each stored set of dependencies, what has changed since. Nothing has if its list is empty."""
        unchecked_ids = [set_id for set_id in set_ids if (set_id, vantage) not in self._known_changes]
        if unchecked_ids:
            secrets = self.surroundings.secrets
            sets = read_sets(self._store, unchecked_ids, secrets) | self.new_sets
            for set_id in unchecked_ids:
                changes = map(secrets.hide, self._changes_in(sets.get(set_id), vantage))
                self._known_changes[set_id, vantage] = list(dict.fromkeys(changes))
        return {set_id: self._known_changes[set_id, vantage] for set_id in set_ids}

    def _changes_in(self, stored: DependencySet | None, vantage: Vantage) -> Iterator[str]:
        if stored is None:
            yield "the record of what it read is lost"
            return
        dependencies = list(self._in_todays_folder(stored))
        for earlier in dependencies:
            if not self._is_in_sight(earlier, vantage):
                continue
            if earlier.kind is DependencyKind.UNKNOWABLE:
                yield earlier.name
            elif earlier.kind is DependencyKind.FOLDER:
                yield from self._new_files(earlier.name, known={dependency.name for dependency in dependencies})
            else:
                difference = self.difference(earlier, self.state(earlier.kind, earlier.name))
                if difference:
                    yield difference

    def _in_todays_folder(self, stored: DependencySet) -> Iterator[Dependency]:
        """Yield a set's dependencies as they apply if its campaign has since been moved or copied.

        A program may find a file from its own folder, or by a path that was built into it. So both places count.
        """
        has_moved = stored.root != self.places.root
        for dependency in stored.dependencies:
            if not (has_moved and dependency.kind in PATH_KINDS and is_within(dependency.name, stored.root)):
                yield dependency
                continue
            yield dependency._replace(name=self.places.root + dependency.name.removeprefix(stored.root))
            if dependency.kind is DependencyKind.FILE and status_of(dependency.name):
                yield dependency

    def _is_in_sight(self, dependency: Dependency, vantage: Vantage) -> bool:
        """Return whether a dependency counts, and can be checked from where this run is."""
        kind, name, _ = dependency
        is_path = kind in PATH_KINDS
        if self.places.is_ignored_name(name) or (is_path and not self.places.counts(name)):
            return False
        if vantage is Vantage.SAME_MACHINE:
            return True
        if kind is DependencyKind.VARIABLE:
            return vantage is Vantage.LOGIN_NODE
        if is_path:
            return not self.places.is_system(name)
        return kind not in _KINDS_OF_ONE_MACHINE

    def _new_files(self, top: str, known: Collection[str]) -> Iterator[str]:
        """Yield in words each file that has been added under a folder, besides the campaign's own outputs."""
        for path, status in folder.files_under(top, self.places, self.surroundings.campaign_file).items():
            if path not in known and not self.outputs.is_as_left(path, status):
                yield self._path_in_words(path, was_there=False, is_there=True)


def steering_differences(state: str, other: str) -> list[str]:
    """Return the variables in which two states of the steering variables differ."""
    first = json.loads(state)
    second = json.loads(other)
    return sorted(name for name in {*first, *second} if first.get(name) != second.get(name))


def read_sets(store: Store, set_ids: Collection[str], secrets: Secrets) -> dict[str, DependencySet]:
    """Return, by id, those of some sets that a store has."""
    rows = details.read(store, SideTable.DEPENDENCIES, set_ids)
    columns = [rows[column].tolist() for column in ("launch_id", "root", "kind", "name", "state")]
    sets: dict[str, DependencySet] = {}
    for set_id, root, kind, name, state in zip(*columns, strict=True):
        if set_id not in sets:
            sets[set_id] = DependencySet(root=secrets.revealed(os.fsdecode(root)), dependencies=[])
        dependency = Dependency(DependencyKind(kind), secrets.revealed(os.fsdecode(name)), secrets.revealed(state))
        sets[set_id].dependencies.append(dependency)
    return sets


def _listed_folder(kind: DependencyKind, name: str) -> str:
    """Return the folder that the names in a listing start from."""
    return os.path.dirname(name) if kind is DependencyKind.GLOB else name  # noqa: PTH120
