"""This module watches a launch's GPUs for what would make its times unfair."""

import re
from collections.abc import Sequence

from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers import other_processes
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Flag, Pass, Verdict
from sweeper.specs.launch import PlannedPoint
from sweeper.specs.passes import PassSpec

_MEMORY_METRIC = re.compile("dram|l2|lts__|memory")  # of the units that the whole GPU shares


class GpuHealth(Observer):
    """This observer flags a launch whose GPU was throttled, was used by someone else, or drove a display."""

    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._flags: set[str] = set()
        self._has_had_last_look = False
        self._is_function = isinstance(launch.point, PlannedPoint) and bool(launch.point.spec.function)
        self._look(is_running=False)

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return bool(gpus)

    def running(self) -> None:
        self._look(is_running=True)

    def program_ended(self) -> None:
        self._look(is_running=False)
        self._has_had_last_look = True

    def ended(self) -> Observation:
        if not self._has_had_last_look:
            self.program_ended()
        if _may_count_memory_traffic(self.launch.pass_) and any(map(health.drives_display, self.launch.gpus)):
            self._flags.add(Flag.DISPLAY)
        return Observation(verdict=Verdict(flags=tuple(sorted(self._flags))))

    def _look(self, *, is_running: bool) -> None:
        for gpu in self.launch.gpus:
            if health.is_throttled(gpu):
                self._flags.add(Flag.THROTTLED)
            if self._is_shared(gpu, is_running=is_running):
                self._flags.add(Flag.SHARED_GPU)

    def _is_shared(self, gpu: Gpu, *, is_running: bool) -> bool:
        """Return whether a process that this run did not launch is on the GPU."""
        if self.launch.service:
            return other_processes.beside_service(gpu, self.launch.service)
        if self._is_function:
            return other_processes.beside_function(gpu)
        if is_running:
            return other_processes.beside_command(gpu)
        return bool(health.compute_processes(gpu))  # before and after a command, any process is someone else's


def _may_count_memory_traffic(pass_: Pass) -> bool:
    """Return whether a pass reads counters that a display's own use of the memory adds to."""
    if not pass_.kind.reads_counters:
        return False
    if not pass_.metrics:  # then the profiler's options choose the counters, which may be any
        return True
    return any(_MEMORY_METRIC.search(metric) for metric in pass_.metrics)
