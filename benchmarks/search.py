"""This benchmark replays recorded spaces, and counts the points that a strategy takes to come within 5% of the best."""

import statistics
import time
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from benchmarks.figures import print_figure
from benchmarks.recorded_spaces import axes_of, parameters_of, read_spaces
from sweeper.model import Status
from sweeper.space.strategies import STRATEGIES, whose_turn
from sweeper.space.surrogate import Reals

# These numbers are a matter of judgement. The figures in the manual depend on them.
SEEDS = 31
NEAR_BEST_FACTOR = 1.05
POINTS_PER_PROBLEM = 10
FEWEST_PROBLEMS = 4
MOST_PROBLEMS = 11

# The made-up space of a million points has this many values for each parameter, and is searched for this many points.
LARGE_SPACE_SHAPE = (10, 10, 10, 10, 10, 10)
LARGE_SPACE_BUDGET = 200


def main() -> None:
    spaces = read_spaces()
    if spaces:
        for strategy_name in STRATEGIES:
            _score_strategy(strategy_name, spaces)
        for kernel, space in spaces.items():
            _compare_problems_together_and_apart(kernel, space)
    else:
        print("SWEEPER_CORPUS does not name a folder with spaces/*.csv.gz")
    _time_choices_in_large_space()


def points_needed(
    space: pd.DataFrame,
    strategy_name: str,
    seed: int,
    budget: int,
    *,
    choice_seconds: list[float] | None = None,
    earlier_ranks: Reals | None = None,
) -> int:
    """Return how many points a search measures until one is near the best, or the budget if none is.

    The time that each choice takes is appended to `choice_seconds`. `earlier_ranks` guide the search, as those from
    `search.from` do.
    """
    times = space["time_ms"].to_numpy()
    strategy = STRATEGIES[strategy_name](axes_of(space), len(space), seed, None, earlier_ranks)
    good_enough = NEAR_BEST_FACTOR * np.nanmin(times)
    for count in range(1, budget):
        began = time.perf_counter()
        point = strategy.ask()
        if choice_seconds is not None:
            choice_seconds.append(time.perf_counter() - began)
        if point is None or times[point] <= good_enough:
            return count
        strategy.tell(point, None if np.isnan(times[point]) else times[point])
    return budget


def shortfall(space: pd.DataFrame, per: str, seed: int, budget: int = POINTS_PER_PROBLEM) -> float:
    """Search all the problems together, and return how many times slower the best points found are than the true best.

    Each value of the parameter `per` is a problem, and gets `budget` points. The result is a geometric mean over them.
    """
    times = space["time_ms"].to_numpy()
    problem_of_point = space.groupby(per).ngroup().to_numpy()
    problem_count = problem_of_point.max() + 1
    strategy = STRATEGIES["model"](axes_of(space), len(space), seed, problem_of_point)
    points_spent = dict.fromkeys(range(problem_count), 0)
    best_times = np.full(problem_count, np.nanmax(times))  # a problem whose points all fail counts as the slowest

    while unfinished := {problem: spent for problem, spent in points_spent.items() if spent < budget}:
        problem = whose_turn(unfinished)
        point = strategy.ask(problem)
        assert point is not None
        strategy.tell(point, None if np.isnan(times[point]) else times[point])
        points_spent[problem] += 1
        best_times[problem] = np.fmin(best_times[problem], times[point])

    true_best_times = space.groupby(per)["time_ms"].min()
    return statistics.geometric_mean(best_times / true_best_times)


def _score_strategy(strategy_name: str, spaces: Mapping[str, pd.DataFrame]) -> None:
    """Print the geometric mean, over the spaces, of the median number of points needed."""
    choice_seconds: list[float] = []
    medians = {}
    for kernel, space in spaces.items():
        medians[kernel] = statistics.median(
            points_needed(space, strategy_name, seed, len(space), choice_seconds=choice_seconds)
            for seed in range(SEEDS)
        )

    is_default = strategy_name == "model"  # only the default strategy has targets
    score = statistics.geometric_mean(medians.values())
    print_figure(f"{strategy_name}: score", score, target=80 if is_default else None, detail=str(medians))
    if is_default:
        detail = f"mean {1000 * np.mean(choice_seconds):.1f}"
        print_figure("ms for a choice, 99th percentile", _percentile_99_ms(choice_seconds), target=50, detail=detail)


def _compare_problems_together_and_apart(kernel: str, space: pd.DataFrame) -> None:
    """Print what one problem teaches another. The last parameter with a moderate number of values is taken as `per`."""
    candidates = [name for name in parameters_of(space) if FEWEST_PROBLEMS <= space[name].nunique() <= MOST_PROBLEMS]
    per = candidates[-1]
    together = []
    apart = []
    for seed in range(SEEDS):
        together.append(shortfall(space, per, seed))
        for _, one_problem in space.groupby(per):
            apart.append(shortfall(one_problem, per, seed))
    print_figure(
        f"{kernel} per {per}: % off the best after {POINTS_PER_PROBLEM} points each",
        _percent_off_best(together),
        detail=f"searched apart: {_percent_off_best(apart):.1f}",
    )


def _percent_off_best(shortfalls: Sequence[float]) -> float:
    return 100 * (statistics.geometric_mean(shortfalls) - 1)


def _time_choices_in_large_space() -> None:
    combinations = np.indices(LARGE_SPACE_SHAPE).reshape(len(LARGE_SPACE_SHAPE), -1).T
    times = np.random.default_rng(0).lognormal(size=len(combinations))
    space = pd.DataFrame(combinations).assign(time_ms=times, status=Status.OK.value)
    choice_seconds: list[float] = []
    points_needed(space, "model", seed=0, budget=LARGE_SPACE_BUDGET, choice_seconds=choice_seconds)
    print_figure("ms for a choice among a million points, 99th percentile", _percentile_99_ms(choice_seconds))


def _percentile_99_ms(seconds: Sequence[float]) -> float:
    return 1000 * float(np.quantile(seconds, 0.99))
