"""`compile_triton` is called with no word of the campaign, so it learns from here what its process is doing."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from sweeper.errors import SweeperError
from sweeper.gpu.resources import JitResources


@dataclass(frozen=True)
class StaticCall:
    """This is a call of a static function that is under way."""

    arch: str
    kernels: list[JitResources] = field(default_factory=list)  # that it has compiled so far
    doubts: list[str] = field(default_factory=list)  # that a launch would compile other kernels than those
    guessed: list[str] = field(default_factory=list)  # their arguments that were taken to be multiples of 16
    given: list[int] = field(default_factory=list)  # the integers that they were given exactly


_calls: list[StaticCall] = []


@contextlib.contextmanager
def static_call(arch: str) -> Iterator[StaticCall]:
    """Collect the kernels that are compiled during the block."""
    _calls.append(StaticCall(arch))
    try:
        yield _calls[-1]
    finally:
        _calls.pop()


def current_call() -> StaticCall:
    """Return the call of a static function that is under way, or raise if there is none."""
    if not _calls:
        raise SweeperError(
            "sweeper.compile_triton works only within a campaign's static function, as in static: bench.py:compile. "
            "The timed function launches its kernel as usual."
        )
    return _calls[-1]
