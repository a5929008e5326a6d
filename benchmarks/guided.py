"""Replays recorded spaces: a search for a Pareto front, and one that starts from other results.

SWEEPER_SIBLING may name a Kernel Tuner cache of the convolution on another GPU.
"""

import os
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

import sweeper
from benchmarks.measuring import say
from benchmarks.search import SEEDS, axes_of, points_needed
from sweeper.planning.guidance import matched
from sweeper.space.pareto import on_front
from sweeper.space.strategies import STRATEGIES
from sweeper.space.surrogate import Reals

# The spaces record only times. The second objective is the size of a block's tile, which its memory grows with.
TILES = {
    "pnpoly": ["block_size_x", "tile_size"],
    "gemm": ["MWG", "NWG"],
    "convolution": ["block_size_x", "block_size_y", "tile_size_x", "tile_size_y"],
}
VARIANTS = {"pnpoly": "between_method", "gemm": "SA", "convolution": "read_only"}  # whose two ends stand for siblings


def _area(costs: Reals, corner: Reals) -> float:
    """That the front of these points dominates, up to a corner."""
    front = np.unique(costs[on_front(costs)].clip(max=corner), axis=0)
    return float(np.diff(np.append(front[:, 0], corner[0])) @ (corner[1] - front[:, 1]))


def front_missed(frame: pd.DataFrame, tile: list[str], name: str, seed: int, budget: int = 100) -> float:
    """The share of the true front's area that a search misses, on logarithmic scales."""
    costs = np.c_[frame["time_ms"], frame[tile].prod(axis=1)]
    strategy, chosen = STRATEGIES[name](axes_of(frame), len(frame), seed), []
    for _ in range(budget):
        point = strategy.ask()
        assert point is not None
        strategy.tell(point, None if np.isnan(costs[point, 0]) else costs[point])
        chosen.append(point)
    logs = np.log(costs)
    worst, best = logs[on_front(logs)].max(axis=0), np.nanmin(logs, axis=0)
    corner = worst + (worst - best) / 10
    return 1 - _area(logs[chosen], corner) / _area(logs, corner)


def _from_earlier(what: str, frame: pd.DataFrame, earlier: pd.DataFrame, times: pd.Series) -> None:
    ranks = matched(dict(zip(frame.columns, axes_of(frame), strict=False)), earlier, times.rank(pct=True).fillna(1))
    guided, alone = (
        statistics.median(points_needed(frame, "model", seed, len(frame), earlier=each) for seed in range(SEEDS))
        for each in (ranks, None)
    )
    say(f"{what}: points to come within 5%", guided, None, f"without: {alone:g}")


def main() -> None:
    for path in sorted(Path(os.environ.get("SWEEPER_CORPUS", "absent"), "spaces").glob("*.csv.gz")):
        label, frame = path.name.partition("_")[0], pd.read_csv(path)
        missed = [
            100 * statistics.median(front_missed(frame, TILES[label], name, seed) for seed in range(SEEDS))
            for name in ("model", "random")
        ]
        say(f"{label}: % of the front missed after 100 points", missed[0], None, f"random: {missed[1]:.1f}")
        variant = frame.pop(VARIANTS[label])
        earlier, now = (frame[variant == end].reset_index(drop=True) for end in (variant.min(), variant.max()))
        _from_earlier(f"{label}, from its other {variant.name}", now, earlier, earlier["time_ms"])
        if label == "convolution" and (sibling := os.environ.get("SWEEPER_SIBLING")):
            rows = sweeper.read_log(sibling).drop_duplicates("point_id")
            frame, device = pd.read_csv(path), rows["device"].iloc[0]
            _from_earlier(f"{label}, from the {device}", frame, rows, rows["mean"])
            other = rows[[name for name in frame.columns[:-2] if name in rows]].reset_index(drop=True)
            other = other.assign(time_ms=rows["mean"].to_numpy() * 1e3, status=rows["status"].to_numpy())
            _from_earlier(f"{label} on the {device}, from this one", other, frame, frame["time_ms"])
