"""A `Key` is the declaration of one config key: how it is read, what it holds, and how the manual describes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sweeper.model import TextEnum


class Holds(TextEnum):
    """This says what a key's value is made of, which decides how the names in it are checked and renamed."""

    SETTINGS = "settings"  # numbers, flags and choices, in which no parameter is named
    TEXT = "text"  # the user's own text. It is the same at every point, so a placeholder in it is refused
    PATTERNS = "patterns"  # regular expressions, which are the same at every point too
    TEMPLATES = "templates"  # text with placeholders, such as {n}
    EXPRESSIONS = "expressions"  # arithmetic over bare names, such as 2 * n
    PARAMETER_NAMES = "parameter names"
    COLUMN_NAMES = "column names"  # the names of metrics or of parameters
    VALUES_BY_PARAMETER = "values by parameter"  # a mapping whose keys are parameters, or a list of such mappings


class Names(TextEnum):
    """This says which names a template or an expression may use, which depends on when it is worked out."""

    OF_POINT = "of the point"  # its parameters and derived values
    BEFORE_LAUNCH = "before the launch"  # those, with {binary}, {arch} and {bundled}
    AT_LAUNCH = "at the launch"  # those, with {scratch} too
    OF_BUILD = "of the build"  # the point's, with the figures of the static pass
    OF_OUTPUT = "of the output"  # the point's, with the captures or whatever a function returns
    OF_TABLE = "of the table"  # the point's, with any metric. Which metrics there are shows only after a launch


class Syntax(TextEnum):
    """This says how the text after `key=` is read on the command line."""

    VALUE = "value"  # a number, a word, a [list] or a {mapping}
    LIST = "list"  # as VALUE, and a,b is a list too
    TEXT = "text"  # text as it stands, or a [list]
    TEXTS = "texts"  # text, a [list], or a {mapping} whose entries are TEXT
    PATTERN = "pattern"  # text as it stands, even if it starts with a bracket
    PATTERNS = "patterns"  # a {mapping} whose entries are PATTERN
    SWEEPS = "sweeps"  # a {mapping} whose entries are in the sweep grammar


class Topic(TextEnum):
    """A topic is the heading under which the manual lists a key."""

    POINTS = "Points"
    PROGRAM = "The program"
    PROFILING = "Profiling"
    OCCUPANCY = "Occupancy"
    OUTPUT = "What the program prints"
    CORRECTNESS = "Checking the answer"
    RANKING = "Ranking"
    LAUNCHES = "Launches and repeats"
    STORE = "The store"
    CLUSTERS = "Clusters"


_USUAL_SYNTAX = {
    Holds.TEXT: Syntax.TEXT,
    Holds.PATTERNS: Syntax.PATTERN,
    Holds.TEMPLATES: Syntax.TEXT,
    Holds.EXPRESSIONS: Syntax.TEXT,
    Holds.PARAMETER_NAMES: Syntax.LIST,
    Holds.COLUMN_NAMES: Syntax.LIST,
}


@dataclass(frozen=True, kw_only=True)
class Key:
    """A key's declaration says how its value is read, what the value holds, and how the manual describes it."""

    read: Callable[[Any], Any]  # turns what was written into the value, or raises a SweeperError
    description: str  # whole sentences, in Markdown
    default_text: str  # the default as a user would write it, in Markdown; empty if there is none
    topic: Topic | None = None  # a key within a section has none of its own
    holds: Holds = Holds.SETTINGS
    may_use: Names = Names.OF_POINT  # matters only for templates and expressions
    syntax: Syntax | None = None  # needed only where it is not the usual one for what the key holds
    instead_of_placeholder: str = ""  # the advice that goes with the refusal of a placeholder
    section: type | None = None  # the dataclass that declares the keys within this one
    short_for: str | None = None  # with "name", `executor: slurm` is short for `executor: {name: slurm}`
    null_is_none: bool = False  # for other keys, null stands for the default

    @property
    def override_syntax(self) -> Syntax:
        return self.syntax or _USUAL_SYNTAX.get(self.holds, Syntax.VALUE)
