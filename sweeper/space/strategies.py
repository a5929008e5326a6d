"""A strategy chooses the point that a search measures next.

A choice depends only on the seed and on the results so far, so a search that is resumed goes on as it would have.
"""

from collections.abc import Mapping

import numpy as np

from sweeper.space.surrogate import Axes, Points, Reals, Surrogate

# No theory fixes these numbers. benchmarks/search.py measures what a change to one does.
_RANDOM_FIRST_POINTS = 8  # are chosen at random, before the model has anything to go by
_TURN_POINTS = 4  # in a row for one problem, since only points of one problem show what a parameter does

# The model judges only some candidates: the points near each of the best few, and a random sample of the others.
_LEADERS = 4
_NEIGHBOURS_OF_LEADER = 250
_NEIGHBOUR_CHANGES = 3  # a neighbour differs in at most this many more parameters than the nearest point does
_RANDOM_CANDIDATES = 1000

# A candidate is judged as if it were this many standard deviations better than its prediction.
_OPTIMISM_DEVIATIONS = 3.0
_SHARED_OPTIMISM_DEVIATIONS = 2.0  # less, where there are several problems, since the others explore too

# With `search.from`, the best points of the other store are its favourites.
_FAVOURITES = 250  # of each problem, which are always candidates
_FAVOURITES_TRIED_FIRST = 4
_GRADES = 32  # the steps in which the model sees a point's rank in the other store
_RANK_OF_UNMEASURED = 0.25  # is assumed for a point that the other store lacks; 0 is the best and 1 the worst

_WEIGHT_OF_SUM = 0.05  # beside the greatest distance, as in ParEGO
_LEAST_TRADED_COST = 0.1  # keeps a traded-off cost above 0, so that the model can treat it as a time


