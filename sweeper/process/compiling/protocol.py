"""This module defines what the process that calls a static function tells sweeper, besides host_protocol's events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sweeper.gpu.resources import JitResources
from sweeper.model import Status

HOST_MODULE = "sweeper.process.compiling.host"
MULTIPLE = 16  # Triton compiles a kernel of its own for integers and addresses that are multiples of this


@dataclass(frozen=True)
class Guesses:
    """These tell what a call's signatures have left open about the integers that a launch passes."""

    arguments: Sequence[str] = ()  # that were taken to be multiples of 16
    given: Sequence[int] = ()  # the values of all the other integers


@dataclass(frozen=True)
class Compilation:
    """A compilation is what came of one call of a static function."""

    kernels: tuple[JitResources, ...] = ()
    status: Status = Status.OK
    message: str | None = None  # why it has failed, or else a doubt about its kernels
    guesses: Guesses = Guesses()
    exit_code: int | None = None  # of the process that made the call, if it ended within that
    printed: str = ""  # it is kept only if the call has failed
    complaint: str | None = None  # the first error that a compiler has printed there

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> "Compilation":
        kernels = tuple(JitResources(**kernel) for kernel in facts["kernels"])
        guesses = Guesses(**facts["guesses"])
        return cls(**{**facts, "kernels": kernels, "status": Status(facts["status"]), "guesses": guesses})
