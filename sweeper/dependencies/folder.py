"""The files under a campaign's folder stand in for what a launch read where that cannot be seen."""

import contextlib
import os
import re
from collections import deque
from pathlib import Path

from sweeper.dependencies.files import status_of
from sweeper.dependencies.places import Places

# A campaign may be run from a home folder, so only the shallowest files are taken. The figure is a judgement.
_MOST_FILES = 10_000

CODE_SUFFIXES = frozenset(
    {".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp", ".def"}
    | {".ptx", ".s", ".f", ".for", ".f90", ".f95", ".f03", ".f08", ".cuf"}
)
_LOADED_CODE = re.compile(r".*\.(py|sh|so(\.[0-9.]+)?|dll|dylib|cubin|fatbin|sif|sqsh)")
# Notes, reports, logs and editors' backups change often, and are seldom a program's input.
_FOR_PEOPLE = re.compile(r".*\.(md|rst|html|pdf|xlsx|ipynb|log|sw[a-p])|.*~|slurm-.*\.out|nohup\.out")


def is_source(path: str) -> bool:
    """Return whether a file is one that a compiler reads."""
    return os.path.splitext(path)[1].lower() in CODE_SUFFIXES  # noqa: PTH122


def is_code(path: str) -> bool:
    """Return whether a file is a source, a script or a library, and so is no program's output."""
    return is_source(path) or bool(_LOADED_CODE.fullmatch(path))


def is_store(folder: str | Path) -> bool:
    """Return whether a folder is a store. Many projects have a folder called runs/, so it needs a second sign."""
    return Path(folder, "runs").is_dir() and (Path(folder, ".tmp").is_dir() or Path(folder, "plans").is_dir())


def is_environment(folder: str | Path) -> bool:
    """Return whether a folder is a virtual environment, or one of conda's."""
    return Path(folder, "pyvenv.cfg").exists() or Path(folder, "conda-meta").exists()


def is_for_people(name: str) -> bool:
    """Return whether a file's name is that of notes, a report, a log or an editor's backup."""
    return bool(_FOR_PEOPLE.fullmatch(name))


def _is_skipped_folder(entry: os.DirEntry[str]) -> bool:
    """Return whether a folder is hidden, holds installed packages or is a store."""
    return (
        entry.name.startswith(".") or entry.name == "node_modules" or is_environment(entry.path) or is_store(entry.path)
    )


def own_output_inodes() -> set[int]:
    """Return the inodes of the files that sweeper's own output is redirected to."""
    inodes = set()
    for descriptor in (1, 2):  # stdout and stderr
        with contextlib.suppress(OSError):
            inodes.add(os.fstat(descriptor).st_ino)
    return inodes - {0}  # that stands for an unknown inode


def files_under(folder: str, places: Places, left_out: str = "") -> dict[str, os.stat_result]:
    """Return the files that a program might read. `left_out` is the campaign's own file, whose keys count by value."""
    files: dict[str, os.stat_result] = {}
    own_output = own_output_inodes()
    folders = deque([folder])
    while folders and len(files) < _MOST_FILES:
        try:
            entries = sorted(os.scandir(folders.popleft()), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if not places.counts(entry.path) or entry.path == left_out or is_for_people(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                if not _is_skipped_folder(entry):
                    folders.append(entry.path)
                continue
            status = status_of(entry.path)
            if status and entry.is_file() and status.st_ino not in own_output:
                files[entry.path] = status
    return files
