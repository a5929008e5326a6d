"""Watches a launch's GPUs for what would make its times unfair."""

import re
from collections.abc import Sequence

from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Verdict
from sweeper.specs.launch import PlannedPoint
from sweeper.specs.passes import PassSpec

_MEMORY = re.compile("dram|l2|lts__|memory")  # metrics of units that the whole GPU shares


class GpuHealth(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._flags: set[str] = set()
        self._is_function = isinstance(launch.point, PlannedPoint) and bool(launch.point.spec.function)
        self._look(is_running=False)

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return bool(gpus)

    def ended(self) -> Observation:
        self._look(is_running=False)
        pass_ = self.launch.pass_
        counts_memory = pass_.kind.reads_counters and (not pass_.metrics or _MEMORY.search(" ".join(pass_.metrics)))
        if counts_memory and any(map(health.drives_display, self.launch.gpus)):
            self._flags.add("display")
        return Observation(verdict=Verdict(flags=tuple(sorted(self._flags))))

    def running(self) -> None:
        self._look(is_running=True)

    def _look(self, *, is_running: bool) -> None:
        for gpu in self.launch.gpus:
            if health.is_throttled(gpu):
                self._flags.add("throttled")
            if self._is_shared(gpu, is_running=is_running):
                self._flags.add("shared_gpu")

    def _is_shared(self, gpu: Gpu, *, is_running: bool) -> bool:
        from sweeper.measure.observers import strangers

        if self._is_function:
            return strangers.beside_function(gpu)
        if is_running:
            return strangers.beside_command(gpu)
        return bool(health.compute_processes(gpu))  # before and after a command, any process is someone else's
