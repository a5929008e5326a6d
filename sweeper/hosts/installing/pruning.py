"""This module deletes the installations on a host that nothing uses any more."""

import contextlib
import errno
import sys
import time
from pathlib import Path

from sweeper.hosts.installing.starter import USED

LIBRARIES = "libraries"  # this file in an installation has the name of the libraries that it uses

_DAY_SECONDS = 24 * 60 * 60
_UNUSED_SECONDS = 30 * _DAY_SECONDS  # by judgement, longer than a job waits in a queue, where it holds no lock


def prune(folder: Path, trash: Path) -> None:
    """Move what is no longer needed into a folder that is about to be deleted, so that none is ever seen in part."""
    libraries_in_use = set()
    for installation in folder.glob("release-*"):
        with contextlib.suppress(OSError):  # another link may be pruning too
            if _age(installation / USED) > _UNUSED_SECONDS and not _is_running(installation):
                installation.rename(trash / installation.name)
            else:
                libraries_in_use.add((installation / LIBRARIES).read_text())

    for leftover in (*folder.glob("libraries-*"), *folder.glob("staging-*")):
        with contextlib.suppress(OSError):
            # A younger one may belong to a link that is still installing.
            if leftover.name not in libraries_in_use and _age(leftover) > _DAY_SECONDS:
                leftover.rename(trash / leftover.name)


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _is_running(installation: Path) -> bool:
    """Return whether a process holds the lock that search_path.py takes."""
    if sys.platform != "win32":
        import fcntl

        with (installation / USED).open("a") as used:
            try:
                fcntl.flock(used, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno in (errno.EAGAIN, errno.EACCES)
    return False
