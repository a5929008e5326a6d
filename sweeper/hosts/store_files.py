"""Home calls these functions on a host, to list and to read the files of the store there."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sweeper.executors.batch import handover
from sweeper.hashing import digest
from sweeper.hosts.requests import JOURNAL
from sweeper.hosts.workspace import Workspace

# These are listed in this order. A run writes what a file refers to before the file, so each listing is whole.
MIRRORED = (
    "results",
    "runs",
    "plans",
    "details",
    "logs",
    "commands",
    "nodes",
    "jobs",
    "dropped",
    "campaign.yaml",
    "edits.json",
    JOURNAL,
)
BUILD_LOGS = "builds/*/build.log"  # all else of a build is of use only on the host
# Files in these folders grow, and a beginning of one is of use. Any other file is replaced whole.
_GROWING = ("logs/", "commands/", "jobs/", "builds/")


class Entry(NamedTuple):
    """An entry says enough of a file to tell whether a copy of it is up to date."""

    size: int
    microseconds: int  # when it was changed. Not every file system keeps a finer time
    target: str  # of a symbolic link, whose size and time do not matter


class Piece(NamedTuple):
    """A piece is a stretch of a file, as that was when it was listed."""

    name: str  # its path in the store
    microseconds: int
    offset: int
    size: int


def entries_of(store: Path) -> dict[str, Entry]:
    """Return the files of a store or a mirror, by their paths in it."""
    while True:
        try:
            entries: dict[str, Entry] = {}
            for name in MIRRORED:
                if (store / name).exists():
                    entries.update(_entries_under(store / name, name))
            for build_log in store.glob(BUILD_LOGS):
                entries.update(_entries_under(build_log, build_log.relative_to(store).as_posix()))
            return entries
        except FileNotFoundError:  # its rows are now in a merged file, which the listing may have missed
            continue


def _entries_under(path: Path, name: str) -> Iterator[tuple[str, Entry]]:
    if path.is_symlink():
        yield name, Entry(size=0, microseconds=0, target=str(path.readlink()))
    elif path.is_dir():
        for child in path.iterdir():
            yield from _entries_under(child, f"{name}/{child.name}")
    else:
        yield name, _entry_of_file(path.stat())


def _entry_of_file(status: os.stat_result) -> Entry:
    return Entry(size=status.st_size, microseconds=status.st_mtime_ns // 1000, target="")


def listing(workspace_name: str, known_digest: str) -> tuple[str, dict[str, Entry] | None]:
    """Return a hash of the store's entries, and the entries themselves unless home knows that hash."""
    store = Workspace(workspace_name).store
    entries = entries_of(store)
    # A log that a profiler is still writing holds the launch's environment, and with it any secrets.
    unfinished = tuple(f"logs/{mark.name}/" for mark in store.glob(".tmp/unfinished/*/*"))
    entries = {name: entry for name, entry in entries.items() if not name.startswith(unfinished)}
    # The masked variables of a scheduler's job are secrets too.
    masked = f"jobs/*/{handover.FILE_NAME}"
    entries = {name: entry for name, entry in entries.items() if not PurePosixPath(name).match(masked)}
    entries_digest = digest(json.dumps(entries, sort_keys=True))
    return entries_digest, None if entries_digest == known_digest else entries


def read_pieces(workspace_name: str, pieces: Sequence[Piece]) -> list[bytes | None]:
    """Return the content of each piece. That of a file which has gone, or has been replaced, is None."""
    store = Workspace(workspace_name).store
    return [_read_piece(store, Piece(*piece)) for piece in pieces]


def _read_piece(store: Path, piece: Piece) -> bytes | None:
    try:
        with (store / piece.name).open("rb") as file:
            has_changed = _entry_of_file(os.fstat(file.fileno())).microseconds != piece.microseconds
            if has_changed and not piece.name.startswith(_GROWING):
                return None
            file.seek(piece.offset)
            return file.read(piece.size)
    except FileNotFoundError:
        return None
