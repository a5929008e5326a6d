"""Home calls these functions on a host to send it files.

Contents first gather in a folder of their own, under their hashes. The workspace's files change only once all have
arrived, so a link that drops leaves those as they were, and the next one goes on where it stopped.
"""

import contextlib
import posixpath
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sweeper.hosts.shipping import inventory, manifest
from sweeper.hosts.shipping.inventory import Inventory, entry_at, sha256_of, stamp_of
from sweeper.hosts.shipping.manifest import Manifest, manifest_from
from sweeper.hosts.shipping.placing import place
from sweeper.hosts.workspace import Workspace

_MOST_WORKSPACES_SEARCHED = 10  # the latest ones. By judgement, older ones seldom have today's files


class Piece(NamedTuple):
    """A piece is some of one content."""

    sha256: str  # of the whole content
    offset: int
    content: bytes
    is_last: bool


def is_up_to_date(workspace_name: str, version: str, basis: str) -> bool:
    """Return whether a workspace needs nothing at all."""
    workspace = Workspace(workspace_name)
    present = Inventory.read(workspace.path / inventory.FILE_NAME)
    if (present.version, present.basis) != (version, basis):
        return False
    wanted = Inventory(entries=present.entries, version=version, basis=basis)
    if _paths_to_place(workspace, present, wanted, keeps_changes=True):
        return False
    if wanted != present:  # so that the files which were looked into need not be again
        wanted.write(workspace.path / inventory.FILE_NAME)
    return True


def expect(
    workspace_name: str, entries: Mapping[str, Sequence[str]], version: str, basis: str, fresh: bool
) -> dict[str, int]:
    """Note what a workspace is to hold. Return the contents that this host lacks, each with the bytes that it has."""
    workspace = Workspace(workspace_name)
    workspace.make()
    incoming = _incoming(workspace)
    incoming.mkdir(exist_ok=True)
    present = Inventory.read(workspace.path / inventory.FILE_NAME)
    wanted = Inventory(entries=manifest_from(entries), version=version, basis=basis)
    paths = _paths_to_place(workspace, present, wanted, keeps_changes=present.basis == basis and not fresh)
    wanted.write(incoming / inventory.FILE_NAME)

    contents = [wanted.entries[path].content for path in paths if wanted.entries[path].is_file]
    _copy_from_workspaces({sha256 for sha256 in contents if not (incoming / sha256).exists()}, workspace)
    return {sha256: _bytes_arrived(incoming, sha256) for sha256 in contents if not (incoming / sha256).exists()}


def take(workspace_name: str, pieces: Sequence[Sequence[Any]]) -> None:
    """Add pieces to the contents that are arriving."""
    incoming = _incoming(Workspace(workspace_name))
    for piece in map(Piece._make, pieces):
        with _unfinished(incoming, piece.sha256).open("ab") as file:
            file.truncate(piece.offset)
            file.write(piece.content)
        if piece.is_last:
            _keep_if_whole(incoming, piece.sha256)


def put_in_place(workspace_name: str, *, without_missing: bool) -> list[str]:
    """Make a workspace hold what was expected. If contents are missing, return them and change nothing."""
    workspace = Workspace(workspace_name)
    incoming = _incoming(workspace)
    wanted = Inventory.read(incoming / inventory.FILE_NAME)
    files = [path for path, entry in wanted.entries.items() if entry.is_file]
    new_files = [path for path in files if path not in wanted.stamps and path not in wanted.stamps_left]
    missing = {
        path: wanted.entries[path].content
        for path in new_files
        if not (incoming / wanted.entries[path].content).exists()
    }
    if missing and not without_missing:
        return list(missing.values())
    for path in missing:
        del wanted.entries[path]
        new_files.remove(path)
        wanted.version = ""

    place(workspace.path, wanted, new_files, incoming)
    shutil.rmtree(incoming, ignore_errors=True)
    return []


def _incoming(workspace: Workspace) -> Path:
    return workspace.path / "incoming"


