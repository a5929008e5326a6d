"""This module has the planner for the key `search`, which measures only some of the points."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeper.measure.worker import Work
from sweeper.passes import STATIC, PassKind
from sweeper.planning import metrics
from sweeper.planning.counterparts import Counterparts
from sweeper.planning.ledger import Ledger
from sweeper.planning.pending_launches import PendingLaunches
from sweeper.planning.points import OUTSIDE
from sweeper.planning.problems import parameters_of_baseline
from sweeper.planning.scores import RecordProblem
from sweeper.planning.search_budget import Budget, indices_by_problem
from sweeper.planning.search_prior import axes_of, earlier_ranks
from sweeper.profilers.vocabulary.metric_names import WITHOUT_COUNTERS
from sweeper.space.pareto import on_front
from sweeper.space.strategies import STRATEGIES, whose_turn
from sweeper.specs.launch import PlannedPoint
from sweeper.store.record import PointRole

# Points of a function that share a process are chosen together, so none of them is chosen by the others' results.
# This number is therefore small; it is a judgement.
_POINTS_PER_PROCESS = 4
_FINALISTS_PER_PROBLEM = 3  # these get the metrics pass, as the manual says
_GOLDEN_STEP = (5**0.5 - 1) / 2  # steps of this fraction cover a range evenly, however early they stop


class Search:
    """A search chooses each point by the results so far, until every problem has spent its budget."""

    def __init__(self, ledger: Ledger) -> None:
        campaign = ledger.campaign
        settings = campaign.search
        assert settings
        self._ledger = ledger
        self.finalists_passes = _passes_for_finalists_only(ledger)

        space = campaign.space
        problems = indices_by_problem(campaign)
        self._budgets = [Budget(min(settings.budget, len(indices)), ledger.ruled_out_ids) for indices in problems]
        self._problem_by_index = np.zeros(len(space), dtype=np.int64)
        for problem, indices in enumerate(problems):
            self._problem_by_index[indices] = problem
        axes = list(axes_of(space).values())
        self._strategy = STRATEGIES[settings.strategy](
            axes, len(space), settings.seed, self._problem_by_index, earlier_ranks(campaign)
        )

        baseline = parameters_of_baseline(campaign)
        self._baselines = Counterparts(campaign, baseline) if baseline else None
        self._sole_baselines = self._sole_baseline_by_problem()

        self._chosen: dict[int, PendingLaunches] = {}  # the points so far, by their indices in the space
        self._ready: deque[PendingLaunches] = deque()  # these need work that has not been handed out
        self._waiting: list[PendingLaunches] = []  # these need the answer of a reference that is not finished
        self._unfinished: dict[str, PendingLaunches] = {}  # by point_id
        self._finished: dict[int, PendingLaunches] = {}  # by index

        chosen_by_earlier_runs = np.flatnonzero(ledger.assignment.has_role(PointRole.PLANNED))
        for pending in ledger.resumed(chosen_by_earlier_runs):
            self._begin(pending)
        points_left = sum(budget.left for budget in self._budgets)
        ledger.progress.total += len(self._ready) + points_left * campaign.repeats.min

    @property
    def chosen(self) -> list[int]:
        """Return the indices in the space of the points so far."""
        return list(self._chosen)

    @property
    def ruled_out(self) -> list[int]:
        """Return those of them that the static pass has ruled out."""
        return [index for index, pending in self._chosen.items() if pending.point.id in self._ledger.ruled_out_ids]

    def take(self) -> Work | None:
        while self._ready or (not self._waiting and any(budget.left for budget in self._budgets)):
            if not self._ready:
                self._choose_point()
                continue
            pending = self._ready.popleft()
            if self._ledger.awaited_references([pending], self._ledger.due_launches):
                self._put_behind_reference(pending)
                continue
            work = self._next_work(pending)
            if work:
                return work
            self._finish_point(pending)
        return None

    def take_ahead(self) -> Work | None:
        """Return the next point of a search that does not learn. With repeats, a point's next one would come first."""
        if self._strategy.learns or self._ledger.campaign.repeats.max > 1:
            return None
        return self.take()

    def finish(self, work: Work) -> None:
        pending = self._unfinished[work.point.id]
        self._ledger.record(pending, work)
        if pending.point.id in self._ledger.ruled_out_ids:  # another point will take its place
            self._ledger.progress.total += 1
        self._queue_or_finish(pending)

    def upcoming(self) -> Sequence[PlannedPoint]:
        return [pending.point for pending in self._ready]

    def in_one_process(self, workers: int) -> int:
        return self._ledger.most_at_once(_POINTS_PER_PROCESS)

    def take_in_baselines(self, winners: Sequence[PendingLaunches]) -> bool:
        """Add the baseline's points that some winners are compared with, and return whether any was missing.

        Which those are is known only at the end, so they may go beyond the budget.
        """
        if not self._baselines:
            return False
        indices = self._baselines.locate([winner.point.values for winner in winners]).tolist()
        missing = [index for index in dict.fromkeys(indices) if index != OUTSIDE and index not in self._chosen]
        for index in missing:
            self._begin(self._point_at(index))
        self._ledger.progress.total += len(self._ready) * self._ledger.campaign.repeats.min
        return bool(missing)

    def finalists(self) -> list[PendingLaunches]:
        """Return the best few points of each problem: those on its Pareto front first, and then by the first cost."""
        # A tie goes to the point that was chosen first, in whatever order the results have come in.
        self._finished = {index: self._finished[index] for index in self.chosen if index in self._finished}
        record_problems = self._ledger.scores.record_problems()
        count = _FINALISTS_PER_PROBLEM if len(record_problems) == 1 else 1  # many problems then share each point
        finalists = [pending for problem in record_problems for pending in self._best_few(problem, count)]
        return list(dict.fromkeys(finalists))

    def _best_few(self, record_problem: RecordProblem, count: int) -> list[PendingLaunches]:
        costs = self._costs_of_finished(record_problem)
        can_win = np.isfinite(costs).all(axis=1)
        indices = np.array(list(self._finished), dtype=np.int64)
        problems = self._problem_by_index[indices]

        finalists = []
        for problem in np.unique(problems):
            rivals = np.flatnonzero((problems == problem) & can_win)
            order = np.lexsort((costs[rivals, 0], ~on_front(costs[rivals])))  # the last key counts most
            best_rivals = rivals[order[:count]]
            finalists += [self._finished[index] for index in indices[best_rivals]]
        return finalists

    def _choose_point(self) -> None:
        """Take one more point into the search, for a problem that has some budget left."""
        problem = whose_turn({number: budget.spent for number, budget in enumerate(self._budgets) if budget.left})
        if self._strategy.learns and self._finished:
            # Each cost is told again, since a later result may show that a quick point had skipped a kernel.
            all_costs = self._costs_of_finished(self._record_problem_for(self._budgets[problem]))
            for finished, costs in zip(self._finished, all_costs, strict=True):
                self._strategy.tell(finished, None if np.isnan(costs).any() else costs)

        index = self._sole_baselines.get(problem)
        if index is None or index in self._chosen:
            index = self._strategy.ask(problem)
        if index is None:  # the problem has no points left
            self._budgets[problem].allowed = 0
            return

        pending = self._point_at(index)
        reference = pending.reference
        if reference and reference is not pending and reference.index not in self._chosen:
            self._begin(reference)
        if self._budgets[problem].left:
            self._begin(pending)

    def _record_problem_for(self, budget: Budget) -> RecordProblem:
        """Return the problem among the records that the next point is chosen for. Every launch serves all of them.

        They take turns. Where they outnumber the points, the turns are spread evenly over them.
        """
        record_problems = self._ledger.scores.record_problems()
        turn = int(budget.spent * _GOLDEN_STEP % 1 * len(record_problems))
        return record_problems[turn]

    def _sole_baseline_by_problem(self) -> dict[int, int]:
        """Return the index of the baseline's point in each problem that has just one. It is measured first."""
        if not self._baselines:
            return {}
        indices = pd.Series(self._baselines.indices, self._problem_by_index[self._baselines.indices])
        return dict(indices[~indices.index.duplicated(keep=False)].to_dict())

    def _point_at(self, index: int) -> PendingLaunches:
        (pending,) = self._ledger.pending_of(self._ledger.invocation.plan(np.array([index])))
        return pending

    def _begin(self, pending: PendingLaunches) -> None:
        """Take a point of the space into the search."""
        ledger = self._ledger
        if pending.is_stored and ledger.scores.can_win(pending.point.id):
            pending.drop_pass(STATIC)  # it has been through that, but a program with no kernels leaves no rows there
        self._strategy.claim(pending.index)
        self._chosen[pending.index] = pending
        self._budgets[self._problem_by_index[pending.index]].chosen_ids.add(pending.point.id)
        ledger.contest.enter(pending.point)
        self._unfinished[pending.point.id] = pending
        self._queue_or_finish(pending)

    def _put_behind_reference(self, pending: PendingLaunches) -> None:
        """Hold a point back until its reference has an answer. One that has none although it is finished goes again."""
        reference = pending.reference
        assert reference
        self._waiting.append(pending)
        if reference.point.id not in self._unfinished:
            self._ledger.require_answer(reference)
            self._unfinished[reference.point.id] = reference
            self._ready.appendleft(reference)

    def _next_work(self, pending: PendingLaunches) -> Work | None:
        return self._ledger.next_work(pending, without=self.finalists_passes)

    def _queue_or_finish(self, pending: PendingLaunches) -> None:
        if self._ledger.due_launches(pending, without=self.finalists_passes):
            self._ready.append(pending)
        else:
            self._finish_point(pending)

    def _finish_point(self, pending: PendingLaunches) -> None:
        del self._unfinished[pending.point.id]
        if pending.index in self._chosen:
            self._finished[pending.index] = pending
        self._ready.extend(self._waiting)
        self._waiting.clear()

    def _costs_of_finished(self, record_problem: RecordProblem) -> NDArray[np.float64]:
        return self._ledger.scores.costs([pending.point.id for pending in self._finished.values()], record_problem)


def _passes_for_finalists_only(ledger: Ledger) -> set[PassKind]:
    """Return the passes that can wait until the search has ended, since the ranking does not need them."""
    campaign = ledger.campaign
    kinds = ledger.stored.states.keys()
    needs_no_counters = campaign.objective_needs <= {*WITHOUT_COUNTERS, *metrics.of_process(campaign)}
    if needs_no_counters and any(kind.is_timed for kind in kinds):
        return {kind for kind in kinds if not kind.is_essential}
    return set()
