"""What every planner shares: it knows what each point still needs, hands out work, and sees the results."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sweeper.measure.programs import Programs
from sweeper.measure.worker import Work
from sweeper.model import Point
from sweeper.passes import PassKind
from sweeper.planning.invocation import Invocation, Plan
from sweeper.planning.progress import Progress
from sweeper.planning.scores import Scores
from sweeper.space.space import Indices
from sweeper.store.records import PassSet, Run
from sweeper.store.stored import ABSENT, StoredWork, seconds_spent, without_failures

log = logging.getLogger("sweeper")

_IN_ONE_PROCESS = 256  # points, at most


@dataclass(slots=True)
class PendingLaunches:
    """What one point still needs."""

    point: Point
    missing: dict[PassKind, list[int]]  # for each pass, the repeats or the metrics that have no result
    seconds: float = 0.0  # spent in its timed launches
    ended: bool = False
    warm: bool = False
    has_region: bool = False


class Planner:
    def __init__(self, invocation: Invocation, programs: Programs, run: Run, plan: Plan, rows: pd.DataFrame) -> None:
        """`rows` are the store's current ones."""
        self.invocation, self.campaign, self.plan = invocation, invocation.campaign, plan
        self.programs, setup = programs, programs.setup
        rows = without_failures(rows, run) if self.campaign.retry else rows
        self.stored = StoredWork.of(rows, plan.ids, run, PassSet(setup.device, setup.passes))
        self.skipped = set(setup.blocked)
        if len(setup.passes) > 1 and not programs.may_have_static:
            self.skipped |= {each.kind for each in setup.passes if not each.kind.launches}
        self._ended, self._changed = self.stored.ended, set[Path]()
        self.scores = Scores(run, rows, setup, self.campaign)
        self.progress = Progress(self.campaign, self.scores)
        is_auto = self.campaign.repeats.max > self.campaign.repeats.min
        self._seconds = seconds_spent(invocation.store, rows, setup.device, setup.passes) if is_auto else {}
        self.start()

    def start(self) -> None:
        """Work out what is due, and set the progress's total."""
        raise NotImplementedError

    def take(self) -> Work | None:
        """None if there is nothing to do until other work finishes, or at all."""
        raise NotImplementedError

    def finish(self, work: Work) -> None:
        raise NotImplementedError

    def upcoming(self) -> Sequence[Point]:
        raise NotImplementedError

    def in_one_process(self, workers: int) -> int:
        """How many points a worker takes at once, where they can share a process."""
        return max(1, min(_IN_ONE_PROCESS, -(-min(len(self.plan), self.progress.total or len(self.plan)) // workers)))

    def resumed(self, at: Indices) -> list[PendingLaunches]:
        """For these positions in the plan."""
        absent = {kind: (slots[at] == ABSENT).tolist() for kind, slots in self.stored.states.items()}
        found = []
        for n, (point, ended) in enumerate(
            zip(self.invocation.points(self.plan.take(at)), self._ended[at], strict=True)
        ):
            missing = {kind: [slot for slot, lacks in enumerate(each[n]) if lacks] for kind, each in absent.items()}
            found.append(PendingLaunches(point, missing, self._seconds.get(point.id, 0.0), bool(ended)))
        return found

    def unmeasured(self, index: int) -> PendingLaunches:
        """For a point of the space that has nothing stored."""
        (point,) = self.invocation.points(self.invocation.plan(np.array([index])))
        return PendingLaunches(point, {kind: list(range(each.shape[1])) for kind, each in self.stored.states.items()})

    def next_work(self, pending: PendingLaunches, without: Collection[PassKind] = ()) -> Work | None:
        """One more repeat, along with any other pass that is missing."""
        passes = []
        for each in () if pending.ended else self.programs.setup.passes:
            if not (slots := pending.missing[each.kind]) or each.kind in self.skipped or each.kind in without:
                continue
            if each.metrics:
                passes.append((replace(each, metrics=tuple(each.metrics[slot] for slot in slots)), 0))
            elif slots[0] < self.campaign.repeats.min or self._needs_more_repeats(pending):
                passes.append((each, slots[0]))
        return Work(pending.point, passes, pending.warm, has_region=pending.has_region) if passes else None

    def _needs_more_repeats(self, pending: PendingLaunches) -> bool:
        return pending.seconds < self.campaign.repeats.seconds and self.scores.is_noisy(pending.point.id)

    def record(self, pending: PendingLaunches, work: Work) -> None:
        for each, _ in work.passes:
            pending.missing[each.kind] = pending.missing[each.kind][1:] if each.kind.is_timed else []
        pending.warm, pending.seconds = work.warm, pending.seconds + work.seconds
        pending.has_region = work.has_region
        pending.ended = bool(work.changed) or any(result.ends_point for result in work.results)
        self.scores.add(work.results)
        self.progress.finished(work)
        if work.changed and work.changed not in self._changed:
            self._changed.add(work.changed)
            log.warning(
                f"{self.invocation.specs.sources.shown(work.changed)} has changed since this run began, so the points "
                "that need it stay pending. Running again measures the new version; put it back to finish the old one. "
                "If the program itself writes that file, leave it out of inputs."
            )
