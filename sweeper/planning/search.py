"""The planner for `search`: each point is chosen from the results so far, within a budget for each problem."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.config.schema import Campaign
from sweeper.frames import without_categories
from sweeper.measure.worker import Work
from sweeper.model import Point
from sweeper.planning.earlier import earlier_ranks
from sweeper.planning.invocation import Invocation, Plan
from sweeper.planning.planner import PendingLaunches, Planner
from sweeper.profilers.metrics import of_process
from sweeper.profilers.vocabulary import WITHOUT_COUNTERS
from sweeper.space.pareto import on_front
from sweeper.space.space import Indices
from sweeper.space.strategies import STRATEGIES, whose_turn
from sweeper.store import results
from sweeper.store.layout import column_of

_AT_ONCE = 4  # points of a function that are chosen together, to share a process
FINALISTS = 3  # for each problem, the points that get the metrics pass


def problems_of(campaign: Campaign) -> list[Indices]:
    space, everything = campaign.space, np.arange(len(campaign.space))
    if not campaign.per:
        return [everything]
    positions = space.positions(everything)
    keys = {
        name: pd.factorize(np.array(space.parameters[name], dtype=object))[0][positions[name]] for name in campaign.per
    }
    return list(pd.DataFrame(keys).groupby(list(keys), sort=False).indices.values())


def searched_before(invocation: Invocation) -> Plan:
    """The stored points that lie in the space, in the order in which they were measured."""
    if not invocation.store.runs:
        return invocation.plan(np.arange(0))
    columns = {column_of(name): name for name in invocation.layout.parameters}
    rows = results.read(invocation.store, [*columns, "point_id", "started"]).sort_values("started")
    seen = without_categories(rows.drop_duplicates("point_id"))[list(columns)].rename(columns=columns)
    located = invocation.campaign.space.locate(seen.to_dict("records") if columns else [{}] * len(seen))
    return invocation.plan(np.array(located, dtype=np.int64))


@dataclass
class _Problem:
    budget: int
    spent: int = 0


class Search(Planner):
    def start(self) -> None:
        campaign, search = self.campaign, self.campaign.search
        assert search
        kinds = self.stored.states.keys()
        cheap = any(kind.is_timed for kind in kinds) and campaign.objective_needs <= {
            *WITHOUT_COUNTERS,
            *of_process(campaign),
        }
        self._for_finalists = {kind for kind in kinds if cheap and not kind.is_essential}
        self._ready: deque[PendingLaunches] = deque()
        self._open: dict[str, tuple[int, PendingLaunches]] = {}
        self._finalists: dict[str, PendingLaunches] | None = None
        members, space = problems_of(campaign), campaign.space
        self._problems = [_Problem(min(search.budget, len(each))) for each in members]
        self._problem_of = np.zeros(len(space), dtype=np.int64)
        for number, each in enumerate(members):
            self._problem_of[each] = number
        axes = [(space.parameters[name], at) for name, at in space.positions(np.arange(len(space))).items()]
        self._strategy = STRATEGIES[search.strategy](
            axes, len(space), search.seed, self._problem_of, earlier_ranks(campaign)
        )
        self._finished: dict[int, PendingLaunches] = {}
        begun = np.flatnonzero(
            np.any([slots.any(axis=1) for slots in self.stored.states.values()], axis=0) | campaign.retry
        )
        for index, pending in zip(self.plan.indices[begun], self.resumed(begun), strict=True):
            self._resume(int(index), pending)
        unspent = sum(max(0, problem.budget - problem.spent) for problem in self._problems)
        self.progress.total = len(self._ready) + unspent * campaign.repeats.min

    def _resume(self, index: int, pending: PendingLaunches) -> None:
        if pending.point.id in self.scores.all().index:  # a program with no kernels leaves no static rows
            pending.missing |= {kind: [] for kind in pending.missing if not kind.launches}
        self._strategy.claim(index)
        self._begin(index, pending)

    def _begin(self, index: int, pending: PendingLaunches) -> None:
        self._problems[self._problem_of[index]].spent += 1
        self._open[pending.point.id] = index, pending
        self._continue(pending)

    def _continue(self, pending: PendingLaunches) -> None:
        if self.next_work(pending, self._for_finalists):
            self._ready.append(pending)
        else:
            self._finished[self._open.pop(pending.point.id)[0]] = pending

    def in_one_process(self, workers: int) -> int:
        return _AT_ONCE

    def _costs(self) -> NDArray[np.float64]:
        return self.scores.costs([pending.point.id for pending in self._finished.values()])

    def _best(self) -> list[PendingLaunches]:
        """A few of each problem, those on its Pareto front first."""
        costs, indices, best = self._costs(), np.array(list(self._finished), dtype=np.int64), []
        for problem in np.unique(self._problem_of[indices]):
            own = np.flatnonzero((self._problem_of[indices] == problem) & np.isfinite(costs).all(axis=1))
            order = np.lexsort((costs[own, 0], ~on_front(costs[own])))
            best += [self._finished[index] for index in indices[own[order[:FINALISTS]]]]
        return best

    def _choose(self) -> None:
        while not self._ready and (spent := {at: p.spent for at, p in enumerate(self._problems) if p.spent < p.budget}):
            # Each is told again: a later result may show that a quick point had skipped a kernel.
            if self._strategy.learns and self._finished:
                for told, costs in zip(self._finished, self._costs(), strict=True):
                    self._strategy.tell(told, None if np.isnan(costs).any() else costs)
            if (index := self._strategy.ask(turn := whose_turn(spent))) is None:
                self._problems[turn].budget = 0
            else:
                self._begin(index, self.unmeasured(index))

    def take(self) -> Work | None:
        if not self._ready and self._finalists is None:
            self._choose()
            if not self._open:
                best = self._best()
                self._finalists = {pending.point.id: pending for pending in best}
                self._ready.extend(filter(self.next_work, best))
                self.progress.total += len(self._ready)
        while self._ready:
            pending = self._ready.popleft()
            if work := self.next_work(pending, self._for_finalists if self._finalists is None else ()):
                return work
            if self._finalists is None:
                self._continue(pending)
                return self.take()
        return None

    def finish(self, work: Work) -> None:
        if self._finalists is None:
            pending = self._open[work.point.id][1]
            self.record(pending, work)
            self._continue(pending)
        else:
            self.record(self._finalists[work.point.id], work)

    def upcoming(self) -> Sequence[Point]:
        return [pending.point for pending in self._ready]
