"""The passes that a point can go through. Code asks a row of this table, and never compares a pass's name."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum


class Role(Enum):
    """What a profiler is used for. One campaign may use a different profiler for each."""

    TIMES = "kernel times"
    COUNTERS = "counters"


@dataclass(frozen=True, eq=False)
class PassKind:
    name: str
    precedence: int  # where two passes give the same metric, the table shows the higher
    tool: Role | None = None  # which profiler runs it
    launches: bool = True
    is_timed: bool = False  # its times count, and repeats multiply it

    @property
    def reads_counters(self) -> bool:
        """Kernels are then replayed, which distorts their times."""
        return self.tool is Role.COUNTERS

    @property
    def is_essential(self) -> bool:
        """A point that fails such a pass is no result, and gets no further launches."""
        return self.is_timed or not self.launches


STATIC = PassKind("static", 1, launches=False)
PLAIN = PassKind("plain", 4, is_timed=True)
SUMMARY = PassKind("summary", 4, Role.TIMES, is_timed=True)
TRACE = PassKind("trace", 3, Role.TIMES)
METRICS = PassKind("metrics", 2, Role.COUNTERS)

KINDS = {kind.name: kind for kind in (STATIC, PLAIN, SUMMARY, TRACE, METRICS)}  # in the order in which they run


def names(test: Callable[[PassKind], object]) -> list[str]:
    """Of the passes that meet a test, to select stored rows by."""
    return [kind.name for kind in KINDS.values() if test(kind)]
