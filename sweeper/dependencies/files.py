"""These functions find the state that a file is in now, as text that can be stored and compared."""

import contextlib
import hashlib
import json
import os
import stat
import sys
import time
from pathlib import Path
from typing import NamedTuple

from sweeper.config.secrets import Secrets
from sweeper.store.folder import Store

# A path with no content to hash has one of these states.
ABSENT = "absent"
FOLDER = "folder"
SPECIAL = "special"  # a device, a pipe, or a file that may not be read

_REMEMBERED_FROM_BYTES = 1 << 20  # smaller files are quicker to hash again than to look up
# A file's times move in ticks, which are two seconds long on some file systems. One that was written less than a tick
# before it was hashed could be written again with no sign.
_TICK_NS = 2 * 10**9
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which is what Linux stamps files with

_READ_BLOCK_BYTES = 1 << 20  # so that a large file is never in memory whole
_HASH_DIGITS = 16  # of a file's hash, in its state
_EXECUTABLE_MARK = "x"  # follows the hash, since a search of PATH passes over a file that may not be run


class Stamp(NamedTuple):
    """A file's stamp differs once it has been written to, even if its old content has been put back."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def file_clock() -> int:
    """Return the time in nanoseconds that a file would get if it were written now."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_COARSE_CLOCK)
    return time.time_ns()


def was_modified_since(status: os.stat_result, began: int) -> bool:
    """Return whether a file was modified between a time by the `file_clock` and now.

    A time in the future, as after unpacking or on a file server, says nothing.
    """
    return began <= status.st_mtime_ns <= time.time_ns()


def status_of(path: str | Path) -> os.stat_result | None:
    """Return what the system says of a path, or None if there is nothing to be seen there."""
    try:
        return os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None


def stamp_in(status: os.stat_result) -> Stamp:
    return Stamp(
        inode=status.st_ino, size=status.st_size, modified_ns=status.st_mtime_ns, changed_ns=status.st_ctime_ns
    )


def size_and_time(status: os.stat_result | None) -> str:
    """Return a state that needs no reading, and that survives a copy which keeps times."""
    return f"{status.st_size} bytes at {status.st_mtime_ns}" if status else ABSENT


def content_hash(path: str | Path) -> str:
    """Return the SHA-256 of a file, in hex."""
    content = hashlib.sha256()
    with Path(path).open("rb") as file:
        while block := file.read(_READ_BLOCK_BYTES):
            content.update(block)
    return content.hexdigest()


def is_state_of_content(state: str, sha256: str) -> bool:
    """Return whether a state is that of a file whose content has this hash."""
    return state.removesuffix(_EXECUTABLE_MARK) == sha256[:_HASH_DIGITS]


class FileStates:
    """This hashes each version of a file once. The hashes of large files are remembered from one run to the next."""

    def __init__(self, store: Store, secrets: Secrets) -> None:
        self._secrets = secrets
        self._store = store
        self._known: dict[str, tuple[Stamp, str]] = {}  # by path: its state when it had some stamp
        self._has_unsaved = False
        with contextlib.suppress(OSError, ValueError):
            for path, (stamp, state) in json.loads(store.hashes_file.read_bytes()).items():
                self._known[secrets.revealed(path)] = (Stamp(*stamp), state)

    def state(self, path: str, status: os.stat_result | None) -> str:
        """Return the state of a path, whose `status_of` has just been taken."""
        if status is None:
            return ABSENT
        if stat.S_ISDIR(status.st_mode):
            return FOLDER
        if not stat.S_ISREG(status.st_mode):
            return SPECIAL

        stamp = stamp_in(status)
        known_stamp, known_state = self._known.get(path, (None, ""))
        if stamp == known_stamp:
            return known_state
        try:
            state = content_hash(path)[:_HASH_DIGITS]
        except OSError:
            return SPECIAL
        if status.st_mode & stat.S_IXUSR:
            state += _EXECUTABLE_MARK
        if abs(time.time_ns() - stamp.changed_ns) > _TICK_NS:
            self._known[path] = (stamp, state)
            self._has_unsaved |= stamp.size >= _REMEMBERED_FROM_BYTES
        return state

    def save(self) -> None:
        """Store the states of the large files, if any has been hashed since the last time."""
        if not self._has_unsaved:
            return
        large_files = {}
        for path, (stamp, state) in self._known.items():
            if stamp.size >= _REMEMBERED_FROM_BYTES:
                large_files[self._secrets.marked(path)] = (stamp, state)
        self._store.write_text(self._store.hashes_file, json.dumps(large_files))
        self._has_unsaved = False
