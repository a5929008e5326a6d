"""This module keeps what one build's program writes in its copy from reaching the programs of other builds.

A program may write to a file beside itself. If that file is a hard link, every copy that has one gets the change.
"""

import shutil
import threading
from pathlib import Path
from typing import NamedTuple

from sweeper.dependencies.files import size_and_time, status_of
from sweeper.dependencies.watch_records import Copy


class SpoiltLaunch(Exception):
    """A shared file was written to during a launch, which has to be made again now that it has a file of its own."""


class Link(NamedTuple):
    """A link is a file that a private copy shares with others."""

    path: str  # within the copy
    state: str  # the size and time that it should have


Links = frozenset[Link]


class LinkedFiles:
    """These are the shared files of each finished build that a run uses."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._links_by_folder: dict[str, Links] = {}
        self._distinct_links: dict[Links, Links] = {}  # most builds have the same thousands, which are kept once

    def add(self, copy: Copy | None) -> None:
        """Note which files the copy of a finished build shares, if it has a copy."""
        if not copy:
            return
        links = set()
        for file in Path(copy.folder).rglob("*"):
            status = file.lstat()
            if status.st_nlink == 1 or not file.is_file():
                continue
            path = str(file.relative_to(copy.folder))
            if path not in copy.generated:
                links.add(Link(path=path, state=size_and_time(status_of(Path(copy.original, path)))))
        with self._lock:
            self._keep(copy, frozenset(links))

    def mend(self, copy: Copy | None) -> Links:
        """Give a copy its own file in place of each shared one that has been written to, and return what is left.

        So a launch has had only sound files if this returns the same before it and after it.
        """
        if not copy:
            return frozenset()
        with self._lock:
            links = self._links_by_folder.get(copy.folder, frozenset())
            spoilt = {link for link in links if size_and_time(status_of(f"{copy.folder}/{link.path}")) != link.state}
            for link in spoilt:
                _copy_anew(Path(copy.original, link.path), Path(copy.folder, link.path))
            return self._keep(copy, links - spoilt) if spoilt else links

    def _keep(self, copy: Copy, links: Links) -> Links:
        self._links_by_folder[copy.folder] = self._distinct_links.setdefault(links, links)
        return links


def _copy_anew(original: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    if original.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(original, target)
