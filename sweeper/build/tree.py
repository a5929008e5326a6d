"""The private copy of a source folder that make and CMake work in. What is hashed is what is copied."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

_CODE = ".c .cc .cpp .cxx .cu .cuh .h .hh .hpp .hxx .inc .inl .ipp .tpp .def .ptx .s .f .for .f90 .f95 .f03 .f08 .cuf"
CODE = frozenset(_CODE.split())
_BUILD_SCRIPT = re.compile(
    r"(gnu)?make.*|cmake.*|configure|.+\.(mk|mak|make|cmake|in|am|ac|ninja|build|sh|py|toml|rs|cfg|config)"
)
_LEFT_BEHIND = re.compile(r"\.(git|hg|svn|venv)|__pycache__|CMakeCache\.txt|CMakeFiles")


def _is_needed(path: Path) -> bool:
    """Stale objects would make `make` skip its work. An .obj with no source beside it is a model."""
    if path.suffix in (".o", ".gch") or (path.suffix == ".obj" and any(path.with_suffix(s).exists() for s in CODE)):
        return False
    is_store = (path / "runs").is_dir() and (path / ".tmp").is_dir()
    return path.exists() and not is_store and not _LEFT_BEHIND.fullmatch(path.name)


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
    wanted = [path for path in found if path.suffix.lower() in CODE or _BUILD_SCRIPT.fullmatch(path.name.lower())]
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