def _unfinished(incoming: Path, sha256: str) -> Path:
    return incoming / f"{sha256}.part"


def _bytes_arrived(incoming: Path, sha256: str) -> int:
    file = _unfinished(incoming, sha256)
    return file.stat().st_size if file.exists() else 0


def _keep_if_whole(incoming: Path, sha256: str) -> bool:
    file = _unfinished(incoming, sha256)
    if sha256_of(file) != sha256:
        file.unlink()
        return False
    file.replace(incoming / sha256)
    return True


# ---- What is there already ----


def _paths_to_place(workspace: Workspace, present: Inventory, wanted: Inventory, *, keeps_changes: bool) -> list[str]:
    """Return the paths that are not as they are wanted, and give `wanted` the stamps of the other files.

    With `keeps_changes`, a file is left alone if only the campaign's own launches and builds have changed it.
    """
    differing = []
    missing_folders = set()  # a link may have taken the place of one, and what is behind that is not the workspace's
    for path, entry in wanted.entries.items():
        stamp = stamp_of(workspace.path / path) if entry.is_file else None
        was_sent = present.entries.get(path) == entry
        if posixpath.dirname(path) in missing_folders:
            differing.append(path)
        elif stamp and was_sent and stamp == present.stamps.get(path):
            wanted.stamps[path] = stamp
        elif stamp and was_sent and keeps_changes and stamp == present.stamps_left.get(path):
            wanted.stamps_left[path] = stamp
        elif (entry.is_file and not was_sent) or entry_at(workspace.path / path) != entry:
            differing.append(path)
        elif stamp:
            wanted.stamps[path] = stamp
        if entry.kind == manifest.FOLDER and differing[-1:] == [path]:
            missing_folders.add(path)

    if keeps_changes:
        changed_here = [path for path in differing if present.entries.get(path) == wanted.entries[path]]
        wanted.stamps_left |= _left_by_launches(workspace, changed_here)
    return [path for path in differing if path not in wanted.stamps_left]


def _left_by_launches(workspace: Workspace, paths: Collection[str]) -> dict[str, str]:
    """Return the stamps of those of some files that are just as the workspace's launches and builds have left them."""
    stamps = {path: stamp_of(workspace.path / path) for path in paths}
    if not any(stamps.values()):
        return {}
    # These bring in pandas, which is too slow to import at every call.
    from sweeper.dependencies.files import size_and_time, status_of
    from sweeper.store import details
    from sweeper.store.folder import Store

    # A stored path may have a hidden value cut out of it, so only the size and the time are compared.
    states_left = set(details.read(Store(workspace.store), details.SideTable.WRITTEN)["state"])
    stamps_left = {}
    for path, stamp in stamps.items():
        if stamp and size_and_time(status_of(workspace.path / path)) in states_left:
            stamps_left[path] = stamp
    return stamps_left


def _copy_from_workspaces(lacking: set[str], workspace: Workspace) -> None:
    """Take what contents it can from this workspace and the host's others, as for a renamed file or a new campaign."""
    if not lacking:
        return
    incoming = _incoming(workspace)
    for folder in _latest_workspaces(workspace.path.parent):
        entries: Manifest = Inventory.read(folder / inventory.FILE_NAME).entries
        for path, entry in entries.items():
            if not entry.is_file or entry.content not in lacking or not stamp_of(folder / path):
                continue
            with contextlib.suppress(OSError):  # the other workspace may be in use
                shutil.copyfile(folder / path, _unfinished(incoming, entry.content))
                if _keep_if_whole(incoming, entry.content):
                    lacking.remove(entry.content)
        if not lacking:
            return


def _latest_workspaces(parent: Path) -> list[Path]:
    times = {}
    for file in parent.glob(f"*/{inventory.FILE_NAME}"):
        with contextlib.suppress(OSError):
            times[file.parent] = file.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)[:_MOST_WORKSPACES_SEARCHED]
