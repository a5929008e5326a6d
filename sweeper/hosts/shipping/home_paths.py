"""This module finds the absolute paths that lead into the campaign's folder, however the user has spelt that."""

import os
from pathlib import Path

from sweeper.dependencies.places import Places
from sweeper.planning.moved_paths import HomePaths


def paths_into(root: Path) -> HomePaths:
    """Return what knows a folder by its real path, the one by which the shell has come to it, and the one from ~."""
    spellings = {str(root), root.as_posix()}
    for written in (os.environ.get("PWD", ""), os.path.expanduser("~")):  # noqa: PTH111
        if not Path(written).is_absolute():
            continue
        for folder in (Path(written), *Path(written).parents):
            if root.is_relative_to(folder.resolve()):
                spellings.add(str(folder / root.relative_to(folder.resolve())))
                break
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111
    if home in root.parents:
        spellings.add(f"~/{root.relative_to(home).as_posix()}")
    return HomePaths(spellings)


def is_of_one_machine(path: str, root: Path) -> bool:
    """Return whether a path is among the system's own files and devices, of which a host has its own."""
    return Places(root, root).is_system(path) or path.startswith(("/dev/", "/proc/", "/sys/"))
