"""The planner for `search`: each point is chosen from the results so far, within a budget for each problem."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.config.schema import Campaign
from sweeper.measure.worker import Work
from sweeper.planning.guidance import earlier_ranks
from sweeper.planning.metrics import of_process
from sweeper.planning.planner import Ledger, PendingLaunches
from sweeper.planning.points import OUTSIDE
from sweeper.profilers.vocabulary import WITHOUT_COUNTERS
from sweeper.space.pareto import on_front
from sweeper.space.space import Indices
from sweeper.space.strategies import STRATEGIES, whose_turn
from sweeper.specs.launch import PlannedPoint
from sweeper.store.record import Role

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


def budget_of(campaign: Campaign) -> int | None:
    """Return how many points a search measures, over all its problems."""
    search = campaign.search
    return sum(min(search.budget, len(members)) for members in problems_of(campaign)) if search else None


@dataclass
class _Problem:
    budget: int
    spent: int = 0


class Search:
    def __init__(self, ledger: Ledger) -> None:
        campaign = ledger.campaign
        search = campaign.search
        assert search
        self._ledger = ledger
        kinds = ledger.stored.states.keys()
        needs_no_counters = campaign.objective_needs <= {*WITHOUT_COUNTERS, *of_process(campaign)}
        can_wait = needs_no_counters and any(kind.is_timed for kind in kinds)
        self._for_finalists = {kind for kind in kinds if can_wait and not kind.is_essential}

        space = campaign.space
        members = problems_of(campaign)
        self._problems = [_Problem(min(search.budget, len(indices))) for indices in members]
        self._problem_of = np.zeros(len(space), dtype=np.int64)
        for number, indices in enumerate(members):
            self._problem_of[indices] = number
        axes = [(space.parameters[name], at) for name, at in space.positions(np.arange(len(space))).items()]
        self._strategy = STRATEGIES[search.strategy](
            axes, len(space), search.seed, self._problem_of, earlier_ranks(campaign)
        )

        self.chosen: list[int] = []  # by their indices in the space
        self._ready: deque[PendingLaunches] = deque()
        self._open: dict[str, tuple[int, PendingLaunches]] = {}
        self._finished: dict[int, PendingLaunches] = {}
        indices = ledger.plan.indices.tolist()
        self._position_in_plan = {index: position for position, index in enumerate(indices) if index != OUTSIDE}
        for index in ledger.plan.indices[ledger.assignment.has_role(Role.PLANNED)].tolist():
            self._strategy.claim(index)
            self._begin(index)
        unspent = sum(max(0, problem.budget - problem.spent) for problem in self._problems)
        ledger.progress.total += len(self._ready) + unspent * campaign.repeats.min

    def _begin(self, index: int) -> None:
        """Take a point into the search. What is stored of it is not launched again."""
        ledger = self._ledger
        if index in self._position_in_plan:
            (pending,) = ledger.resumed(np.array([self._position_in_plan[index]]))
            if pending.point.id in ledger.scores.all().index:  # a program with no kernels leaves no static rows
                pending.missing |= {kind: [] for kind in pending.missing if not kind.launches}
        else:
            pending = ledger.unmeasured(index)
        self.chosen.append(index)
        self._problems[self._problem_of[index]].spent += 1
        self._open[pending.point.id] = index, pending
        self._continue(pending)

    def _continue(self, pending: PendingLaunches) -> None:
        if self._ledger.next_work(pending, self._for_finalists):
            self._ready.append(pending)
        else:
            index, _ = self._open.pop(pending.point.id)
            self._finished[index] = pending

    def _costs(self) -> NDArray[np.float64]:
        return self._ledger.scores.costs([pending.point.id for pending in self._finished.values()])

    def best(self) -> list[PendingLaunches]:
        """Return a few points of each problem, those on its Pareto front first."""
        costs = self._costs()
        indices = np.array(list(self._finished), dtype=np.int64)
        best = []
        for problem in np.unique(self._problem_of[indices]):
            rivals = np.flatnonzero((self._problem_of[indices] == problem) & np.isfinite(costs).all(axis=1))
            order = np.lexsort((costs[rivals, 0], ~on_front(costs[rivals])))
            best += [self._finished[index] for index in indices[rivals[order[:FINALISTS]]]]
        return best

    def _choose(self) -> bool:
        """Take one more point into the search. Return false if every problem's budget is spent."""
        spent = {
            number: problem.spent for number, problem in enumerate(self._problems) if problem.spent < problem.budget
        }
        if not spent:
            return False
        # Each is told again: a later result may show that a quick point had skipped a kernel.
        if self._strategy.learns and self._finished:
            for index, costs in zip(self._finished, self._costs(), strict=True):
                self._strategy.tell(index, None if np.isnan(costs).any() else costs)
        turn = whose_turn(spent)
        chosen = self._strategy.ask(turn)
        if chosen is None:
            self._problems[turn].budget = 0
        else:
            self._begin(chosen)
        return True

    def take(self) -> Work | None:
        while self._ready or self._choose():
            if self._ready:
                pending = self._ready.popleft()
                work = self._ledger.next_work(pending, self._for_finalists)
                if work:
                    return work
                self._continue(pending)
        return None

    def finish(self, work: Work) -> None:
        _, pending = self._open[work.point.id]
        self._ledger.record(pending, work)
        self._continue(pending)

    def upcoming(self) -> Sequence[PlannedPoint]:
        return [pending.point for pending in self._ready]

    def in_one_process(self, workers: int) -> int:
        return _AT_ONCE
