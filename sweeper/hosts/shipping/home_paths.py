"""This module finds the absolute paths that lead into the campaign's folder, however the user has spelt that."""

import os
import re
from pathlib import Path

from sweeper.dependencies.places import Places

# A path begins a word, or follows a separator, a quote or an option such as -I.
_BEFORE_PATH = r"""(?P<before>^|[\s=:,;'"@(<>]|(?:^|(?<=[\s,='"]))-[A-Za-z]+|file://)"""
_REST_OF_PATH = r"""(?P<rest>[/\\][^\s:,;'")]*|(?=$|[\s:,;'")]))"""


class HomePaths:
    """This knows the names that the campaign's folder has on this machine."""

    def __init__(self, root: Path) -> None:
        spellings = sorted(_spellings_of(root), key=len, reverse=True)
        self._spellings = spellings
        self._pattern = re.compile(f"{_BEFORE_PATH}(?:{'|'.join(map(re.escape, spellings))}){_REST_OF_PATH}")

    def moved(self, text: str, folder: str) -> str:
        """Return a text with another folder in place of the campaign's."""
        if not any(spelling in text for spelling in self._spellings):  # the quick way out, for a large table of points
            return text
        return self._pattern.sub(lambda path: path["before"] + folder + path["rest"].replace(os.sep, "/"), text)

    def occur_in(self, text: str) -> bool:
        return self.moved(text, "") != text


def _spellings_of(root: Path) -> set[str]:
    """Return a folder's real path, the one by which the shell has come to it, and the one from ~."""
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
    return spellings


def is_of_one_machine(path: str, root: Path) -> bool:
    """Return whether a path is among the system's own files and devices, of which a host has its own."""
    return Places(root, root).is_system(path) or path.startswith(("/dev/", "/proc/", "/sys/"))
