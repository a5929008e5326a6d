"""This module holds what a row of one of nvprof's tables tells, before it is known which launch that belongs to."""

from dataclasses import dataclass

from sweeper.profilers.parsing.sums import CallSums, Extremes
from sweeper.profilers.timeline.call_table import Subject

UNKNOWN_EXTREMES = (None, None)


@dataclass(slots=True)
class Figure:
    """A figure is the value of one metric of one subject, over one or more calls."""

    subject: Subject
    metric: str
    native: str  # nvprof's heading for the metric
    unit: str
    mean: float | None  # None where nvprof printed something such as <OVERFLOW>
    count: int = 1
    extremes: Extremes | None = None  # None means that every call had the same value
    printed: str = ""  # the cell itself

    def add_to(self, sums: CallSums) -> None:
        if self.mean is None:
            sums.add_missing(self.subject, self.metric, self.printed)
            return
        level = self.printed if self.printed.endswith(")") else None  # such as Low (3)
        sums.add(
            self.subject,
            self.metric,
            self.unit,
            self.mean,
            native=self.native,
            count=self.count,
            extremes=self.extremes,
            text=level,
        )


@dataclass(slots=True)
class SingleCall:
    """This is one call's place on the timeline, in seconds."""

    subject: Subject
    duration: float
    start: float | None
    stream: str | None
    gpu: int | None

    def add_to(self, sums: CallSums) -> None:
        sums.calls.add(self.subject, self.duration, start=self.start, stream=self.stream, gpu=self.gpu)


@dataclass(slots=True)
class PageEvents:
    """These are some page faults or other events of unified memory, which are added up over their launch."""

    subject: Subject
    count: int


Entries = list[Figure | SingleCall | PageEvents]
