"""This benchmark adds noise to recorded spaces, and sets `repeats: race` against `repeats: 10` on each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.figures import print_figure
from benchmarks.recorded_spaces import read_spaces
from sweeper.analysis.ranking.race import contenders
from sweeper.analysis.ranking.statistics import Reals, estimate
from sweeper.config import sections

# The figures in the manual depend on these.
SEEDS = 400
NOISE = 0.03  # the standard deviation of one launch, as a fraction of its time
NEAR_BEST_FACTOR = 1.01
FIXED_REPEATS = 10


class Pick(NamedTuple):
    """A pick is what one way of repeating made of a space."""

    point: int
    reported_time: float
    launches: int


def main() -> None:
    spaces = read_spaces()
    if not spaces:
        print("SWEEPER_CORPUS does not name a folder with spaces/*.csv.gz")
    for kernel, space in spaces.items():
        _compare(kernel, space["time_ms"].dropna().to_numpy())


def _launched(times: Reals, points: NDArray[np.int64], random: np.random.Generator) -> Reals:
    return np.asarray(times[points] * random.normal(1, NOISE, len(points)))


def pick_by_fixed_repeats(times: Reals, seed: int) -> Pick:
    points = np.repeat(np.arange(len(times)), FIXED_REPEATS)
    values = estimate(_launched(times, points, np.random.default_rng(seed)), points, len(times)).value
    return Pick(point=int(values.argmin()), reported_time=float(values.min()), launches=len(points))


def pick_by_race(times: Reals, seed: int) -> Pick:
    """Hold a race with the default settings, in the rounds that a run has."""
    settings = sections.repeats(sections.RACE)
    random = np.random.default_rng(seed)
    points = np.arange(0)
    measured = np.zeros(0)
    due = np.arange(len(times))
    while len(due):
        points = np.append(points, due)
        measured = np.append(measured, _launched(times, due, random))
        costs = estimate(measured, points, len(times))
        due = np.flatnonzero(contenders(costs, np.bincount(points), settings.precision, settings.max))

    winner = int(costs.value.argmin())
    final_time = estimate(_launched(times, np.full(settings.final, winner), random)).value[0]
    return Pick(point=winner, reported_time=float(final_time), launches=len(points) + settings.final)


def _compare(kernel: str, times: Reals) -> None:
    races = [pick_by_race(times, seed) for seed in range(SEEDS)]
    fixed = [pick_by_fixed_repeats(times, seed) for seed in range(SEEDS)]

    def percent_missed(picks: list[Pick]) -> float:
        return 100 * float(np.mean([times[pick.point] > NEAR_BEST_FACTOR * times.min() for pick in picks]))

    def percent_of_luck(picks: list[Pick]) -> float:
        return 100 * float(np.mean([1 - pick.reported_time / times[pick.point] for pick in picks]))

    print_figure(
        f"{kernel}: % of races that miss the best by over 1%",
        percent_missed(races),
        target=percent_missed(fixed),
        detail=f"the target is that of repeats: {FIXED_REPEATS}; {len(times):,} points",
    )
    most_launches = max(race.launches for race in races)
    print_figure(f"{kernel}: launches of the longest race / theirs", most_launches / fixed[0].launches, target=0.2)
    print_figure(
        f"{kernel}: % by which the winner's time is too low",
        percent_of_luck(races),
        detail=f"with repeats: {FIXED_REPEATS}, {percent_of_luck(fixed):.2f}",
    )
