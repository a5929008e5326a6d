"""This module has the planner for points that are known beforehand, and that each need one piece of work."""

from collections import deque
from collections.abc import Callable, Sequence

from sweeper.measure.worker import Passes, Work
from sweeper.planning.ledger import Ledger
from sweeper.planning.pending_launches import PendingLaunches
from sweeper.planning.planner import MAX_POINTS_PER_PROCESS
from sweeper.specs.launch import PlannedPoint


class OneRound:
    """A round gives each of some points the launches that a function chooses. It is empty if none needs any."""

    def __init__(
        self, ledger: Ledger, points: Sequence[PendingLaunches], launches_of: Callable[[PendingLaunches], Passes]
    ) -> None:
        self._ledger = ledger
        self._launches_of = launches_of
        self._waiting = deque(pending for pending in points if launches_of(pending))
        self._by_id = {pending.point.id: pending for pending in self._waiting}

    def __len__(self) -> int:
        return len(self._by_id)

    def awaited_references(self) -> list[PendingLaunches]:
        """Return the references whose answers are needed before this round can begin."""
        return self._ledger.awaited_references(self._waiting, self._launches_of)

    def take(self) -> Work | None:
        while self._waiting:
            pending = self._waiting.popleft()
            work = self._ledger.work_of(pending, self._launches_of(pending))
            if work:
                return work
            pending.ended = True  # so that no later round waits for it
        return None

    def take_ahead(self) -> Work | None:
        return self.take()

    def finish(self, work: Work) -> None:
        self._ledger.record(self._by_id[work.point.id], work)

    def upcoming(self) -> Sequence[PlannedPoint]:
        return [pending.point for pending in self._waiting]

    def in_one_process(self, workers: int) -> int:
        return max(1, min(MAX_POINTS_PER_PROCESS, len(self._by_id) // workers))
