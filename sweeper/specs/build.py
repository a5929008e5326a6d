"""This spec says what a program is built from. Its key is a hash of its fields' `repr`s, as in launch.py."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sweeper.hashing import digest
from sweeper.specs.values import HashedFile, Variables, Words


class Source(NamedTuple):
    """A source is a file that a build names."""

    file: HashedFile
    step: int  # the number, from 0, of a step that reads it


@dataclass(frozen=True, repr=False)
class BuildSpec:
    """A build's spec holds everything that the build is given."""

    steps: tuple[Words, ...]
    env: Variables
    sources: tuple[Source, ...]
    copy: str | None = None  # the steps work in a private copy of this folder
    output: str | None = None  # the program that the steps make, unless they write it to {binary}

    @cached_property
    def key(self) -> str:
        return digest(ascii((self.steps, self.env, self.sources, self.copy, self.output)))

    def __repr__(self) -> str:
        return f"Build({self.key})"
