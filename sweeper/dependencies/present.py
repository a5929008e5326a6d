"""The state of each dependency today, and how that differs from the state that a stored launch saw."""

import glob
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sweeper.config.secrets import Secrets
from sweeper.dependencies import containers, folder, variables
from sweeper.dependencies.dependency import PATH_KINDS, Dependency, Kind, Vantage
from sweeper.dependencies.files import ABSENT, FileStates, size_and_time, status_of
from sweeper.dependencies.outputs import Outputs
from sweeper.dependencies.places import Places, is_within
from sweeper.dependencies.rewritten import RewrittenFiles
from sweeper.store import details
from sweeper.store.folder import Store
from sweeper.text.display import have_changed

_LISTS_OF_PATHS = (Kind.LISTING, Kind.SOURCE_LISTING, Kind.GLOB)
_OF_ONE_MACHINE = (Kind.COMMAND, Kind.IMAGE, Kind.TOOL)


@dataclass(frozen=True)
class Surroundings:
    """What a run's launches inherit, beyond their specs."""

    places: Places
    variables: Mapping[str, str]  # a hash of each one that can matter
    search_path: str | None
    tool_version: Callable[[str], str]
    secrets: Secrets
    campaign_file: str = ""
    settings: Mapping[str, str] | None = None  # other things that steer a launch, such as a job's set-up lines


