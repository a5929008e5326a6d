"""One thing outside a launch's spec that its result depends on, with the state that it was in."""

from enum import Enum
from typing import NamedTuple


class Kind(str, Enum):
    """What a dependency is. The values are stored."""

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
    IMAGE = "image"  # a container image's id
    TOOL = "tool"  # a compiler's version, or Python's search path
    UNKNOWABLE = "unknowable"  # something that cannot be looked at, so the launch is never reused


PATH_KINDS = (
    Kind.FILE,
    Kind.LARGE_FILE,
    Kind.REWRITTEN,
    Kind.LINK,
    Kind.LISTING,
    Kind.SOURCE_LISTING,
    Kind.GLOB,
    Kind.FOLDER,
)


class Dependency(NamedTuple):
    """A file, a variable or the like, by its name, and the state in which a launch met it."""

    kind: Kind
    name: str
    state: str


class Vantage(Enum):
    """From where a stored launch's dependencies are looked at."""

    SAME_MACHINE = "everything is in sight"
    LOGIN_NODE = "the user's files and variables are in sight, but not the system that launched it"
    OTHER_DEVICE = "as from a login node, but the other machine also had its own ordinary variables"
