"""Where a campaign has a service, a worker does all the work that there is for one before it starts the next."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence

from sweeper.executors.pool import Pool
from sweeper.measure.worker import Work, Worker
from sweeper.planning.ledger import Ledger
from sweeper.planning.planner import Planner
from sweeper.planning.search import Search
from sweeper.planning.service_specs import service_count
from sweeper.process.launcher import Launcher
from sweeper.space.strategies import STRATEGIES
from sweeper.specs.launch import PlannedPoint, ServiceSpec

# A search that learns chooses this many points at a time, so that they can be sorted by their services. More would save
# starts, but none is chosen by the results of the others. The figure is a judgement.
_SEARCHED_POINTS_AT_ONCE = 8


class ServicePool(Pool):
    """This pool takes work from its planner ahead of time, and keeps it in a queue for each service."""

    def __init__(self, planner: Planner, launcher: Launcher, ledger: Ledger) -> None:
        super().__init__(planner, launcher)
        self._ledger = ledger
        self._holders = ledger.service_holders
        self._queues: dict[ServiceSpec | None, deque[Work]] = {}  # none is empty
        self._most_unfinished = _most_unfinished(planner, ledger)
        self._unfinished = 0  # the pieces of work that are in a queue or with a worker

    def _batch_for(self, worker: Worker) -> list[Work]:
        service = self._holders.held_by(worker)
        if service not in self._queues:
            self._fill_queues(iter(self._take_of_begun_point, None))
        if not self._has_work_for(worker):
            self._fill_queues(self._work_of_new_points())
        if not self._has_work_for(worker):
            return []

        if service not in self._queues:
            service = next(itertools.filterfalse(self._holders.is_held, self._queues))
            self._holders.hand_over(service, worker)
        work = self._queues[service].popleft()
        if not self._queues[service]:
            del self._queues[service]
        self._ledger.renew_cutoffs(work)
        return [work]

    def _has_work_for(self, worker: Worker) -> bool:
        """Return whether any work is waiting for the worker's own service, or for one that no worker holds."""
        return self._holders.held_by(worker) in self._queues or not all(map(self._holders.is_held, self._queues))

    def _take_of_begun_point(self) -> Work | None:
        """Return the planner's next work, unless a search that learns would have to choose a new point for that."""
        must_choose = self._most_unfinished is not None and not self._planner.upcoming()
        return None if must_choose else self._planner.take()

    def _work_of_new_points(self) -> Iterator[Work]:
        room = max(0, (self._most_unfinished or 0) - self._unfinished)
        return itertools.islice(iter(self._planner.take, None), room)

    def _fill_queues(self, works: Iterator[Work]) -> None:
        for work in works:
            self._queues.setdefault(work.point.spec.service, deque()).append(work)
            self._unfinished += 1

    def _may_get_more_work(self) -> bool:
        return super()._may_get_more_work() or bool(self._queues)

    def _finished(self, work: Work) -> None:
        with self._changed:
            self._unfinished -= 1
            super()._finished(work)

    def _upcoming(self) -> Sequence[PlannedPoint]:
        with self._changed:
            return [work.point for queue in self._queues.values() for work in queue]


def _most_unfinished(planner: Planner, ledger: Ledger) -> int | None:
    """Return how much work may be taken from a planner before it is told a result, or None if all of it may."""
    search = ledger.campaign.search
    if not search or not isinstance(planner, Search) or not STRATEGIES[search.strategy].learns:
        return None
    return _SEARCHED_POINTS_AT_ONCE if service_count(ledger.campaign) > 1 else 1
