"""This module makes the private copy of a source folder that make and CMake work in.

One walk lists both what is hashed and what is copied, so the two cannot disagree.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sweeper.dependencies.files import size_and_time, status_of
from sweeper.dependencies.folder import CODE_SUFFIXES, is_store

_BUILD_SCRIPT = re.compile(
    r"(gnu)?make.*|cmake.*|configure|.+\.(mk|mak|make|cmake|in|am|ac|ninja|build|sh|py|toml|rs|cfg|config)"
)
_NEVER_COPIED = re.compile(r"\.(git|hg|svn|venv)|__pycache__|CMakeCache\.txt|CMakeFiles")

PlaceFile = Callable[[Path, Path], object]  # gives the second path, which is free, the content and time of the first


class _Entry(NamedTuple):
    """An entry is a file, a folder or a link that belongs in the copy. Its paths start from the copied folder."""

    path: Path
    link_target: Path | None  # set only for a link that stays one


def sources_in(folder: Path) -> list[Path]:
    """Return a folder's code and build scripts. Data and results do not count, nor does what CMake has generated."""
    paths = _paths_without_links(folder)
    cmake_folders = {path for path in paths if (folder / path / "CMakeCache.txt").exists()}
    return [
        path
        for path in paths
        if _is_code_or_build_script(path) and (folder / path).is_file() and cmake_folders.isdisjoint(path.parents)
    ]


def copy(folder: Path, into: Path, place_file: PlaceFile) -> list[Path]:
    """Copy a folder to a new place, keeping the times of its files. Return the files, by their paths within it."""
    entries = list(_entries(folder))  # before the copy is begun, since that may lie within the folder
    into.mkdir()
    files = []
    for path, link_target in entries:
        if link_target:
            (into / path).symlink_to(os.path.relpath(link_target, path.parent), target_is_directory=True)
        elif (folder / path).is_dir():
            (into / path).mkdir()
        elif (folder / path).is_file():
            place_file(folder / path, into / path)
            files.append(path)
    return files


def rejoin(folder: Path, copied: Path, files: Collection[Path], wanted: Collection[Path]) -> None:
    """Make a copy's files one again where they are one in the folder, by symbolic links, so that an edit reaches all.

    `files` are those that `copy` has returned. Only the ones that are the same as a `wanted` one are joined.
    """
    real_paths = {(folder / file).resolve() for file in wanted}
    real_names = {path.name for path in real_paths}
    first_by_real_path: dict[Path, Path] = {}
    for file in sorted(files, key=lambda file: file not in wanted):  # so that messages have the name that was given
        if file.name not in real_names and not (folder / file).is_symlink():  # resolving every file would be slow
            continue
        real_path = (folder / file).resolve()
        if real_path not in real_paths:
            continue
        first = first_by_real_path.setdefault(real_path, file)
        if file != first:
            (copied / file).unlink()
            (copied / file).symlink_to(os.path.relpath(first, file.parent))


def generated_in(copied: Path, original: Path) -> list[str]:
    """Return the files of a copy that a build has made or changed."""
    files = (path.relative_to(copied) for path in copied.rglob("*") if path.is_file())
    return [str(file) for file in files if _differ(copied / file, original / file)]


def refresh(copied: Path, original: Path, generated: Collection[str], place_file: PlaceFile) -> None:
    """Bring a finished build's copy up to date in the files that the build did not use, which its program may read."""
    for file in _users_files(original, generated):
        if _differ(copied / file, original / file):
            (copied / file).parent.mkdir(parents=True, exist_ok=True)
            (copied / file).unlink(missing_ok=True)  # other copies may share it
            place_file(original / file, copied / file)
    for file in _users_files(copied, generated):
        if not (original / file).exists():
            (copied / file).unlink()


def _users_files(folder: Path, generated: Collection[str]) -> list[Path]:
    """Return the files in a folder that the build has not generated."""
    return [path for path in _paths_without_links(folder) if str(path) not in generated and (folder / path).is_file()]


def _paths_without_links(folder: Path) -> list[Path]:
    return [entry.path for entry in _entries(folder) if not entry.link_target]


def _entries(folder: Path) -> Iterator[_Entry]:
    """Yield all that belongs in a folder's copy. A link to a folder within it stays a link; any other is followed."""
    return _entries_below(folder, Path(), folders_above={})


def _entries_below(folder: Path, subfolder: Path, folders_above: Mapping[Path, Path]) -> Iterator[_Entry]:
    """Yield the entries under a subfolder. `folders_above` maps the real paths of its parents to those in the copy."""
    folders_above = {**folders_above, (folder / subfolder).resolve(): subfolder}
    for child in sorted((folder / subfolder).iterdir()):
        if not _belongs_in_copy(child):
            continue
        path = subfolder / child.name
        if not child.is_dir():
            yield _Entry(path, None)
            continue
        link_target = _link_target(child, folders_above)
        yield _Entry(path, link_target)
        if not link_target:
            yield from _entries_below(folder, path, folders_above)


def _link_target(subfolder: Path, folders_above: Mapping[Path, Path]) -> Path | None:
    """Return where in the copy a folder's content is already, or None if it has to be copied."""
    real_path = subfolder.resolve()
    if subfolder.is_symlink():
        for real_parent, parent_in_copy in folders_above.items():
            if real_path.is_relative_to(real_parent):
                return parent_in_copy / real_path.relative_to(real_parent)
    return folders_above.get(real_path)  # a link to a folder further up may have led back here


def _belongs_in_copy(path: Path) -> bool:
    if _is_object_file(path):  # a stale one would make `make` skip its work
        return False
    return path.exists() and not is_store(path) and not _NEVER_COPIED.fullmatch(path.name)


def _is_object_file(path: Path) -> bool:
    """Return whether a compiler has made a file. An .obj with no source beside it is taken for a 3D model."""
    if path.suffix == ".obj":
        return any(path.with_suffix(suffix).exists() for suffix in CODE_SUFFIXES)
    return path.suffix in (".o", ".gch")


def _is_code_or_build_script(path: Path) -> bool:
    return path.suffix.lower() in CODE_SUFFIXES or bool(_BUILD_SCRIPT.fullmatch(path.name.lower()))


def _differ(path: Path, other: Path) -> bool:
    return size_and_time(status_of(path)) != size_and_time(status_of(other))
