"""This module says after how long each launch is ended, for the key `cutoff`, as the results come in."""

import statistics
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from sweeper.analysis.ranking import cut_points
from sweeper.measure.worker import Passes, Work
from sweeper.model import Point, Result, RowKind, Status
from sweeper.passes import KINDS, PassKind
from sweeper.planning.contest import Contest, Problem
from sweeper.planning.counterparts import Counterparts
from sweeper.planning.invocation import Invocation
from sweeper.planning.problems import parameters_of_baseline
from sweeper.store.runs import Run


class TimedLaunch(NamedTuple):
    """This is one launch of a point, with how long it ran."""

    kind: PassKind
    repeat: int
    seconds: float


class Cutoffs:
    """This compares each timed launch with those of its problem's best point in the same pass.

    So a profiler's own time, like the program's set-up, is on both sides.
    """

    def __init__(self, invocation: Invocation, run: Run, stored_rows: pd.DataFrame, contest: Contest) -> None:
        """Begin with the stored rows that count on this machine. A second opinion on a run cuts nothing off."""
        self._campaign = invocation.campaign
        self._factor = self._campaign.cutoff if run.kind.decides else None
        self._contest = contest
        # Their times are wanted in any case.
        self._baselines = Counterparts(self._campaign, parameters_of_baseline(self._campaign))
        self._seconds: dict[tuple[str, PassKind], list[float]] = defaultdict(list)  # by point_id, of sound launches
        self.cut: dict[str, TimedLaunch] = {}  # by point_id
        self._shortest_seconds: dict[tuple[Problem, PassKind], float] = {}  # of this run's launches
        self._best_ids: dict[Problem, str] | None = None  # None when the points have to be ranked again
        if self._factor:
            for launch in cut_points.timed_launches(invocation.store, stored_rows).itertuples():
                self._add(
                    launch.point_id, launch.status, TimedLaunch(KINDS[launch.pass_name], launch.repeat, launch.seconds)
                )

    def _add(self, point_id: str, status: str, launch: TimedLaunch) -> None:
        if status == Status.CUT:
            self.cut[point_id] = launch
        elif status == Status.OK:
            self._seconds[point_id, launch.kind].append(launch.seconds)

    def note(self, work: Work) -> None:
        """Take note of work that has been done.

        Ranking is slow, so the best point is looked for again only after a launch that was the shortest so far.
        """
        if not self._factor:
            return
        problem = self._contest.problem_of(work.point.values)
        for result in work.results:
            kind = result.pass_.kind
            if not kind.is_timed or result.verdict.status not in (Status.OK, Status.CUT):
                continue
            seconds = _seconds_of(result)
            self._add(work.point.id, result.verdict.status, TimedLaunch(kind, result.repeat, seconds))
            has_no_best = problem not in (self._best_ids or {})
            if has_no_best or seconds < self._shortest_seconds.get((problem, kind), float("inf")):
                self._shortest_seconds[problem, kind] = seconds
                self._best_ids = None
        if not work.goes_on and work.point.id in (self._best_ids or {}).values():
            self._best_ids = None

    def limits(self, point: Point, launches: Passes) -> dict[PassKind, float]:
        """Return the seconds after which each of some launches is ended, unless the timeout comes first.

        A point that has had a launch within the limit is not cut off, since one launch may be held up by chance.
        """
        if not self._factor or self._baselines.includes(point):
            return {}
        limits = {}
        for pass_, _ in launches:
            best_seconds = self._best_seconds(point, pass_.kind) if pass_.kind.is_timed else None
            if best_seconds is None:
                continue
            limit = cut_points.limit_of(best_seconds, self._factor)
            has_ended_in_time = any(seconds <= limit for seconds in self._seconds[point.id, pass_.kind])
            if not has_ended_in_time and limit < (self._campaign.timeout or float("inf")):
                limits[pass_.kind] = limit
        return limits

    def rank_again(self) -> None:
        self._best_ids = None

    def was_cut_too_early(self, point: Point) -> bool:
        """Return whether a point that was cut off would have had longer, by the best point as it is now."""
        assert self._factor
        launch = self.cut[point.id]
        best_seconds = self._best_seconds(point, launch.kind)
        return self._baselines.includes(point) or cut_points.was_cut_too_early(
            launch.seconds, best_seconds, self._factor
        )

    def _best_seconds(self, point: Point, kind: PassKind) -> float | None:
        """Return how long a launch of the best of a point's problem takes in a pass, or None if there is none yet."""
        if self._best_ids is None:
            self._best_ids = {problem: rivals.index[0] for problem, rivals in self._contest.standings().items()}
        best_id = self._best_ids.get(self._contest.problem_of(point.values), "")
        seconds = self._seconds[best_id, kind]
        return statistics.median(seconds) if seconds else None


def _seconds_of(result: Result) -> float:
    """Return how long a launch took. That is in a side table, unless it is the launch's own sample."""
    if "launches" in result.details:
        return float(result.details["launches"]["seconds"][0])
    return next(
        sample.mean or 0.0
        for sample in result.samples
        if sample.kind is RowKind.PROCESS and sample.metric == "duration"
    )
