"""A trace's records are turned here into the paths, programs and variables that the launch depended on."""

import functools
import os
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from sweeper.dependencies import containers, jit_caches, search_paths, variables
from sweeper.dependencies.dependency import DependencyKind, Subject
from sweeper.dependencies.places import Places, is_within, normalised
from sweeper.dependencies.programs import script_text, unseen_programs
from sweeper.dependencies.trace import Access, Accesses
from sweeper.dependencies.watch_records import Lookups


@dataclass(frozen=True)
class Footprint:
    """A footprint is what one launch touched. Its paths are absolute."""

    installed: frozenset[Subject]  # what is the same for most launches, and changes seldom
    not_installed: frozenset[Subject]
    opened: frozenset[str]  # the files whose content it read, and did not only ask about
    written: frozenset[str]
    renamed: frozenset[str]  # the paths that it gave to a file or a folder
    updated: frozenset[str]  # these are inputs, unless they turn out to have been written
    started: frozenset[str]  # the names of the programs that the tracer was in
    unseen: tuple[str, ...]  # the programs whose reading could not be seen
    words: frozenset[str]  # of the commands that it executed

    @functools.cached_property
    def is_all_installed(self) -> bool:
        """Return whether the launch wrote nothing, and is known to have read only what is installed."""
        if self.not_installed or self.written or self.updated or self.unseen:
            return False
        return self.started.isdisjoint(containers.ENGINES)


def footprint_of(accesses: Accesses, places: Places, lookups: Lookups) -> Footprint:
    """Return what a launch touched, with the places where a new file would have changed what it found."""
    accesses = jit_caches.without_caches(accesses, lookups.jit_caches)
    search_path = lookups.search_path or os.defpath
    launched_words = accesses.get(Access.LAUNCHED, set())
    program_words = launched_words | accesses.get(Access.EXECUTED, set())
    launched = search_paths.located(launched_words, search_path, lookups.cwd)
    executed = search_paths.located(program_words, search_path, lookups.cwd)
    started = _paths(accesses, Access.STARTED)

    opened = _paths(accesses, Access.READ, Access.LIBRARY) | executed | started
    walked_folders, walked_files = _trees_under(_paths(accesses, Access.WALKED), places)
    files = opened | _paths(accesses, Access.ASKED) | walked_files
    files |= search_paths.library_candidates(accesses.get(Access.LIBRARY, set()), started, lookups)
    files |= search_paths.program_candidates(program_words, search_path, lookups.cwd)
    scripts = [script_text(path) for path in files if _is_users_own(path, places, lookups)]
    files |= search_paths.module_candidates(scripts, _own_import_folders(accesses, places))

    by_path = {(DependencyKind.FILE, path) for path in files if not places.holds_campaign(path)}
    by_path |= _listings(accesses, walked_folders, started)
    installed = {(kind, path) for kind, path in by_path if places.is_installed(path) and places.counts(path)}
    installed |= {(DependencyKind.VARIABLE, name) for name in _variables_read(accesses, scripts)}
    installed |= {
        (DependencyKind.COMMAND, name) for name in search_paths.names_on_path(started | executed, search_path)
    }
    return Footprint(
        installed=frozenset(installed),
        not_installed=frozenset((kind, path) for kind, path in by_path if not places.is_installed(path)),
        opened=frozenset(opened | _paths(accesses, Access.UPDATED)),
        written=frozenset(_paths(accesses, Access.WRITTEN, Access.RENAMED)),
        renamed=frozenset(_paths(accesses, Access.RENAMED)),
        updated=frozenset(_paths(accesses, Access.UPDATED)),
        started=frozenset(map(os.path.basename, started)),
        unseen=tuple(sorted(unseen_programs(launched, executed, started) | _paths(accesses, Access.UNSEEN))),
        words=frozenset(accesses.get(Access.ARGUMENT, ())),
    )


def _paths(accesses: Accesses, *kinds: Access) -> set[str]:
    """Return the absolute paths of some kinds of access, and not the bare names among them."""
    return {normalised(path) for kind in kinds for path in accesses.get(kind, ()) if path.startswith("/")}


def _trees_under(tops: Iterable[str], places: Places) -> tuple[set[str], set[str]]:
    """Return the folders and the files under some folders."""
    folders = set()
    files: set[str] = set()
    for top in filter(places.counts, tops):
        folders.add(top)
        for folder, _, names in os.walk(top):
            folders.add(folder)
            files.update(f"{folder}/{name}" for name in names)
    return folders, files


def _is_users_own(path: str, places: Places, lookups: Lookups) -> bool:
    """Return whether a file is the user's. A build's copy and a pickled function are, though in the store."""
    if path.endswith(".pickle"):
        return True
    if lookups.copied_folder and is_within(path, lookups.copied_folder):
        return True
    return places.counts(path) and not places.is_installed(path)


def _own_import_folders(accesses: Accesses, places: Places) -> list[str]:
    """Return the user's folders in which Python looked for modules."""
    return [folder for folder in _paths(accesses, Access.LISTED_BY_IMPORT) if not places.is_installed(folder + "/")]


def _listings(accesses: Accesses, walked_folders: set[str], started: Collection[str]) -> set[Subject]:
    """Return the folders and the patterns whose lists of names the launch read."""
    folders = _paths(accesses, Access.LISTED) | walked_folders
    if any(Path(program).name == "nvcc" for program in started):  # it lists that folder only to remove its own files
        folders -= {"/tmp", normalised(tempfile.gettempdir())}
    listings = {(DependencyKind.LISTING, folder) for folder in folders}
    listings |= {(DependencyKind.SOURCE_LISTING, folder) for folder in _paths(accesses, Access.LISTED_BY_MAKE)}
    listings |= {(DependencyKind.GLOB, pattern) for pattern in _paths(accesses, Access.GLOBBED)}
    return listings


def _variables_read(accesses: Accesses, scripts: Iterable[str]) -> list[str]:
    """Return the variables that the launch may have read, besides the steering ones, which count for every launch."""
    names = set(accesses.get(Access.VARIABLE, ()))
    for script in scripts:
        names |= variables.mentioned_in(script)
    return [name for name in names if variables.can_matter(name) and not variables.steers(name)]
