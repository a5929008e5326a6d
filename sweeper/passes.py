"""This table lists the passes that a point can go through. Code asks a row of it, and never compares a pass's name."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum


class Role(Enum):
    """A role is what a profiler is used for. One campaign may use a different profiler for each."""

    TIMES = "kernel times"
    COUNTERS = "counters"


@dataclass(frozen=True, eq=False)
class PassKind:
    """A kind of pass says what its launches measure, and what follows from that."""

    name: str
    precedence: int  # where two passes give the same metric, the table shows the higher
    tool: Role | None = None  # which profiler runs it
    launches: bool = True
    is_timed: bool = False  # its times count, and repeats multiply it
    sanitizes: bool = False  # it runs the tool of compute-sanitizer that it is named after, and only on winners

    @property
    def reads_counters(self) -> bool:
        """Return whether it reads counters. Kernels are then replayed, which distorts their times."""
        return self.tool is Role.COUNTERS

    @property
    def is_essential(self) -> bool:
        """Return whether a point that fails this pass has no result, and so gets no further launches."""
        return self.is_timed or not self.launches


STATIC = PassKind("static", precedence=1, launches=False)
PLAIN = PassKind("plain", precedence=4, is_timed=True)
SUMMARY = PassKind("summary", precedence=4, tool=Role.TIMES, is_timed=True)
TRACE = PassKind("trace", precedence=3, tool=Role.TIMES)
METRICS = PassKind("metrics", precedence=2, tool=Role.COUNTERS)

MEASURING_KINDS = {kind.name: kind for kind in (STATIC, PLAIN, SUMMARY, TRACE, METRICS)}  # the choices of `passes`
SANITIZERS = {  # the choices of `sanitize`
    name: PassKind(name, precedence=0, sanitizes=True) for name in ("memcheck", "racecheck", "initcheck", "synccheck")
}
KINDS = MEASURING_KINDS | SANITIZERS  # in the order in which they run


def names_of_passes(test: Callable[[PassKind], object]) -> list[str]:
    """Return the names of the passes that meet a test, to select stored rows by."""
    return [kind.name for kind in KINDS.values() if test(kind)]
