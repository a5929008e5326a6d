"""The state that a file is in now."""

import contextlib
import hashlib
import json
import os
import stat
import sys
import time
from pathlib import Path

from sweeper.config.secrets import Secrets
from sweeper.store.folder import Store

ABSENT = "absent"
FOLDER = "folder"
SPECIAL = "special"  # a device, a pipe, or a file that may not be read

_REMEMBERED_FROM_BYTES = 1 << 20  # smaller files are quicker to hash again than to look up
# A file's times move in ticks, which are two seconds long on some file systems. One that was written less than a tick
# before it was hashed could be written again with no sign.
_TICK_NS = 2 * 10**9
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which is what Linux stamps files with

Stamp = tuple[int, int, int, int]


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
    try:
        return os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None


def stamp_in(status: os.stat_result) -> Stamp:
    """Return what differs once a file has been written to, even if its old content has been put back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def size_and_time(status: os.stat_result | None) -> str:
    """Return a state that needs no reading, and that survives a copy which keeps times."""
    return f"{status.st_size} bytes at {status.st_mtime_ns}" if status else ABSENT


def content_hash(path: str | Path) -> str:
    content = hashlib.sha256()
    with Path(path).open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            content.update(block)
    return content.hexdigest()


class FileStates:
    """Hashes each version of a file once. Those of large files are remembered from one run to the next."""

    def __init__(self, store: Store, secrets: Secrets) -> None:
        self._secrets = secrets
        self._store = store
        self._known: dict[str, tuple[Stamp, str]] = {}
        self._has_news = False
        with contextlib.suppress(OSError, ValueError):
            remembered = json.loads(store.hashes_file.read_bytes())
            self._known = {secrets.revealed(path): (tuple(stamp), state) for path, (stamp, state) in remembered.items()}

    def state(self, path: str, status: os.stat_result | None) -> str:
        if status is None:
            return ABSENT
        if not stat.S_ISREG(status.st_mode):
            return FOLDER if stat.S_ISDIR(status.st_mode) else SPECIAL

        stamp = stamp_in(status)
        known_stamp, state = self._known.get(path, (None, ""))
        if stamp == known_stamp:
            return state
        try:
            state = content_hash(path)[:16] + ("x" if status.st_mode & stat.S_IXUSR else "")
        except OSError:
            return SPECIAL
        if abs(time.time_ns() - status.st_ctime_ns) > _TICK_NS:
            self._known[path] = stamp, state
            self._has_news |= status.st_size >= _REMEMBERED_FROM_BYTES
        return state

    def save(self) -> None:
        if self._has_news:
            large = {
                self._secrets.marked(path): known
                for path, known in self._known.items()
                if known[0][1] >= _REMEMBERED_FROM_BYTES
            }
            self._store.write_text(self._store.hashes_file, json.dumps(large))
            self._has_news = False
