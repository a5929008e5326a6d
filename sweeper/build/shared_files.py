"""This module lets the private copies of a folder share the files that builds only read, so each is copied once.

A private copy has hard links to files in the store. It never has one to a file of the user's, since a step may write
to any file in place. A step that does so spoils the shared file, which is noticed, and that file is then not shared.
"""

import os
import shutil
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sweeper.build.tree import PlaceFile
from sweeper.dependencies.files import stamp_in, status_of
from sweeper.hashing import digest
from sweeper.store.folder import unique_name

# Builds mostly write where they work, so a file there is shared only if it is this large. The figure is a judgement.
_SHARED_FROM_BYTES = 256 << 10


class _Look(NamedTuple):
    """This is what a copy has in common with its original, until either is written to or gets other permissions."""

    size: int
    modified_ns: int
    mode: int


class _SharedFile(NamedTuple):
    """A shared file is a copy in the store, as it was when a private copy was given a link to it."""

    path: Path
    inode: int
    look: _Look


def _look_of(status: os.stat_result | None) -> _Look | None:
    return _Look(size=status.st_size, modified_ns=status.st_mtime_ns, mode=status.st_mode) if status else None


class SharedFiles:
    """These are the store's copies of the user's files, with one for each version of a file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._original_by_file: dict[_SharedFile, Path] = {}  # of all that this run has linked to
        self._unshared: set[Path] = set()  # the originals whose copies have been written to

    def placer(self, working_folder: Path, output: str | None) -> PlaceFile:
        """Return what puts files into the copy of a build that works in this folder and makes this program."""
        program_name = Path(output).name if output else None

        def place(original: Path, target: Path) -> None:
            is_nearby = original.is_relative_to(working_folder) and original.stat().st_size < _SHARED_FROM_BYTES
            if is_nearby or original.name == program_name or original in self._unshared:
                shutil.copy2(original, target)
            else:
                self._share(original, target)

        return place

    def _share(self, original: Path, target: Path) -> None:
        try:
            with self._lock:  # or builds that start together would each copy every file
                self._link(original, target)
        except OSError:  # some file systems have no hard links, and all limit their number
            self._unshared.add(original)
            shutil.copy2(original, target)

    def _link(self, original: Path, target: Path) -> None:
        status = original.stat()
        look = _look_of(status)
        assert look
        path = self._folder / digest(str(original), repr(tuple(stamp_in(status))))
        if _look_of(status_of(path)) != look:
            self._add(original, path, look)
        os.link(path, target)
        self._original_by_file[_SharedFile(path=path, inode=target.stat().st_ino, look=look)] = original

    def _add(self, original: Path, path: Path, look: _Look) -> None:
        """Copy a file into the store, where it appears whole. A good copy that another node has just made stays."""
        self._folder.mkdir(parents=True, exist_ok=True)
        unfinished = self._folder / unique_name()
        try:
            shutil.copy2(original, unfinished)
            os.link(unfinished, path)
        except FileExistsError:
            if _look_of(status_of(path)) != look:
                unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    def discard_written(self, paths: Iterable[str]) -> None:
        """Remove the shared files that a build was seen to write, even if it has put back their content and time."""
        statuses = [status for status in map(status_of, paths) if status]
        inodes = {status.st_ino for status in statuses if status.st_nlink > 1}
        with self._lock:
            for file in self._original_by_file:
                if file.inode in inodes:
                    file.path.unlink(missing_ok=True)

    def stop_sharing_spoilt(self) -> bool:
        """Return whether a shared file has been written to since it was linked. Such a file is not shared again.

        Any build that had a link to it meanwhile may have read what another one wrote.
        """
        with self._lock:
            spoilt = [file for file in self._original_by_file if not _is_intact(file)]
            self._unshared.update(self._original_by_file.pop(file) for file in spoilt)
            return bool(spoilt)


def _is_intact(file: _SharedFile) -> bool:
    """Return whether a shared file is as it was. One that another run has replaced may have been spoilt before that."""
    status = status_of(file.path)
    return status is not None and status.st_ino == file.inode and _look_of(status) == file.look
