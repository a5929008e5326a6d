"""Which point to measure next. A choice depends only on the seed and on the results so far, so a search can resume."""

from collections.abc import Mapping

import numpy as np

from sweeper.space.surrogate import Axes, Points, Surrogate

_RANDOM_START = 8
_LEADERS, _NEIGHBOURS, _STRANGERS = 4, 250, 1000  # the candidates: points near each of the best few, and any others
_OPTIMISM, _SHARED_OPTIMISM = 3.0, 2.0  # standard deviations; less where other problems explore too
_TURN = 4  # points in a row for one problem, since only points of one problem show what a parameter does


def whose_turn(spent: Mapping[int, int]) -> int:
    """`spent` counts the points of each problem that has some budget left."""
    return min(spent, key=lambda problem: spent[problem] // _TURN)


class Strategy:
    """At random: the baseline. Points and problems are numbered from 0, and lower values are better."""

    learns = False  # whether it needs to be told the results

    def __init__(self, axes: Axes, size: int, seed: int, problems: Points | None = None) -> None:
        """`problems` says which each point belongs to."""
        self._free, self._seed = np.ones(size, dtype=bool), seed
        self._problems = np.zeros(size, dtype=np.int64) if problems is None else problems
        self._members = np.split(np.argsort(self._problems, kind="stable"), np.cumsum(np.bincount(self._problems))[:-1])
        random = np.random.default_rng(seed)
        self._shuffled = [iter(random.permutation(members)) for members in self._members]

    def claim(self, point: int) -> None:
        self._free[point] = False

    def tell(self, point: int, value: float | None) -> None:
        """None for a point that failed."""

    def ask(self, problem: int = 0) -> int | None:
        point = self._choose(problem)
        if point is not None:
            self.claim(point)
        return point

    def _choose(self, problem: int) -> int | None:
        return next((int(point) for point in self._shuffled[problem] if self._free[point]), None)


class ModelStrategy(Strategy):
    """Measures the candidate that a Gaussian process finds most promising: the lowest confidence bound.

    One model spans all the problems, so what is learnt on one guides the others.
    """

    learns = True

    def __init__(self, axes: Axes, size: int, seed: int, problems: Points | None = None) -> None:
        super().__init__(axes, size, seed, problems)
        self._surrogate = Surrogate(axes, self._problems)
        self._told: dict[int, float] = {}
        self._waiting: set[int] = set()
        self._near: dict[tuple[int, int], Points] = {}

    def claim(self, point: int) -> None:
        super().claim(point)
        self._waiting.add(point)

    def tell(self, point: int, value: float | None) -> None:
        self._waiting.discard(point)
        self._told[point] = np.inf if value is None else value

    def _neighbours(self, point: int, problem: int) -> Points:
        if (point, problem) not in self._near:
            members = self._members[problem]
            differing = np.zeros(len(members), dtype=np.uint8)
            for levels in self._surrogate.levels:
                differing += levels[members] != levels[point]
            close = np.flatnonzero(differing <= differing.min() + 3)
            close = np.random.default_rng([self._seed, point]).permutation(close)
            self._near[point, problem] = members[close[np.argsort(differing[close], kind="stable")[:_NEIGHBOURS]]]
        return self._near[point, problem]

    def _choose(self, problem: int) -> int | None:
        points, values = np.array(list(self._told), dtype=np.int64), np.array(list(self._told.values()))
        if len(points) < _RANDOM_START or not np.isfinite(values).any() or not self._surrogate.levels:
            return super()._choose(problem)
        random, members = np.random.default_rng([self._seed, len(points), len(self._waiting)]), self._members[problem]
        values = self._surrogate.comparable(points, values)
        best_first = points[np.argsort(values, kind="stable")]
        leaders = dict.fromkeys([*best_first[:_LEADERS], *best_first[self._problems[best_first] == problem][:_LEADERS]])
        strangers = members[random.integers(len(members), size=_STRANGERS)]
        candidates = np.concatenate([strangers, *(self._neighbours(int(leader), problem) for leader in leaders)])
        candidates = np.unique(candidates[self._free[candidates]])
        if not len(candidates):
            return super()._choose(problem)
        mean, deviation = self._surrogate.predict(
            points, values, np.array(sorted(self._waiting), dtype=np.int64), candidates
        )
        optimism = _OPTIMISM if len(self._members) == 1 else _SHARED_OPTIMISM
        return int(candidates[np.argmin(mean - optimism * deviation)])


STRATEGIES = {"model": ModelStrategy, "random": Strategy}
