"""Replays exhaustively measured spaces: how many points does a strategy take to come within 5% of the best?"""

import os
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import say
from sweeper.space.strategies import STRATEGIES, whose_turn
from sweeper.space.surrogate import Axes, Reals

SEEDS = 31


def axes_of(frame: pd.DataFrame) -> Axes:
    columns = (np.unique(frame[key], return_inverse=True) for key in frame.columns[:-2])
    return [(values.tolist(), at) for values, at in columns]


def shortfall(frame: pd.DataFrame, per: str, seed: int, budget: int = 10) -> float:
    """After one search of all the problems: the geometric mean of each one's best time found, over its true best."""
    times, problems = frame["time_ms"].to_numpy(), frame.groupby(per).ngroup().to_numpy()
    strategy = STRATEGIES["model"](axes_of(frame), len(frame), seed, problems)
    spent, found = dict.fromkeys(range(problems.max() + 1), 0), np.full(problems.max() + 1, np.nanmax(times))
    while left := {problem: count for problem, count in spent.items() if count < budget}:
        point = strategy.ask(turn := whose_turn(left))
        assert point is not None
        strategy.tell(point, None if np.isnan(times[point]) else times[point])
        spent[turn], found[turn] = spent[turn] + 1, np.fmin(found[turn], times[point])
    return statistics.geometric_mean(found / frame.groupby(per)["time_ms"].min())


def _several_problems(label: str, frame: pd.DataFrame) -> None:
    per = [name for name in frame.columns[:-2] if 4 <= frame[name].nunique() <= 11][-1]
    together = [shortfall(frame, per, seed) for seed in range(SEEDS)]
    apart = [shortfall(each, per, seed) for seed in range(SEEDS) for _, each in frame.groupby(per)]
    off = [100 * (statistics.geometric_mean(each) - 1) for each in (together, apart)]
    say(f"{label} per {per}: % off the best after 10 points each", off[0], None, f"searched apart: {off[1]:.1f}")


def points_needed(
    frame: pd.DataFrame, name: str, seed: int, most: int, waits: list[float] | None = None, earlier: Reals | None = None
) -> int:
    """`frame` has a column for each parameter, then time_ms and status."""
    times = frame["time_ms"].to_numpy()
    strategy, goal = STRATEGIES[name](axes_of(frame), len(frame), seed, None, earlier), 1.05 * np.nanmin(times)
    for count in range(1, most):
        began = time.perf_counter()
        point = strategy.ask()
        if waits is not None:
            waits.append(time.perf_counter() - began)
        if point is None or times[point] <= goal:
            return count
        strategy.tell(point, None if np.isnan(times[point]) else times[point])
    return most


def _a_million_points() -> None:
    frame = pd.DataFrame(np.indices([10] * 6).reshape(6, -1).T)
    frame = frame.assign(time_ms=np.random.default_rng(0).lognormal(size=len(frame)), status="ok")
    waits: list[float] = []
    points_needed(frame, "model", 0, 200, waits)
    say("ms for a choice among a million points, 99th percentile", 1000 * float(np.quantile(waits, 0.99)))


def main() -> None:
    paths = sorted(Path(os.environ.get("SWEEPER_CORPUS", "absent"), "spaces").glob("*.csv.gz"))
    if not paths:
        print("SWEEPER_CORPUS does not name a folder with spaces/*.csv.gz")
    spaces = {path.name.partition("_")[0]: pd.read_csv(path) for path in paths}
    for name in STRATEGIES if spaces else ():
        waits: list[float] = []
        medians = {
            label: statistics.median(points_needed(frame, name, seed, len(frame), waits) for seed in range(SEEDS))
            for label, frame in spaces.items()
        }
        say(
            f"{name}: score", statistics.geometric_mean(medians.values()), 80 if name == "model" else None, str(medians)
        )
        if name == "model":
            say(
                "ms for a choice, 99th percentile",
                1000 * float(np.quantile(waits, 0.99)),
                50,
                f"mean {1000 * np.mean(waits):.1f}",
            )
    for label, frame in spaces.items():
        _several_problems(label, frame)
    _a_million_points()
