"""This module sends a host what it lacks of a shipment."""

import io
import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sweeper.errors import SweeperError, counted
from sweeper.hashing import digest
from sweeper.hosts.link import Link
from sweeper.hosts.shipping import receiving
from sweeper.hosts.shipping.receiving import Piece
from sweeper.hosts.shipping.shipment import Parcel, Shipment

log = logging.getLogger("sweeper")

# By judgement, this much makes a round trip cheap beside it, and is little to lose when a link drops.
BATCH_BYTES = 8 << 20
_SLOW_FROM_BYTES = 50 * 10**6  # by judgement, this takes long enough at home for the user to wonder
_SIZE_UNITS = ((10**9, "GB"), (10**6, "MB"), (10**3, "kB"))


def send(link: Link, shipment: Shipment, workspace_name: str, *, fresh: bool = False) -> None:
    """Make a workspace hold the shipment, and say how much that took. No job may be running there.

    A sent file that the campaign's own launches have changed stays so while the same campaign is run on the same
    files, since putting it back would measure again. With `fresh`, all is measured anyway.
    """
    version = digest(json.dumps(sorted(shipment.manifest.items())))
    basis = digest(shipment.digest, shipment.purpose)
    lacking: dict[str, int] = {}
    if fresh or not link.call(receiving.is_up_to_date, workspace_name, version, basis):
        answer = link.call(receiving.expect, workspace_name, shipment.manifest, version, basis, fresh)
        lacking = {sha256: max(0, int(offset)) for sha256, offset in answer.items() if sha256 in shipment.parcels}
        _announce_long_wait(link, shipment, lacking)
        for batch in _batches(shipment, lacking):
            link.call(receiving.take, workspace_name, batch)
        _finish(link, shipment, workspace_name)

    files = [entry for entry in shipment.manifest.values() if entry.is_file]
    sent_count = sum(entry.content in lacking for entry in files)
    size = _in_words(_size_of(shipment, lacking))
    log.info(f"{link.host_name}: Sent {sent_count:,} of {counted(len(files), 'file')} ({size}).")


def _size_of(shipment: Shipment, lacking: Mapping[str, int]) -> int:
    return sum(shipment.parcels[sha256].size - offset for sha256, offset in lacking.items())


def _in_words(size: int) -> str:
    for divisor, unit in _SIZE_UNITS:
        if size >= divisor:
            return f"{size / divisor:.1f} {unit}"
    return f"{size} B"


def _announce_long_wait(link: Link, shipment: Shipment, lacking: Mapping[str, int]) -> None:
    size = _size_of(shipment, lacking)
    if size > _SLOW_FROM_BYTES:
        log.info(f"{link.host_name}: Sending {_in_words(size)}.")


def _batches(shipment: Shipment, lacking: Mapping[str, int]) -> Iterator[list[Piece]]:
    """Yield the lacking contents from their offsets on, with small files together and large ones in pieces."""
    batch: list[Piece] = []
    size = 0
    for sha256, offset in lacking.items():
        for piece in _pieces(sha256, shipment.parcels[sha256], offset):
            batch.append(piece)
            size += len(piece.content)
            if size >= BATCH_BYTES:
                yield batch
                batch = []
                size = 0
    if batch:
        yield batch


def _pieces(sha256: str, parcel: Parcel, offset: int) -> Iterator[Piece]:
    """Yield a content as far as it was hashed, since a log may have grown. The host notices any other change."""
    source = parcel.source
    with suppress(OSError), io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        file.seek(offset)
        for start in range(offset, max(parcel.size, offset + 1), BATCH_BYTES):  # an empty file is one piece
            length = max(0, min(BATCH_BYTES, parcel.size - start))
            yield Piece(sha256, start, file.read(length), is_last=start + length >= parcel.size)


def _finish(link: Link, shipment: Shipment, workspace_name: str) -> None:
    """Have the host put everything in place. It does nothing if a content did not arrive as it was hashed."""
    missing = link.call(receiving.put_in_place, workspace_name, without_missing=False)
    for parcel in (parcel for sha256, parcel in shipment.parcels.items() if sha256 in missing):
        if parcel.is_essential:
            raise SweeperError(
                f"{parcel.source!s} changed while it was being sent. Run again. If it changes all the time and does "
                "not matter, list it under ignore."
            )
    if missing:
        link.call(receiving.put_in_place, workspace_name, without_missing=True)
