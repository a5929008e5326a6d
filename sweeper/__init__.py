"""Sweep the launch parameters of unmodified CUDA programs. The names in `__all__` are the whole public interface."""

from typing import TYPE_CHECKING, Any

from sweeper.errors import SweeperError
from sweeper.gpu.occupancy import Occupancy, theoretical_occupancy
from sweeper.version import __version__

if TYPE_CHECKING:
    from sweeper.api import best, calls, edit, explain, history, load, merge, output, read_log, run, table, view
    from sweeper.process.bench.calling import bench
    from sweeper.process.compiling.triton_kernels import compile_triton
    from sweeper.process.host import region

__all__ = [
    "Occupancy",
    "SweeperError",
    "__version__",
    "bench",
    "best",
    "calls",
    "compile_triton",
    "edit",
    "explain",
    "history",
    "load",
    "merge",
    "output",
    "read_log",
    "region",
    "run",
    "table",
    "theoretical_occupancy",
    "view",
]


def __getattr__(name: str) -> Any:
    """Import pandas only when it is needed, so that the command line starts at once."""
    if name == "bench":
        from sweeper.process.bench.calling import bench

        return bench
    if name == "compile_triton":
        from sweeper.process.compiling.triton_kernels import compile_triton

        return compile_triton
    if name == "region":
        from sweeper.process.host import region

        return region
    if name in __all__:
        from sweeper import api

        return getattr(api, name)
    raise AttributeError(f"module 'sweeper' has no attribute '{name}'")
