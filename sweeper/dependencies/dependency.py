"""A dependency is one thing outside a launch's spec that its result depends on, with the state that it was in."""

from enum import Enum
from typing import NamedTuple

from sweeper.model import TextEnum


class DependencyKind(TextEnum):
    """A dependency's kind says what it is, and so what its state holds. Its text is stored."""

    FILE = "file"  # a hash of its content, or that it is absent or a folder
    LARGE_FILE = "large_file"  # its size and time, since hashing it would take too long
    REWRITTEN = "rewritten"  # the origin of a file that the launch both read and wrote
    LINK = "link"  # where a symbolic link leads
    LISTING = "listing"  # the names in a folder
    SOURCE_LISTING = "source_listing"  # the names of the source files in a folder
    GLOB = "glob"  # the paths that a pattern matches
    FOLDER = "folder"  # no file has been added anywhere under a folder
    VARIABLE = "variable"  # one that the program asked for
    STEERING = "steering"  # all the variables that are known to steer compilers and runtimes
    COMMAND = "command"  # where PATH leads for a program's name
    IMAGE = "image"  # a container image's id; the name is the engine's, a space and the image's
    TOOL = "tool"  # a compiler's version, or Python's search path
    UNKNOWABLE = "unknowable"  # something that cannot be looked at, so the launch is never reused; the name says why


LISTING_KINDS = (
    DependencyKind.LISTING,
    DependencyKind.SOURCE_LISTING,
    DependencyKind.GLOB,
)  # their state is a list of names, as JSON
PATH_KINDS = (
    DependencyKind.FILE,
    DependencyKind.LARGE_FILE,
    DependencyKind.REWRITTEN,
    DependencyKind.LINK,
    *LISTING_KINDS,
    DependencyKind.FOLDER,
)  # named by a path

Subject = tuple[DependencyKind, str]  # a dependency's kind and name, before its state has been looked at


class Dependency(NamedTuple):
    """This names a file, a variable or the like, and holds the state in which a launch met it."""

    kind: DependencyKind
    name: str
    state: str


class Vantage(Enum):
    """A vantage says from where a stored launch's dependencies are looked at, and so which can be checked."""

    SAME_MACHINE = "everything is in sight"
    LOGIN_NODE = "the user's files and variables are in sight, but not the system that launched it"
    OTHER_DEVICE = "as from a login node, but the other machine also had its own ordinary variables"
