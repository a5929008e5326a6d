"""The planner for a whole plan: rounds in a seeded random order, so that drift favours no point."""

import random
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from sweeper.measure.worker import Work
from sweeper.model import Point
from sweeper.passes import STATIC
from sweeper.planning.planner import PendingLaunches, Planner
from sweeper.space.space import Indices

_AHEAD = 512


class Sweep(Planner):
    def start(self) -> None:
        stored, repeats = self.stored, self.campaign.repeats
        self._pending = stored.pending(without=self.skipped)
        due = ~stored.ended if repeats.max > repeats.min else self._pending
        if STATIC in stored.states and STATIC not in self.skipped:
            due = due | (stored.lacking(STATIC) > 0)
        order = np.random.default_rng(self.campaign.seed).permutation(np.flatnonzero(due))
        self._first_round = self._in_batches(order)
        self._round: deque[PendingLaunches] = deque()
        self._next_round: list[PendingLaunches] = []
        self._in_flight: dict[str, PendingLaunches] = {}
        self._random = random.Random(self.campaign.seed)
        timed = [stored.lacking(kind) for kind in stored.states if kind.is_timed]
        self.progress.total = int(np.max([self._pending, *timed], axis=0).sum())

    def _in_batches(self, order: Indices) -> Iterator[list[PendingLaunches]]:
        """Since a plan may hold millions."""
        for start in range(0, len(order), _AHEAD):
            batch = self.resumed(at := order[start : start + _AHEAD])
            for pending, unfinished in zip(batch, self._pending[at], strict=True):
                only_static = not unfinished and pending.missing.get(STATIC) and not self.campaign.geometry
                if only_static and not self.programs.has_kernels(pending.point):
                    pending.missing[STATIC] = []
            yield batch

    def take(self) -> Work | None:
        while True:
            if not self._round:
                self._round.extend(next(self._first_round, ()))
            if not self._round:
                self._random.shuffle(self._next_round)
                self._round, self._next_round = deque(self._next_round), []
            if not self._round:
                return None
            pending = self._round.popleft()
            if work := self.next_work(pending):
                self._in_flight[pending.point.id] = pending
                if work.passes[-1][1] >= self.campaign.repeats.min:
                    self.progress.total += 1
                return work

    def finish(self, work: Work) -> None:
        pending = self._in_flight.pop(work.point.id)
        self.record(pending, work)
        if pending.ended:
            self.progress.total -= max(0, self.campaign.repeats.min - 1 - work.passes[0][1])
        elif self.campaign.repeats.max > 1:
            self._next_round.append(pending)

    def upcoming(self) -> Sequence[Point]:
        return [pending.point for pending in self._round if any(pending.missing.values())][:_AHEAD]
