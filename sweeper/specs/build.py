"""This spec says what a program is built from. Its key is a hash of its fields' `repr`s, as in launch.py."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sweeper.hashing import digest
from sweeper.specs.container import ContainerSpec
from sweeper.specs.values import HashedFile, Variables, Words


class Source(NamedTuple):
    """A source is a file that a build names."""

    file: HashedFile
    step: int  # the number, from 0, of a step that reads it


class Define(NamedTuple):
    """A define gives a macro or a constant its value in a build's private copy."""

    file: str  # from the top of the copy
    name: str
    value: str


@dataclass(frozen=True, repr=False)
class BuildSpec:
    """A build's spec holds everything that the build is given."""

    steps: tuple[Words, ...]
    env: Variables
    sources: tuple[Source, ...]
    copy: str | None = None  # the steps work in a private copy of this folder
    output: str | None = None  # the program that the steps make, unless they write it to {binary}
    within: str | None = None  # the subfolder of the copy that the steps and `output` start from
    defines: tuple[Define, ...] = ()
    container: ContainerSpec | None = None

    @cached_property
    def key(self) -> str:
        fields = (self.steps, self.env, self.sources, self.copy, self.output)
        if self.container:
            return digest(ascii((*fields, self.within, self.defines, self.container)))
        if self.within or self.defines:  # only then, so that every other build keeps the key that stores have for it
            return digest(ascii((*fields, self.within, self.defines)))
        return digest(ascii(fields))

    def __repr__(self) -> str:
        return f"Build({self.key})"
