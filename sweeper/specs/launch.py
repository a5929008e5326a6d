"""These specs say what one point's launches are given.

A key is a hash of a spec's `repr`. So the order of the fields is part of the store's format, and so are the names of
`Source`, `FunctionCall`, `Profiling`, `Verification`, `ServiceSpec` and `ContainerSpec` and of their fields. A change
would have stores measured again. The records are named tuples where a plan makes one for each point, since it may have
millions.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sweeper.hashing import digests
from sweeper.model import Point
from sweeper.specs.build import BuildSpec
from sweeper.specs.container import ContainerSpec
from sweeper.specs.profiling import Profiling
from sweeper.specs.values import HashedFile, Variables, Words


class FunctionCall(NamedTuple):
    """This names a Python function, and holds its arguments at one point."""

    file: str
    name: str
    arguments: str  # as JSON
    optional: Words  # the arguments that the function need not take


class Verification(NamedTuple):
    """This says where a point's answer is, and where the right one comes from."""

    file: str | None  # what a launch writes, or None for what its function returns
    dtype: str | None
    expected: str | None  # this file is among the spec's `files`
    reference: str | None  # the key that its reference point has without this field


class ServiceSpec(NamedTuple):
    """A service's spec holds everything that it is given. Points whose services have the same spec share one."""

    argv: Words
    env: Variables
    cwd: str
    gpus: int
    files: tuple[HashedFile, ...]  # the program and its script
    build: BuildSpec | None  # this and the next are None unless the service is given {binary}
    host_build: BuildSpec | None
    ready: str | None  # a regular expression
    port: str | None  # what {port} stands for, if the service is given that


class LaunchSpec(NamedTuple):
    """A launch's spec holds everything that a point's launches get, whichever pass they are for.

    Its paths have the marks of specs/places.py in them, so that its key is the same on every machine.
    """

    argv: Words
    name: str  # of the program, its script or the function
    prefix: Words
    env: Variables
    cwd: str
    stdin: str | None
    gpus: int
    files: tuple[HashedFile, ...]  # the program, its script, stdin, `inputs` and the expected answer
    build: BuildSpec | None
    host_build: BuildSpec | None
    function: FunctionCall | None
    # This field and any later ones are None where they are unset. A new field goes last.
    profiling: Profiling | None
    verification: Verification | None
    records_file: str | None  # what a launch writes its table to
    service: ServiceSpec | None
    container: ContainerSpec | None  # for its service too


_ALWAYS_HASHED_FIELDS = LaunchSpec._fields.index("profiling")


def keys_of(specs: Iterable[LaunchSpec]) -> list[str]:
    """Return each spec's key, which is a hash of its fields, so that a new field counts wherever it is set."""
    return digests([ascii(_hashed_fields(spec)) for spec in specs])


def _hashed_fields(spec: LaunchSpec) -> tuple[object, ...]:
    """Return a spec without the unset fields at its end, so that adding a field does not change any stored key."""
    end = len(spec)
    while end > _ALWAYS_HASHED_FIELDS and spec[end - 1] is None:
        end -= 1
    return spec[:end]  # a slice is a plain tuple, whose repr does not have the names of the fields


@dataclass(frozen=True, slots=True)
class PlannedPoint(Point):
    """A planned point carries the spec that its key was made from."""

    spec: LaunchSpec
