"""A selection says what goes to a host of the campaign's folder, and why the rest stays."""

import os
import posixpath
from dataclasses import dataclass, field

from sweeper.dependencies.places import Places
from sweeper.model import TextEnum

_MOST_LINKS_FOLLOWED = 40  # as on Linux


class Reason(TextEnum):
    """This says why a path stays at home. Its text follows the path in a message."""

    GIT = "is ignored by git"
    IGNORE = "is listed under ignore"
    OUTPUTS = "is where results go"
    OWN_OUTPUT = "was written by a run on this machine"
    CREDENTIAL_BY_NAME = "has the name of a credential"
    CREDENTIAL = "holds a private key or another secret"
    STORE = "is a store"
    ENVIRONMENT = "is a Python environment"
    TOOLS = "belongs to this machine's tools"
    LINK_ABOVE = "is a link to a folder that holds the campaign's or your home folder"
    UNREADABLE = "cannot be read"

    @property
    def yields_to_inputs(self) -> bool:
        return self in (Reason.GIT, Reason.IGNORE, Reason.OUTPUTS, Reason.OWN_OUTPUT)


@dataclass(frozen=True)
class File:
    """This is a file that is to be sent."""

    source: str  # where it is on this machine
    status: os.stat_result


@dataclass
class Selection:
    """A selection has paths that start from the campaign's folder, with forward slashes."""

    files: dict[str, File] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)  # each with its target
    left_out: dict[str, Reason] = field(default_factory=dict)  # what is within a folder is not listed

    def leave_out(self, path: str, reason: Reason) -> None:
        self.files.pop(path, None)
        self.links.pop(path, None)
        self.left_out[path] = reason

    def obstacle_to(self, path: str) -> str | None:
        """Return what is left out on the way to a path, through the links that are sent, or None if nothing is."""
        for _ in range(_MOST_LINKS_FOLLOWED):
            stop = next((step for step in steps_to(path) if step in self.left_out or step in self.links), None)
            if stop is None or stop in self.left_out:
                return stop
            target = posixpath.join(posixpath.dirname(stop), self.links[stop])
            path = posixpath.normpath(target + path.removeprefix(stop))
        return None


def steps_to(path: str) -> list[str]:
    """Return a, a/b and a/b/c for a/b/c."""
    parts = path.split("/")
    return ["/".join(parts[: count + 1]) for count in range(len(parts))]


def is_under_ignore(places: Places, path: str) -> bool:
    """Return whether the campaign's `ignore` takes in a path of a selection."""
    return places.is_ignored_name(path) or places.is_ignored_name(f"{places.root}/{path}")
