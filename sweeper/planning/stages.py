"""The stages of a run, in their fixed order. Each chooses its points by the results so far."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from sweeper.measure.worker import Work
from sweeper.passes import STATIC
from sweeper.planning.planner import MOST_IN_ONE_PROCESS, Ledger, PendingLaunches, Planner
from sweeper.planning.search import Search
from sweeper.planning.sweep import Sweep
from sweeper.specs.launch import PlannedPoint
from sweeper.store.record import Role
from sweeper.store.work import ABSENT


class OneRound:
    """The planner for points that are known beforehand, and that each need one piece of work."""

    def __init__(self, ledger: Ledger, points: Sequence[PendingLaunches]) -> None:
        self._ledger = ledger
        self._waiting = deque(filter(ledger.next_work, points))
        self._by_id = {pending.point.id: pending for pending in self._waiting}

    def __len__(self) -> int:
        return len(self._by_id)

    def take(self) -> Work | None:
        while self._waiting:
            work = self._ledger.next_work(self._waiting.popleft())
            if work:
                return work
        return None

    def finish(self, work: Work) -> None:
        self._ledger.record(self._by_id[work.point.id], work)

    def upcoming(self) -> Sequence[PlannedPoint]:
        return [pending.point for pending in self._waiting]

    def in_one_process(self, workers: int) -> int:
        return max(1, min(MOST_IN_ONE_PROCESS, len(self._by_id) // workers))


class Stages:
    """Static: the points that launch nothing more. Time: a sweep or a search. Finalists: a search's best few."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._static = OneRound(ledger, _lacking_only_static(ledger))
        self.search = Search(ledger) if ledger.campaign.search else None
        self._time = self.search or Sweep(ledger)

    def __iter__(self) -> Iterator[Planner]:
        yield self._static
        yield self._time
        if self.search:
            finalists = OneRound(self._ledger, self.search.best())
            self._ledger.progress.total += len(finalists)
            yield finalists


def _lacking_only_static(ledger: Ledger) -> list[PendingLaunches]:
    """Return the points that the time stage will not touch, but that a changed geometry may rule out."""
    stored = ledger.stored
    if not ledger.campaign.geometry:
        return []
    is_carried = ledger.assignment.has_role(Role.CARRIED)
    is_planned = ledger.assignment.has_role(Role.PLANNED)
    was_launched = np.any([slots.any(axis=1) for slots in stored.states.values()], axis=0)
    is_settled = is_carried | (is_planned & (stored.ended | bool(ledger.campaign.search)))
    points = ledger.resumed(np.flatnonzero(is_settled & was_launched & (stored.states[STATIC][:, 0] == ABSENT)))
    for pending in points:
        pending.missing = {kind: slots if kind is STATIC else [] for kind, slots in pending.missing.items()}
        pending.ended = False
    return points
