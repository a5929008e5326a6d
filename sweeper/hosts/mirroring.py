"""A mirror is home's copy of a host's store. This module brings one up to date."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import PurePath

from sweeper.errors import SweeperError
from sweeper.hosts import store_files
from sweeper.hosts.known_hosts import KnownHost
from sweeper.hosts.link import Link
from sweeper.hosts.store_files import MIRRORED, Entry, Piece
from sweeper.store.folder import Store

_BYTES_IN_A_CALL = 8 << 20  # by judgement, enough to fill a slow link's round trip, and little to hold in memory

Guard = Callable[[], AbstractContextManager[object]]  # gives a context in which nobody reads the mirror


class _Outdated(Exception):
    """A file has changed on the host since it was listed."""


class Mirroring:
    """This keeps one mirror up to date over one link. The mirror changes only once all the new files have come."""

    def __init__(self, link: Link, known: KnownHost, guard: Guard) -> None:
        self._link = link
        self._known = known
        self._guard = guard
        self._incoming = known.folder / "incoming"
        self._listing_digest = ""

    def update(self) -> None:
        while True:
            try:
                return self._update_once()
            except _Outdated:
                continue
            except OSError as error:  # which is home's, and must not be taken for the host's
                raise Store(self._known.mirror).cannot_write(error) from None

    def _update_once(self) -> None:
        listing_digest, listed = self._link.call(store_files.listing, self._known.workspace, self._listing_digest)
        if listed is None:
            return
        wanted = {name: _checked(name, Entry(*entry)) for name, entry in listed.items()}
        present = store_files.entries_of(self._known.mirror)
        changed = {name: entry for name, entry in wanted.items() if present.get(name) != entry}
        gone = [name for name in present if name not in wanted]

        self._download(changed)
        if changed or gone:
            with self._guard():
                self._put_in_place(changed, gone)
        shutil.rmtree(self._incoming, ignore_errors=True)
        self._listing_digest = listing_digest

    def _download(self, entries: Mapping[str, Entry]) -> None:
        """Fetch the files, except those that came before a link dropped. A file gets its time once it is whole."""
        arrived = store_files.entries_of(self._incoming)
        files = {name: entry for name, entry in entries.items() if not entry.target and arrived.get(name) != entry}
        for pieces in _batches_of_pieces(files):
            contents = self._link.call(store_files.read_pieces, self._known.workspace, pieces)
            for piece, content in zip(pieces, contents, strict=True):
                if content is None or len(content) != piece.size:
                    raise _Outdated
                self._store_piece(piece.name, files[piece.name], piece.offset, content)

    def _store_piece(self, name: str, entry: Entry, offset: int, content: bytes) -> None:
        path = self._incoming / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if offset else "wb") as file:
            file.write(content)
        if offset + len(content) == entry.size:
            nanoseconds = entry.microseconds * 1000
            os.utime(path, ns=(nanoseconds, nanoseconds))

    def _put_in_place(self, changed: Mapping[str, Entry], gone: list[str]) -> None:
        """Change the mirror in the order in which a run writes, so that a kill leaves a store that opens."""
        mirror = self._known.mirror
        for name in reversed(list(changed)):
            path = mirror / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if changed[name].target:
                with contextlib.suppress(OSError):  # Windows may allow no links, and a shared log is not worth a run
                    path.symlink_to(changed[name].target, target_is_directory=True)
            else:
                (self._incoming / name).replace(path)
        for name in gone:
            (mirror / name).unlink()


def _checked(name: str, entry: Entry) -> Entry:
    """Return an entry, unless storing it would reach outside the mirror."""
    parts = PurePath(name).parts
    is_inside = bool(parts) and parts[0] in (*MIRRORED, "builds") and ".." not in parts
    leads_to_a_neighbour = PurePath(entry.target).name == entry.target != ".."
    if not is_inside or not leads_to_a_neighbour:
        raise SweeperError(f"its store has {name!r}, which leads outside the store. Remove that.")
    return entry


def _batches_of_pieces(files: Mapping[str, Entry]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    bytes_in_batch = 0
    for name, entry in files.items():
        for offset in range(0, max(entry.size, 1), _BYTES_IN_A_CALL):
            size = min(entry.size - offset, _BYTES_IN_A_CALL)
            batch.append(Piece(name=name, microseconds=entry.microseconds, offset=offset, size=size))
            bytes_in_batch += size
            if bytes_in_batch >= _BYTES_IN_A_CALL:
                yield batch
                batch = []
                bytes_in_batch = 0
    if batch:
        yield batch
