"""Watches a launch's GPUs for what would make its times unfair."""

from collections.abc import Sequence

from sweeper.config.schema import Campaign
from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Verdict
from sweeper.process.launcher import MARKER


class GpuHealth(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._flags: set[str] = set()
        self.running(None)

    @staticmethod
    def is_wanted(campaign: Campaign, gpus: Sequence[Gpu]) -> bool:
        return bool(gpus)

    def ended(self) -> Observation:
        self.running(None)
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
