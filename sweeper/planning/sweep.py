"""The planner for a whole plan: rounds in a seeded random order, so that drift favours no point."""

import math
import random
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from sweeper.measure.worker import Work
from sweeper.passes import STATIC
from sweeper.planning.planner import MOST_IN_ONE_PROCESS, Ledger, PendingLaunches
from sweeper.space.space import Indices
from sweeper.specs.launch import PlannedPoint
from sweeper.store.record import Role

_AHEAD = 512  # points whose specs are made at once, since a plan may hold millions


class Sweep:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._campaign = ledger.campaign
        stored = ledger.stored
        is_planned = ledger.assignment.has_role(Role.PLANNED)
        self._planned = int(is_planned.sum())
        self._is_unfinished = stored.pending(without=ledger.skipped) & is_planned

        repeats = self._campaign.repeats
        due = ~stored.ended if repeats.max > repeats.min else self._is_unfinished
        if STATIC in stored.states and STATIC not in ledger.skipped:
            due = due | (stored.lacking(STATIC) > 0)
        order = np.random.default_rng(self._campaign.seed).permutation(np.flatnonzero(due & is_planned))
        self._first_round = self._in_batches(order)
        self._round: deque[PendingLaunches] = deque()
        self._next_round: list[PendingLaunches] = []
        self._in_flight: dict[str, PendingLaunches] = {}
        self._random = random.Random(self._campaign.seed)
        lacking_repeats = [stored.lacking(kind) * is_planned for kind in stored.states if kind.is_timed]
        ledger.progress.total += int(np.max([self._is_unfinished, *lacking_repeats], axis=0).sum())

    def _in_batches(self, order: Indices) -> Iterator[list[PendingLaunches]]:
        for start in range(0, len(order), _AHEAD):
            positions = order[start : start + _AHEAD]
            batch = self._ledger.resumed(positions)
            for pending, is_unfinished in zip(batch, self._is_unfinished[positions], strict=True):
                lacks_only_static = not is_unfinished and pending.missing.get(STATIC) and not self._campaign.geometry
                if lacks_only_static and not self._ledger.programs.has_kernels(pending.point):
                    pending.missing[STATIC] = []
            yield batch

    def take(self) -> Work | None:
        while True:
            if not self._round:
                self._round.extend(next(self._first_round, ()))
            if not self._round:
                self._random.shuffle(self._next_round)
                self._round = deque(self._next_round)
                self._next_round = []
            if not self._round:
                return None
            pending = self._round.popleft()
            work = self._ledger.next_work(pending)
            if work:
                self._in_flight[pending.point.id] = pending
                if work.passes[-1][1] >= self._campaign.repeats.min:
                    self._ledger.progress.total += 1
                return work

    def finish(self, work: Work) -> None:
        pending = self._in_flight.pop(work.point.id)
        self._ledger.record(pending, work)
        if pending.ended:
            self._ledger.progress.total -= max(0, self._campaign.repeats.min - 1 - work.passes[0][1])
        elif self._campaign.repeats.max > 1:
            self._next_round.append(pending)

    def upcoming(self) -> Sequence[PlannedPoint]:
        return [pending.point for pending in self._round if any(pending.missing.values())][:_AHEAD]

    def in_one_process(self, workers: int) -> int:
        points = min(self._planned, self._ledger.progress.total or self._planned)
        return max(1, min(MOST_IN_ONE_PROCESS, math.ceil(points / workers)))