class Present:
    """Each dependency keeps the state in which this run first saw it, so that one run never mixes two versions."""

    def __init__(self, store: Store, surroundings: Surroundings) -> None:
        self._store = store
        self.surroundings = surroundings
        self.places = surroundings.places
        self.files = FileStates(store, surroundings.secrets)
        self.outputs = Outputs(store, surroundings.secrets)
        self.rewritten = RewrittenFiles(store, self.files, surroundings.secrets)
        self.first_seen: dict[tuple[Kind, str], str] = {}
        self.new_sets: dict[str, tuple[str, list[Dependency]]] = {}  # that this run has made, as `read_sets` gives them
        self._changes: dict[tuple[str, Vantage], list[str]] = {}

    def state(self, kind: Kind, name: str) -> str:
        if (kind, name) not in self.first_seen:
            self.first_seen[kind, name] = self.look_at(kind, name)
        return self.first_seen[kind, name]

    def look_at(self, kind: Kind, name: str) -> str:
        """Return a dependency's state at this moment."""
        surroundings = self.surroundings
        match kind:
            case Kind.FILE:
                return self.files.state(name, status_of(name))
            case Kind.LARGE_FILE:
                return size_and_time(status_of(name))
            case Kind.REWRITTEN:
                return self.rewritten.origin(name)
            case Kind.LINK:
                return os.readlink(name) if os.path.islink(name) else ABSENT  # noqa: PTH114, PTH115
            case Kind.LISTING | Kind.SOURCE_LISTING | Kind.GLOB:
                return json.dumps(self._names(kind, name))
            case Kind.VARIABLE:
                return surroundings.variables.get(name, ABSENT)
            case Kind.STEERING:
                steering = {name: value for name, value in surroundings.variables.items() if variables.steers(name)}
                return json.dumps({**steering, **(surroundings.settings or {})}, sort_keys=True)
            case Kind.COMMAND:
                program = shutil.which(name, path=surroundings.search_path)
                return self.places.shown(os.path.abspath(program)) if program else ABSENT  # noqa: PTH100
            case Kind.IMAGE:
                return containers.image_id(*name.split(" ", 1))
            case Kind.TOOL:
                return surroundings.tool_version(name)
        return ""

    def _names(self, kind: Kind, name: str) -> list[str]:
        """Return a listing's paths, each from the folder that was listed."""
        base = _base_of(kind, name)
        try:
            paths = glob.glob(name) if kind is Kind.GLOB else [entry.path for entry in os.scandir(name)]  # noqa: PTH207
        except OSError:
            paths = []
        if kind is Kind.SOURCE_LISTING:
            paths = list(filter(folder.is_source, paths))
        return sorted(os.path.relpath(path, base) for path in paths if self._is_listed(path))

    def _is_listed(self, path: str) -> bool:
        return self.places.counts(path) and not self.places.holds_only_store(path) and not folder.is_store(path)

    def difference(self, then: Dependency, state: str) -> str | None:
        """Return in words how a state differs from an earlier one, or None if that makes no difference."""
        if state == then.state:
            return None
        if then.kind in _LISTS_OF_PATHS:
            return self._difference_in_names(then, state)
        if then.kind is Kind.STEERING:
            names = [name for name in steering_differences(then.state, state) if not self.places.is_ignored_name(name)]
            return have_changed(names) if names else None
        if then.kind is Kind.COMMAND:
            return f"PATH leads to another {then.name}"
        if then.kind is Kind.IMAGE:
            return f"the image {then.name.partition(' ')[2]} has changed"
        if then.kind not in PATH_KINDS:
            return f"{then.name} has changed"
        if then.kind is Kind.REWRITTEN:
            return f"{self.places.shown(then.name)} has been edited"
        if self.outputs.is_as_left(then.name, status_of(then.name)):
            return None
        return _in_words(self.places.shown(then.name), was_there=then.state != ABSENT, is_there=state != ABSENT)

    def _difference_in_names(self, then: Dependency, state: str) -> str | None:
        before = set(json.loads(then.state))
        after = set(json.loads(state))
        for name in sorted(before ^ after):
            path = os.path.normpath(os.path.join(_base_of(then.kind, then.name), name))  # noqa: PTH118
            if self.places.counts(path) and not self.outputs.was_ever_written(path):
                return _in_words(self.places.shown(path), was_there=name in before, is_there=name in after)
        return None

    def changes(self, set_ids: Collection[str], vantage: Vantage) -> dict[str, list[str]]:
        """Return, for each stored set of dependencies, what has changed since. Nothing has if its list is empty."""
        unread = [set_id for set_id in set_ids if (set_id, vantage) not in self._changes]
        if unread:
            stored = read_sets(self._store, unread, self.surroundings.secrets) | self.new_sets
            for set_id in unread:
                if set_id in stored:
                    changes = self._changes_in(*stored[set_id], vantage)
                else:
                    changes = iter(["the record of what it read is lost"])
                self._changes[set_id, vantage] = list(dict.fromkeys(map(self.surroundings.secrets.hide, changes)))
        return {set_id: self._changes[set_id, vantage] for set_id in set_ids}

    def _changes_in(self, root: str, dependencies: Sequence[Dependency], vantage: Vantage) -> Iterator[str]:
        here = list(self._in_todays_folder(root, dependencies))
        for then in here:
            if not self._is_in_sight(then, vantage):
                continue
            if then.kind is Kind.UNKNOWABLE:
                yield then.name
            elif then.kind is Kind.FOLDER:
                yield from self._new_files(then.name, {dependency.name for dependency in here})
            elif difference := self.difference(then, self.state(then.kind, then.name)):
                yield difference

    def _in_todays_folder(self, root: str, dependencies: Iterable[Dependency]) -> Iterator[Dependency]:
        """Yield the dependencies of a launch whose campaign has since been moved or copied.

        A program may find a file from its own folder, or by a path that was built into it. So both places count.
        """
        for dependency in dependencies:
            is_moved = root != self.places.root and dependency.kind in PATH_KINDS and is_within(dependency.name, root)
            if is_moved:
                yield dependency._replace(name=self.places.root + dependency.name.removeprefix(root))
            if not is_moved or (dependency.kind is Kind.FILE and status_of(dependency.name)):
                yield dependency

    def _is_in_sight(self, dependency: Dependency, vantage: Vantage) -> bool:
        kind, name, _ = dependency
        if self.places.is_ignored_name(name) or (kind in PATH_KINDS and not self.places.counts(name)):
            return False
        if vantage is Vantage.SAME_MACHINE:
            return True
        if kind is Kind.VARIABLE:
            return vantage is Vantage.LOGIN_NODE
        return kind not in _OF_ONE_MACHINE and not (kind in PATH_KINDS and self.places.is_system(name))

    def _new_files(self, top: str, known: Collection[str]) -> Iterator[str]:
        for path, status in folder.files_under(top, self.places, self.surroundings.campaign_file).items():
            if path not in known and not self.outputs.is_as_left(path, status):
                yield _in_words(self.places.shown(path), was_there=False, is_there=True)


def steering_differences(state: str, other: str) -> list[str]:
    """Return the variables in which two states of the steering variables differ."""
    first = json.loads(state)
    second = json.loads(other)
    return sorted(name for name in {*first, *second} if first.get(name) != second.get(name))


def read_sets(store: Store, set_ids: Collection[str], secrets: Secrets) -> dict[str, tuple[str, list[Dependency]]]:
    """Return each stored set: the campaign's folder at the time, and its dependencies."""
    sets: dict[str, tuple[str, list[Dependency]]] = {}
    rows = details.read(store, "dependencies", set_ids)
    for set_id, root, kind, name, state in zip(*(rows[column].tolist() for column in rows), strict=True):
        dependency = Dependency(Kind(kind), secrets.revealed(os.fsdecode(name)), secrets.revealed(state))
        sets.setdefault(set_id, (secrets.revealed(os.fsdecode(root)), []))[1].append(dependency)
    return sets


def _base_of(kind: Kind, name: str) -> str:
    return os.path.dirname(name) if kind is Kind.GLOB else name  # noqa: PTH120


def _in_words(path: str, *, was_there: bool, is_there: bool) -> str:
    if was_there and is_there:
        return f"{path} has changed"
    return f"{path} is gone" if was_there else f"{path} is new"
