"""The private copy of a source folder that make and CMake work in. What is hashed is what is copied."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from sweeper.dependencies.files import size_and_time, status_of
from sweeper.dependencies.folder import CODE_SUFFIXES, is_store

_BUILD_SCRIPT = re.compile(
    r"(gnu)?make.*|cmake.*|configure|.+\.(mk|mak|make|cmake|in|am|ac|ninja|build|sh|py|toml|rs|cfg|config)"
)
_LEFT_BEHIND = re.compile(r"\.(git|hg|svn|venv)|__pycache__|CMakeCache\.txt|CMakeFiles")


def _is_needed(path: Path) -> bool:
    """Stale objects would make `make` skip its work. An .obj with no source beside it is a model."""
    if path.suffix in (".o", ".gch") or (
        path.suffix == ".obj" and any(path.with_suffix(s).exists() for s in CODE_SUFFIXES)
    ):
        return False
    return path.exists() and not is_store(path) and not _LEFT_BEHIND.fullmatch(path.name)


def entries(
    folder: Path, at: Path = Path(), seen: dict[Path, Path] | None = None
) -> Iterator[tuple[Path, Path | None]]:
    """Each entry's path within the folder. A link into it comes with its target there; any other is followed."""
    seen = {**(seen or {}), (folder / at).resolve(): at}
    for path in filter(_is_needed, sorted((folder / at).iterdir())):
        entry, real = at / path.name, path.resolve()
        if path.is_dir() and path.is_symlink() and (above := next(filter(real.is_relative_to, seen), None)):
            yield entry, seen[above] / real.relative_to(above)
        elif path.is_dir() and real in seen:  # a link to a folder above has led back here
            yield entry, seen[real]
        else:
            yield entry, None
            if path.is_dir():
                yield from entries(folder, entry, seen)


def sources_in(folder: Path) -> list[Path]:
    """Its code and build scripts. Data and results do not count, nor does what CMake has generated."""
    found = [entry for entry, link in entries(folder) if not link]
    generated = {entry for entry in found if (folder / entry / "CMakeCache.txt").exists()}
    wanted = [
        path for path in found if path.suffix.lower() in CODE_SUFFIXES or _BUILD_SCRIPT.fullmatch(path.name.lower())
    ]
    return [path for path in wanted if (folder / path).is_file() and generated.isdisjoint(path.parents)]


def copy(folder: Path, into: Path) -> None:
    found = list(entries(folder))
    into.mkdir()
    for entry, link in found:
        if link:
            (into / entry).symlink_to(os.path.relpath(link, entry.parent), target_is_directory=True)
        elif (folder / entry).is_dir():
            (into / entry).mkdir()
        elif (folder / entry).is_file():
            shutil.copy2(folder / entry, into / entry)


def generated_in(copied: Path, original: Path) -> list[str]:
    """Return the files of a copy that a build has made or changed."""
    files = (path.relative_to(copied) for path in copied.rglob("*") if path.is_file())
    return [str(path) for path in files if _differ(copied / path, original / path)]


def refresh(copied: Path, original: Path, generated: Collection[str]) -> None:
    """Bring a finished build's copy up to date in the files that the build did not use, which its program may read."""
    for entry, link in entries(original):
        is_users_file = not link and str(entry) not in generated and (original / entry).is_file()
        if is_users_file and _differ(copied / entry, original / entry):
            (copied / entry).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(original / entry, copied / entry)
    for entry, link in list(entries(copied)):
        if not link and str(entry) not in generated and (copied / entry).is_file() and not (original / entry).exists():
            (copied / entry).unlink()


def _differ(path: Path, other: Path) -> bool:
    return size_and_time(status_of(path)) != size_and_time(status_of(other))
