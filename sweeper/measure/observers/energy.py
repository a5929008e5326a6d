"""Reads a launch's energy, mean power, clock and temperature from NVML, in the pass that has no profiler."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence

from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Sample, Verdict
from sweeper.specs.passes import PassSpec

LEAST = 1.0  # seconds. nvml.h gives no interval for the counter, and says that power is a mean over a second
_UNITS = {"sm_clock": "Hz", "temperature": "C"}


class Energy(Observer):
    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._gpus = launch.gpus
        self._spans: list[tuple[float, float]] = []  # seconds and joules
        self._readings: dict[str, list[float]] = defaultdict(list)
        self._since: tuple[float, float | None] | None = self._now()

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return "energy" in spec.observe

    def _now(self) -> tuple[float, float | None]:
        counters = [health.joules(gpu) for gpu in self._gpus]
        return time.perf_counter(), sum(filter(None, counters)) if counters and None not in counters else None

    def running(self) -> None:
        for gpu in self._gpus if self._since else ():
            for name, value in health.clock_and_temperature(gpu).items():
                self._readings[name].append(value)

    def region(self, *, opens: bool) -> None:
        if opens:
            if not self._spans:
                self._readings.clear()
            self._since = self._now()
        elif self._since:
            (began, before), (ended, after), self._since = self._since, self._now(), None
            self._spans.append((ended - began, -1 if before is None or after is None else after - before))

    def ended(self) -> Observation:
        self.region(opens=False)
        name, (seconds, joules) = self.launch.name, zip(*self._spans, strict=True)
        if not self._gpus:
            return _none("there is no GPU")
        if min(seconds) < LEAST:
            return _none(f"it ran for under {LEAST:g} s, which is too short for NVML's counters")
        samples = [
            Sample("process", name, metric, None, _UNITS[metric], 1, statistics.fmean(values), min(values), max(values))
            for metric, values in list(self._readings.items())
        ]
        if min(joules) <= 0:
            return Observation(samples, _none("NVML gives no energy counter for this GPU").verdict)
        found = {"energy": ("J", sum(joules)), "power": ("W", sum(joules) / sum(seconds))}
        return Observation(
            [*(Sample.single("process", name, metric, *each) for metric, each in found.items()), *samples]
        )


def _none(reason: str) -> Observation:
    return Observation(verdict=Verdict("ok", f"no energy: {reason}", ("no_energy",)))
