"""A process in a container names files as it sees them. This module says which of this machine's files those are.

All others are the image's, and its digest stands for them.
"""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sweeper.dependencies.places import SYSTEM_FOLDERS, is_within
from sweeper.dependencies.programs import READS_ONLY_SYSTEM
from sweeper.dependencies.trace import Access, accesses_in, as_records

_WITHOUT_PATH = (Access.ARGUMENT, Access.VARIABLE)
_READINGS = (Access.READ, Access.UPDATED, Access.LIBRARY, Access.STARTED, Access.LISTED, Access.WALKED)
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")


class Mount(NamedTuple):
    """A mount makes a folder or a file appear in a container."""

    source: str | None  # on this machine, or None for a volume, whose files cannot be looked at
    target: str
    is_tool: bool = False  # it holds sweeper's own files or a profiler's, which are no inputs and are only read


class Translation(NamedTuple):
    """This is a trace as it would be if the process had run outside its container."""

    records: bytes
    unseen_programs: list[str]  # the names of those that were started without the tracer
    read_volumes: list[str]  # the targets of the volumes that something was read from


@dataclass(frozen=True)
class ContainerView:
    """A view has what it takes to follow the reading of a process in a container."""

    mounts: Collection[Mount]
    users_mounts: Collection[Mount]  # those among them that the runtime's arguments ask for
    has_own_mounts: bool  # the runtime adds folders by itself, at their own paths, as Apptainer does with the home
    why_untraced: str | None
    follow_links: Callable[[Collection[str]], Mapping[str, str] | None]  # in the container; None if it cannot tell

    def _mount_of(self, path: str) -> Mount | None:
        """Return the innermost mount that a path in the container is in."""
        holders = [mount for mount in self.mounts if is_within(path, mount.target)]
        return max(holders, key=lambda mount: len(mount.target), default=None)

    def outside(self, path: str) -> str | None:
        """Return this machine's path for an absolute one in the container, or None if it is none of the user's."""
        path = os.path.normpath(path) if "/../" in path else path
        mount = self._mount_of(path)
        if not mount:
            may_be_mounted = self.has_own_mounts and not (path + "/").startswith(SYSTEM_FOLDERS)
            return path if may_be_mounted else None
        if mount.is_tool or not mount.source:
            return None
        return mount.source + path.removeprefix(mount.target)

    def environment_outside(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the variables with only those folders in their search paths that are this machine's."""
        variables = dict(environment)
        for name in _SEARCH_PATHS:
            folders = filter(None, environment.get(name, "").split(":"))
            kept = [self.outside(folder) if folder.startswith("/") else folder for folder in folders]
            variables[name] = ":".join(filter(None, kept)) or os.devnull  # an empty PATH would mean the usual folders
        return variables

    def translated(self, records: bytes) -> Translation:
        """Return a trace's records with this machine's paths in them, and without the image's."""
        accesses = accesses_in(records)
        kept = []
        volumes = set()
        destinations = self._destinations_of(accesses)
        if destinations is None:  # any of them may have been read
            volumes = {mount.target for mount in self.users_mounts}
        for access, texts in sorted(accesses.items()):
            paths = set() if access in _WITHOUT_PATH else _absolute(texts)
            if destinations:
                paths |= {destinations[path] for path in paths & destinations.keys()}
            paths_outside = filter(None, map(self.outside, paths))
            kept.append(as_records(access, sorted({*(texts - paths), *paths_outside})))
            if access in _READINGS:
                volumes |= {mount.target for mount in map(self._mount_of, paths) if mount and not mount.source}

        # The image's programs cannot be looked at, so any that the tracer was not in may have read anything.
        attempted = _names_in(accesses, Access.LAUNCHED, Access.EXECUTED, Access.UNSEEN)
        unseen = attempted - _names_in(accesses, Access.STARTED) - set(READS_ONLY_SYSTEM)
        return Translation(records=b"".join(kept), unseen_programs=sorted(unseen), read_volumes=sorted(volumes))

    def _destinations_of(self, accesses: Mapping[Access, set[str]]) -> Mapping[str, str] | None:
        """Return where what was read leads. That matters only if it may be into one of the user's mounts."""
        if not self.users_mounts:
            return {}
        read = {path for access in _READINGS for path in _absolute(accesses.get(access, ()))}
        return self.follow_links(read - accesses.get(Access.WRITTEN, set()))  # temporary files have ever new names


def _absolute(texts: Collection[str]) -> set[str]:
    return {text for text in texts if text.startswith("/")}


def _names_in(accesses: Mapping[Access, set[str]], *kinds: Access) -> set[str]:
    return {path.rpartition("/")[2] for kind in kinds for path in accesses.get(kind, ())}
