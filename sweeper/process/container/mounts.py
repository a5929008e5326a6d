"""This module decides which of this machine's folders a container gets. Each appears at its own path."""

import csv
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from sweeper.config.container_section import FILE_RUNTIMES, values_of
from sweeper.dependencies.container_view import Mount
from sweeper.dependencies.folder import is_store
from sweeper.dependencies.places import SYSTEM_FOLDERS, is_within

# An image has these folders, but keeps nothing of its own there that a command would name.
_USERS_FOLDERS = ("/home", "/root", "/tmp", "/var/tmp", "/mnt", "/media", "/srv")
_NEVER_MOUNTED = (*SYSTEM_FOLDERS, "/proc/", "/sys/", "/dev/", "/run/")
_SEPARATORS = re.compile(r"""[=:,;\s"']""")
_JOINED_OPTION = re.compile(r"^(-[IL]|@)")
_FROM_IMAGE_FILE = "image-src"  # with this, Apptainer mounts what is within a file, which is as hidden as a volume
_MOST_ENTRIES = 10_000  # that are looked through for links, the shallowest first; by judgement


def mounted_by_user(args: Sequence[str], root: Path, *, is_engine: bool) -> list[Mount]:
    """Return the mounts that the runtime's arguments ask for, and those of Apptainer's variables."""
    long_forms = values_of(("--mount",), args)
    if is_engine:
        pairs = values_of(("-v", "--volume"), args)
    else:
        lists = [*values_of(("-B", "--bind", "-H", "--home"), args), *_apptainers_settings("BIND", "BINDPATH", "HOME")]
        pairs = [pair for listed in lists for pair in listed.split(",") if pair]
        long_forms += [line for lines in _apptainers_settings("MOUNT") for line in lines.splitlines()]

    mounts = []
    for pair in pairs:
        source, _, rest = pair.partition(":")
        target = rest.partition(":")[0]
        if is_engine and not target:  # a new and empty volume
            continue
        is_volume = not source.startswith(("/", ".")) if is_engine else _FROM_IMAGE_FILE in rest
        path = os.path.normpath(root / source)
        mounts.append(Mount(None if is_volume else path, os.path.normpath(target or path)))
    for row in csv.reader(long_forms):
        settings = {name: value for name, _, value in (setting.partition("=") for setting in row)}
        source = settings.get("source") or settings.get("src", "")
        target = settings.get("target") or settings.get("destination") or settings.get("dst", "")
        is_bind = settings.get("type", "volume" if is_engine else "bind") == "bind" and _FROM_IMAGE_FILE not in settings
        if source and target:
            mounts.append(Mount(os.path.normpath(root / source) if is_bind else None, os.path.normpath(target)))
    return mounts


def _apptainers_settings(*names: str) -> list[str]:
    """Return the values of the variables that stand for some of Apptainer's options, under both of its names."""
    return [os.environ.get(f"{runtime.upper()}_{name}", "") for runtime in FILE_RUNTIMES for name in names]


def is_images_own(path: str, own_folders: Collection[str]) -> bool:
    """Return whether a path means the image's file, even if this machine has one of that name too."""
    if any(is_within(path, folder) for folder in _USERS_FOLDERS):
        return False
    is_systems = path == os.sep or (path + os.sep).startswith(_NEVER_MOUNTED)
    return is_systems or any(is_within(path, folder) for folder in own_folders)


def folders_named_in(words: Iterable[str], cwd: str, mounted: Sequence[str]) -> set[str]:
    """Return the folders that hold what some words name, whole or in a part such as --data=/x or -I../include.

    A file is never mounted alone, since it could then not be replaced. The `mounted` folders are never taken apart.
    """
    folders = set()
    for word in words:
        for part in _possible_paths(word, mounted):
            name = _JOINED_OPTION.sub("", part)
            if not name.startswith(("/", "../")) and name != os.pardir:
                continue
            path = os.path.normpath(Path(cwd, name))
            folder = _folder_of(path)
            if os.path.isdir(folder):  # noqa: PTH112
                folders |= {folder, _folder_of(os.path.realpath(path))}
    return set(filter(os.path.isdir, folders))


def _possible_paths(word: str, mounted: Sequence[str]) -> set[str]:
    wholes = {word, word.partition("=")[2]}
    if any(map(os.path.exists, wholes)):
        return wholes
    for folder in mounted:
        word = word.replace(folder, "MOUNTED")
    return {*wholes, *_SEPARATORS.split(word)}


def folders_linked_from(root: Path) -> set[str]:
    """Return the folders that the links under the campaign's folder lead to, as one to a shared data set does."""
    links = filter(os.path.islink, itertools.islice(_paths_under(root), _MOST_ENTRIES))
    return {_folder_of(os.path.realpath(link)) for link in links if os.path.exists(link)}  # noqa: PTH110


def _folder_of(path: str) -> str:
    return path if os.path.isdir(path) else str(Path(path).parent)  # noqa: PTH112


def _paths_under(root: Path) -> Iterator[str]:
    """Yield the paths under a folder, the shallowest first, without those in hidden folders and stores."""
    folders = [str(root)]
    for folder in folders:  # the list grows meanwhile
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            yield entry.path
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".") and not is_store(entry.path):
                folders.append(entry.path)


def without_repeats(mounts: Iterable[Mount], already: Collection[Mount] = ()) -> list[Mount]:
    """Return the mounts that no other one makes needless. `already` are made in any case."""
    kept: list[Mount] = []
    for mount in sorted(set(mounts), key=lambda mount: (mount.target, mount.is_tool)):
        if any(other.target == mount.target for other in (*already, *kept)):
            continue
        holders = [other for other in kept if is_within(mount.target, other.target)]
        if not any(mount.is_tool or not holder.is_tool for holder in holders):
            kept.append(mount)
    return kept
