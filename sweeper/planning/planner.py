"""What every planner shares: a ledger that knows what each point still needs, and that sees the results."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from sweeper.measure.programs import Programs
from sweeper.measure.worker import Work
from sweeper.passes import PassKind
from sweeper.planning.invocation import Invocation
from sweeper.planning.points import Plan
from sweeper.planning.progress import Progress
from sweeper.planning.scores import Scores
from sweeper.space.space import Indices
from sweeper.specs.launch import PlannedPoint
from sweeper.store.current import Current
from sweeper.store.record import Role
from sweeper.store.runs import PassSet, Run
from sweeper.store.work import ABSENT, StoredWork, seconds_spent, without_failures

log = logging.getLogger("sweeper")

MOST_IN_ONE_PROCESS = 256  # points of a function


@dataclass(frozen=True)
class Assignment:
    """What one machine is to do for a run."""

    run: Run
    plan: Plan  # the points whose results count, of which it measures the planned ones
    roles: np.ndarray  # of those
    current: Current  # what counts so far

    def has_role(self, role: Role) -> np.ndarray:
        return np.asarray(self.roles == role.value)


@dataclass(slots=True)
class PendingLaunches:
    """What one point still needs."""

    point: PlannedPoint
    missing: dict[PassKind, list[int]]  # for each pass, the repeats or the metrics that have no result
    seconds: float = 0.0  # spent in its timed launches
    ended: bool = False
    warm: bool = False
    has_region: bool = False


class Planner(Protocol):
    """Hands out the work of one stage."""

    def take(self) -> Work | None:
        """Return None if there is nothing to do until other work finishes, or at all."""

    def finish(self, work: Work) -> None: ...

    def upcoming(self) -> Sequence[PlannedPoint]: ...

    def in_one_process(self, workers: int) -> int:
        """Return how many points a worker takes at once, where they can share a process."""


class Ledger:
    """What each point of a run has, and what it still needs."""

    def __init__(self, invocation: Invocation, programs: Programs, assignment: Assignment) -> None:
        self.invocation = invocation
        self.campaign = invocation.campaign
        self.assignment = assignment
        self.plan = assignment.plan
        self.programs = programs
        setup = programs.setup
        run = assignment.run

        rows = assignment.current.live_rows
        if self.campaign.retry:
            rows = without_failures(rows, run)
        self.stored = StoredWork.of(rows, self.plan.ids, run, PassSet(setup.device, setup.passes))
        self.skipped = set(setup.blocked)
        if len(setup.passes) > 1 and not programs.may_have_static:
            self.skipped |= {pass_.kind for pass_ in setup.passes if not pass_.kind.launches}
        self.scores = Scores(run, rows, setup, self.campaign)
        self.progress = Progress(self.campaign, self.scores)
        is_auto = self.campaign.repeats.max > self.campaign.repeats.min
        self._seconds = seconds_spent(invocation.store, rows, setup.device, setup.passes) if is_auto else {}
        self.has_results = False  # of this run's own
        self._ended = self.stored.ended
        self._changed_files: set[Path] = set()

    def resumed(self, positions: Indices) -> list[PendingLaunches]:
        """Return what the points at these positions in the plan still need."""
        absent = {kind: (slots[positions] == ABSENT).tolist() for kind, slots in self.stored.states.items()}
        points = self.invocation.points(self.plan.take(positions))
        pending = []
        for number, (point, ended) in enumerate(zip(points, self._ended[positions].tolist(), strict=True)):
            missing = {
                kind: [slot for slot, lacks in enumerate(slots[number]) if lacks] for kind, slots in absent.items()
            }
            pending.append(PendingLaunches(point, missing, self._seconds.get(point.id, 0.0), ended))
        return pending

    def unmeasured(self, index: int) -> PendingLaunches:
        """Return what a point of the space needs if it has nothing stored."""
        (point,) = self.invocation.points(self.invocation.plan(np.array([index])))
        return PendingLaunches(point, {kind: list(range(slots.shape[1])) for kind, slots in self.stored.states.items()})

    def next_work(self, pending: PendingLaunches, without: Collection[PassKind] = ()) -> Work | None:
        """Return the point's next launches: at most one for each pass. Return None if it needs no more."""
        if pending.ended:
            return None

        launches = []
        for pass_ in self.programs.setup.passes:
            missing = pending.missing[pass_.kind]
            if not missing or pass_.kind in self.skipped or pass_.kind in without:
                continue
            if pass_.metrics:  # here `missing` indexes the metrics, and one launch collects them all
                launches.append((replace(pass_, metrics=tuple(pass_.metrics[slot] for slot in missing)), 0))
            elif missing[0] < self.campaign.repeats.min or self._needs_more_repeats(pending):
                launches.append((pass_, missing[0]))

        if not launches:
            return None
        return Work(pending.point, launches, warm=pending.warm, has_region=pending.has_region)

    def _needs_more_repeats(self, pending: PendingLaunches) -> bool:
        return pending.seconds < self.campaign.repeats.seconds and self.scores.is_noisy(pending.point.id)

    def record(self, pending: PendingLaunches, work: Work) -> None:
        for pass_, _ in work.passes:
            pending.missing[pass_.kind] = pending.missing[pass_.kind][1:] if pass_.kind.is_timed else []
        pending.warm = work.warm
        pending.seconds += work.seconds
        pending.has_region = work.has_region
        pending.ended = not work.goes_on
        self.has_results |= bool(work.results)
        if not work.changed:
            self.scores.add(work.results)
        self.progress.finished(work)
        if work.changed and work.changed not in self._changed_files:
            self._changed_files.add(work.changed)
            name = self.programs.setup.secrets.hide(self.invocation.specs.sources.shown(work.changed))
            log.warning(
                f"{name} has changed since this run began, so the points "
                "that need it stay pending. Running again measures the new version; put it back to finish the old one. "
                "If the results do not depend on that file, list it under ignore and not under inputs."
            )
