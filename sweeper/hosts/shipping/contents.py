"""This module reads each version of a file once, and remembers what it found from one run to the next."""

import contextlib
import hashlib
import json
import os
import stat
import sys
import time
from pathlib import Path
from typing import NamedTuple

from sweeper.dependencies.files import Stamp, stamp_in
from sweeper.hashing import digest
from sweeper.hosts.shipping import credentials, manifest
from sweeper.store.folder import unique_name
from sweeper.user_cache import usual_cache_folder
from sweeper.version import __version__

# A file that was written less than a tick of its clock before it was read could be written again with no sign.
_COARSE_TICK_NS = 2 * 10**9  # where times are whole seconds
_FINE_TICK_NS = 50 * 10**6  # several times the longest tick of Linux, macOS and Windows
_STARTS_OF_PROGRAMS = (b"#!", b"\x7fELF")


class Content(NamedTuple):
    """This is what reading a file has shown."""

    sha256: str
    size: int
    is_credential: bool
    kind: str  # of its entry in a manifest


class Contents:
    """This knows the content of the files that one folder sends."""

    def __init__(self, root: Path) -> None:
        self._file = usual_cache_folder() / "shipments" / f"{digest(str(root), __version__)}.json"
        self._remembered: dict[str, tuple[Stamp, Content]] = {}
        self._current: dict[str, tuple[Stamp, Content]] = {}
        self._remembered_logs: dict[str, int] = {}  # the inode of each file that a run has printed to
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads(self._file.read_bytes())
            for path, (stamp, content) in stored["contents"].items():
                self._remembered[path] = (Stamp(*stamp), Content(*content))
            self._remembered_logs = dict(stored["logs"])
        self._logs = dict(self._remembered_logs)

    def of(self, path: str, status: os.stat_result) -> Content:
        """Return the content of a file whose status has been taken before."""
        stamp = stamp_in(status)
        if path in self._remembered and self._remembered[path][0] == stamp:
            self._current[path] = self._remembered[path]
            return self._current[path][1]

        is_settled = _is_settled(stamp)
        content = _read(Path(path), status)
        if is_settled:
            self._current[path] = (stamp, content)
        return content

    def note_as_log(self, path: str, status: os.stat_result) -> None:
        self._logs[path] = status.st_ino

    def was_log(self, path: str, status: os.stat_result) -> bool:
        """Return whether this run or an earlier one has printed to a file."""
        return self._logs.get(path) == status.st_ino

    def save(self) -> None:
        """Remember the files that were asked about. If that fails, they are only read again."""
        has_news = not self._current.items() <= self._remembered.items() or self._logs != self._remembered_logs
        if not has_news:
            return
        temporary = self._file.with_name(unique_name())
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            temporary.write_text(json.dumps({"contents": self._current, "logs": self._logs}))
            temporary.replace(self._file)


def _is_settled(stamp: Stamp) -> bool:
    """Return whether any further edit of a file would change its stamp."""
    tick = _FINE_TICK_NS if stamp.changed_ns % 10**9 else _COARSE_TICK_NS
    now = time.time_ns()
    return abs(now - stamp.changed_ns) > tick and abs(now - stamp.modified_ns) > tick


def _read(path: Path, status: os.stat_result) -> Content:
    with path.open("rb") as file:
        start = file.read(credentials.INSPECTED_BYTES)
        sha256 = hashlib.sha256(start)
        for block in iter(lambda: file.read(credentials.INSPECTED_BYTES), b""):
            sha256.update(block)
        size = file.tell()
    is_program = bool(status.st_mode & stat.S_IXUSR)
    if sys.platform == "win32":  # its files have no such bit
        is_program = start.startswith(_STARTS_OF_PROGRAMS)
    return Content(
        sha256=sha256.hexdigest(),
        size=size,
        is_credential=credentials.holds_credential(path.name, start),
        kind=manifest.PROGRAM if is_program else manifest.FILE,
    )
