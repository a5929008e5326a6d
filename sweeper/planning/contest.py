"""The contest is among the points that this machine may launch. A shard and a cluster's task each hold their own."""

from collections.abc import Mapping

import pandas as pd

from sweeper.model import Point, Value
from sweeper.planning.invocation import Invocation
from sweeper.planning.planner import Assignment
from sweeper.planning.problems import parameters_of_problem
from sweeper.planning.scores import Scores
from sweeper.space.pareto import on_front
from sweeper.store.record import PointRole

Problem = tuple[Value | None, ...]  # the values of the parameters under `per`, and then those of any keys of `records`


class Contest:
    """This ranks the contestants of each problem by the results so far."""

    def __init__(self, invocation: Invocation, assignment: Assignment, scores: Scores) -> None:
        self._scores = scores
        self._per = parameters_of_problem(invocation.campaign)
        self._problem_by_id: dict[str, Problem] = {}
        if invocation.campaign.needs_winners:
            plan = assignment.plan.where(~assignment.has_role(PointRole.SHARED))
            plan = plan.where(invocation.is_in_own_shard(plan))
            self._problem_by_id = dict(zip(plan.ids, map(self.problem_of, plan.columns.values()), strict=True))

    def problem_of(self, values: Mapping[str, Value | None]) -> Problem:
        return tuple(values[name] for name in self._per)

    def enter(self, point: Point) -> None:
        """Add a point that a search has chosen."""
        self._problem_by_id[point.id] = self.problem_of(point.values)

    def has(self, point_id: str) -> bool:
        return point_id in self._problem_by_id

    def standings(self) -> dict[Problem, pd.DataFrame]:
        """Return the rows of `Scores.estimates` for the contestants of each problem that can win, the best first."""
        estimates = self._scores.estimates().sort_values("cost", kind="stable")
        positions_by_problem: dict[Problem, list[int]] = {}
        for position, (point_id, of_record) in enumerate(estimates["record_problem"].items()):
            if self.has(point_id):
                positions_by_problem.setdefault((*self._problem_by_id[point_id], *of_record), []).append(position)
        return {problem: estimates.iloc[positions] for problem, positions in positions_by_problem.items()}

    def winner_ids(self) -> list[str]:
        """Return the best contestant of each problem or, with several objectives, those on its Pareto front."""
        winners = []
        for rivals in self.standings().values():
            costs = self._scores.costs_in(rivals)
            winners += rivals.index[on_front(costs) if costs.shape[1] > 1 else [0]].tolist()
        return list(dict.fromkeys(winners))
