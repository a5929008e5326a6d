"""This module reads a launch's energy, power, clock and temperature from NVML, in the pass that has no profiler."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sweeper.gpu import health
from sweeper.gpu.devices import Gpu
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.model import Flag, RowKind, Sample, Status, Verdict
from sweeper.specs.passes import PassSpec

_SHORTEST_SPAN_SECONDS = 1.0  # nvml.h gives no interval for the counter, and says that power is a mean over a second
_POLLED_UNITS = {"sm_clock": "Hz", "temperature": "C"}


class _Meter(NamedTuple):
    """The clock and the sum of the GPUs' energy counters stood at these values at one moment."""

    seconds: float
    joules: float | None  # None unless every GPU has a counter


class _Span(NamedTuple):
    """A span is the whole of a launch, or one region of a function."""

    seconds: float
    joules: float  # 0 if it is not known
    calls: int  # how often it repeated the work whose energy is wanted


class Energy(Observer):
    """This observer measures the whole launch, or only its function's regions if that marks any."""

    def __init__(self, launch: Observed) -> None:
        super().__init__(launch)
        self._spans: list[_Span] = []
        self._polled: dict[str, list[float]] = defaultdict(list)  # by metric
        self._span_start: _Meter | None = self._read_meter()  # None between regions

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return "energy" in spec.observe

    def running(self) -> None:
        if not self._span_start:
            return
        for gpu in self.launch.gpus:
            for metric, value in health.clock_and_temperature(gpu).items():
                self._polled[metric].append(value)

    def region(self, *, opens: bool, calls: int = 1) -> None:
        if not opens:
            self._end_span(calls)
            return
        if not self._spans:  # what came before the first region was the function's set-up
            self._polled.clear()
        self._span_start = self._read_meter()

    def ended(self) -> Observation:
        self._end_span()
        if not self.launch.gpus:
            return Observation(verdict=_no_energy("there is no GPU"))
        if any(span.seconds < _SHORTEST_SPAN_SECONDS for span in self._spans):
            reason = f"it ran for under {_SHORTEST_SPAN_SECONDS:g} s, which is too short for NVML's counters"
            return Observation(verdict=_no_energy(reason))

        # The list is a copy, since the polling thread may still add a metric.
        polled = [self._polled_sample(metric, values) for metric, values in list(self._polled.items())]
        if any(span.joules <= 0 for span in self._spans):
            return Observation(samples=polled, verdict=_no_energy("NVML gives no energy counter for this GPU"))
        joules = sum(span.joules / span.calls for span in self._spans)
        seconds = sum(span.seconds / span.calls for span in self._spans)
        energy = Sample.single(RowKind.PROCESS, self.launch.name, "energy", "J", joules)
        power = Sample.single(RowKind.PROCESS, self.launch.name, "power", "W", joules / seconds)
        return Observation(samples=[energy, power, *polled])

    def _read_meter(self) -> _Meter:
        counters = [health.joules(gpu) for gpu in self.launch.gpus]
        known = [joules for joules in counters if joules is not None]
        return _Meter(seconds=time.perf_counter(), joules=sum(known) if len(known) == len(counters) else None)

    def _end_span(self, calls: int = 1) -> None:
        start = self._span_start
        if not start:
            return
        end = self._read_meter()
        self._span_start = None
        joules = 0.0 if start.joules is None or end.joules is None else end.joules - start.joules
        self._spans.append(_Span(seconds=end.seconds - start.seconds, joules=joules, calls=calls))

    def _polled_sample(self, metric: str, values: Sequence[float]) -> Sample:
        return Sample(
            kind=RowKind.PROCESS,
            name=self.launch.name,
            metric=metric,
            unit=_POLLED_UNITS[metric],
            count=1,
            mean=statistics.fmean(values),
            min=min(values),
            max=max(values),
        )


def _no_energy(reason: str) -> Verdict:
    return Verdict(Status.OK, f"no energy: {reason}", flags=(Flag.NO_ENERGY,))
