"""This benchmark replays recorded spaces, in a search for a Pareto front and in one that starts from other results.

SWEEPER_SIBLING may name a Kernel Tuner cache of the convolution on another GPU.
"""

import os
import statistics

import numpy as np
import pandas as pd

import sweeper
from benchmarks.figures import print_figure
from benchmarks.recorded_spaces import axes_of, parameters_of, read_spaces
from benchmarks.search import SEEDS, points_needed
from sweeper.planning.search_prior import ranks_of_matching_points
from sweeper.space.pareto import on_front
from sweeper.space.strategies import STRATEGIES
from sweeper.space.surrogate import Reals

# The spaces record only times. The second objective is the size of a block's tile, which its memory grows with. That
# is the product of these parameters.
TILES = {
    "pnpoly": ["block_size_x", "tile_size"],
    "gemm": ["MWG", "NWG"],
    "convolution": ["block_size_x", "block_size_y", "tile_size_x", "tile_size_y"],
}
# Each space was recorded on one GPU. Its points at the lowest and the highest value of this parameter stand for two
# related campaigns.
VARIANTS = {"pnpoly": "between_method", "gemm": "SA", "convolution": "read_only"}

FRONT_BUDGET_POINTS = 100  # a matter of judgement


def main() -> None:
    sibling_cache = os.environ.get("SWEEPER_SIBLING")
    for kernel, space in read_spaces().items():
        _compare_fronts(kernel, space)
        _guide_by_other_variant(kernel, space)
        if kernel == "convolution" and sibling_cache:
            _guide_by_other_gpu(kernel, space, sibling_cache)


def front_missed(
    space: pd.DataFrame, tile: list[str], strategy_name: str, seed: int, budget: int = FRONT_BUDGET_POINTS
) -> float:
    """Return the share of the true front's dominated area that a search misses, on logarithmic scales."""
    costs = np.c_[space["time_ms"], space[tile].prod(axis=1)]
    strategy = STRATEGIES[strategy_name](axes_of(space), len(space), seed)
    chosen = []
    for _ in range(budget):
        point = strategy.ask()
        assert point is not None
        has_failed = np.isnan(costs[point, 0])
        strategy.tell(point, None if has_failed else costs[point])
        chosen.append(point)

    log_costs = np.log(costs)
    worst_on_front = log_costs[on_front(log_costs)].max(axis=0)
    best = np.nanmin(log_costs, axis=0)
    corner = worst_on_front + (worst_on_front - best) / 10  # a little beyond the front, so that its ends have an area
    return 1 - _dominated_area(log_costs[chosen], corner) / _dominated_area(log_costs, corner)


def _dominated_area(costs: Reals, corner: Reals) -> float:
    """Return the area between the front of these points and a corner, which is a rectangle for each point on it."""
    front = np.unique(costs[on_front(costs)].clip(max=corner), axis=0)  # this also sorts by the first cost
    widths = np.diff(np.append(front[:, 0], corner[0]))
    heights = corner[1] - front[:, 1]
    return float(widths @ heights)


def _compare_fronts(kernel: str, space: pd.DataFrame) -> None:
    percent_missed = {}
    for strategy_name in ("model", "random"):
        shares = [front_missed(space, TILES[kernel], strategy_name, seed) for seed in range(SEEDS)]
        percent_missed[strategy_name] = 100 * statistics.median(shares)
    print_figure(
        f"{kernel}: % of the front missed after {FRONT_BUDGET_POINTS} points",
        percent_missed["model"],
        detail=f"random: {percent_missed['random']:.1f}",
    )


def _guide_by_other_variant(kernel: str, space: pd.DataFrame) -> None:
    """Search the points at the highest value of the kernel's variant, guided by those at the lowest."""
    parameter = VARIANTS[kernel]
    variant = space[parameter]
    without_variant = space.drop(columns=parameter)
    earlier = without_variant[variant == variant.min()].reset_index(drop=True)
    searched = without_variant[variant == variant.max()].reset_index(drop=True)
    _compare_guided_and_alone(f"{kernel}, from its other {parameter}", searched, earlier, earlier["time_ms"])


def _guide_by_other_gpu(kernel: str, space: pd.DataFrame, sibling_cache: str) -> None:
    """Search the space guided by another GPU's results, and then the other way round."""
    rows = sweeper.read_log(sibling_cache).drop_duplicates("point_id")
    device = rows["device"].iloc[0]
    _compare_guided_and_alone(f"{kernel}, from the {device}", space, rows, rows["mean"])

    shared_parameters = [name for name in parameters_of(space) if name in rows]
    sibling = rows[shared_parameters].reset_index(drop=True)
    sibling = sibling.assign(time_ms=rows["mean"].to_numpy() * 1e3, status=rows["status"].to_numpy())
    _compare_guided_and_alone(f"{kernel} on the {device}, from this one", sibling, space, space["time_ms"])


def _compare_guided_and_alone(title: str, space: pd.DataFrame, earlier: pd.DataFrame, earlier_times: pd.Series) -> None:
    """Print how many points a search of the space needs with the earlier results, and without them."""
    axes = dict(zip(parameters_of(space), axes_of(space), strict=True))
    ranks = earlier_times.rank(pct=True).fillna(1)  # a point that failed ranks last
    guided = _median_points_needed(space, ranks_of_matching_points(axes, earlier, ranks))
    alone = _median_points_needed(space, earlier_ranks=None)
    print_figure(f"{title}: points to come within 5%", guided, detail=f"without: {alone:g}")


def _median_points_needed(space: pd.DataFrame, earlier_ranks: Reals | None) -> float:
    counts = [points_needed(space, "model", seed, len(space), earlier_ranks=earlier_ranks) for seed in range(SEEDS)]
    return statistics.median(counts)
