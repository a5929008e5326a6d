"""A manifest says what a workspace is to hold. Home and the host both read it, so this module is light to import."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# An entry is of one of these kinds.
FILE = "file"
PROGRAM = "program"  # a file that may be run
FOLDER = "folder"
LINK = "link"


class Entry(NamedTuple):
    """An entry says what is at one path."""

    kind: str
    content: str = ""  # a file's SHA-256, or a link's target

    @property
    def is_file(self) -> bool:
        return self.kind in (FILE, PROGRAM)


# The paths start from the workspace, and have forward slashes. A folder comes before all that is in it, and
# files come in the order of their age, the oldest first.
Manifest = dict[str, Entry]


def manifest_from(stored: Mapping[str, Sequence[str]]) -> Manifest:
    """Return a manifest that has been through JSON."""
    return {path: Entry(*entry) for path, entry in stored.items()}
