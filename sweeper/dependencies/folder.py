"""The files under a campaign's folder, which stand in for what a launch read where that cannot be seen."""

import contextlib
import os
import re
from collections import deque
from pathlib import Path

from sweeper.dependencies.files import status_of
from sweeper.dependencies.places import Places

MOST_FILES = 10_000  # the shallowest are taken, since a campaign may be run from a home folder

CODE_SUFFIXES = frozenset(
    {".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp", ".def"}
    | {".ptx", ".s", ".f", ".for", ".f90", ".f95", ".f03", ".f08", ".cuf"}
)
_LOADED_CODE = re.compile(r".*\.(py|sh|so(\.[0-9.]+)?|dll|dylib|cubin|fatbin|sif|sqsh)")
_FOR_PEOPLE = re.compile(r".*\.(md|rst|html|pdf|xlsx|ipynb|log|sw[a-p])|.*~|slurm-.*\.out|nohup\.out")


def is_source(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in CODE_SUFFIXES  # noqa: PTH122


def is_code(path: str) -> bool:
    """Return whether a file is a source, a script or a library, and so is no program's output."""
    return is_source(path) or bool(_LOADED_CODE.fullmatch(path))


def is_store(folder: str | Path) -> bool:
    return Path(folder, "runs").is_dir() and (Path(folder, ".tmp").is_dir() or Path(folder, "plans").is_dir())


def _is_skipped_folder(entry: os.DirEntry[str]) -> bool:
    is_environment = Path(entry.path, "pyvenv.cfg").exists() or Path(entry.path, "conda-meta").exists()
    return entry.name.startswith(".") or entry.name == "node_modules" or is_environment or is_store(entry.path)


def own_output_files() -> set[int]:
    """Return the inodes of the files that sweeper's own output is redirected to."""
    inodes = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            inodes.add(os.fstat(descriptor).st_ino)
    return inodes - {0}


def files_under(folder: str, places: Places, left_out: str = "") -> dict[str, os.stat_result]:
    """Return the files that a program might read. `left_out` is the campaign's own file, whose keys count by value."""
    files: dict[str, os.stat_result] = {}
    own_output = own_output_files()
    folders = deque([folder])
    while folders and len(files) < MOST_FILES:
        try:
            entries = sorted(os.scandir(folders.popleft()), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if not places.counts(entry.path) or entry.path == left_out or _FOR_PEOPLE.fullmatch(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                if not _is_skipped_folder(entry):
                    folders.append(entry.path)
                continue
            status = status_of(entry.path)
            if status and entry.is_file() and status.st_ino not in own_output:
                files[entry.path] = status
    return files
