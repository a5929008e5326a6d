"""An observer is made for one launch, is told how it goes, and gives back samples and a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sweeper.gpu.devices import Gpu
from sweeper.model import Details, Pass, Point, Sample, Verdict
from sweeper.specs.passes import PassSpec


@dataclass(frozen=True)
class Observed:
    """The launch that is being watched."""

    spec: PassSpec
    gpus: Sequence[Gpu]
    point: Point
    pass_: Pass
    name: str  # the program's


@dataclass(frozen=True)
class Observation:
    samples: Sequence[Sample] = ()  # dropped if the launch failed
    verdict: Verdict = field(default_factory=Verdict)
    details: Details = field(default_factory=dict)


class Observer:
    def __init__(self, launch: Observed) -> None:
        """Called just before the process starts."""
        self.launch = launch

    @staticmethod
    def is_wanted(spec: PassSpec, gpus: Sequence[Gpu]) -> bool:
        return True

    def printed(self, data: bytes) -> None:
        """The next part of the process's output."""

    def region(self, *, opens: bool) -> None:
        """A function has begun or ended a part that it wants measured."""

    def running(self) -> None:
        """Five times a second, from another thread."""

    def ended(self) -> Observation:
        raise NotImplementedError
