"""Which point to measure next. A choice depends only on the seed and on the results so far, so a search can resume."""

import numpy as np

from sweeper.space.surrogate import Axes, Points, Surrogate

_RANDOM_START = 8
_LEADERS, _NEIGHBOURS, _STRANGERS = 4, 250, 1000  # the candidates: points near each of the best few, and any others
_OPTIMISM = 3.0  # standard deviations


class Strategy:
    """At random: the baseline. Points are numbered from 0, and lower values are better."""

    learns = False  # whether it needs to be told the results

    def __init__(self, axes: Axes, size: int, seed: int) -> None:
        self._free, self._seed = np.ones(size, dtype=bool), seed
        self._shuffled = iter(np.random.default_rng(seed).permutation(size))

    def claim(self, point: int) -> None:
        self._free[point] = False

    def tell(self, point: int, value: float | None) -> None:
        """None for a point that failed."""

    def ask(self) -> int | None:
        point = self._choose()
        if point is not None:
            self.claim(point)
        return point

    def _choose(self) -> int | None:
        return next((int(point) for point in self._shuffled if self._free[point]), None)


class ModelStrategy(Strategy):
    """Measures the candidate that a Gaussian process finds most promising: the lowest confidence bound."""

    learns = True

    def __init__(self, axes: Axes, size: int, seed: int) -> None:
        super().__init__(axes, size, seed)
        self._surrogate = Surrogate(axes)
        self._told: dict[int, float] = {}
        self._waiting: set[int] = set()
        self._near: dict[int, Points] = {}

    def claim(self, point: int) -> None:
        super().claim(point)
        self._waiting.add(point)

    def tell(self, point: int, value: float | None) -> None:
        self._waiting.discard(point)
        self._told[point] = np.inf if value is None else value

    def _neighbours(self, point: int) -> Points:
        if point not in self._near:
            differing = np.zeros(len(self._free), dtype=np.uint8)
            for levels in self._surrogate.levels:
                differing += levels != levels[point]
            close = np.flatnonzero(differing <= 3)
            close = np.random.default_rng([self._seed, point]).permutation(close)
            self._near[point] = close[np.argsort(differing[close], kind="stable")[:_NEIGHBOURS]]
        return self._near[point]

    def _choose(self) -> int | None:
        points, values = np.array(list(self._told), dtype=np.int64), np.array(list(self._told.values()))
        if len(points) < _RANDOM_START or not np.isfinite(values).any() or not self._surrogate.levels:
            return super()._choose()
        random = np.random.default_rng([self._seed, len(points), len(self._waiting)])
        leaders = points[np.argsort(values, kind="stable")[:_LEADERS]]
        candidates = np.concatenate(
            [random.integers(len(self._free), size=_STRANGERS), *map(self._neighbours, leaders.tolist())]
        )
        candidates = np.unique(candidates[self._free[candidates]])
        if not len(candidates):
            return super()._choose()
        mean, deviation = self._surrogate.predict(
            points, values, np.array(sorted(self._waiting), dtype=np.int64), candidates
        )
        return int(candidates[np.argmin(mean - _OPTIMISM * deviation)])


STRATEGIES = {"model": ModelStrategy, "random": Strategy}
