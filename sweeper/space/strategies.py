"""Which point to measure next. A choice depends only on the seed and on the results so far, so a search can resume."""

from collections.abc import Mapping

import numpy as np

from sweeper.space.surrogate import Axes, Points, Reals, Surrogate

_RANDOM_START = 8
_LEADERS, _NEIGHBOURS, _STRANGERS = 4, 250, 1000  # the candidates: points near each of the best few, and any others
_OPTIMISM, _SHARED_OPTIMISM = 3.0, 2.0  # standard deviations; less where other problems explore too
_FAVOURITES = 4  # of another store's best points, which are tried first
_GRADES = 32
_TURN = 4  # points in a row for one problem, since only points of one problem show what a parameter does


def whose_turn(spent: Mapping[int, int]) -> int:
    """`spent` counts the points of each problem that has some budget left."""
    return min(spent, key=lambda problem: spent[problem] // _TURN)


def _traded_off(costs: Reals, random: np.random.Generator) -> Reals:
    """Several objectives as one, with weights that are drawn anew for each choice, so as to cover the whole front.

    It is the greatest weighted distance from the best, as in ParEGO (Knowles, 2006).
    """
    sound, found = np.isfinite(costs).all(axis=1), np.full(len(costs), np.inf)
    own = costs[sound]
    own = np.where(own.min(axis=0) > 0, np.log(np.abs(own) + 1e-300), own)
    own = (own - own.min(axis=0)) / np.where(np.ptp(own, axis=0) > 0, np.ptp(own, axis=0), 1)
    weighted = own * random.dirichlet(np.ones(costs.shape[1]))
    found[sound] = 0.1 + weighted.max(axis=1) + 0.05 * weighted.sum(axis=1)
    return found


class Strategy:
    """At random: the baseline. Points and problems are numbered from 0, and lower values are better."""

    learns = False  # whether it needs to be told the results

    def __init__(
        self, axes: Axes, size: int, seed: int, problems: Points | None = None, earlier: Reals | None = None
    ) -> None:
        """`problems` says which each point belongs to. `earlier` is its rank elsewhere, from 0 to 1, or NaN."""
        self._free, self._seed = np.ones(size, dtype=bool), seed
        self._problems = np.zeros(size, dtype=np.int64) if problems is None else problems
        self._members = np.split(np.argsort(self._problems, kind="stable"), np.cumsum(np.bincount(self._problems))[:-1])
        random = np.random.default_rng(seed)
        self._shuffled = [iter(random.permutation(members)) for members in self._members]

    def claim(self, point: int) -> None:
        self._free[point] = False

    def tell(self, point: int, value: float | Reals | None) -> None:
        """A cost, or one for each objective. None for a point that failed."""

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

    def __init__(
        self, axes: Axes, size: int, seed: int, problems: Points | None = None, earlier: Reals | None = None
    ) -> None:
        super().__init__(axes, size, seed, problems)
        self._favourites = [np.zeros(0, dtype=np.int64) for _ in self._members]  # of each problem, the best elsewhere
        if earlier is not None:
            ranked = (members[np.argsort(earlier[members], kind="stable")[:_NEIGHBOURS]] for members in self._members)
            self._favourites = [each[earlier[each] < 1] for each in ranked]
            # To the model, that rank is one more parameter, which it may find to matter or not.
            grades = np.sqrt(np.nan_to_num(earlier, nan=0.25)) * (_GRADES - 1)
            axes = [*axes, (np.linspace(0, 1, _GRADES).tolist(), grades.round().astype(np.int64))]
        self._surrogate = Surrogate(axes, self._problems)
        self._told: dict[int, Reals] = {}
        self._waiting: set[int] = set()
        self._near: dict[tuple[int, int], Points] = {}

    def claim(self, point: int) -> None:
        super().claim(point)
        self._waiting.add(point)

    def tell(self, point: int, value: float | Reals | None) -> None:
        self._waiting.discard(point)
        self._told[point] = np.atleast_1d(np.inf if value is None else value)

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
        points, favourites = np.array(list(self._told), dtype=np.int64), self._favourites[problem]
        costs = np.array(np.broadcast_arrays(*self._told.values()), dtype=float)
        is_early = len(points) < _RANDOM_START or not np.isfinite(costs).any() or not self._surrogate.levels
        tried = int((~self._free[self._members[problem]]).sum())
        if tried < _FAVOURITES and self._free[favourites].any():
            return int(favourites[self._free[favourites]][0])
        if is_early:
            return super()._choose(problem)
        random, members = np.random.default_rng([self._seed, len(points), len(self._waiting)]), self._members[problem]
        each = [self._surrogate.comparable(points, column) for column in costs.T]
        values = each[0] if len(each) == 1 else _traded_off(np.array(each).T, random)
        best_first = points[np.argsort(values, kind="stable")]
        leaders = dict.fromkeys([*best_first[:_LEADERS], *best_first[self._problems[best_first] == problem][:_LEADERS]])
        strangers = members[random.integers(len(members), size=_STRANGERS)]
        candidates = np.concatenate(
            [strangers, favourites, *(self._neighbours(int(leader), problem) for leader in leaders)]
        )
        candidates = np.unique(candidates[self._free[candidates]])
        if not len(candidates):
            return super()._choose(problem)
        mean, deviation = self._surrogate.predict(
            points, values, np.array(sorted(self._waiting), dtype=np.int64), candidates
        )
        optimism = _OPTIMISM if len(self._members) == 1 else _SHARED_OPTIMISM
        return int(candidates[np.argmin(mean - optimism * deviation)])


STRATEGIES = {"model": ModelStrategy, "random": Strategy}
