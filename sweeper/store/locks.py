"""A store's files are locked here. On a file system that has no locks, a lease stands in for one.

filelock cannot be left to find that out. Depending on its release and on the error, it raises, waits as if the lock
were held, or turns to marker files that a run killed on another node leaves for ever.
"""

import contextlib
import errno
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

# These come from Lustre mounted without flock, NFS with no lock daemon, and some FUSE and SMB mounts.
_NO_LOCK_ERRORS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
# A lease is taken over after this long. It is more than the minute for which an NFS client may keep a file's old time.
ABANDONED_SECONDS = 75.0
# These two, by judgement, are far shorter than that and still put little load on a file server.
_RENEWAL_SECONDS = 2.0
_POLL_SECONDS = 0.1


def why_no_lock(path: Path) -> str | None:
    """Return the system's words for why this file cannot be locked, or None if it can."""
    if sys.platform != "win32":
        import fcntl

        with path.open("a+b") as file:
            try:
                fcntl.flock(file.fileno(), fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in _NO_LOCK_ERRORS:
                    return os.strerror(error.errno)
    return None


@contextlib.contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait until no other process holds this file, and then hold it."""
    from filelock import FileLock

    lock = _lease(path.with_suffix(".lease")) if why_no_lock(path) else FileLock(path)
    with lock:
        yield


@contextlib.contextmanager
def _lease(marker: Path) -> Iterator[None]:
    """Hold a marker file, and keep touching it so that others can tell it from one whose holder was killed."""
    released = threading.Event()

    def renew() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(marker)

    _create_when_free(marker)
    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        released.set()
        marker.unlink(missing_ok=True)


def _create_when_free(marker: Path) -> None:
    """Create a marker, as soon as its last holder has removed it or abandoned it.

    Nodes' clocks may differ, so a marker counts as abandoned only once it has been seen not to change.
    """
    last_touched = None
    unchanged_since = time.monotonic()
    while True:
        with contextlib.suppress(FileExistsError):
            marker.touch(exist_ok=False)
            return
        with contextlib.suppress(FileNotFoundError):
            touched = marker.stat().st_mtime_ns
            if touched != last_touched:
                last_touched = touched
                unchanged_since = time.monotonic()
            elif time.monotonic() - unchanged_since > ABANDONED_SECONDS:
                marker.unlink()
        time.sleep(_POLL_SECONDS)
