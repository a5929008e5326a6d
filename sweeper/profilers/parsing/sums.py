"""This module sums the calls that a parser meets into samples, so that a long log needs little memory."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from sweeper.errors import SweeperError
from sweeper.model import Sample
from sweeper.profilers.parsing.units import in_base, without_float_noise
from sweeper.profilers.timeline.call_table import CallLog, Subject
from sweeper.profilers.vocabulary.kernel_names import demangle
from sweeper.profilers.vocabulary.metric_names import is_rate, mean_of_rate

Extremes = tuple[float | None, float | None]  # a minimum and a maximum

_IMPOSSIBLE_CALLS = 2**48  # no program makes so many, and counts below it add up safely in 64 bits
_NAME_CHARACTERS_SHOWN = 80  # a kernel's name may fill a page


@dataclass(slots=True)
class Times:
    """This holds how many calls there were of one thing, and how long they took."""

    count: int
    mean: float
    low: float
    high: float

    @classmethod
    def of_one_call(cls, duration: float) -> "Times":
        return cls(count=1, mean=duration, low=duration, high=duration)

    def in_seconds(self, seconds_per_unit: float) -> "Times":
        """Return the same times in seconds, given the unit that they are in now."""
        return Times(
            count=self.count,
            mean=in_base(self.mean, seconds_per_unit),
            low=in_base(self.low, seconds_per_unit),
            high=in_base(self.high, seconds_per_unit),
        )


class _Key(NamedTuple):
    """Values are summed together when all of this is the same."""

    subject: Subject
    metric: str
    native_metric: str
    unit: str


@dataclass(slots=True)
class _Sum:
    """This is the running total of one metric of one subject."""

    count: int = 0
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    seconds: float = 0.0  # that the calls took, if the metric is a rate
    mean_by_time: float = 0.0  # with each call weighted by its share of those seconds
    text: str | None = None
    problem: str | None = None  # why there is no value

    def add(self, mean: float, count: int, extremes: Extremes) -> None:
        """Take in some more calls. An extreme that is unknown for any of them is unknown for all."""
        low, high = extremes
        self.count += count
        if self.mean is None:
            self.mean = mean
            self.low = low
            self.high = high
            return
        self.mean += (mean - self.mean) * count / self.count
        self.low = None if low is None or self.low is None else min(low, self.low)
        self.high = None if high is None or self.high is None else max(high, self.high)

    def weigh_by_time(self, mean: float, count: int, seconds_per_call: float) -> None:
        self.seconds += count * seconds_per_call
        self.mean_by_time += (mean - self.mean_by_time) * count * seconds_per_call / self.seconds

    def reported_mean(self) -> float | None:
        if not self.seconds:
            return self.mean
        return mean_of_rate(by_calls=self.mean or 0.0, by_time=self.mean_by_time)


class CallSums:
    """This keeps the count, mean and extremes of each subject's metrics in one pass, under the tool's own names."""

    def __init__(self) -> None:
        self._sums: dict[_Key, _Sum] = {}
        self.calls = CallLog()  # stays empty unless the tool lists single calls

    def __bool__(self) -> bool:
        return bool(self._sums)

    def add(
        self,
        subject: Subject,
        metric: str,
        unit: str,
        mean: float,
        *,
        native: str = "",
        count: int = 1,
        extremes: Extremes | None = None,
        text: str | None = None,
        duration: float | None = None,
    ) -> None:
        """Add a metric's mean over some calls. Where each call's `duration` is given, a rate is weighted by it.

        `native` is the tool's name for the metric, if that differs. With no `extremes`, all calls had the same value.
        """
        if not 0 < count < _IMPOSSIBLE_CALLS:
            raise SweeperError(f"it is damaged: it gives {subject.name[:_NAME_CHARACTERS_SHOWN]} {count} calls.")
        if count > 1:  # the mean may be a total divided by the count
            mean = without_float_noise(mean)
        total = self._sum_of(subject, metric, native, unit)
        total.add(mean, count, extremes or (mean, mean))
        total.text = text
        if duration and duration > 0 and is_rate(metric, unit):
            total.weigh_by_time(mean, count, duration)

    def add_times(self, subject: Subject, seconds: Times, *, native: str) -> None:
        """Add the durations of some calls. `native` is what the tool calls a duration."""
        extremes = (seconds.low, seconds.high)
        self.add(subject, "duration", "s", seconds.mean, native=native, count=seconds.count, extremes=extremes)

    def add_word(self, subject: Subject, metric: str, word: str, count: int = 1) -> None:
        """Add a metric whose value is text."""
        total = self._sum_of(subject, metric)
        total.count += count
        total.text = word

    def add_missing(self, subject: Subject, metric: str, printed: str) -> None:
        """Note that the tool printed something such as n/a in place of a metric's value."""
        self._sum_of(subject, metric).problem = f"the profiler printed '{printed}' for {metric}"

    def metrics(self) -> set[str]:
        return {key.metric for key in self._sums}

    def samples(self) -> tuple[Sample, ...]:
        """Return a sample for each metric of each subject. A missing value is told only if no call had one."""
        with_value = {(key.subject, key.metric) for key, total in self._sums.items() if total.count}
        samples = []
        for key, total in self._sums.items():
            blank = _blank_sample(key)
            if total.count:
                mean = total.reported_mean()
                samples.append(
                    replace(blank, count=total.count, mean=mean, min=total.low, max=total.high, text=total.text)
                )
            elif (key.subject, key.metric) not in with_value:
                samples.append(replace(blank, problem=total.problem or "the profiler counted no calls"))
        return tuple(samples)

    def _sum_of(self, subject: Subject, metric: str, native: str = "", unit: str = "") -> _Sum:
        key = _Key(subject, metric, native or metric, unit)
        total = self._sums.get(key)
        if total is None:
            total = self._sums[key] = _Sum()
        return total


def _blank_sample(key: _Key) -> Sample:
    """Return a sample that says what was measured, and has no figures yet."""
    return Sample(
        kind=key.subject.kind,
        name=demangle(key.subject.name),
        metric=key.metric,
        native_metric=key.native_metric,
        unit=key.unit,
        shape=key.subject.shape,
        device=key.subject.device,
        arch=key.subject.arch,
    )
