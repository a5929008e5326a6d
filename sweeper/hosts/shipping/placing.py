"""This module changes a workspace's files on a host, once every content that they need has arrived."""

import contextlib
import os
import shutil
import stat
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sweeper.hosts.shipping import inventory, manifest
from sweeper.hosts.shipping.inventory import Inventory, entry_at, stamp_of
from sweeper.hosts.shipping.manifest import Entry

_NS_BETWEEN_FILES = 1000  # the finest step that NFS and most file systems keep


def place(top: Path, wanted: Inventory, new_files: Sequence[str], incoming: Path) -> None:
    """Make a workspace's folder hold what is wanted. `new_files` come from `incoming`, and the oldest is the first."""
    top = top.resolve()
    record = top / inventory.FILE_NAME
    present = Inventory.read(record)
    # If this is cut short, the next time must know of all that may have been placed.
    Inventory(entries=wanted.entries | present.entries).write(record)
    now = record.stat().st_mtime_ns  # by the file system's clock, which also gives builds' products their times

    for path in sorted(present.entries.keys() - wanted.entries.keys(), reverse=True):
        _remove_sent(top / path, present.entries[path])
    for path, entry in sorted(wanted.entries.items()):  # a folder comes before what is in it
        if not entry.is_file and not _is_there(top / path, entry):
            _make_folder_or_link(top / path, entry)

    uses_left = Counter(wanted.entries[path].content for path in new_files)
    for rank, path in enumerate(new_files):
        entry = wanted.entries[path]
        uses_left[entry.content] -= 1
        source = incoming / entry.content
        if uses_left[entry.content]:
            source = Path(shutil.copyfile(source, incoming / "copy"))
        # make must take the file for newer than all that was built here, and the new files for as old among themselves
        # as they are at home.
        _move_file(source, top / path, entry, modified_ns=now + (rank + 1) * _NS_BETWEEN_FILES)
        wanted.stamps[path] = stamp_of(top / path) or ""
    wanted.write(record)


def _is_there(path: Path, entry: Entry) -> bool:
    return not stamp_of(path) and entry_at(path) == entry


def _remove_sent(path: Path, entry: Entry) -> None:
    """Remove what was once sent. A folder stays if a build has put something in it."""
    if path.parent.resolve() != path.parent:  # a launch has put a link in the way, which may lead anywhere
        return
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif entry.kind == manifest.FOLDER:
        shutil.rmtree(path / "__pycache__", ignore_errors=True)  # with it, Python would still find the package
        with contextlib.suppress(OSError):
            path.rmdir()


def _clear(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _make_folder_or_link(path: Path, entry: Entry) -> None:
    _clear(path)
    if entry.kind == manifest.FOLDER:
        path.mkdir()
    else:
        path.symlink_to(entry.content)


def _move_file(source: Path, path: Path, entry: Entry, modified_ns: int) -> None:
    if entry.kind == manifest.PROGRAM:
        source.chmod(source.stat().st_mode | stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH)
    os.utime(source, ns=(modified_ns, modified_ns))
    if not stamp_of(path):
        _clear(path)
        path.parent.mkdir(parents=True, exist_ok=True)
    source.replace(path)
