"""The planner for `search`: each point is chosen from the results so far, within a budget for each problem."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sweeper.config.schema import Campaign
from sweeper.frames import without_categories
from sweeper.measure.worker import Work
from sweeper.model import Point
from sweeper.planning.invocation import Invocation, Plan
from sweeper.planning.planner import PendingLaunches, Planner
from sweeper.profilers.vocabulary import WITHOUT_COUNTERS
from sweeper.space.space import Indices
from sweeper.space.strategies import STRATEGIES, Strategy
from sweeper.store import results
from sweeper.store.layout import column_of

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
    members: Indices  # its points, by their place in the space
    strategy: Strategy  # knows them by their place in `members`
    left: int  # of its budget
    finished: dict[int, PendingLaunches] = field(default_factory=dict)


class Search(Planner):
    def start(self) -> None:
        campaign, search = self.campaign, self.campaign.search
        assert search
        kinds = self.stored.states.keys()
        cheap = any(kind.is_timed for kind in kinds) and campaign.objective_needs <= {
            *WITHOUT_COUNTERS,
            *campaign.capture,
        }
        self._for_finalists = {kind for kind in kinds if cheap and not kind.is_essential}
        self._ready: deque[PendingLaunches] = deque()
        self._open: dict[str, tuple[_Problem, int, PendingLaunches]] = {}
        self._finalists: dict[str, PendingLaunches] | None = None
        self._problems = []
        for members in problems_of(campaign):
            axes = [(campaign.space.parameters[name], at) for name, at in campaign.space.positions(members).items()]
            strategy = STRATEGIES[search.strategy](axes, len(members), search.seed)
            self._problems.append(_Problem(members, strategy, min(search.budget, len(members))))
        begun = np.flatnonzero(
            np.any([slots.any(axis=1) for slots in self.stored.states.values()], axis=0) | campaign.retry
        )
        for index, pending in zip(self.plan.indices[begun], self.resumed(begun), strict=True):
            self._resume(int(index), pending)
        unspent = sum(max(0, problem.left) for problem in self._problems)
        self.progress.total = len(self._ready) + unspent * campaign.repeats.min

    def _resume(self, index: int, pending: PendingLaunches) -> None:
        if pending.point.id in self.scores.all().index:  # a program with no kernels leaves no static rows
            pending.missing |= {kind: [] for kind in pending.missing if not kind.launches}
        for problem in self._problems:
            member = int(np.searchsorted(problem.members, index))
            if member < len(problem.members) and problem.members[member] == index:
                problem.strategy.claim(member)
                self._begin(problem, member, pending)

    def _begin(self, problem: _Problem, member: int, pending: PendingLaunches) -> None:
        problem.left -= 1
        self._open[pending.point.id] = problem, member, pending
        self._continue(pending)

    def _continue(self, pending: PendingLaunches) -> None:
        if self.next_work(pending, self._for_finalists):
            self._ready.append(pending)
        else:
            problem, member, _ = self._open.pop(pending.point.id)
            problem.finished[member] = pending

    def _costs(self, problem: _Problem) -> pd.Series:
        """Of its finished points, by member. Lower is better, and NaN is for one that cannot win."""
        values = self.scores.all()["value"].reindex([pending.point.id for pending in problem.finished.values()])
        return (-values if self.campaign.maximize else values).set_axis(list(problem.finished))

    def _choose(self) -> None:
        while not self._ready and (problem := max(self._problems, key=lambda each: each.left)).left > 0:
            # Each is told again: a later result may show that a quick point had skipped a kernel.
            for told, cost in self._costs(problem).items() if problem.strategy.learns and problem.finished else ():
                problem.strategy.tell(told, None if np.isnan(cost) else cost)
            if (member := problem.strategy.ask()) is None:
                problem.left = 0
            else:
                self._begin(problem, member, self.unmeasured(int(problem.members[member])))

    def take(self) -> Work | None:
        if not self._ready and self._finalists is None:
            self._choose()
            if not self._open:
                best = [
                    p.finished[at] for p in self._problems for at in self._costs(p).dropna().nsmallest(FINALISTS).index
                ]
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
            pending = self._open[work.point.id][2]
            self.record(pending, work)
            self._continue(pending)
        else:
            self.record(self._finalists[work.point.id], work)

    def upcoming(self) -> Sequence[Point]:
        return [pending.point for pending in self._ready]
