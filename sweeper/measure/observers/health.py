"""Watches a launch's GPUs for what would make its times unfair."""

import re
from collections.abc import Sequence

from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Verdict
from sweeper.process.launcher import MARKER
from sweeper.specs.passes import PassSpec

_MEMORY = re.compile("dram|l2|lts__|memory")  # metrics of units that the whole GPU shares


class GpuHealth(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._flags: set[str] = set()
        self.running(None)

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return bool(gpus)

    def ended(self) -> Observation:
        self.running(None)
        pass_ = self.launch.pass_
        counts_memory = pass_.kind.reads_counters and (not pass_.metrics or _MEMORY.search(" ".join(pass_.metrics)))
        if counts_memory and any(map(health.drives_display, self.launch.gpus)):
            self._flags.add("display")
        return Observation(verdict=Verdict(flags=tuple(sorted(self._flags))))

    def running(self, marker: str | None) -> None:
        """Between launches, any process on the GPU is someone else's. During one, `marker` tells ours apart."""
        for gpu in self.launch.gpus:
            if health.is_throttled(gpu):
                self._flags.add("throttled")
            if any(marker is None or _is_foreign(pid, marker) for pid in health.compute_processes(gpu)):
                self._flags.add("shared_gpu")


def _is_foreign(pid: int, marker: str) -> bool:
    import psutil

    try:
        environment = psutil.Process(pid).environ()
    except psutil.AccessDenied:
        return True
    except (psutil.Error, OSError):  # in a container, NVML gives the host's process numbers
        return False
    return bool(environment) and environment.get(MARKER) != marker
