"""This module recognises the files that sweeper itself has written to a campaign's folder."""

import contextlib
import os
import stat
from pathlib import Path

import psutil

from sweeper.config.secrets import Secrets
from sweeper.dependencies.files import size_and_time
from sweeper.hosts.notes import read_if_there, write_whole
from sweeper.store import details
from sweeper.store.details import SideTable
from sweeper.store.folder import Store
from sweeper.store.host_marks import hosts_folder

FileId = tuple[int, int]  # a file's device and its inode

_SHOWN_TABLES = "shown.json"  # by its path, the size and the time of each file that `show --output` has written


def id_of(status: os.stat_result) -> FileId:
    return status.st_dev, status.st_ino


def files_printed_to() -> set[FileId]:
    """Return the files that this run's messages and table go to, through > or through tee."""
    statuses = []
    for descriptor in (1, 2):  # stdout and stderr
        with contextlib.suppress(OSError):
            statuses.append(os.fstat(descriptor))
    if any(stat.S_ISFIFO(status.st_mode) for status in statuses):
        statuses += _files_of_tee()
    return {id_of(status) for status in statuses if stat.S_ISREG(status.st_mode) and status.st_ino}


def _files_of_tee() -> list[os.stat_result]:
    """Return the files that a `tee` has open, if the shell that started this process has started one too."""
    statuses = []
    with contextlib.suppress(psutil.Error, OSError):
        for sibling in psutil.Process(os.getppid()).children():
            if sibling.name() == "tee":
                statuses += [os.stat(file.path) for file in sibling.open_files()]  # noqa: PTH116
    return statuses


def note_as_shown(store: Store, file: Path) -> None:
    """Remember that `show` has written a table of a store that has hosts. The store may be only for reading."""
    note = hosts_folder(store) / _SHOWN_TABLES
    with contextlib.suppress(OSError):
        write_whole(note, {**(read_if_there(note) or {}), str(file.resolve()): size_and_time(file.stat())})


class WrittenAtHome:
    """This knows the files that runs on this machine, and --output, have written."""

    def __init__(self, store: Store, secrets: Secrets) -> None:
        self._as_left: set[tuple[str, str]] = set()  # each path, with the state that it was left in
        self._also_read: set[str] = set()
        self._shown: dict[str, str] = read_if_there(hosts_folder(store) / _SHOWN_TABLES) or {}
        if not store.details.is_dir():
            return
        for row in details.read(store, SideTable.WRITTEN).itertuples():
            self._as_left.add((secrets.revealed(os.fsdecode(row.path)), row.state))
        rewritten = details.read(store, SideTable.REWRITTEN)
        self._also_read = {secrets.revealed(os.fsdecode(path)) for path in rewritten["path"]}

    def is_output(self, path: str, status: os.stat_result) -> bool:
        """Return whether a file is just as a launch, a build or `run --output` has left it, and was not read too."""
        return (path, size_and_time(status)) in self._as_left and path not in self._also_read

    def was_shown(self, path: str, status: os.stat_result) -> bool:
        """Return whether a file is just as `show --output` has left it."""
        return self._shown.get(path) == size_and_time(status)
