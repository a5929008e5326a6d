"""This module defines what an observer is told of a launch, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.gpu.devices import Gpu
from sweeper.model import Details, Pass, Point, Sample, Verdict
from sweeper.process.service_process import ServiceProcess
from sweeper.specs.passes import PassSpec


@dataclass(frozen=True)
class Observed:
    """An observer knows this much about the launch that it watches."""

    spec: PassSpec
    gpus: Sequence[Gpu]
    point: Point
    pass_: Pass
    name: str  # the program's, which is also the name of the row for its process
    service: ServiceProcess | None = None  # that is running beside it
    records_file: Path | None = None  # where it writes its table, if the campaign names a file


@dataclass(frozen=True)
class Observation:
    """An observation is what an observer or a profiler has found out about one launch."""

    samples: Sequence[Sample] = ()  # they are dropped if the launch failed
    verdict: Verdict = field(default_factory=Verdict)
    details: Details = field(default_factory=dict)  # rows for the store's side tables
    why_invalid: str | None = None  # this overrules every verdict on how the program ended, or on its answer


class Observer:
    """An observer is made for one launch, just before its process starts, and is told how the launch goes.

    For a function, one is made for each point. A subclass must define `ended`, and may define the other methods.

    One that adds metrics is switched on by the key `observe`, as `Energy` is, and lists them in `OBSERVED` in
    config/sections.py. That way a stored launch which it did not watch is made again, and its metrics are not taken for
    captures. A profiler would disturb what it sees, so `observe` gives each point a plain pass, and is empty in the
    spec of every profiled pass.
    """

    def __init__(self, launch: Observed) -> None:
        self.launch = launch

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        """Return whether to watch the launches of a pass on these GPUs. A worker asks this once for each pass."""
        return True

    def printed(self, data: bytes) -> None:
        """Take the next part of the process's output, which may end within a line or a character."""

    def region(self, *, opens: bool, calls: int = 1) -> None:
        """Note that a function has entered or left a part that it wants measured, and in which it made `calls`."""

    def running(self) -> None:
        """Look at the launch while it runs. Another thread calls this five times a second."""

    def program_ended(self) -> None:
        """Take a last look at the GPU, since the next launch may be on it by the time of `ended`.

        This is called only where a profiler goes on after its program. `running` is then over, but `printed` is not.
        """

    def ended(self) -> Observation:
        """Return what was observed, now that the launch is over."""
        raise NotImplementedError
