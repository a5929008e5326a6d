"""Programs, libraries and modules are searched for in several folders, and the first that is found wins.

So a launch also depends on their absence from the folders that come earlier. Those searches are out of the tracer's
sight, and are worked out here. A candidate is a path where a new file would be found in place of the one that was used.
"""

import functools
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from sweeper.dependencies.places import folders_on, normalised, program_on
from sweeper.dependencies.watch_records import Lookups

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+\.*([\w.]*)[ \t]+)?import[ \t]+\(?([\w., \t]+)", re.MULTILINE)
_USUAL_LIBRARY_FOLDERS = ("", "lib/", "../lib/")  # from a program's own folder
_REMEMBERED_SCRIPTS = 1000  # by judgement, more than one campaign has


def located(programs: Iterable[str], search_path: str, cwd: str) -> set[str]:
    """Return the absolute paths of programs that are given by path or by name, as far as they can be found."""
    paths = set()
    for program in programs:
        path = program if Path(program).is_absolute() else program_on(search_path, program, cwd)
        if path:
            paths.add(normalised(os.path.abspath(path)))  # noqa: PTH100
    return paths


def names_on_path(programs: Iterable[str], search_path: str) -> set[str]:
    """Return the names of the programs that PATH leads to, so that another PATH might lead to others."""
    folders = {os.path.normpath(folder) for folder in search_path.split(os.pathsep)}
    return {Path(path).name for path in programs if str(Path(path).parent) in folders}


def program_candidates(programs: Iterable[str], search_path: str, cwd: str) -> set[str]:
    """Return where each program that was started by its bare name would have been found first, had it been there.

    Today's PATH cannot stand in for these, since a point may have a PATH of its own.
    """
    candidates = set()
    for name in programs:
        if Path(name).name != name:
            continue
        used_path = program_on(search_path, name, cwd)
        for folder in folders_on(search_path, cwd):
            if str(folder / name) == used_path:
                break
            candidates.add(normalised(str(folder / name)))
    return candidates


def library_candidates(libraries: set[str], programs: Collection[str], lookups: Lookups) -> set[str]:
    """Return where the loader would have found each library first, had it been there."""
    candidates = set()
    if lookups.library_path:
        for folder in folders_on(lookups.library_path, lookups.cwd):
            candidates |= {f"{folder}/{Path(library).name}" for library in libraries}

    # After a crash, a library that was asked for by its bare name is never told by its path.
    loaded_paths = {library for library in libraries if library.startswith("/")}
    names_without_path = libraries - loaded_paths - {Path(path).name for path in loaded_paths}
    for name in names_without_path:
        for program in programs:
            candidates |= {f"{Path(program).parent}/{folder}{name}" for folder in _USUAL_LIBRARY_FOLDERS}
    return set(map(normalised, candidates))


def module_candidates(scripts: Iterable[str], folders: Collection[str]) -> set[str]:
    """Return where Python would have found each module or package that the scripts import, had it been there."""
    if not folders:
        return set()
    modules = {module for script in scripts for module in _imported_names(script)}
    packages = {f"{folder}/{module}" for folder in folders for module in modules}
    return packages | {f"{package}.py" for package in packages}


@functools.lru_cache(_REMEMBERED_SCRIPTS)
def _imported_names(script: str) -> set[str]:
    """Return every word in a script's import statements, any of which may name a module."""
    words = set()
    for package, names in _IMPORT.findall(script):
        words.update(re.findall(r"\w+", f"{package} {names}"))
    return words
