"""This is the registry of profilers. Outside it, a tool is named only in its own package."""

from sweeper.model import NO_PROFILER
from sweeper.passes import Role
from sweeper.profilers.cupti import Cupti
from sweeper.profilers.legacy import LegacyReader
from sweeper.profilers.ncu import Ncu
from sweeper.profilers.nsys import Nsys
from sweeper.profilers.nvprof import Nvprof
from sweeper.profilers.pytorch import PytorchReader
from sweeper.profilers.reading import LogReader
from sweeper.profilers.running import Profiler

PROFILERS: dict[str, Profiler] = {profiler.name: profiler for profiler in (Nvprof(), Ncu(), Nsys(), Cupti())}
PAIRS = {"nsys_ncu": ("nsys", "ncu")}  # the first tool takes the times, and the second reads the counters
_ONLY_IMPORTED = (LegacyReader(), PytorchReader())  # the readers of tools that sweeper never runs


def only_takes_times(name: str) -> bool:
    """Return whether a value of the key `profiler` rules out counters."""
    return name == NO_PROFILER or (name in PROFILERS and Role.COUNTERS not in PROFILERS[name].roles)


def readers() -> dict[str, LogReader]:
    """Return the reader of each tool whose results a store may hold, by the tool's name."""
    of_profilers = [profiler.reader for profiler in PROFILERS.values()]
    return {reader.name: reader for reader in (*of_profilers, *_ONLY_IMPORTED)}
