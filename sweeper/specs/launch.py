"""What one point's launches are given, and what its program is built from."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sweeper.model import Point, digest, digests

Words = tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Hidden:
    """A value that reaches the program and nothing else. In a key, its fingerprint stands for it."""

    value: str
    fingerprint: str

    def __repr__(self) -> str:
        return f"Hidden({self.fingerprint})"


Variables = tuple[tuple[str, str | Hidden], ...]


class HashedFile(NamedTuple):
    """A file whose content is part of a key."""

    path: str
    content: str  # a hash

    def __repr__(self) -> str:
        return f"{self.path!a}={self.content}"


class Source(NamedTuple):
    """A file that a build names."""

    file: HashedFile
    step: int  # the first that reads it


@dataclass(frozen=True, repr=False)
class BuildSpec:
    """All that a build is given."""

    steps: tuple[Words, ...]
    env: Variables
    sources: tuple[Source, ...]
    copy: str | None = None  # the folder that the steps work in a copy of
    output: str | None = None

    @cached_property
    def key(self) -> str:
        return digest(ascii((self.steps, self.env, self.sources, self.copy, self.output)))

    def __repr__(self) -> str:
        return f"Build({self.key})"


class FunctionCall(NamedTuple):
    """A Python function, and its arguments at one point."""

    file: str
    name: str
    arguments: str  # as JSON
    optional: Words  # the arguments that it need not take


class Profiling(NamedTuple):
    """What one point asks of the profilers, where placeholders make that its own."""

    kernels: str | None  # a regular expression; None if the passes' own holds
    args: tuple[tuple[str, Words], ...]  # for some passes, by name, the user's options


class LaunchSpec(NamedTuple):
    """All that a point's launches get, in every pass. Its paths have the marks of specs/places.py in them."""

    argv: Words
    name: str  # the program's, its script's or the function's
    prefix: Words
    env: Variables
    cwd: str
    stdin: str | None
    gpus: int
    files: tuple[HashedFile, ...]  # the program, its script, stdin and `inputs`
    build: BuildSpec | None
    host_build: BuildSpec | None
    function: FunctionCall | None
    profiling: Profiling | None


def keys_of(specs: Iterable[LaunchSpec]) -> list[str]:
    """Return each spec's key, which is a hash of all its fields. A new field needs no further step to count.

    The last field is hashed only where it is set, as the store's format has it.
    """
    return digests([ascii(spec[:] if spec.profiling else spec[:-1]) for spec in specs])


def revealed(variables: Variables) -> dict[str, str]:
    return {name: value.value if isinstance(value, Hidden) else value for name, value in variables}


@dataclass(frozen=True, slots=True)
class PlannedPoint(Point):
    """A point, with the spec that its key is of."""

    spec: LaunchSpec