def whose_turn(spent: Mapping[int, int]) -> int:
    """Return the problem that gets the next point. `spent` counts the points of each that has some budget left."""
    return min(spent, key=lambda problem: spent[problem] // _TURN_POINTS)


class Strategy:
    """This strategy chooses at random. It is the baseline, and the base class of the others.

    Points and problems are numbered from 0, and lower costs are better.
    """

    learns = False  # whether it needs to be told the results

    def __init__(
        self, axes: Axes, size: int, seed: int, problems: Points | None = None, earlier: Reals | None = None
    ) -> None:
        """Set up a search among `size` points.

        `problems` says which problem each point belongs to. `earlier` has each point's rank in another store, from 0
        for the best to 1, or NaN.
        """
        self._seed = seed
        self._is_free = np.ones(size, dtype=bool)
        self._problems = np.zeros(size, dtype=np.int64) if problems is None else problems
        by_problem = np.argsort(self._problems, kind="stable")
        self._members = np.split(by_problem, np.cumsum(np.bincount(self._problems))[:-1])  # each problem's points
        random = np.random.default_rng(seed)
        self._shuffled = [iter(random.permutation(members)) for members in self._members]

    def claim(self, point: int) -> None:
        """Note that a point is taken, so that it is not chosen again."""
        self._is_free[point] = False

    def tell(self, point: int, value: float | Reals | None) -> None:
        """Note a point's cost, or its cost in each of several objectives. None means that it failed."""

    def ask(self, problem: int = 0) -> int | None:
        """Choose and claim a problem's next point. Return None if it has none left."""
        point = self._choose(problem)
        if point is not None:
            self.claim(point)
        return point

    def _choose(self, problem: int) -> int | None:
        return next((int(point) for point in self._shuffled[problem] if self._is_free[point]), None)


class ModelStrategy(Strategy):
    """This strategy chooses the candidate that a Gaussian process finds most promising, by its lower confidence bound.

    One model spans all the problems, so what is learnt on one guides the others.
    """

    learns = True

    def __init__(
        self, axes: Axes, size: int, seed: int, problems: Points | None = None, earlier: Reals | None = None
    ) -> None:
        super().__init__(axes, size, seed, problems)
        self._favourites = [_favourites_among(members, earlier) for members in self._members]
        if earlier is not None:
            axes = [*axes, _axis_of_grades(earlier)]
        self._surrogate = Surrogate(axes, self._problems)
        self._costs: dict[int, Reals] = {}  # by point, in the order in which they were told
        self._waiting: set[int] = set()  # the points that are claimed, and have no cost yet
        self._known_neighbours: dict[tuple[int, int], Points] = {}

    def claim(self, point: int) -> None:
        super().claim(point)
        self._waiting.add(point)

    def tell(self, point: int, value: float | Reals | None) -> None:
        self._waiting.discard(point)
        self._costs[point] = np.atleast_1d(np.inf if value is None else value)

    def _choose(self, problem: int) -> int | None:
        point = self._early_favourite(problem)
        if point is None:
            point = self._most_promising(problem)
        if point is None:
            point = super()._choose(problem)
        return point

    def _early_favourite(self, problem: int) -> int | None:
        """Return the best free point of the other store, if the problem's search has only just begun."""
        favourites = self._favourites[problem]
        free_favourites = favourites[self._is_free[favourites]]
        claimed = int((~self._is_free[self._members[problem]]).sum())
        if claimed < _FAVOURITES_TRIED_FIRST and len(free_favourites):
            return int(free_favourites[0])
        return None

    def _most_promising(self, problem: int) -> int | None:
        """Return the model's choice, or None if it has too little to go by or no candidate."""
        points = np.array(list(self._costs), dtype=np.int64)
        costs = np.array(np.broadcast_arrays(*self._costs.values()), dtype=float)  # a column for each objective
        if len(points) < _RANDOM_FIRST_POINTS or not np.isfinite(costs).any() or not self._surrogate.levels:
            return None

        random = np.random.default_rng([self._seed, len(points), len(self._waiting)])
        by_objective = [self._surrogate.comparable(points, column) for column in costs.T]
        values = by_objective[0] if len(by_objective) == 1 else _traded_off(np.array(by_objective).T, random)
        candidates = self._candidates(problem, points[np.argsort(values, kind="stable")], random)
        if not len(candidates):
            return None

        waiting = np.array(sorted(self._waiting), dtype=np.int64)
        mean, deviation = self._surrogate.predict(points, values, waiting, candidates)
        optimism = _OPTIMISM_DEVIATIONS if len(self._members) == 1 else _SHARED_OPTIMISM_DEVIATIONS
        return int(candidates[np.argmin(mean - optimism * deviation)])

    def _candidates(self, problem: int, best_first: Points, random: np.random.Generator) -> Points:
        """Return the free points of a problem that the model is to judge. `best_first` are the measured points."""
        members = self._members[problem]
        best_of_problem = best_first[self._problems[best_first] == problem]
        leaders = dict.fromkeys([*best_first[:_LEADERS], *best_of_problem[:_LEADERS]])
        neighbours = [self._neighbours(int(leader), problem) for leader in leaders]
        sample = members[random.integers(len(members), size=_RANDOM_CANDIDATES)]
        candidates = np.concatenate([sample, self._favourites[problem], *neighbours])
        return np.unique(candidates[self._is_free[candidates]])

    def _neighbours(self, point: int, problem: int) -> Points:
        """Return the points of a problem that differ from a point in the fewest parameters. Ties fall at random."""
        if (point, problem) not in self._known_neighbours:
            members = self._members[problem]
            changes = np.zeros(len(members), dtype=np.uint8)
            for levels in self._surrogate.levels:
                changes += levels[members] != levels[point]
            near = np.flatnonzero(changes <= changes.min() + _NEIGHBOUR_CHANGES)
            near = np.random.default_rng([self._seed, point]).permutation(near)
            nearest = near[np.argsort(changes[near], kind="stable")[:_NEIGHBOURS_OF_LEADER]]
            self._known_neighbours[point, problem] = members[nearest]
        return self._known_neighbours[point, problem]


STRATEGIES = {"model": ModelStrategy, "random": Strategy}


def _favourites_among(members: Points, earlier: Reals | None) -> Points:
    """Return those of a problem's points that ranked best in another store, the best first."""
    if earlier is None:
        return np.zeros(0, dtype=np.int64)
    best_first = members[np.argsort(earlier[members], kind="stable")[:_FAVOURITES]]
    return best_first[earlier[best_first] < 1]  # leaves out the worst, and those with no rank


def _axis_of_grades(earlier: Reals) -> tuple[list[float], Points]:
    """Return the ranks in another store as one more parameter, which the model may find to matter or not.

    The square root gives the best ranks the finest steps.
    """
    grades = np.sqrt(np.nan_to_num(earlier, nan=_RANK_OF_UNMEASURED)) * (_GRADES - 1)
    return np.linspace(0, 1, _GRADES).tolist(), grades.round().astype(np.int64)


def _traded_off(costs: Reals, random: np.random.Generator) -> Reals:
    """Return several objectives as one. The weights are drawn anew for each choice, so as to cover the whole front.

    It is the greatest weighted distance from the best, as in ParEGO (Knowles, 2006).
    """
    has_all_costs = np.isfinite(costs).all(axis=1)
    complete = costs[has_all_costs]
    # An objective that is always positive is compared by ratios. The tiny term keeps the others' zeros from warning.
    scaled = np.where(complete.min(axis=0) > 0, np.log(np.abs(complete) + 1e-300), complete)
    spread = np.ptp(scaled, axis=0)
    distances = (scaled - scaled.min(axis=0)) / np.where(spread > 0, spread, 1)
    weighted = distances * random.dirichlet(np.ones(costs.shape[1]))

    traded = np.full(len(costs), np.inf)
    traded[has_all_costs] = _LEAST_TRADED_COST + weighted.max(axis=1) + _WEIGHT_OF_SUM * weighted.sum(axis=1)
    return traded
