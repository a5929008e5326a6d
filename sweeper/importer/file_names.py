"""These functions read what the name of a log's file says: its MPI rank, and a label that tells it from others."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_RANK = re.compile(r"(?:^|[._ -])rank[._-]?([0-9]+)", re.IGNORECASE)  # as in out.rank3.csv, but not pagerank_3.csv
_SUFFIXES_OF_TRACE = re.compile(r"(?<=.)(?:\.pt\.trace\.json(?:\.gz)?|\.json\.gz)$", re.IGNORECASE)
MAX_RANK_DIGITS = 9  # so that a rank fits in 32 bits


def rank_in(path: Path) -> int | None:
    """Return the MPI rank in a file's name, if it has one."""
    match = _RANK.search(path.stem)
    return int(match[1][:MAX_RANK_DIGITS]) if match else None


def from_root(path: Path) -> Path:
    """Return a path from the root and without any `..`. Links are not followed, since their names may be parameters."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def bare_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Return each file's name without its suffix and its rank. A name that is only a rank keeps it."""
    stems = {path: _stem_of(path) for path in paths}
    return {path: _RANK.sub("", stem) or stem for path, stem in stems.items()}


def _stem_of(path: Path) -> str:
    return _SUFFIXES_OF_TRACE.sub("", path.name) if _SUFFIXES_OF_TRACE.search(path.name) else path.stem


def are_distinct(names: dict[Path, str]) -> bool:
    """Return whether no name is used in more than one folder."""
    names_in_folders = {(from_root(path).parent, name) for path, name in names.items()}
    return len(names_in_folders) == len(set(names.values()))


def with_folders(names: dict[Path, str]) -> dict[Path, str]:
    """Return each name behind the part of its folder that the files do not all share."""
    folders = {path: from_root(path).parent for path in names}
    shared = os.path.commonpath(list(folders.values()))
    return {path: (folders[path].relative_to(shared) / name).as_posix() for path, name in names.items()}
