"""Sums the calls that a parser meets into samples, run by run."""

from dataclasses import dataclass, field, replace
from typing import Any

from sweeper.errors import SweeperError
from sweeper.model import Sample
from sweeper.passes import PassKind
from sweeper.profilers.calls import CallLog, Subject
from sweeper.profilers.names import demangle
from sweeper.profilers.vocabulary import is_rate, mean_of_rate


@dataclass(slots=True)
class _Sum:
    count: int = 0
    time: float = 0.0  # of the calls, if this is a rate
    mean_by_time: float = 0.0
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    text: str | None = None
    problem: str | None = None


class CallSums:
    """The count, mean and extremes of each subject's metrics, under the tool's own names."""

    def __init__(self) -> None:
        self._sums: dict[tuple[Subject, str, str, str], _Sum] = {}
        self.calls = CallLog()  # where the tool tells of each

    def __bool__(self) -> bool:
        return bool(self._sums)

    def _sum(self, subject: Subject, metric: str, native: str, unit: str) -> _Sum:
        return self._sums.setdefault((subject, metric, native or metric, unit), _Sum())

    def add(
        self,
        subject: Subject,
        metric: str,
        unit: str,
        mean: float,
        native: str = "",
        count: int = 1,
        extremes: tuple[float | None, float | None] | None = None,
        text: str | None = None,
        *,
        duration: float | None = None,
    ) -> None:
        """Add a metric's mean over some calls. Where each call's `duration` is given, a rate is weighted by it."""
        mean = mean if count == 1 else float(f"{mean:.15g}")  # a total over a count has noise in its last digit
        if not 0 < count < 2**48:
            raise SweeperError(f"it is damaged: it gives {subject.name[:80]} {count} calls.")
        low, high = extremes or (mean, mean)
        total = self._sum(subject, metric, native, unit)
        total.count += count
        total.text = text
        if duration and duration > 0 and is_rate(metric, unit):
            total.time += count * duration
            total.mean_by_time += (mean - total.mean_by_time) * count * duration / total.time
        if total.mean is None:
            total.mean, total.low, total.high = mean, low, high
        else:
            total.mean += (mean - total.mean) * count / total.count
            total.low = None if low is None or total.low is None else min(low, total.low)
            total.high = None if high is None or total.high is None else max(high, total.high)

    def add_word(self, subject: Subject, metric: str, word: str, count: int = 1) -> None:
        total = self._sum(subject, metric, "", "")
        total.count, total.text = total.count + count, word

    def add_missing(self, subject: Subject, metric: str, printed: str) -> None:
        self._sum(subject, metric, "", "").problem = f"the profiler printed '{printed}' for {metric}"

    def metrics(self) -> set[str]:
        return {metric for _, metric, *_ in self._sums}

    def samples(self) -> tuple[Sample, ...]:
        valued = {(subject, metric) for (subject, metric, *_), total in self._sums.items() if total.count}
        found = []
        for (subject, metric, native, unit), total in self._sums.items():
            kind, name, shape, device, arch = subject
            sample = Sample(kind, demangle(name), metric, native, unit, shape=shape, device=device, arch=arch)
            if total.count:
                mean = mean_of_rate(total.mean or 0.0, total.mean_by_time) if total.time else total.mean
                found.append(
                    replace(sample, count=total.count, mean=mean, min=total.low, max=total.high, text=total.text)
                )
            elif (subject, metric) not in valued:
                found.append(replace(sample, problem=total.problem or "the profiler counted no calls"))
        return tuple(found)


@dataclass
class LoggedRun:
    """One process, as a log tells of it."""

    pid: str | None = None
    command: str | None = None
    messages: list[str] = field(default_factory=list)
    passes: dict[PassKind, CallSums] = field(default_factory=dict)
    process: int | None = None  # from 0, where one file tells of several that ran side by side
    part: tuple[int, bool] | None = None  # which of a process's points this is, and whether just its region
    origin: int = 0  # nanoseconds, from which the starts of its calls count
    tables: set[object] = field(default_factory=set)  # a table that comes again belongs to the next run
    details: dict[str, dict[str, list[Any]]] = field(default_factory=dict)

    def sums(self, kind: PassKind) -> CallSums:
        return self.passes.setdefault(kind, CallSums())

    def add_detail(self, kind: str, **row: Any) -> None:
        """A row of a side table."""
        for column, value in row.items():
            self.details.setdefault(kind, {}).setdefault(column, []).append(value)
