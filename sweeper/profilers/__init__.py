"""The registry of profilers. Outside it, a tool is named only in its own package."""

from sweeper.profilers.base import Profiler
from sweeper.profilers.legacy import Legacy
from sweeper.profilers.ncu import Ncu
from sweeper.profilers.nsys import Nsys
from sweeper.profilers.nvprof import Nvprof

PROFILERS: dict[str, Profiler] = {profiler.name: profiler for profiler in (Nvprof(), Ncu(), Nsys(), Legacy())}
PAIRS = {"nsys_ncu": ("nsys", "ncu")}  # times by the first, counters by the second
