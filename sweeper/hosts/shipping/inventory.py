"""An inventory is a host's record of what was sent to one workspace, and of how each file looked afterwards."""

import contextlib
import hashlib
import json
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.hosts.notes import write_whole
from sweeper.hosts.shipping import manifest
from sweeper.hosts.shipping.manifest import Entry, Manifest, manifest_from

FILE_NAME = "sent.json"
_BLOCK_BYTES = 1 << 20


@dataclass
class Inventory:
    """An inventory's paths start from its workspace."""

    entries: Manifest = field(default_factory=dict)
    version: str = ""  # home's hash of the manifest. It is empty unless all of that is in place
    basis: str = ""  # home's hash of the campaign, and of the files that its results may depend on
    stamps: dict[str, str] = field(default_factory=dict)  # of each file, when it was last known to be as it was sent
    stamps_left: dict[str, str] = field(default_factory=dict)  # of the files that launches and builds have changed

    @classmethod
    def read(cls, file: Path) -> "Inventory":
        """Return the inventory in a file, or an empty one if that is missing or damaged."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(file.read_bytes())
            return cls(**{**stored, "entries": manifest_from(stored["entries"])})
        return cls()

    def write(self, file: Path) -> None:
        write_whole(file, vars(self))


def stamp_of(path: Path) -> str | None:
    """Return a text that differs once a file has been touched in any way, or None if the path is no plain file."""
    try:
        status = path.lstat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def sha256_of(path: Path) -> str:
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(_BLOCK_BYTES), b""):
            sha256.update(block)
    return sha256.hexdigest()


def entry_at(path: Path) -> Entry | None:
    """Return what is at a path now, or None if that is nothing that could have been sent."""
    with contextlib.suppress(OSError):
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return Entry(manifest.LINK, os.readlink(path))  # noqa: PTH115
        if stat.S_ISDIR(mode):
            return Entry(manifest.FOLDER)
        if stat.S_ISREG(mode):
            return Entry(manifest.PROGRAM if mode & stat.S_IXUSR else manifest.FILE, sha256_of(path))
    return None
