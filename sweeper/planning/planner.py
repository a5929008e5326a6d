"""A planner hands out work to the workers. This module has its interface, and what it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sweeper.measure.worker import Work
from sweeper.planning.points import Plan
from sweeper.specs.launch import PlannedPoint
from sweeper.store.counted_rows import Current
from sweeper.store.record import PointRole
from sweeper.store.runs import Run

# The points of a function share a process, to save starting Python and CUDA for each. This limit is a judgement.
MAX_POINTS_PER_PROCESS = 256


@dataclass(frozen=True)
class Assignment:
    """An assignment is what one machine is to do for a run."""

    run: Run
    plan: Plan  # the points whose results count, of which the machine measures the planned ones
    roles: np.ndarray  # the value of a PointRole for each point of the plan
    current: Current  # what counts so far

    def has_role(self, role: PointRole) -> np.ndarray:
        """Return which points of the plan have a role."""
        return np.asarray(self.roles == role.value)


class Planner(Protocol):
    """A planner hands out the work of one stage, and is told what came of it."""

    def take(self) -> Work | None:
        """Return the next work, or None if there is nothing to do until other work finishes, or at all."""

    def take_ahead(self) -> Work | None:
        """Return what `take` would return after all unfinished work, or None if that may depend on its results."""

    def finish(self, work: Work) -> None:
        """Take note of work that a worker has done."""

    def upcoming(self) -> Sequence[PlannedPoint]:
        """Return points that will be handed out soon, so that their programs can be built ahead."""

    def in_one_process(self, workers: int) -> int:
        """Return how many points a worker takes at once, where they can share a process."""
