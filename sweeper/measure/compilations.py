"""This module remembers what a run's static function has compiled, so that points which give it the same share that."""

import json
from dataclasses import dataclass
from typing import Any

from sweeper.build.steps import Built
from sweeper.hashing import digest
from sweeper.process.compiling.protocol import Guesses
from sweeper.specs.launch import LaunchSpec, PlannedPoint


@dataclass(frozen=True)
class Compiled:
    """This is what came of one call of the static function."""

    built: Built
    parameters: tuple[str, ...]  # the parameters and derived values that the function takes
    printed: str  # it is kept only if the call has failed
    guesses: Guesses


def arguments_of(point: PlannedPoint) -> dict[str, Any]:
    """Return all the arguments of a point, of which the static function gets those that it names."""
    assert point.spec.function
    arguments: dict[str, Any] = json.loads(point.spec.function.arguments)
    return arguments


def process_of(point: PlannedPoint) -> LaunchSpec:
    """Return what a point gives the static function's process. Points that agree in this can share one."""
    return point.spec._replace(
        function=None, files=(), profiling=None, verification=None, records_file=None, service=None
    )


class Compilations:
    """These are the compilations of all the workers of one run."""

    def __init__(self) -> None:
        self._parameters_by_process: dict[LaunchSpec, tuple[str, ...]] = {}  # known once the function is imported
        self._compiled: dict[tuple[LaunchSpec, str], Compiled] = {}

    def of(self, point: PlannedPoint) -> Compiled | None:
        """Return a point's compilation, or None if it has yet to be made."""
        parameters = self._parameters_by_process.get(process_of(point))
        if parameters is None:
            return None
        return self._compiled.get(_identity(point, parameters))

    def add(self, point: PlannedPoint, compiled: Compiled) -> None:
        self._compiled[_identity(point, compiled.parameters)] = compiled
        self._parameters_by_process[process_of(point)] = compiled.parameters


def _identity(point: PlannedPoint, parameters: tuple[str, ...]) -> tuple[LaunchSpec, str]:
    """Return all that a call of the static function is given at a point."""
    arguments = arguments_of(point)
    return process_of(point), json.dumps([arguments[name] for name in parameters])


def hash_of_arguments(point: PlannedPoint, compiled: Compiled) -> str:
    """Return a hash that is the same for the points which give the static function the same arguments."""
    _process, arguments = _identity(point, compiled.parameters)
    return digest(arguments)
