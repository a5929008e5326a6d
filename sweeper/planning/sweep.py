"""This module has the planner that measures every point of a plan."""

import math
import random
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from sweeper.frames import Mask
from sweeper.measure.worker import Work
from sweeper.passes import STATIC
from sweeper.planning.ledger import Ledger
from sweeper.planning.pending_launches import PendingLaunches
from sweeper.planning.planner import MAX_POINTS_PER_PROCESS
from sweeper.space.space import Indices
from sweeper.specs.launch import PlannedPoint
from sweeper.store.record import PointRole

# A plan may hold millions of points, so the specs of only this many are made ahead. The figure is a judgement.
_POINTS_AHEAD = 512


class Sweep:
    """A sweep hands out all planned points in rounds, with one repeat of each point in a round.

    Each round has its own seeded random order, so that a drift in the machine's speed favours no point.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._campaign = ledger.campaign
        is_planned = ledger.assignment.has_role(PointRole.PLANNED)
        self._planned_points = int(is_planned.sum())
        self._is_unfinished = ledger.stored.pending(without=ledger.skipped) & is_planned

        self.due_positions = np.flatnonzero(self._may_need_work() & is_planned)  # in the plan
        order = np.random.default_rng(self._campaign.seed).permutation(self.due_positions)
        self._first_round = self._in_batches(order)
        self._round: deque[PendingLaunches] = deque()
        self._next_round: list[PendingLaunches] = []
        self._in_flight: dict[str, PendingLaunches] = {}  # by point_id
        self._random = random.Random(self._campaign.seed)
        ledger.progress.total += self._count_certain_work(is_planned)

    def _may_need_work(self) -> Mask:
        """Return which points to look at. Even a finished one may be noisy, or lack the static pass."""
        stored = self._ledger.stored
        may_need_work = ~stored.ended if self._ledger.has_adaptive_repeats else self._is_unfinished
        if STATIC in stored.states and STATIC not in self._ledger.skipped:
            return np.asarray(may_need_work | (stored.lacking(STATIC) > 0))
        return may_need_work

    def _count_certain_work(self, is_planned: Mask) -> int:
        """Return how often work will be handed out for unfinished points, before any adaptive repeat."""
        stored = self._ledger.stored
        lacking_repeats = [stored.lacking(kind) * is_planned for kind in stored.states if kind.is_timed]
        rounds_by_point = np.max([self._is_unfinished, *lacking_repeats], axis=0)
        return int(rounds_by_point.sum())

    def _in_batches(self, order: Indices) -> Iterator[list[PendingLaunches]]:
        for start in range(0, len(order), _POINTS_AHEAD):
            positions = order[start : start + _POINTS_AHEAD]
            batch = self._ledger.resumed(positions)
            for pending, is_unfinished in zip(batch, self._is_unfinished[positions], strict=True):
                if not is_unfinished and self._lacks_static_for_good(pending):
                    pending.drop_pass(STATIC)
            yield batch

    def _lacks_static_for_good(self, pending: PendingLaunches) -> bool:
        """Return whether the static pass has no rows for a point because it has no kernel or geometry to look at."""
        if STATIC not in pending.missing_repeats or self._campaign.has_static_limits:
            return False
        return not self._ledger.programs.has_kernels(pending.point)

    def take(self) -> Work | None:
        return self._work_of_first(iter(self._next_point, None))

    def take_ahead(self) -> Work | None:
        """Return more work of this round. Which points the next one has, and so its order, depends on all results."""
        return self._work_of_first(iter(self._next_point_of_round, None))

    def _work_of_first(self, points: Iterator[PendingLaunches]) -> Work | None:
        """Hand out the work of the first of some points that needs any."""
        for pending in points:
            work = self._ledger.next_work(pending)
            if not work:
                continue
            self._in_flight[pending.point.id] = pending
            _, repeat = work.passes[-1]
            if repeat >= self._campaign.repeats.min:  # an adaptive repeat, which the total could not foresee
                self._ledger.progress.total += 1
            return work
        return None

    def _next_point(self) -> PendingLaunches | None:
        """Return the next point of this round, and begin the next round if this one is over."""
        pending = self._next_point_of_round()
        if pending:
            return pending
        self._random.shuffle(self._next_round)
        self._round = deque(self._next_round)
        self._next_round = []
        return self._next_point_of_round()

    def _next_point_of_round(self) -> PendingLaunches | None:
        if not self._round:
            self._round.extend(next(self._first_round, ()))
        return self._round.popleft() if self._round else None

    def finish(self, work: Work) -> None:
        pending = self._in_flight.pop(work.point.id)
        self._ledger.record(pending, work)
        if pending.ended:
            _, repeat = work.passes[0]
            cancelled_repeats = max(0, self._campaign.repeats.min - 1 - repeat)
            self._ledger.progress.total -= cancelled_repeats
        elif self._campaign.repeats.max > 1:
            self._next_round.append(pending)

    def upcoming(self) -> Sequence[PlannedPoint]:
        return [pending.point for pending in self._round if pending.unfinished_passes][:_POINTS_AHEAD]

    def in_one_process(self, workers: int) -> int:
        points = self._planned_points
        if self._ledger.progress.total:  # a resumed run has fewer left to share out
            points = min(points, self._ledger.progress.total)
        return self._ledger.most_at_once(max(1, min(MAX_POINTS_PER_PROCESS, math.ceil(points / workers))))
