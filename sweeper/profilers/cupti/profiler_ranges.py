"""This module works out what a process did between its calls of cudaProfilerStart and cudaProfilerStop.

The library records everything, so that the trace can be shown to be whole, and notes each of those calls.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweeper.profilers.cupti.notes import Notes


class ProfilerRanges:
    """These are the stretches in which one process had profiling on. It is off until the first start."""

    def __init__(self, notes: Notes) -> None:
        switches = notes.profiler_switches()
        self._correlations = [switch.correlation for switch in switches]
        self._times = sorted(switch.time for switch in switches)
        self._is_on_after = np.array([False, *(switch.is_start for switch in switches)])  # by the number of switches

    def hold_requests(self, correlations: ArrayLike) -> NDArray[np.bool_]:
        """Return which calls were asked for within a range, however much later the GPU ran them."""
        return np.asarray(self._is_on_after[np.searchsorted(self._correlations, correlations)])

    def hold_time(self, time: int) -> bool:
        return bool(self._is_on_after[np.searchsorted(self._times, time)])
